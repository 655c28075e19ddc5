"""Where MIOpen finds AMD's tunings, where it keeps what it learns, and what a sound record looks like."""

from __future__ import annotations

import os
import re
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

from ai_rocm.files import remove_tree
from ai_rocm.layout import short_home
from ai_rocm.settings.facts import Facts, facts_for

# What a convolution's record in the find-db may end in. MIOpen raises "Bad algorithm" on anything else.
_CONVOLUTION = b"miopenConvolution"
_ALGORITHM = rb"miopenConvolution(Fwd|BwdData|BwdWeights)Algo(Direct|FFT|GEMM|ImplicitGEMM|Winograd)"


class MiopenPaths(NamedTuple):
    system_db: Path | None  # None where the wheels are not installed
    user_db: Path
    kernel_cache: Path

    @property
    def compiler_cache(self) -> Path:
        """Our default for comgr's, which otherwise shares one folder among all releases."""
        return self.kernel_cache.with_name("comgr")


def _system_db(facts: Facts) -> Path | None:
    site_packages = facts.prefix / "Lib" / "site-packages" if facts.windows else facts.environment.site
    inside = "bin" if facts.windows else "share/miopen/db"
    folders = sorted(site_packages.glob(f"_rocm_sdk_libraries*/{inside}"))
    if len(folders) > 1:
        # Older releases have a package per family: take the one with this card's tunings.
        folders.sort(key=lambda folder: not any(folder.glob(f"{facts.main or ''}*.fdb.txt")))
    return next(iter(folders), None)


def _suits_miopen(folder: Path, facts: Facts) -> bool:
    # It cannot open a non-ASCII path on Windows, and on Linux it expands a ~ anywhere in one.
    return str(folder).isascii() and (facts.windows or "~" not in str(folder))


def plain_home(facts: Facts) -> Path:
    """For a user whose own folders have names that ROCm cannot use."""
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
    return plain_home(facts) / "miopen" / key


def paths_for(facts: Facts) -> MiopenPaths:
    release = _own_folder(facts) / (facts.rocm or "unknown")
    return MiopenPaths(_system_db(facts), release / "db", release / "cache")


def miopen_paths(prefix: Path) -> MiopenPaths:
    """Our defaults. MIOpen makes the folders when it needs them; the user's own variables win."""
    return paths_for(facts_for(prefix))


def redirected_to(folder: Path) -> dict[str, str]:
    """The variables under which a trial neither reads nor writes the real user db and caches."""
    names = ("MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR", "AMD_COMGR_CACHE_DIR")
    return {name: str(folder / str(number)) for number, name in enumerate(names)}


def clear(prefix: Path) -> Path | None:
    """Delete this environment's user db and both caches, for all releases. Returns what was deleted.

    Folders that the user chose are theirs, and stay.
    """
    folder = _own_folder(facts_for(prefix))
    if not folder.exists():
        return None
    remove_tree(folder)
    return folder


def _is_whole_result(result: bytes) -> bool:
    """One solver's part of a find-db record: SOLVER:TIME,WORKSPACE,ALGORITHM."""
    fields = result.partition(b":")[2].split(b",")
    if len(fields) < 3 or b"=" in result:
        return False
    # Fused operations keep records here too, under other names.
    algorithm = fields[2]
    of_convolution = algorithm.startswith(_CONVOLUTION) or _CONVOLUTION.startswith(algorithm)
    return not of_convolution or bool(re.fullmatch(_ALGORITHM, algorithm))


def record_fault(file_name: str, line: bytes) -> str | None:
    """What is wrong with a line of a *.ufdb.txt or *.udb.txt file, in words that follow "line 7"."""
    key, _, results = line.strip().partition(b"=")
    if not line.strip():
        return None
    if not key or not results or b"\0" in line:
        return "is not a record"
    if file_name.endswith(".ufdb.txt") and not all(map(_is_whole_result, results.rstrip(b";").split(b";"))):
        return "is cut off"
    return None
