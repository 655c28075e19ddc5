"""Hand the command line to the manager, after making it if need be. Every run passes here: keep it light."""

from __future__ import annotations

import os
import sys
import zlib
from pathlib import Path

from ai_rocm.layout import MANAGER_FOLDER, WINDOWS, home, manager_stamp, python_in, shipped
from ai_rocm.product_files import product_stamp

BUNDLE_MANIFEST = "bundle.json"


def wanted_stamp() -> list[str]:
    """One part for the tools and their place, and one for our own files."""
    locks = sorted(shipped("envs").glob("locks/*/tools.json"))
    tools = b"".join([os.fsencode(home()), *(path.read_bytes() for path in locks)])
    return [f"{zlib.crc32(tools):08x}{zlib.adler32(tools):08x}", product_stamp(with_data=True)]


def present_stamp() -> list[str]:
    try:
        return manager_stamp().read_text().split() if python_in(home() / MANAGER_FOLDER).is_file() else []
    except (OSError, ValueError):
        return []


def wait_for(command: list[str]) -> int:
    """The child gets Ctrl-C too, and answers it."""
    import signal
    import subprocess

    child = subprocess.Popen(command)
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        return child.wait()
    finally:
        signal.signal(signal.SIGINT, previous)


def main(origin: str, arguments: list[str]) -> int:
    """`origin` is what bootstrap.py lies in."""
    if os.path.isfile(origin) or present_stamp() != wanted_stamp():
        from ai_rocm.start.first_run import prepare

        if (status := prepare(Path(origin), arguments)) is not None:
            return status
    if os.path.isfile(origin) or os.path.isfile(os.path.join(origin, BUNDLE_MANIFEST)):
        os.environ["AI_ROCM_BUNDLE"] = origin
    command = [str(python_in(home() / MANAGER_FOLDER)), "-I", "-m", "ai_rocm", *arguments]
    if WINDOWS:  # Its exec returns to the prompt at once.
        return wait_for(command)
    sys.stdout.flush()
    return os.execv(command[0], command)
