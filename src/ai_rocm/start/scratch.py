"""The turn to update the manager, and the folder that an update works in."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ai_rocm.managers import managers_folder
from ai_rocm.start.readiness import UNFINISHED, leftovers


def unfinished() -> Path:
    """A new name. While a folder has such a one, the last update did not end, and the next start does it."""
    return managers_folder() / f"{UNFINISHED}{os.urandom(4).hex()}"


def _took(file: IO[bytes]) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


@contextmanager
def turn(name: str, say: Callable[[str], object]) -> Iterator[None]:
    """The system's own lock, which dies with its process. filelock is among the tools still to be fetched."""
    managers_folder().mkdir(parents=True, exist_ok=True)
    with (managers_folder() / f"{name}.lock").open("ab") as file:
        if not _took(file):
            say("Waiting for another ai-rocm, which is updating itself")
            while not _took(file):
                time.sleep(0.1)
        yield


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """For whoever has the turn. Not tempfile's, which on Windows tries for hours where it may not write."""
    from ai_rocm.errors import AiRocmError
    from ai_rocm.files import remove_tree

    folder = unfinished()
    folder.mkdir()
    try:
        yield folder
    finally:
        for leftover in leftovers():
            with suppress(OSError, AiRocmError):
                remove_tree(Path(leftover))
