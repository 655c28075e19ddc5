"""Packing a bundle: what goes into it, then fetching all that and writing it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ai_rocm.locks import catalog
from ai_rocm.locks.model import Lock, Package
from ai_rocm.locks.required_hashes import require_hashes
from ai_rocm.operations.room import download_size
from ai_rocm.prefix.safety import check_disk
from ai_rocm.progress import SILENT, Progress
from ai_rocm.store.bundling import BUNDLE, Written, bundled_files, write_bundle
from ai_rocm.store.store import Store


class BundlePlan(NamedTuple):
    path: Path
    lock: Lock
    cards: Mapping[str, set[str]]  # what each target needs that not all do
    files: list[Package]
    missing: list[Package]  # from the cache


def destination(path: Path) -> Path:
    """Refuses a place that holds something else, before any long work."""
    real = Path(os.path.realpath(path))
    BUNDLE.check(real)
    return real


def files_by_card(lock: Lock) -> dict[str, set[str]]:
    """Of a lock from the catalog."""
    alone = (
        catalog.compose(lock.platform, lock.backend, rocm=lock.rocm, gfx=[target], stacks=lock.stacks)
        for target in lock.gfx
    )
    files = {each.gfx[0]: {package.filename for package in each.packages} for each in alone}
    return {target: names - set.intersection(*files.values()) for target, names in files.items()}


def plan(
    path: Path, lock: Lock, store: Store, *, cards: Mapping[str, set[str]], hashed_only: bool = False
) -> BundlePlan:
    """With each card's own files in `cards`, a machine installs only those that it needs."""
    if hashed_only:
        require_hashes(lock)
    files = bundled_files(lock)
    missing = store.missing(files)
    check_disk({store.root: download_size(missing), path: download_size(files)})
    return BundlePlan(destination(path), lock, cards, files, missing)


def apply(planned: BundlePlan, store: Store, progress: Progress = SILENT) -> Written:
    lock = planned.lock
    if any(package.recipe for package in lock.packages):
        from ai_rocm.solving.builds.builder import ready_to_pack

        lock = ready_to_pack(lock, store, progress)
    return write_bundle(planned.path, lock, store, cards=planned.cards, progress=progress)
