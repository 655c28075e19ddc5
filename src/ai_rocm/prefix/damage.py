"""Which installed files differ from what their packages recorded."""

from __future__ import annotations

import hashlib
import marshal
import os
from concurrent.futures import ThreadPoolExecutor
from importlib.util import MAGIC_NUMBER
from pathlib import Path

from ai_rocm.environment.installed import (
    Installed,
    Key,
    ListedFile,
    conda_record,
    files_of,
    installed_conda,
    installed_wheels,
)
from ai_rocm.files import MIB, long_path

# `rocm-sdk init` deletes this archive once it has unpacked it.
_TRANSIENT = ("_devel.tar", "_devel.tar.xz")
_BATCH = 64
_BYTECODE_HEADER = 16


def _is_harmless_bytecode(path: str) -> bool:
    """Python replaces what is missing, stale or foreign, but fails on a broken body under a good header."""
    try:
        with open(path, "rb", buffering=0) as file:
            content = file.read()
    except OSError:
        return True
    try:
        if content.startswith(MAGIC_NUMBER) and len(content) >= _BYTECODE_HEADER:
            marshal.loads(content[_BYTECODE_HEADER:])
    except Exception:  # Damaged data raises nearly anything.
        return False
    return True


def _is_sound(path: str, allowed: set[str | None]) -> bool:
    if path.endswith(".pyc"):
        return _is_harmless_bytecode(path)
    if None in allowed:
        return os.path.lexists(path)
    digest = hashlib.sha256()
    try:
        with open(path, "rb", buffering=0) as file:
            while block := file.read(MIB):
                digest.update(block)
    except OSError:
        return False
    return digest.hexdigest() in allowed


def _listed(found: Installed) -> list[ListedFile]:
    """A list that cannot be read is given as a file that nothing matches."""
    try:
        files = files_of(found)
    except (KeyError, TypeError, AttributeError):
        files = []
    if found.build:
        is_readable = bool(files) or conda_record(found.path).get("files") == []
    else:
        is_readable = any(os.path.dirname(file.path) == str(found.path) for file in files)
    if not is_readable:
        return [ListedFile(str(found.path if found.build else found.path / "RECORD"), "")]
    return [file for file in files if not file.path.endswith(_TRANSIENT)]


def _inventory(prefix: Path) -> dict[Key, list[ListedFile]]:
    inventory = {("conda", name): _listed(found) for name, found in installed_conda(prefix).items()}
    from_conda = {os.path.normcase(entry.path) for entries in inventory.values() for entry in entries}
    for name, found in installed_wheels(prefix).items():
        # conda's builds change files after RECORD is written; conda's own record is the true one.
        if found.path.suffix == ".dist-info" and os.path.normcase(found.path / "METADATA") not in from_conda:
            inventory["pip", name] = _listed(found)
    return inventory


def damaged_packages(prefix: Path) -> dict[Key, list[Path]]:
    """Every installed package that has missing or changed files, with those files."""
    inventory = _inventory(prefix)
    # Packages may share a path. The last one installed wins, so each one's content is right.
    allowed: dict[tuple[str, str], set[str | None]] = {}
    for (manager, _), entries in inventory.items():
        for entry in entries:
            allowed.setdefault((manager, entry.path), set()).add(entry.sha256)
    files = list(allowed)

    def damaged_from(start: int) -> list[tuple[str, str]]:
        return [
            file for file in files[start : start + _BATCH] if not _is_sound(long_path(file[1]), allowed[file])
        ]

    pool = ThreadPoolExecutor()
    try:
        damaged = {file for batch in pool.map(damaged_from, range(0, len(files), _BATCH)) for file in batch}
    finally:
        pool.shutdown(cancel_futures=True)
    found = {
        key: [Path(entry.path) for entry in entries if (key[0], entry.path) in damaged]
        for key, entries in inventory.items()
    }
    return {key: paths for key, paths in found.items() if paths}
