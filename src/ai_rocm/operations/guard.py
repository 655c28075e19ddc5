"""Switching the guard on torch, and telling how it stands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ai_rocm.environment.installed import inventory
from ai_rocm.environment.receipt import Receipt, read_receipt, write_receipt
from ai_rocm.errors import AiRocmError
from ai_rocm.layout import lock_in
from ai_rocm.locks.model import Lock, read_lock
from ai_rocm.prefix import guard
from ai_rocm.prefix.change_lock import exclusive
from ai_rocm.progress import Progress
from ai_rocm.store.store import Store


class GuardState(NamedTuple):
    on: bool
    pins: Mapping[str, str] = {}
    faults: Sequence[str] = ()


def _receipt(prefix: Path) -> Receipt:
    if receipt := read_receipt(prefix):
        return receipt
    raise AiRocmError(
        f"ai-rocm did not make {prefix}, so it has no lock to guard",
        hint="Run `ai-rocm install` to make an environment that has one.",
    )


def _cached_wheels(lock: Lock, store: Store) -> dict[str, Path]:
    """The guard holds without the others; only reinstalling them is refused."""
    wheels = {}
    for package in guard.guarded_wheels(lock):
        if not package.is_sdist:
            with suppress(AiRocmError):
                wheels[package.filename] = store.fetch([package])[package.filename].path
    return wheels


def switch_guard(prefix: Path, progress: Progress, *, on: bool) -> None:
    with exclusive(progress):
        receipt = _receipt(prefix)
        if on:
            lock, store = read_lock(lock_in(prefix)), Store(offline=True)
            with store.in_use():
                guard.write_guard(prefix, lock, _cached_wheels(lock, store))
        else:
            guard.remove_guard(prefix)
        write_receipt(prefix, receipt._replace(guard=on))


def guard_state(prefix: Path) -> GuardState:
    if not _receipt(prefix).guard:
        return GuardState(on=False)
    lock = read_lock(lock_in(prefix))
    return GuardState(True, guard.pins(lock, inventory(prefix)), guard.guard_faults(prefix, lock))
