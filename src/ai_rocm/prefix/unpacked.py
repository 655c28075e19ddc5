"""Packages, each unpacked once into the cache as it arrives, and hard-linked from there."""

from __future__ import annotations

import contextlib
import hashlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ai_rocm.errors import AiRocmError
from ai_rocm.files import long_path, patiently, remove_tree
from ai_rocm.locks.model import Package
from ai_rocm.prefix import bytecode
from ai_rocm.prefix.rattler_calls import complete
from ai_rocm.prefix.unzipping import Unzipper
from ai_rocm.store.archives import BROKEN_ARCHIVE
from ai_rocm.store.cache import FOLDER_LENGTH
from ai_rocm.store.turns import Turns
from ai_rocm.store.urgency import urgency

if TYPE_CHECKING:
    from rattler import Client

_LARGE = 20_000_000


def _file_states(folder: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _file_states(entry.path)
            else:
                # Not the listing's own figures: NTFS leaves those stale after an edit through another link.
                state = os.lstat(entry.path)
                yield f"{entry.name} {state.st_size} {state.st_mtime_ns} {state.st_mode}"


class Unpacked:
    def __init__(self, folder: Path) -> None:
        self.conda_folder = folder / "conda"  # py-rattler's package cache
        self._wheel_folder = folder / "wheels"
        self._cores = Turns(os.cpu_count() or 2)
        self._unzipper = Unzipper()
        self._walking = threading.Lock()  # Threads that all call stat mostly wait for each other.
        self._client: Client | None = None
        self._making_client = threading.Lock()

    def path(self, package: Package) -> Path:
        if package.manager == "conda":
            return self.conda_folder / f"{package.name}-{package.version}-{package.build}"
        return self._wheel_folder / (package.sha256 or "")[:FOLDER_LENGTH]

    def _stamp_path(self, package: Package) -> Path:
        return Path(f"{self.path(package)}.stamp")

    def _stamp(self, package: Package) -> str:
        """Hard links carry an edit in any environment back here. It would then reach every later one."""
        with self._walking:
            states = sorted(_file_states(long_path(self.path(package))))
        return hashlib.sha256(os.fsencode("\n".join([package.sha256 or "", *states]))).hexdigest()

    def is_sound(self, package: Package) -> bool:
        try:
            return self._stamp_path(package).read_text(errors="replace") == self._stamp(package)
        except FileNotFoundError:
            return False

    def evict(self, package: Package) -> None:
        self._stamp_path(package).unlink(missing_ok=True)

    def _shared_client(self) -> Client:
        """Each new one loads the system's certificates, even to read a local file."""
        from rattler import Client

        with self._making_client:
            self._client = self._client or Client()
            return self._client

    def _extract_wheel(self, package: Package, archive: Path) -> None:
        self._unzipper.unzip(archive, self.path(package), urgency(package))
        if bytecode.is_worth_compiling(package):
            bytecode.compile_first_import(package, long_path(self.path(package)))

    def _extract_conda(self, package: Package, archive: Path) -> None:
        from rattler.package_streaming import download_and_extract

        folder = self.path(package)
        # The largest archives decide when the install ends, so they never queue behind small ones.
        size = package.size or 0
        with contextlib.nullcontext() if size > _LARGE else self._cores.one_for(size):
            # The plain `extract` keeps Python's lock, and so would stop every download.
            complete(lambda: download_and_extract(self._shared_client(), archive.as_uri(), folder))
        bytecode.revive_shipped(long_path(folder))
        # py-rattler's own mark of a whole package: a revision in 8 bytes, then the archive's hash.
        Path(f"{folder}.lock").write_bytes((1).to_bytes(8, "big") + bytes.fromhex(package.sha256 or ""))

    def ensure(self, package: Package, archive: Path) -> None:
        if not self.is_sound(package):
            self.unpack(package, archive)

    def try_ensure(self, package: Package, archive: Path) -> bool:
        """A failure may be the disk's, and so says nothing about the archive."""
        try:
            self.ensure(package, archive)
        except (AiRocmError, OSError):
            return False
        return True

    def unpack(self, package: Package, archive: Path) -> None:
        folder = self.path(package)
        self.evict(package)
        remove_tree(folder)
        patiently(lambda: folder.mkdir(parents=True))
        try:
            if package.manager == "conda":
                self._extract_conda(package, archive)
            else:
                self._extract_wheel(package, archive)
        except BROKEN_ARCHIVE as error:
            remove_tree(folder)
            raise AiRocmError(
                f"Cannot unpack {package.filename}",
                evidence=[str(error)],
                hint=f"Check that there is room in {folder.parent}, then run the same command again."
                if isinstance(error, OSError)
                else "The lock names a broken file. Generate the lock again.",
                code="cannot-unpack",
            ) from error
        self._stamp_path(package).write_text(self._stamp(package))
