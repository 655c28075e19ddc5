"""Keeping archives from crowding the memory in which the system holds files.

An archive is read just once after it is written. Left alone, gigabytes of them wait there for the disk
together with what they unpack to, until the system makes every writer wait.
"""

from __future__ import annotations

import contextlib
import os
import sys
from typing import IO


def release(file: IO[bytes], start: int, length: int) -> None:
    """Linux starts to write what has not reached the disk yet, and forgets the rest. Only a hint."""
    if sys.platform == "linux" and length:
        with contextlib.suppress(OSError):
            os.posix_fadvise(file.fileno(), start, length, os.POSIX_FADV_DONTNEED)
