"""The list of environments that we made, so that a name is found without asking conda."""

from __future__ import annotations

import os
from pathlib import Path

from ai_rocm.bare_layout import MANAGER_FOLDER, MANAGERS_FOLDER
from ai_rocm.environment.receipt import receipt_path
from ai_rocm.errors import BadInput
from ai_rocm.files import write_atomic
from ai_rocm.layout import CONDA_FOLDER, home

DEFAULT_NAME = "ai-rocm"


def _real(prefix: Path) -> str:
    return os.path.normcase(os.path.realpath(prefix))


def _entries() -> dict[Path, Path]:
    return {
        entry: Path(os.fsdecode(entry.read_bytes())) for entry in sorted(home().glob("environments/*.path"))
    }


def _entry(prefix: Path) -> Path:
    import hashlib  # Slow to import, and only a change needs it.

    # A file each, so that two installs at once cannot lose one another's entry.
    digest = hashlib.sha256(os.fsencode(_real(prefix))).hexdigest()
    return home() / "environments" / f"{digest[:16]}.path"


def remember(prefix: Path) -> None:
    if not _entry(prefix).exists():
        write_atomic(_entry(prefix), os.fsencode(prefix))


def forget(prefix: Path) -> None:
    # By what they name, since the first release listed an environment under each path that led to it.
    for entry, listed in _entries().items():
        if _real(listed) == _real(prefix):
            entry.unlink(missing_ok=True)


def is_tool_prefix(prefix: Path) -> bool:
    """The manager and our own conda have receipts too, but are nobody's environment."""
    ours = (home(), home() / MANAGER_FOLDER, home() / CONDA_FOLDER)
    return prefix in ours or home() / MANAGERS_FOLDER in (prefix, *prefix.parents)


def registered() -> list[Path]:
    """Each once, by whatever path it was made. Some may be on a disk that is not plugged in."""
    return sorted({_real(prefix): prefix for prefix in _entries().values()}.values())


def known_environments() -> list[Path]:
    return [prefix for prefix in registered() if receipt_path(prefix).is_file()]


def active_environment() -> Path | None:
    """The activated conda environment, if we made it or our conda packages are in it."""
    if not (active := os.environ.get("CONDA_PREFIX")):
        return None
    prefix = Path(active)
    hooked = (prefix / "etc" / "conda" / "activate.d" / "ai-rocm.sh").is_file()
    return prefix if (hooked or receipt_path(prefix).is_file()) and not is_tool_prefix(prefix) else None


def find_environment(name: str | None = None, prefix: Path | None = None) -> Path | None:
    """The folder that `--name` and `--prefix` mean, or None if no environment has that name."""
    if prefix is not None:
        given = Path(os.path.abspath(os.path.expanduser(prefix)))
        # Its packages embed the path by which it was made.
        return next((known for known in registered() if _real(known) == _real(given)), given)
    active = active_environment()
    if active and name in (None, active.name):
        return active
    wanted = os.path.normcase(name or DEFAULT_NAME)
    found = [known for known in known_environments() if os.path.normcase(known.name) == wanted]
    if len(found) > 1:
        message = f"There are several environments named {wanted}"
        raise BadInput(message, evidence=map(str, found), hint="Pick one with --prefix.")
    return found[0] if found else None
