"""One run at a time changes environments and the unpacked packages that they share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from ai_rocm.files import empty_trash
from ai_rocm.layout import home, trash
from ai_rocm.progress import Progress


@contextmanager
def exclusive(progress: Progress) -> Iterator[None]:
    """The system releases the lock when its holder dies, so none is ever left behind."""
    home().mkdir(parents=True, exist_ok=True)
    lock = FileLock(home() / "sync.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        progress.note("Waiting for another ai-rocm to finish")
        lock.acquire()
    try:
        empty_trash(trash())
        yield
    finally:
        lock.release()
