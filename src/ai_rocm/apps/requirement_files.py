"""Which of a checkout's requirement files to read, where no rules say."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

GENERAL_FILES = ("requirements.txt", "pyproject.toml", "setup.py")
# Stable Diffusion web UI and its forks install this one, and keep a requirements.txt only for Colab.
_VERSIONS_FILES = ("requirements_versions.txt", "requirements-versions.txt")
_FOR_ROCM = {"rocm", "amd"}
_SYSTEM_WORDS = {"win": {"win", "windows"}, "linux": {"linux"}, "osx": {"mac", "macos"}}


class OwnFiles(NamedTuple):
    general: str | None
    rocm: str | None
    unread: tuple[str, ...]  # others that have AMD in their name


def _words(name: str) -> set[str]:
    return set(re.split(r"[-_./]", name.lower())) - {"requirements", "txt"}


def requirement_files(checkout: Path) -> list[str]:
    paths = (*checkout.glob("*.txt"), *checkout.glob("requirements/*.txt"))
    names = (path.relative_to(checkout).as_posix() for path in paths if path.is_file())
    return sorted(name for name in names if "requir" in name.lower())  # The word is often misspelt.


def own_files(checkout: Path, platform: str, backend: str) -> OwnFiles:
    general = next((name for name in (*_VERSIONS_FILES, *GENERAL_FILES) if (checkout / name).is_file()), None)
    system = _SYSTEM_WORDS[platform.partition("-")[0]]
    other_systems = set.union(*_SYSTEM_WORDS.values()) - system
    for_amd = [
        name
        for name in (requirement_files(checkout) if backend == "rocm" else ())
        if any(word.startswith(tuple(_FOR_ROCM)) and word != "amd64" for word in _words(name))
        and not _words(name) & other_systems
    ]
    plain = (name for name in for_amd if _words(name) <= _FOR_ROCM | system)
    rocm = max(plain, key=lambda name: len(_words(name)), default=None)
    return OwnFiles(general, rocm, tuple(name for name in for_amd if name != rocm))
