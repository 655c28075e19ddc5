"""What stands in for a compiler and its headers on a PC that has only a driver."""

from __future__ import annotations

import os
import zlib
from collections.abc import Mapping
from pathlib import Path

from ai_rocm.errors import AiRocmError
from ai_rocm.files import write_atomic
from ai_rocm.settings.facts import Facts
from ai_rocm.settings.miopen_files import plain_home

COMPILE_OPTIONS = "HIPRTC_COMPILE_OPTIONS_APPEND"
# Searched after every other folder, the system's too.
SEARCH_LAST = "-idirafter"
_HEADERS = Path(__file__).with_name("cxx")


def _suits_hiprtc(folder: Path, facts: Facts) -> bool:
    """It cuts its options at spaces, even inside quotes, and on Windows reads them in the ANSI code page."""
    return len(str(folder).split()) == 1 and (str(folder).isascii() or not facts.windows)


def _copy_of_headers(source: Path, facts: Facts) -> Path | None:
    home = facts.home if _suits_hiprtc(facts.home, facts) else plain_home(facts)
    if not _suits_hiprtc(home, facts):
        return None
    contents = {path.name: path.read_bytes() for path in sorted(source.iterdir())}
    folder = home / f"cxx-{zlib.crc32(b''.join(contents.values())):08x}"
    if facts.prefix.is_dir():  # Else we are only asked what an install would get.
        for name, content in contents.items():
            if not (folder / name).is_file() or (folder / name).read_bytes() != content:
                write_atomic(folder / name, content)
    return folder


def headers_for(facts: Facts) -> Path | None:
    """A folder with our C++ headers that hiprtc can be told of, or None where there can be none."""
    # The environment's own copy stays in place when ai-rocm is updated under a running program.
    own = facts.environment.site / "ai_rocm" / "settings" / _HEADERS.name
    source = own if own.is_dir() else _HEADERS
    try:
        return source if _suits_hiprtc(source, facts) else _copy_of_headers(source, facts)
    except (OSError, AiRocmError):
        return None


def finds_c_compiler(prefix: Path, variables: Mapping[str, str]) -> bool:
    """As Triton looks for one on Linux. A saved or inherited CC counts too, which the policy sees to."""
    folders = [str(prefix / "bin"), *variables.get("PATH", os.defpath).split(os.pathsep)]
    return any(os.access(f"{folder}/{name}", os.X_OK) for name in ("gcc", "clang") for folder in folders)


def _has_visual_cpp(variables: Mapping[str, str]) -> bool:
    """Both halves, in their usual places. One that we miss costs nothing, since TinyCC works beside it."""
    if variables.get("VCINSTALLDIR") and variables.get("WINDOWSSDKDIR"):
        return True
    roots = [Path(variables[name]) for name in ("PROGRAMFILES(X86)", "PROGRAMW6432") if variables.get(name)]
    halves = (
        "Microsoft Visual Studio/*/*/VC/Tools/MSVC/*/include/vcruntime.h",
        "Windows Kits/10/Include/*/ucrt/stdlib.h",
    )
    return all(any(any(root.glob(half)) for root in roots) for half in halves)


def tinycc_for(prefix: Path, variables: Mapping[str, str]) -> Path | None:
    """triton-windows' own compiler, where it would take AMD's clang-cl and fail for want of Visual C++."""
    tinycc = prefix / "Lib" / "site-packages" / "triton" / "runtime" / "tcc" / "tcc.exe"
    return tinycc if tinycc.is_file() and not variables.get("CC") and not _has_visual_cpp(variables) else None
