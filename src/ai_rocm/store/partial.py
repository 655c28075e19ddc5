"""A file that arrives in pieces, in any order, and can be taken up again after a kill."""

from __future__ import annotations

import hashlib
import json
import threading
from pathlib import Path
from typing import IO

from ai_rocm.files import MIB, patiently
from ai_rocm.store import page_cache
from ai_rocm.store.cache import Digest
from ai_rocm.store.threads import Stopped

FORMAT = 1
# Small, and handed out in order, so that hashing can follow close behind the connections.
PIECE = 8 * MIB


class Partial:
    """The journal beside the file counts each piece's bytes, and is written after them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size: int | None = None
        self.validator = ""  # the server's ETag or date, which tells whether this is still the same file
        self._done: list[int] = []
        self._journal_path = path.with_suffix(".json")
        self._journal: IO[bytes] | None = None
        self._hasher, self._hashed = hashlib.sha256(), 0
        self._turn = threading.Lock()
        self._hashing = threading.Lock()
        self.resumed = self._load()
        self._file = patiently(lambda: path.open("r+b" if self.resumed else "w+b"))
        self._reader = path.open("rb", buffering=0)

    def _load(self) -> bool:
        """Any doubt about the journal, or a newer format, costs only a fresh start."""
        try:
            state = json.loads(self._journal_path.read_bytes())
            size, done = int(state["size"]), [int(count) for count in state["done"]]
            end = max(number * PIECE + count for number, count in enumerate(done) if count)
            fits = all(0 <= count <= PIECE for count in done) and end <= min(size, self.path.stat().st_size)
            if fits and (state["format"], state["piece"]) == (FORMAT, PIECE):
                self.size, self.validator, self._done = size, str(state["validator"]), done
                return True
        except (OSError, ValueError, KeyError, TypeError):
            pass
        self._journal_path.unlink(missing_ok=True)
        return False

    @property
    def arrived(self) -> int:
        return sum(self._done)

    @property
    def complete(self) -> bool:
        return self.arrived == self.size

    def gap(self, piece: int) -> range:
        """The bytes that a piece still lacks."""
        done = self._done[piece] if piece < len(self._done) else 0
        end = (piece + 1) * PIECE
        return range(piece * PIECE + done, end if self.size is None else min(end, self.size))

    def unfinished(self) -> list[int]:
        return [piece for piece in range(-(-(self.size or 1) // PIECE)) if self.gap(piece)]

    def reserve(self, size: int) -> None:
        with self._turn:
            if size > PIECE and not self._file.closed:
                page_cache.reserve(self._file, size)

    def write(self, offset: int, data: bytes) -> None:
        """`data` continues one piece, and does not reach into the next."""
        self._store(offset, data)
        # What comes in order need not be read back.
        if self._hashing.acquire(blocking=False):
            try:
                if offset == self._hashed and not self._reader.closed:
                    self._hash(data)
            finally:
                self._hashing.release()

    def _hash(self, data: bytes) -> None:
        self._hasher.update(data)
        self._hashed += len(data)
        if self._hashed % PIECE == 0:
            page_cache.write_out(self._reader, self._hashed - PIECE, PIECE)

    def _store(self, offset: int, data: bytes) -> None:
        with self._turn:
            if self._file.closed:
                raise Stopped
            self._file.seek(offset)
            self._file.write(data)
            self._file.flush()
            piece = offset // PIECE
            self._done += [0] * (piece + 1 - len(self._done))
            self._done[piece] += len(data)
            if self.size is None or self.size == len(data):
                return
            # In place, with one call, and never shorter than before: a kill leaves it whole.
            self._journal = self._journal or self._journal_path.open("wb", buffering=0)
            state = {"format": FORMAT, "size": self.size, "validator": self.validator, "piece": PIECE}
            self._journal.seek(0)
            self._journal.write(json.dumps({**state, "done": self._done}).encode())

    def catch_up(self) -> None:
        """Hash whatever now follows the hashed part without a gap, unless another thread is doing so."""
        if self._hashing.acquire(blocking=False):
            try:
                while not self._reader.closed and (
                    ready := self.gap(self._hashed // PIECE).start - self._hashed
                ):
                    self._reader.seek(self._hashed)
                    if not (data := self._reader.read(min(ready, MIB))):
                        raise OSError(f"{self.path} was shortened by another program")
                    self._hash(data)
            finally:
                self._hashing.release()

    def digest(self) -> Digest:
        self.catch_up()
        return Digest(self._hasher.hexdigest(), self._hashed)

    def _drop_journal(self) -> None:
        if self._journal:
            self._journal.close()
            self._journal = None
        patiently(lambda: self._journal_path.unlink(missing_ok=True))

    def restart(self) -> None:
        with self._hashing, self._turn:
            self._drop_journal()
            self._file.truncate(0)
            self.size, self.validator, self._done, self.resumed = None, "", [], False
            self._hasher, self._hashed = hashlib.sha256(), 0

    def close(self, *, resumable: bool) -> None:
        with self._hashing, self._turn:
            self._reader.close()
            if not resumable:
                self._drop_journal()
            elif self._journal:
                self._journal.close()
            self._file.close()
