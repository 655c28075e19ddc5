"""This machine's glibc, which decides how new a Linux wheel may be."""

from __future__ import annotations

import platform

from ai_rocm.locks.interpreter import GLIBC

# The versions that uv can resolve for, after our default.
_OLDEST, _NEWEST = 31, 40
NEWEST_GLIBC = f"2.{_NEWEST}"


def own_glibc() -> int | None:
    """The number after "2."; None on other systems."""
    library, version = platform.libc_ver()
    return int(version.split(".")[1]) if library == "glibc" else None


def resolvable_glibc() -> str:
    own = own_glibc() or 0
    return f"2.{min(own, _NEWEST)}" if own >= _OLDEST else GLIBC
