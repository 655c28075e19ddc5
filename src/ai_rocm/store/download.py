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
from ai_rocm.log import log
from ai_rocm.progress import Progress
from ai_rocm.store import partial
from ai_rocm.store.cache import Digest
from ai_rocm.store.network import Transient, Unavailable, explained, get, retrying
from ai_rocm.store.threads import Stop, start
from ai_rocm.store.turns import Turns

if TYPE_CHECKING:
    from requests import Response, Session

_STREAMS = 12  # for one file
# A read waits for all its bytes, and a cut loses them. Only a fast connection gets the large size.
_SMALL_CHUNK, _LARGE_CHUNK = 256 * 1024, 1024 * 1024
_FAST = 5_000_000  # bytes a second
_CONTENT_RANGE = re.compile(r"bytes (\d+)-(\d+)/(\d+)")


class _Inconsistent(Transient):
    """The answer does not continue what we have, so that must go."""


class Download:
    def __init__(
        self,
        session: Session,
        url: str,
        filename: str,
        expected_size: int | None,
        connections: Turns,
        progress: Progress,
        stop: Stop,
    ) -> None:
        self._session, self._url, self._filename, self._expected = session, url, filename, expected_size
        self._connections, self._progress, self._stop = connections, progress, stop
        self._answers = 0  # that the file is made of
        self._restarts = 0
        self._failures: list[Exception] = []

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
        """One connection asks first. If it gets a range, others join it until each is done or refused."""
        if self._file.complete:
            return
        if self._file.size is None or not self._ranged:
            self._restart()
        self._failures = []
        first = self._file.unfinished()[0]
        waiting: deque[int] = deque()
        helpers: list[threading.Thread] = []

        def recruit() -> None:
            waiting.extend(self._file.unfinished()[1:])
            for _ in range(min(_STREAMS - 1, len(waiting))):
                helpers.append(start(lambda: self._stream(waiting)))

        arrived = self._file.arrived
        try:
            self._request(first, recruit)
        except Exception as error:
            self._failures.append(error)
        if helpers:
            waiting.appendleft(first)
            if not self._failures or self._file.arrived > arrived:
                self._stream(waiting)
            for helper in helpers:
                helper.join()
        self._conclude()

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

    def _stream(self, waiting: deque[int]) -> None:
        """Takes pieces until a request brings nothing: a server that allows few connections keeps those."""
        while all(type(error) in (Transient, Unavailable) for error in self._failures):
            try:
                piece = waiting.popleft()
            except IndexError:
                return
            while gap := self._file.gap(piece):
                try:
                    self._request(piece)
                except Exception as error:
                    if type(error) is not Transient or self._file.gap(piece) == gap:
                        self._failures.append(error)
                        waiting.appendleft(piece)
                        return

    def _request(self, piece: int, recruit: Callable[[], None] | None = None) -> None:
        """Only a round's first request has `recruit`; it is alone, and so may start the file afresh."""
        file, gap = self._file, self._file.gap(piece)
        headers = {"Accept-Encoding": "identity"}
        small = gap.start == 0 and (file.size or self._expected or partial.PIECE + 1) <= partial.PIECE
        if self._ranged and not small:
            headers["Range"] = f"bytes={gap.start}-{gap.stop - 1}"
        with self._connections.one_for(file.size or self._expected):
            self._stop.check()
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
                    if recruit:
                        recruit()
                    self._copy(response, gap.start, end)
                elif recruit:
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
            data = response.raw.read(min(chunk, room, room if end is None else end - offset))
            if not data:
                if end is None:
                    return
                raise Transient(self._url, "the answer ended early")
            self._file.write(offset, data)
            self._progress.transferred(self._filename, len(data))
            offset += len(data)
            if offset % partial.PIECE == 0 and response.status_code == 200:
                self._file.catch_up()
