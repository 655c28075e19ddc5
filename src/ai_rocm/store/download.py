"""Bringing one address into one file, over several connections, through any fault that can pass."""

from __future__ import annotations

import re
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ai_rocm.errors import AiRocmError
from ai_rocm.locks.model import Package
from ai_rocm.log import log
from ai_rocm.progress import Progress
from ai_rocm.store import partial
from ai_rocm.store.cache import Digest
from ai_rocm.store.network import Transient, Unavailable, explained, get, retrying
from ai_rocm.store.threads import Stop, start
from ai_rocm.store.turns import Turns
from ai_rocm.store.urgency import urgency

if TYPE_CHECKING:
    from requests import Response, Session

_STREAMS = 12  # for one file
# A read waits for all its bytes, and a cut loses them. Only a fast connection gets the large size.
_SMALL_CHUNK, _LARGE_CHUNK = 256 * 1024, 1024 * 1024
_FAST = 5_000_000  # bytes a second
# A connection this fast stays alone: with more, pieces come out of order, which costs more than it gains.
_AMPLE = 150_000_000  # bytes a second
_LEEWAY = 0.1  # seconds that it may fall behind at its start
_MOST_LEEWAY = 1.0  # and that it can earn by being ahead
_CONTENT_RANGE = re.compile(r"bytes (\d+)-(\d+)/(\d+)")


class _Inconsistent(Transient):
    """The answer does not continue what we have, so that must go."""


class Download:
    def __init__(
        self,
        session: Session,
        url: str,
        package: Package,
        connections: Turns,
        progress: Progress,
        stop: Stop,
    ) -> None:
        self._session, self._url, self._urgency = session, url, urgency(package)
        self._filename, self._expected = package.filename, package.size
        self._connections, self._progress, self._stop = connections, progress, stop
        self._answers = 0  # that the file is made of
        self._restarts = 0
        self._leeway = _LEEWAY
        # Of the present round:
        self._failures: list[Exception] = []
        self._waiting: deque[int] = deque()  # pieces
        self._helpers: list[threading.Thread] = []
        self._recruiting = threading.Lock()

    def into(self, path: Path, check: Callable[[Digest], object]) -> Digest:
        """Leaves the whole file at `path` once `check` has passed it. What `check` refuses is deleted."""
        self._file = file = partial.Partial(path)
        settled = False
        try:
            while True:
                self._progress.transfer_started(self._filename, file.size or self._expected, file.arrived)
                retrying(self._round, self._stop.sleep, lambda: file.arrived)
                digest = file.digest()
                try:
                    check(digest)
                except AiRocmError:
                    # A power cut, or a file that changed unannounced, spoils only a spliced download.
                    spliced = file.resumed or (self._answers > 1 and not file.validator)
                    file.restart()
                    if not spliced:
                        raise
                    log(f"{self._filename} was wrong when put together; fetching it in one piece")
                    self._restarts, self._answers = 2, 0
                else:
                    settled = True
                    return digest
        finally:
            file.close(resumable=not settled)
            if not settled and not file.arrived:
                path.unlink(missing_ok=True)

    @property
    def _ranged(self) -> bool:
        """One contradiction is a file that changed. A second is a server whose ranges cannot be trusted."""
        return self._restarts < 2

    def _restart(self) -> None:
        self._answers = 0
        if self._file.size is not None or self._file.arrived:
            self._file.restart()
            self._progress.transfer_started(self._filename, self._expected)

    def _round(self) -> None:
        """One connection asks first. If it gets a range and is slow, others join it until done or refused."""
        if self._file.complete:
            return
        if self._file.size is None or not self._ranged:
            self._restart()
        self._failures, self._waiting, self._helpers = [], deque(), []
        first, arrived = self._file.unfinished()[0], self._file.arrived
        try:
            self._request(first, is_first=True)
        except Exception as error:
            self._failures.append(error)
        if self._waiting or self._helpers:
            self._waiting.appendleft(first)
            if not self._failures or self._file.arrived > arrived:
                self._stream()
            for helper in self._helpers:
                helper.join()
        self._conclude()

    def _note_wait(self, began: float, brought: int) -> None:
        """Only the time spent waiting for the server counts, since more connections shorten nothing else."""
        with self._recruiting:
            if self._helpers:
                return
            self._leeway = min(self._leeway + brought / _AMPLE - (time.monotonic() - began), _MOST_LEEWAY)
            if self._leeway <= 0:
                self._helpers = [start(self._stream) for _ in range(min(_STREAMS - 1, len(self._waiting)))]

    def _conclude(self) -> None:
        self._stop.check()
        for error in self._failures:
            if not isinstance(error, Unavailable):
                raise error
        for error in self._failures:
            if isinstance(error, _Inconsistent):
                self._restarts += 1
                self._restart()
                raise error
        if not self._file.complete:
            raise self._failures[-1] if self._failures else Transient(self._url, "the answer ended early")

    def _stream(self) -> None:
        """Takes pieces until a request brings nothing: a server that allows few connections keeps those."""
        while all(type(error) in (Transient, Unavailable) for error in self._failures):
            try:
                piece = self._waiting.popleft()
            except IndexError:
                return
            while gap := self._file.gap(piece):
                try:
                    self._request(piece)
                except Exception as error:
                    if type(error) is not Transient or self._file.gap(piece) == gap:
                        self._failures.append(error)
                        self._waiting.appendleft(piece)
                        return

    def _request(self, piece: int, *, is_first: bool = False) -> None:
        """A round's first request is alone, and so may start the file afresh."""
        file, gap = self._file, self._file.gap(piece)
        headers = {"Accept-Encoding": "identity"}
        small = gap.start == 0 and (file.size or self._expected or partial.PIECE + 1) <= partial.PIECE
        if self._ranged and not small:
            headers["Range"] = f"bytes={gap.start}-{gap.stop - 1}"
        with self._connections.one_for(self._urgency):
            self._stop.check()
            asked = time.monotonic()
            try:
                response = get(self._session, self._url, headers)
            except Unavailable as error:
                if error.status == 416:
                    raise _Inconsistent(self._url, "the file on the server became shorter") from None
                raise
            with response, explained(self._url):
                validator = response.headers.get("ETag") or response.headers.get("Last-Modified") or ""
                if response.status_code == 206:
                    end = self._accept_range(response, gap, validator)
                    if is_first:
                        self._waiting.extend(file.unfinished()[1:])
                    self._note_wait(asked, 0)
                    self._copy(response, gap.start, end)
                elif is_first:
                    self._take_whole(response, validator)
                else:
                    raise Transient(self._url, "the server stopped serving ranges")
        file.catch_up()

    def _accept_range(self, response: Response, gap: range, validator: str) -> int:
        file = self._file
        match = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", "").strip())
        if not match or not gap.start == int(match[1]) <= int(match[2]) < int(match[3]):
            raise _Inconsistent(self._url, "the server sent another range than the one asked for")
        if file.size is None:
            file.size, file.validator = int(match[3]), validator
            if file.size == self._expected:  # A server's word alone must not fill the disk.
                file.reserve(file.size)
            self._progress.transfer_started(self._filename, file.size)
        elif (file.size, file.validator) != (int(match[3]), validator):
            raise _Inconsistent(self._url, "the file on the server keeps changing")
        return min(int(match[2]) + 1, gap.stop)

    def _take_whole(self, response: Response, validator: str) -> None:
        self._restart()
        file, length = self._file, response.headers.get("Content-Length", "").strip()
        file.size, file.validator = int(length) if length.isdecimal() else None, validator
        self._progress.transfer_started(self._filename, file.size or self._expected)
        self._copy(response, 0, file.size)
        if file.size is None:
            # With neither a length nor chunks, a cut looks just like the end.
            if not response.raw.chunked and file.arrived < (self._expected or 0):
                raise Transient(self._url, "the answer ended early")
            file.size = file.arrived

    def _copy(self, response: Response, offset: int, end: int | None) -> None:
        self._answers += 1
        first, began = offset, time.monotonic()
        while end is None or offset < end:
            self._stop.check()
            room = partial.PIECE - offset % partial.PIECE
            is_fast = offset - first > _FAST * (time.monotonic() - began)
            chunk = _LARGE_CHUNK if is_fast else _SMALL_CHUNK
            asked = time.monotonic()
            data = response.raw.read(min(chunk, room, room if end is None else end - offset))
            self._note_wait(asked, len(data))
            if not data:
                if end is None:
                    return
                raise Transient(self._url, "the answer ended early")
            self._file.write(offset, data)
            self._progress.transferred(self._filename, len(data))
            offset += len(data)
            if offset % partial.PIECE == 0 and response.status_code == 200:
                self._file.catch_up()
