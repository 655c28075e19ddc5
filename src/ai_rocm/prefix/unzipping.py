"""Unpacking a wheel on all cores. With an empty cache, this is most of an install's work."""

from __future__ import annotations

import os
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import IO

from ai_rocm.files import MIB, create_file, long_path
from ai_rocm.store import page_cache
from ai_rocm.store.threads import Stop, for_each
from ai_rocm.store.turns import Turns

try:
    from isal import igzip_lib  # It inflates about twice as fast as zlib.

    _HAS_ISAL = True
except ImportError:  # Its wheel fits one Python, so the first run's borrowed Python goes without.
    _HAS_ISAL = False

# Larger blocks leave the processor's cache, and are each mapped anew by the allocator.
_BLOCK = 256 * 1024
_BATCH = 200  # small files
# Of a member's local header, only the lengths of its name and of its extra field count.
_LOCAL_HEADER = struct.Struct("<26xHH")


def _target(folder: str, member: zipfile.ZipInfo) -> str:
    parts = member.filename.replace("\\", "/").split("/")
    if not parts[0] or ".." in parts or any(os.path.splitdrive(part)[0] for part in parts):
        raise zipfile.BadZipFile(f"{member.filename} would lie outside the package")
    return os.path.join(folder, *(part for part in parts if part not in ("", ".")))


def _inflated(archive: IO[bytes], member: zipfile.ZipInfo) -> Iterator[bytes]:
    """zipfile does the same, but only with zlib."""
    archive.seek(member.header_offset)
    archive.seek(sum(_LOCAL_HEADER.unpack(archive.read(_LOCAL_HEADER.size))), os.SEEK_CUR)
    # Deflate with no header, and with zip's checksum worked out on the way.
    inflater, left = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP_NO_HDR), member.compress_size
    while not inflater.eof:
        packed = b""
        if inflater.needs_input:
            if not (packed := archive.read(min(_BLOCK, left))):
                raise zipfile.BadZipFile(f"{member.filename} in it is cut short")
            left -= len(packed)
        try:
            yield inflater.decompress(packed, min(4 * _BLOCK, member.file_size + 1))
        except igzip_lib.IsalError as error:  # type: ignore[misc]  # Its stub calls the class an instance.
            raise zlib.error(error) from None
    if inflater.crc != member.CRC:
        raise zipfile.BadZipFile(f"{member.filename} in it is damaged")


def _blocks(wheel: zipfile.ZipFile, archive: IO[bytes], member: zipfile.ZipInfo) -> Iterator[bytes]:
    try:
        if _HAS_ISAL and member.compress_type == zipfile.ZIP_DEFLATED and member.file_size:
            yield from _inflated(archive, member)
        else:
            with wheel.open(member) as source:
                while block := source.read(_BLOCK):
                    yield block
    except (zlib.error, struct.error, EOFError) as error:
        raise zipfile.BadZipFile(f"{member.filename} in it is damaged: {error}") from None


class _Wheel:
    """Unpacks the members of one archive, on any number of threads."""

    def __init__(self, path: Path, listing: zipfile.ZipFile, folder: Path) -> None:
        self._path, self._listing = path, listing
        root = long_path(folder)
        self.members = {_target(root, member): member for member in listing.infolist() if not member.is_dir()}
        self.stop = Stop()

    def _create(self, target: str) -> IO[bytes]:
        self.stop.check()
        return create_file(target, executable=bool((self.members[target].external_attr >> 16) & 0o111))

    def _fill(self, file: IO[bytes], archive: IO[bytes], member: zipfile.ZipInfo) -> None:
        written = 0
        for block in _blocks(self._listing, archive, member):
            self.stop.check()
            written += file.write(block)
        if written != member.file_size:
            raise zipfile.BadZipFile(f"{member.filename} in it has another size than it says")

    def extract_large(self, target: str, turn: AbstractContextManager[None]) -> None:
        """The hints may wait for the disk, so they stay outside the turn."""
        member = self.members[target]
        # Closed while it waits: Windows could not clear the folder away after a failure.
        with self._create(target) as empty:
            page_cache.reserve(empty, member.file_size)
        with self._path.open("rb", buffering=0) as archive:
            with turn, open(target, "r+b") as file:
                self._fill(file, archive, member)
            page_cache.release(archive, member.header_offset, member.compress_size)

    def extract_small(self, targets: list[str], turn: AbstractContextManager[None]) -> None:
        with turn, self._path.open("rb", buffering=_BLOCK // 4) as archive:
            for target in targets:
                with self._create(target) as file:
                    self._fill(file, archive, self.members[target])


class Unzipper:
    """Shares the cores among all wheels that are unpacked at once.

    Large files keep a core busy without Python's lock, and small ones mostly hold that lock or wait for the
    disk. So each kind has its own threads, and the two run side by side.
    """

    def __init__(self) -> None:
        cores = os.cpu_count() or 2
        self._for_large, self._for_small = cores, max(1, cores // 2)
        self._large_turns, self._small_turns = Turns(self._for_large), Turns(self._for_small)

    def unzip(self, path: Path, folder: Path, urgency: int) -> None:
        with zipfile.ZipFile(path) as listing:
            wheel = _Wheel(path, listing, folder)
            sizes = {target: member.file_size for target, member in wheel.members.items()}
            for parent in sorted(set(map(os.path.dirname, sizes))):
                os.makedirs(parent, exist_ok=True)
            large = sorted((target for target in sizes if sizes[target] > MIB), key=sizes.__getitem__)
            small = [target for target in sizes if sizes[target] <= MIB]
            large_jobs = [
                partial(wheel.extract_large, target, self._large_turns.one_for(urgency))
                for target in reversed(large)
            ]
            small_jobs = [
                partial(wheel.extract_small, small[at : at + _BATCH], self._small_turns.one_for(urgency))
                for at in range(0, len(small), _BATCH)
            ]
            # One thread more than turns, to get the next file ready.
            lanes = [(large_jobs, self._for_large + 1), (small_jobs, self._for_small)]
            for_each(lanes, lambda job: job(), wheel.stop)
        with path.open("rb") as archive:
            page_cache.release(archive, 0, path.stat().st_size)
