"""The few places that bootstrap.py needs at every start, as text. All else uses `layout`.

Importing pathlib, re and typing would be most of that start, so nothing on its way does.
"""

from __future__ import annotations

import os
import sys

WINDOWS = os.name == "nt"
PACKAGE_DIR = os.path.dirname(__file__)
MANAGERS_FOLDER = "managers"
MANAGER_FOLDER = "manager"  # release 0.1.0 keeps its own there


def running_in_manager() -> bool:
    """Whether this is the Python that bootstrap.py installed for us."""
    folder, name = os.path.split(sys.prefix)
    return os.path.basename(folder) == MANAGERS_FOLDER and name.startswith("tools-")


def typed_folder(value: str) -> str:
    """A variable's value, without the quotes and spaces that cmd leaves in it. Empty if that is all."""
    typed = value.strip().strip('"')
    return typed and os.path.abspath(os.path.expanduser(typed))


def _is_plain(path: str) -> bool:
    """ROCm fails on spaces, other alphabets and long paths, and conda's scripts on signs such as & and $."""
    return len(path) <= 50 and path.isascii() and all(sign.isalnum() or sign in ":\\._-~@" for sign in path)


def short_home() -> str:
    return os.environ.get("SYSTEMDRIVE", "C:") + "\\ai-rocm"


def home() -> str:
    if chosen := typed_folder(os.environ.get("AI_ROCM_HOME", "")):
        return chosen
    if running_in_manager():
        return os.path.dirname(os.path.dirname(sys.prefix))
    default = os.path.normpath(os.path.expanduser("~/.ai-rocm"))
    if default.startswith("~"):
        raise RuntimeError("This user has no home folder. Set AI_ROCM_HOME to a folder for ai-rocm.")
    return short_home() if WINDOWS and not _is_plain(default) else default


def managers_folder() -> str:
    return os.path.join(home(), MANAGERS_FOLDER)


def shipped(name: str, package: str = PACKAGE_DIR) -> str:
    packaged = os.path.join(package, "_data")
    checkout = os.path.dirname(os.path.dirname(package))
    return os.path.join(packaged if os.path.isdir(packaged) else checkout, name)
