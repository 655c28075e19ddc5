"""Refusing a lock that has files whose hash nobody recorded."""

from __future__ import annotations

from ai_rocm.errors import AiRocmError, BadInput
from ai_rocm.locks import catalog
from ai_rocm.locks.model import Lock
from ai_rocm.progress import counted


def _is_fully_hashed(lock: Lock, rocm: str) -> bool:
    try:
        other = catalog.compose(lock.platform, lock.backend, rocm=rocm, gfx=lock.gfx, stacks=lock.stacks)
    except BadInput:
        return False
    return all(package.sha256 for package in other.files)


def require_hashes(lock: Lock) -> None:
    unhashed = [package.filename for package in lock.files if package.sha256 is None]
    if not unhashed:
        return
    hint = "Leave out --require-hashes, and the first download seals them."
    releases = catalog.releases() if lock.backend == "rocm" and not lock.app else ()
    if hashed := [version for version in releases if _is_fully_hashed(lock, version)]:
        options = " or ".join(f"--rocm {version}" for version in hashed)
        hint = f"Every file for {', '.join(lock.gfx)} is hashed with {options}. Or {hint.lower()}"
    raise AiRocmError(
        f"No hash is recorded for {counted(len(unhashed), 'file')}", evidence=unhashed, hint=hint
    )
