"""Hints to Linux about large files. Each only saves time, and elsewhere does nothing.

An archive is read just once after it is written. Left alone, gigabytes of them wait in memory for the disk
together with what they unpack to, until the system makes every writer wait.
"""

from __future__ import annotations

import contextlib
import os
import sys
from functools import cache
from typing import IO, Any

_SYNC_FILE_RANGE_WRITE = 2
_FALLOC_FL_KEEP_SIZE = 1


@cache
def _c_library() -> Any:
    """None where it is out of reach: the first run's borrowed Python may have been built without ctypes."""
    try:
        from ctypes import CDLL, c_int, c_int64

        library = CDLL(None)
        library.fallocate64.argtypes = (c_int, c_int, c_int64, c_int64)
        library.sync_file_range.argtypes = (c_int, c_int64, c_int64, c_int)
    except (ImportError, OSError, AttributeError):
        return None
    return library


def reserve(file: IO[bytes], size: int) -> None:
    """Finds the file's room on the disk at one go, and not for each block as it is written."""
    # btrfs and ZFS show no device of their own. They may compress, which btrfs skips for reserved room.
    if sys.platform == "linux" and os.major(os.fstat(file.fileno()).st_dev) and _c_library():
        # Not os.posix_fallocate: where the disk cannot do this, that writes the whole file.
        _c_library().fallocate64(file.fileno(), _FALLOC_FL_KEEP_SIZE, 0, size)


def write_out(file: IO[bytes], start: int, length: int) -> None:
    """Sends that part on its way to the disk, so that `release` can free it later."""
    if sys.platform == "linux" and _c_library():
        _c_library().sync_file_range(file.fileno(), start, length, _SYNC_FILE_RANGE_WRITE)


def release(file: IO[bytes], start: int, length: int) -> None:
    """Frees the memory that holds that part. Reading it again would wait behind all writes to the disk."""
    if sys.platform == "linux" and length:
        with contextlib.suppress(OSError):
            os.posix_fadvise(file.fileno(), start, length, os.POSIX_FADV_DONTNEED)
