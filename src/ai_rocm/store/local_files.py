"""Files that the user has already: in --find-links folders, or left by AMD's Install Manager."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from ai_rocm.errors import BadInput
from ai_rocm.locks.model import Package

_SUFFIXES = (".whl", ".gz", ".conda", ".bz2")
_DEPTH = 3


class LocalFiles:
    def __init__(self, folders: Iterable[Path]) -> None:
        self._folders = [Path(folder) for folder in folders]
        for folder in self._folders:
            if not folder.is_dir():
                raise BadInput(
                    f"There is no folder {folder}", hint="Give --find-links the folder that holds the files."
                )
        if programs := os.environ.get("PROGRAMW6432") or os.environ.get("PROGRAMFILES"):
            self._folders.append(Path(programs, "AMD", "AMDInstallManager", "DownloadedFiles"))
        self._files: list[tuple[Path, str, int]] | None = None

    def _scan(self) -> list[tuple[Path, str, int]]:
        found = []
        for top in self._folders:
            for folder, inner, names in os.walk(top):
                if len(Path(folder).relative_to(top).parts) >= _DEPTH:
                    inner.clear()
                paths = (Path(folder, name) for name in sorted(names) if name.lower().endswith(_SUFFIXES))
                found += [
                    (path, unquote(path.name).lower(), path.stat().st_size)
                    for path in paths
                    if os.path.isfile(path)
                ]
        return found

    def like(self, package: Package) -> list[Path]:
        """Files worth hashing. The size finds one that a browser has renamed."""
        if package.sha256 is None:
            return []
        if self._files is None:
            self._files = self._scan()
        return [
            path
            for path, name, size in self._files
            if name == package.filename.lower() or size == package.size
        ]
