"""The `ai-rocm` command inside an environment. It starts the manager, which lives outside."""

from __future__ import annotations

import io
import shlex
import sys
from pathlib import Path

from ai_rocm.layout import WINDOWS, running_in_manager, scripts_in

# Without the working directory, where a stray file could shadow one of our imports.
_CODE = (
    "import sys; sys.path[:] = filter(None, sys.path); from ai_rocm.cli.main import main; sys.exit(main())"
)


def launcher_path(prefix: Path) -> Path:
    return scripts_in(prefix) / ("ai-rocm.exe" if WINDOWS else "ai-rocm")


def _windows_program(flag: str) -> bytes:
    """As pip makes them: distlib's stub, a shebang and a zip. A batch file would expand `%` in arguments."""
    import zipfile
    from importlib.util import find_spec

    pip = find_spec("pip")
    assert pip is not None and pip.origin is not None
    stub = (Path(pip.origin).parent / "_vendor" / "distlib" / "t64.exe").read_bytes()
    script = io.BytesIO()
    with zipfile.ZipFile(script, "w") as archive:
        archive.writestr(zipfile.ZipInfo("__main__.py"), _CODE)
    return stub + f'#!"{sys.executable}" {flag}\n'.encode() + script.getvalue()


def launcher() -> bytes:
    # Installed as a package, we may be in the user's own site-packages, which -I would hide.
    flag = "-I" if running_in_manager() else "-E"
    if WINDOWS:
        return _windows_program(flag)
    command = shlex.join([sys.executable, flag, "-c", _CODE])
    return f'#!/bin/sh\nexec {command} "$@"\n'.encode(errors="surrogateescape")
