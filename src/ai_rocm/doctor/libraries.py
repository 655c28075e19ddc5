"""Checks of what torch and ROCm need from the system."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from pathlib import Path

from ai_rocm.doctor.findings import Finding, finding
from ai_rocm.doctor.subject import Subject

_OPENMP = ("libomp140.x86_64.dll", "libiomp5md.dll", "libomp.dll")
_VC_RUNTIME = ("vcruntime140.dll", "vcruntime140_1.dll", "msvcp140.dll")
_LINUX_LIBRARIES = ("libatomic.so.1", "libquadmath.so.0")


def _openmp(subject: Subject) -> Iterator[Finding]:
    own, others = (
        [folder / name for name in _OPENMP if (folder / name).is_file()]
        for folder in (subject.site / "torch" / "lib", subject.prefix / "Library" / "bin")
    )
    if own and others:
        yield finding("two-openmp-runtimes", *map(str, own + others))


def _vc_runtime(subject: Subject) -> Iterator[Finding]:
    folders = [subject.prefix, subject.prefix / "Library" / "bin"]
    if root := os.environ.get("SYSTEMROOT"):
        folders.append(Path(root, "System32"))
    for name in _VC_RUNTIME:
        if not any((folder / name).is_file() for folder in folders):
            yield finding("vc-runtime-missing", f"{name} is neither in the environment nor in System32")


def _linux_libraries(subject: Subject) -> Iterator[Finding]:
    for name in _LINUX_LIBRARIES:
        try:
            if not (subject.prefix / "lib" / name).exists():
                ctypes.CDLL(name)
        except OSError:
            yield finding("system-library-missing", f"{name} is neither in the environment nor on the system")


def check_libraries(subject: Subject) -> Iterator[Finding]:
    windows = subject.platform == "win-64"
    if windows:
        yield from _openmp(subject)
    if subject.backend == "rocm":
        yield from _vc_runtime(subject) if windows else _linux_libraries(subject)
