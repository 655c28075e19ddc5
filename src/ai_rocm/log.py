"""The record of one run. It stays in memory, and becomes a file only if the run fails."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from pathlib import Path

from ai_rocm.layout import home
from ai_rocm.redact import mask

_KEPT_FILES = 20
_lines: list[str] = []
_listeners: list[Callable[[str], None]] = []


def log(text: str) -> None:
    line = f"{time.strftime('%H:%M:%S')} {mask(text)}"
    _lines.append(line)
    for listener in _listeners:
        listener(line)


def begin(listener: Callable[[str], None] | None) -> None:
    """Start a run's record. `listener` gets each line as it comes."""
    _lines.clear()
    _listeners[:] = [listener] if listener else []


def save() -> Path | None:
    """None if even this fails, as on a full disk."""
    folder = home() / "logs"
    path = folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(_lines) + "\n", encoding="utf-8", errors="replace")
        for old in sorted(folder.glob("????????-??????-*.log"))[:-_KEPT_FILES]:
            old.unlink()
    except OSError:
        return None
    return path
