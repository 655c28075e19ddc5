"""In which order an install's files are fetched."""

from __future__ import annotations

from ai_rocm.locks.model import Package

_BULKY = 20_000_000
_MORE_THAN_ANY_SIZE = 10**15


def _likely_size(package: Package) -> int:
    """AMD's files of unrecorded size are mostly large."""
    return package.size or (_MORE_THAN_ANY_SIZE - 1 if package.source == "amd" else 0)


def is_bulky(package: Package) -> bool:
    """A large wheel. Those are nearly all the bytes, and the other packages nearly all the files."""
    return package.manager == "pip" and _likely_size(package) > _BULKY


def urgency(package: Package) -> int:
    """conda's packages, which are linked before any wheel, then small wheels, then bulky ones.

    Of each kind the largest goes first, as it takes the longest to unpack.
    """
    kind = 2 if package.manager == "conda" else 0 if is_bulky(package) else 1
    return kind * _MORE_THAN_ANY_SIZE + _likely_size(package)
