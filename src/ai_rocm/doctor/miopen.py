"""MIOpen's databases and kernel cache: where they are, what they hold, and whether they are sound."""

from __future__ import annotations

import os
import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ai_rocm.doctor.findings import Finding, finding
from ai_rocm.doctor.subject import Subject
from ai_rocm.settings.miopen_files import MiopenPaths, miopen_paths, record_fault

_TEXT = (".ufdb.txt", ".udb.txt")
_SQLITE_TABLES = {".ukdb": "kern_db", ".udb": "perf_db"}
_SYSTEM = (".fdb.txt", ".db.txt", ".db", ".kdb", ".model")


class Database(NamedTuple):
    path: Path
    size: int
    entries: int | None = None
    damage: str | None = None


def folders_in_use(subject: Subject, variables: Mapping[str, str]) -> MiopenPaths:
    """For a process with these variables. Where they name none, MIOpen has defaults of its own."""
    windows = subject.platform == "win-64"
    defaults = (
        miopen_paths(subject.prefix).system_db,
        Path.home() / (".miopen/db" if windows else ".config/miopen"),
        Path.home() / (".miopen/cache" if windows else ".cache/miopen"),
    )
    names = ("MIOPEN_SYSTEM_DB_PATH", "MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR")
    system, user, cache = (
        Path(os.path.expanduser(variables[name])) if variables.get(name) else None for name in names
    )
    return MiopenPaths(system or defaults[0], user or defaults[1], cache or defaults[2])


def _text_database(path: Path) -> tuple[int, str | None]:
    count, damage = 0, None
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if fault := record_fault(path.name, line):
                damage = damage or f"line {number} {fault}"
            elif line.strip():
                count += 1
    return count, damage


def _sqlite_database(path: Path) -> tuple[int | None, str | None]:
    try:
        with closing(
            sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=0.2)
        ) as database:
            return database.execute(f"SELECT count(*) FROM {_SQLITE_TABLES[path.suffix]}").fetchone()[0], None
    except sqlite3.OperationalError:  # It is in use, or has no table yet.
        return None, None
    except sqlite3.DatabaseError as error:
        return None, str(error)


def user_databases(folder: Path) -> Iterator[Database]:
    """Some versions keep theirs in a folder named for the version."""
    for path in sorted([*folder.glob("*.*"), *folder.glob("[0-9]*/*.*")]):
        read = _text_database if path.name.endswith(_TEXT) else _sqlite_database
        if path.name.endswith((*_TEXT, *_SQLITE_TABLES)) and os.path.isfile(path):
            try:
                yield Database(path, path.stat().st_size, *read(path))
            except OSError as error:
                yield Database(path, 0, damage=error.strerror)


def system_databases(folder: Path | None) -> list[Database]:
    paths = sorted(folder.glob("gfx*")) if folder else []
    return [
        Database(path, path.stat().st_size)
        for path in paths
        if path.name.endswith(_SYSTEM) and path.is_file()
    ]


def _versions(subject: Subject, folders: MiopenPaths, databases: list[Database]) -> Iterator[str]:
    in_names = (re.search(r"\.HIP\.(\d+_\d+_\d+.*)\.uf?db\.txt", found.path.name) for found in databases)
    if len(versions := sorted({match[1] for match in in_names if match})) > 1:
        yield f"{folders.user_db} has databases of MIOpen {', '.join(versions)}"
    if len(versions := sorted(path.name for path in folders.kernel_cache.glob("[0-9]*.*.*"))) > 1:
        yield f"{folders.kernel_cache} has kernels of MIOpen {', '.join(versions)}"
    release = miopen_paths(subject.prefix).user_db.parent
    yield from (f"{old} is of another ROCm release" for old in release.parent.glob("*") if old != release)


def check_miopen(subject: Subject, variables: Mapping[str, str]) -> Iterator[Finding]:
    folders = folders_in_use(subject, variables)
    databases: list[Database] = []
    for folder in dict.fromkeys((folders.user_db, folders.kernel_cache)):
        existing = next((path for path in (folder, *folder.parents) if os.path.exists(path)), folder)
        if not (os.path.isdir(existing) and os.access(existing, os.W_OK)):
            yield finding("miopen-folder-unwritable", f"{existing} is not a folder that you may write to")
            continue
        if subject.platform == "win-64" and not str(folder).isascii():
            yield finding("path-not-ascii", str(folder))
        databases += user_databases(folder)
    for database in databases:
        if database.damage:
            yield finding("miopen-db-damaged", f"{database.path}: {database.damage}")
    if leftovers := list(_versions(subject, folders, databases)):
        yield finding("miopen-db-other-version", *leftovers)
