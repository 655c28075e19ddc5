"""Threads that never hold up Ctrl-C. Python joins an executor's at exit, even in a stalled read."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import TypeVar

T = TypeVar("T")

_GRACE = 1.0


class Stopped(Exception):
    """The work was called off."""


class Stop(threading.Event):
    def check(self) -> None:
        if self.is_set():
            raise Stopped

    def sleep(self, seconds: float) -> None:
        self.wait(seconds)
        self.check()


def start(work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def _next(queue: SimpleQueue[T]) -> T:
    while True:
        # Windows delivers Ctrl-C only between waits.
        with suppress(Empty):
            return queue.get(timeout=0.1)


def for_each(
    lanes: Sequence[tuple[Sequence[T], int]],
    work: Callable[[T], object],
    stop: Stop,
    then: Callable[[T], object] = lambda _: None,
) -> None:
    """A lane is some items, begun in order, and the number of threads for them. All lanes run at once.

    The first failure sets `stop` and is raised here.
    `then` gets each finished item on the caller's thread, where Ctrl-C can end it.
    """
    outcomes: SimpleQueue[tuple[T, BaseException | None]] = SimpleQueue()

    def drain(waiting: deque[T]) -> None:
        while not stop.is_set():
            try:
                item = waiting.popleft()
            except IndexError:
                return
            try:
                work(item)
            except BaseException as error:
                outcomes.put((item, error))
                stop.set()
            else:
                outcomes.put((item, None))

    threads: list[threading.Thread] = []
    try:
        for items, workers in lanes:
            worker = partial(drain, deque(items))
            threads.extend(start(worker) for _ in range(min(workers, len(items))))
        for _ in range(sum(len(items) for items, _ in lanes)):
            item, error = _next(outcomes)
            if error:
                raise error
            if not stop.is_set():
                then(item)
    finally:
        stop.set()
        deadline = time.monotonic() + _GRACE
        for thread in threads:
            thread.join(max(0.0, deadline - time.monotonic()))
