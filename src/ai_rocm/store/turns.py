"""Sharing a few connections, or cores, among many files."""

from __future__ import annotations

import heapq
import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    """A free place goes to the highest rank that waits, which is mostly a file's size.

    The largest file thus ends first, and its next step runs beside the others' work.
    Shared evenly, it would end last, and that step would come after all else.
    """

    def __init__(self, places: int) -> None:
        self._free = places
        # An event for each, since waking a hundred threads to choose one is slow.
        self._waiting: list[tuple[float, int, threading.Event]] = []
        self._arrivals = itertools.count()
        self._guard = threading.Lock()

    def _hand_out(self) -> None:
        while self._free and self._waiting:
            self._free -= 1
            heapq.heappop(self._waiting)[-1].set()

    @contextmanager
    def one_for(self, rank: float) -> Iterator[None]:
        granted = threading.Event()
        with self._guard:
            heapq.heappush(self._waiting, (-rank, next(self._arrivals), granted))
            self._hand_out()
        granted.wait()
        try:
            yield
        finally:
            with self._guard:
                self._free += 1
                self._hand_out()
