"""Where things are: our home, the files that we ship, and the parts of an environment."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from ai_rocm import bare_layout

WINDOWS = bare_layout.WINDOWS
PYTHON_VERSION = "3.12"
PLATFORMS = ("win-64", "linux-64", "linux-aarch64", "osx-arm64")
BACKENDS = ("rocm", "directml", "cuda", "cpu")
PACKAGE_DIR = Path(bare_layout.PACKAGE_DIR)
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


def folder_named_by(variable: str, variables: Mapping[str, str] = os.environ) -> Path | None:
    folder = bare_layout.typed_folder(variables.get(variable, ""))
    return Path(folder) if folder else None


def home() -> Path:
    """The folder for our cache and tools."""
    return Path(bare_layout.home())


def short_home() -> Path:
    """On Windows, a place that suits ROCm whatever the user is called."""
    return Path(bare_layout.short_home())


def trash(prefix: Path | None = None) -> Path:
    """Where files that Windows would not delete wait, in our home or in a prefix. py-rattler uses it too."""
    return (prefix or home()) / ".trash"


def shipped(name: str) -> Path:
    """A file or folder from the top of a checkout, such as `envs`. An installed package has it inside."""
    return Path(bare_layout.shipped(name))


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
