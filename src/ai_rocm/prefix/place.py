"""Choosing the folder for a new environment, so that conda finds it by name and ROCm works in it."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from ai_rocm.errors import BadInput
from ai_rocm.layout import WINDOWS, home
from ai_rocm.prefix.safety import path_problems


class Place(NamedTuple):
    prefix: Path
    avoided: Path | None = None  # conda's own folder, where that would break ROCm


def check_name(name: str) -> None:
    if name.lower() in ("base", "root") or not re.fullmatch(r"\w[\w.+-]*", name) or name.endswith("."):
        raise BadInput(
            f"{name!r} cannot be the name of an environment",
            hint="Use letters, digits, dots and dashes, but not `base`. For a folder, use --prefix.",
        )


def _is_writable(folder: Path) -> bool:
    existing = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    # os.access ignores Windows's access lists, and an all-users conda is read-only by those.
    trial = existing / f".ai-rocm-{os.getpid()}"
    try:
        trial.touch(exist_ok=False)
        trial.unlink()
    except OSError:
        return False
    return True


def place_for(name: str, folders: list[Path], platform: str, backend: str) -> Place:
    """`folders` are conda's, in its order."""
    # conda would activate this one, whatever we made elsewhere.
    if taken := next((folder / name for folder in folders if (folder / name / "conda-meta").is_dir()), None):
        return Place(taken)
    usable = [folder for folder in folders if _is_writable(folder)]
    ours = [home() / "envs"]
    if WINDOWS:
        ours.append(Path(os.environ.get("SYSTEMDRIVE", "C:") + "\\ai-rocm\\envs"))
    for folder in (*usable, *ours):
        if not path_problems(folder / name, platform, backend):
            return Place(folder / name, usable[0] if usable and folder not in usable else None)
    return Place((usable or ours)[0] / name)
