"""What was learnt about a file or a commit, kept so that the next lock need not fetch it again."""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

FORMAT = 1  # It is in each file's name, so no release reads what another format left.


class MetadataCache:
    """A key must name contents that never change. With no folder, it remembers for this run alone."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._known: dict[str, Any] = {}

    def _path(self, key: str) -> Path | None:
        digest = hashlib.sha256(key.encode()).hexdigest()[:32]
        return self._folder and self._folder / f"{digest}-{FORMAT}.json"

    def get(self, key: str) -> Any:
        if key not in self._known and (path := self._path(key)):
            # A file that was cut short is no JSON, and counts as missing.
            with suppress(OSError, ValueError):
                self._known[key] = json.loads(path.read_bytes())
        return self._known.get(key)

    def put(self, key: str, value: object) -> None:
        self._known[key] = value
        if path := self._path(key):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(value), encoding="utf-8")
