"""Bytecode for unpacked packages. Without it, Python compiles torch anew in every environment."""

from __future__ import annotations

import contextlib
import os
import struct
import sys
import time
from pathlib import Path

from ai_rocm.locks.model import Package
from ai_rocm.processes import run

# Every install ends by importing these. All their other modules would take several times as long.
_IMPORTED_AT_ONCE = ("torch", "numpy")
_COMPILER = Path(__file__).with_name("compile_imports.py")


def revive_shipped(folder: str) -> None:
    """Give each source the date that its shipped bytecode expects, and that packing has changed."""
    now = time.time()
    for parent, _, names in os.walk(folder):
        for name in names if os.path.basename(parent) == "__pycache__" else ():
            source = os.path.join(os.path.dirname(parent), f"{name.partition('.')[0]}.py")
            with (
                contextlib.suppress(OSError, struct.error),
                open(os.path.join(parent, name), "rb", 0) as file,
            ):
                checked_by_hash, date, size = struct.unpack("<4xIII", file.read(16))
                if not checked_by_hash and date < now and size == os.lstat(source).st_size:
                    os.utime(source, (date, date))


def is_worth_compiling(wheel: Package) -> bool:
    """Bytecode fits one version of Python, and only our own is at hand."""
    ours = f"-cp{sys.version_info.major}{sys.version_info.minor}-"
    return wheel.name in _IMPORTED_AT_ONCE and ours in wheel.filename


def compile_first_import(wheel: Package, folder: str) -> None:
    """In a child, since compiling holds Python's lock. A failure only leaves the work to that import."""
    run([sys.executable, "-I", "-S", _COMPILER, folder, wheel.name])
