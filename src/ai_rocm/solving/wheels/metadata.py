"""A file's size and Requires-Dist, read without downloading all of it where the server allows."""

from __future__ import annotations

import io
import re
import tarfile
import zipfile
from typing import IO, TYPE_CHECKING, NamedTuple, cast

import requests

from ai_rocm.environment.installed import declared_requirements
from ai_rocm.errors import AiRocmError
from ai_rocm.files import MIB
from ai_rocm.store.archives import BROKEN_ARCHIVE
from ai_rocm.store.network import Unavailable, explained, get, local_path, read_page, retrying

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_BLOCK = MIB // 4


class Metadata(NamedTuple):
    requires_dist: tuple[str, ...]
    size: int


class _RemoteFile(io.RawIOBase):
    """Reads by range requests. A server that ignores them sends the whole file, once."""

    def __init__(self, session: requests.Session, url: str, size: int | None) -> None:
        self._session, self._url, self._position = session, url, 0
        if size:
            self._fetch(max(size - _BLOCK, 0), _BLOCK)
        else:
            self._fetch(0, 1)

    def _fetch(self, start: int, count: int) -> None:
        headers = {"Range": f"bytes={start}-{start + count - 1}", "Accept-Encoding": "identity"}

        def once() -> tuple[bytes, str]:
            with get(self._session, self._url, headers) as response, explained(self._url):
                return response.content, response.headers.get("Content-Range", "")

        self._block, content_range = retrying(once)
        part = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", content_range)
        self._start, self._size = (int(part[1]), int(part[2])) if part else (0, len(self._block))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer)
        count = min(len(view), self._size - self._position)
        if count <= 0:
            return 0
        if not self._start <= self._position <= self._start + len(self._block) - count:
            # A wheel is read from its end backwards, so the last block is worth having whole.
            self._fetch(min(self._position, max(self._size - _BLOCK, 0)), max(count, _BLOCK))
        data = self._block[self._position - self._start :][:count]
        view[: len(data)] = data
        self._position += len(data)
        return len(data)


def _requires_dist(metadata: bytes) -> tuple[str, ...]:
    return tuple(declared_requirements(metadata.decode(errors="replace")))


def _metadata(file: IO[bytes], filename: str) -> bytes:
    if filename.endswith(".whl"):
        with zipfile.ZipFile(file) as wheel:
            names = (name for name in wheel.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
            return wheel.read(next(names, "METADATA"))
    with tarfile.open(fileobj=file) as sdist:
        name = next((name for name in sdist.getnames() if re.fullmatch(r"[^/]+/PKG-INFO", name)), "PKG-INFO")
        return (sdist.extractfile(name) or io.BytesIO()).read()


def _metadata_beside(session: requests.Session, url: str) -> bytes | None:
    try:
        text, _ = read_page(session, f"{url}.metadata", "*/*", 16 * MIB)
    except Unavailable:
        return None
    return text if b"Metadata-Version:" in text else None


def read_metadata(session: requests.Session, url: str, filename: str, size: int | None = None) -> Metadata:
    """With a `size` from the index, the PEP 658 file beside the wheel is tried first."""
    try:
        path = local_path(url)
        if path is None and size is not None and (beside := _metadata_beside(session, url)):
            return Metadata(_requires_dist(beside), size)
        with path.open("rb") if path else cast(IO[bytes], _RemoteFile(session, url, size)) as file:
            return Metadata(_requires_dist(_metadata(file, filename)), file.seek(0, io.SEEK_END))
    except (KeyError, *BROKEN_ARCHIVE) as error:
        raise AiRocmError(
            f"Cannot read the dependencies of {filename}",
            evidence=[url, str(error)],
            hint="Check that this address gives the file, not a proxy's page, then try again.",
        ) from error
