"""Checks of what torch and ROCm need from the system: runtimes and C++ headers."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ai_rocm.doctor.findings import Finding, finding
from ai_rocm.doctor.subject import Subject
from ai_rocm.errors import BadInput
from ai_rocm.files import MIB, read_json

_OPENMP = ("libomp140.x86_64.dll", "libiomp5md.dll", "libomp.dll")
_VC_RUNTIME = ("vcruntime140.dll", "vcruntime140_1.dll", "msvcp140.dll")
_LINUX_LIBRARIES = ("libatomic.so.1", "libquadmath.so.0")


def _folders(*variables: str) -> list[Path]:
    values = (os.environ.get(name, "") for name in variables)
    return [Path(entry) for value in values for entry in value.split(";") if entry.strip()]


def _openmp(subject: Subject) -> Iterator[Finding]:
    own, others = (
        [folder / name for name in _OPENMP if (folder / name).is_file()]
        for folder in (subject.site / "torch" / "lib", subject.prefix / "Library" / "bin")
    )
    if own and others:
        yield finding("two-openmp-runtimes", *map(str, own + others))


def _vc_runtime(subject: Subject) -> Iterator[Finding]:
    system = (root / "System32" for root in _folders("SYSTEMROOT"))
    folders = [subject.prefix, subject.prefix / "Library" / "bin", *system]
    for name in _VC_RUNTIME:
        if not any((folder / name).is_file() for folder in folders):
            yield finding("vc-runtime-missing", f"{name} is neither in the environment nor in System32")


def _has_msvc_headers() -> bool:
    if any(os.path.isfile(folder / "type_traits") for folder in _folders("INCLUDE")):
        return True
    roots = [
        root
        for folder in _folders("PROGRAMFILES", "PROGRAMFILES(X86)")
        for root in folder.glob("Microsoft Visual Studio/*/*")
    ]
    # Visual Studio's installer records each copy here, wherever the copy lies.
    for data in _folders("PROGRAMDATA"):
        for state in data.glob("Microsoft/VisualStudio/Packages/_Instances/*/state.json"):
            with suppress(BadInput):
                roots.append(Path(str(read_json(state, "record", 16 * MIB).get("installationPath"))))
    return any(any(root.glob("VC/Tools/MSVC/*/include/type_traits")) for root in roots)


def _linux_libraries(subject: Subject) -> Iterator[Finding]:
    for name in _LINUX_LIBRARIES:
        try:
            if not (subject.prefix / "lib" / name).exists():
                ctypes.CDLL(name)
        except OSError:
            yield finding("system-library-missing", f"{name} is neither in the environment nor on the system")


def check_libraries(subject: Subject) -> Iterator[Finding]:
    if subject.platform == "win-64":
        yield from _openmp(subject)
    if subject.backend != "rocm":
        return
    if subject.platform != "win-64":
        yield from _linux_libraries(subject)
        return
    yield from _vc_runtime(subject)
    # A verified install has compiled batch norm, so it finds the headers or needs none.
    if not (subject.receipt and subject.receipt.verified) and not _has_msvc_headers():
        yield finding("msvc-headers-missing", "no Visual Studio, and no folder in INCLUDE, has type_traits")
