"""Where MIOpen finds AMD's tunings, and where it keeps what it learns in one environment."""

from __future__ import annotations

import os
import re
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

from ai_rocm.files import remove_tree
from ai_rocm.layout import short_home, site_packages_in
from ai_rocm.settings.facts import Facts, facts_for


class MiopenPaths(NamedTuple):
    system_db: Path | None  # None where the wheels are not installed
    user_db: Path
    kernel_cache: Path


def _system_db(facts: Facts) -> Path | None:
    site_packages = (
        facts.prefix / "Lib" / "site-packages" if facts.windows else site_packages_in(facts.prefix)
    )
    inside = "bin" if facts.windows else "share/miopen/db"
    folders = sorted(site_packages.glob(f"_rocm_sdk_libraries*/{inside}"))
    if len(folders) > 1:
        # Older releases have a package per family: take the one with this card's tunings.
        folders.sort(key=lambda folder: not any(folder.glob(f"{facts.main or ''}*.fdb.txt")))
    return next(iter(folders), None)


def _suits_miopen(folder: Path, facts: Facts) -> bool:
    # It cannot open a non-ASCII path on Windows, and on Linux it expands a ~ anywhere in one.
    return str(folder).isascii() and (facts.windows or "~" not in str(folder))


def _ascii_home(facts: Facts) -> Path:
    """For a user whose own folders MIOpen cannot use."""
    if sys.platform == "win32":
        return short_home()
    folder = Path(f"/var/tmp/ai-rocm-{os.getuid()}")
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        # Compiled kernels are code: never load them from a folder that somebody else prepared.
        return folder if folder.lstat().st_uid == os.getuid() else facts.home
    except OSError:
        return facts.home


def _own_folder(facts: Facts) -> Path:
    """Holds a folder for each release that this environment has had."""
    real = os.path.normcase(os.path.realpath(facts.prefix))
    name = re.sub(r"[^A-Za-z0-9_.-]", "_", os.path.basename(real))[:24]
    key = f"{name}-{zlib.crc32(os.fsencode(real)):08x}"
    if _suits_miopen(facts.home, facts):
        return facts.home / "miopen" / key
    if _suits_miopen(facts.prefix, facts) and os.access(facts.prefix, os.W_OK):
        return facts.prefix / "var" / "ai-rocm" / "miopen"
    return _ascii_home(facts) / "miopen" / key


def paths_for(facts: Facts) -> MiopenPaths:
    release = _own_folder(facts) / (facts.rocm or "unknown")
    return MiopenPaths(_system_db(facts), release / "db", release / "cache")


def miopen_paths(prefix: Path) -> MiopenPaths:
    """Our defaults. MIOpen makes the folders when it needs them; the user's own variables win."""
    return paths_for(facts_for(prefix))


def clear(prefix: Path) -> Path | None:
    """Delete this environment's user db and kernel cache, for all releases. Returns what was deleted.

    Folders that the user chose are theirs, and stay.
    """
    folder = _own_folder(facts_for(prefix))
    if not folder.exists():
        return None
    remove_tree(folder)
    return folder
