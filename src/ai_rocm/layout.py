"""Where things are: our home, the files that we ship, and the parts of an environment."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from pathlib import Path

WINDOWS = os.name == "nt"
PYTHON_VERSION = "3.12"
PLATFORMS = ("win-64", "linux-64", "linux-aarch64", "osx-arm64")
BACKENDS = ("rocm", "directml", "cuda", "cpu")
PACKAGE_DIR = Path(__file__).parent
MANAGERS_FOLDER = "managers"
MANAGER_FOLDER = "manager"  # release 0.1.0 keeps its own there
CONDA_FOLDER = "conda"
APP_MODELS_FILE = "app-models.yaml"  # tells an app of the shared folder
APP_MOVES_FILE = "app-moves.json"  # there while an app's code has yet to follow its packages
# What we keep in an environment's state folder. `remove` deletes these, and leaves the user's files.
STATE_FILES = (
    "receipt.json",
    "lock.json",
    "previous-lock.json",
    "proven-lock.json",
    "settings.json",
    "settings.json.lock",
    "app.json",
    APP_MODELS_FILE,
    APP_MOVES_FILE,
    "project.json",
    "project-settings.json",
    "measured.json",
    ".settings.lock",
    "check.json",
)


def running_in_manager() -> bool:
    """Whether this is the Python that bootstrap.py installed for us."""
    return Path(sys.prefix).parent.name == MANAGERS_FOLDER and Path(sys.prefix).name.startswith("tools-")


def folder_named_by(variable: str, variables: Mapping[str, str] = os.environ) -> Path | None:
    """Without the quotes and spaces that cmd leaves in a value."""
    typed = variables.get(variable, "").strip().strip('"')
    return Path(os.path.abspath(os.path.expanduser(typed))) if typed else None


def home() -> Path:
    """The folder for our cache and tools."""
    if chosen := folder_named_by("AI_ROCM_HOME"):
        return chosen
    if running_in_manager():
        return Path(sys.prefix).parents[1]
    default = Path.home() / ".ai-rocm"
    return short_home() if WINDOWS and not _is_plain(str(default)) else default


def _is_plain(path: str) -> bool:
    """ROCm fails on spaces, other alphabets and long paths, and conda's scripts on signs such as & and $."""
    return len(path) <= 50 and path.isascii() and all(sign.isalnum() or sign in ":\\._-~@" for sign in path)


def short_home() -> Path:
    """On Windows, a place that suits ROCm whatever the user is called."""
    return Path(os.environ.get("SYSTEMDRIVE", "C:") + "\\ai-rocm")


def trash(prefix: Path | None = None) -> Path:
    """Where files that Windows would not delete wait, in our home or in a prefix. py-rattler uses it too."""
    return (prefix or home()) / ".trash"


def shipped(name: str, package: Path = PACKAGE_DIR) -> Path:
    """A file or folder from the top of a checkout, such as `envs`. An installed package has it inside."""
    packaged = package / "_data"
    return (packaged if packaged.is_dir() else package.parent.parent) / name


def python_in(prefix: Path) -> Path:
    return prefix / "python.exe" if WINDOWS else prefix / "bin" / "python"


def scripts_in(prefix: Path) -> Path:
    return prefix / ("Scripts" if WINDOWS else "bin")


def python_version_in(prefix: Path) -> str:
    """Such as "3.12". Where there is no Python yet, that of the shipped locks."""
    import re

    # Another Python's folder can linger with the user's packages, so conda's record comes first.
    for folder, pattern in (("conda-meta", r"python-(3\.\d+)\..*"), ("lib", r"python(3\.(?:[2-9]|\d\d))")):
        try:
            names = sorted(os.listdir(prefix / folder))
        except OSError:
            continue
        if found := next(filter(None, map(re.compile(pattern).fullmatch, names)), None):
            return found[1]
    return PYTHON_VERSION


def site_packages_in(prefix: Path, python_version: str | None = None) -> Path:
    if WINDOWS:
        return prefix / "Lib" / "site-packages"
    return prefix / "lib" / f"python{python_version or python_version_in(prefix)}" / "site-packages"


def path_entries(prefix: Path) -> list[Path]:
    """What conda puts in front of PATH on activation."""
    if not WINDOWS:
        return [prefix / "bin"]
    inside = ("", "Library/mingw-w64/bin", "Library/usr/bin", "Library/bin", "Scripts", "bin")
    return [prefix / folder for folder in inside]


def state_dir(prefix: Path) -> Path:
    """Holds an environment's receipt, lock and settings."""
    return prefix / "etc" / "ai-rocm"


def lock_in(prefix: Path) -> Path:
    return state_dir(prefix) / "lock.json"


def previous_lock_in(prefix: Path) -> Path:
    return state_dir(prefix) / "previous-lock.json"
