"""Keeping a project's lock in line with its manifest."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ai_rocm.errors import AiRocmError, BadInput, NewerFormat
from ai_rocm.files import write_atomic
from ai_rocm.prefix.changes import Change
from ai_rocm.progress import Progress
from ai_rocm.projects.location import LOCK_NAME, MANIFEST
from ai_rocm.projects.lock_file import ProjectLock, read_project_lock
from ai_rocm.projects.manifest import Manifest, Variant
from ai_rocm.projects.needs import addresses_in, differences, inputs_of
from ai_rocm.solving.adapter import Change as Substitution
from ai_rocm.store.store import Store


class Relocking(NamedTuple):
    """How far a lock may move."""

    forbidden: bool = False  # a lock that does not fit is an error
    offline: bool = False
    upgrade: bool = False
    upgrade_packages: tuple[str, ...] = ()
    preferred: Mapping[str, str] = {}  # versions that go before the lock's own
    logins: tuple[str, ...] = ()  # addresses whose passwords the manifest leaves out


class LockedProject(NamedTuple):
    manifest: Manifest
    lock: ProjectLock
    earlier: ProjectLock | None
    substitutions: tuple[Substitution, ...] = ()
    disagreements: Mapping[str, Mapping[Variant, str]] = {}

    @property
    def path(self) -> Path:
        return self.manifest.root / LOCK_NAME

    @property
    def is_changed(self) -> bool:
        if self.earlier is None:
            return True
        return self.lock is not self.earlier and self.lock.to_text() != self.earlier.to_text()

    def changes(self) -> list[Change]:
        """Where the variants differ, several versions stand together, as in "1.0, 1.1"."""
        before, after = _versions(self.earlier), _versions(self.lock)
        return sorted(
            Change(name, manager, before.get((manager, name)), after.get((manager, name)))
            for manager, name in before.keys() | after.keys()
            if before.get((manager, name)) != after.get((manager, name))
        )

    def write(self) -> None:
        if self.is_changed:
            write_atomic(self.path.resolve(), self.lock.to_text())


def _versions(lock: ProjectLock | None) -> dict[tuple[str, str], str]:
    found: dict[tuple[str, str], set[str]] = {}
    for variant in lock.variants.values() if lock else ():
        for package in variant.packages:
            commit = f" ({package.origin.commit[:7]})" if package.origin.commit else ""
            found.setdefault(package.key, set()).add(package.version + commit)
    return {key: ", ".join(sorted(versions)) for key, versions in found.items()}


def web_addresses(manifest: Manifest) -> tuple[str, ...]:
    """They may hold passwords, which the lock leaves out and its downloads need."""
    plain = (address.removeprefix("git+") for address in addresses_in(manifest))
    return tuple(address for address in plain if address.startswith("http"))


def _earlier(path: Path, *, replaceable: bool) -> ProjectLock | None:
    try:
        return read_project_lock(path) if path.exists() else None
    except NewerFormat:
        raise
    except BadInput:
        if replaceable and path.is_file():
            return None
        raise


def _stale(earlier: ProjectLock | None, manifest: Manifest, hint: str) -> AiRocmError:
    if earlier is None:
        return AiRocmError(f"The project has no {LOCK_NAME}", hint=hint, code="lock-stale")
    changed = differences(earlier.inputs, inputs_of(manifest))
    evidence = [*changed[:20], f"and {len(changed) - 20} more"] if len(changed) > 21 else changed
    message = f"{MANIFEST} has changed since {LOCK_NAME} was written"
    return AiRocmError(message, evidence=evidence, hint=hint, code="lock-stale")


def locked_project(manifest: Manifest, how: Relocking, progress: Progress) -> LockedProject:
    """It writes nothing, and a lock that fits needs no network."""
    earlier = _earlier(manifest.root / LOCK_NAME, replaceable=how.upgrade)
    fits = earlier is not None and set(earlier.inputs) == set(inputs_of(manifest))
    if earlier and fits and not (how.upgrade or how.upgrade_packages or how.preferred):
        return LockedProject(manifest, earlier, earlier)
    if how.forbidden:
        raise _stale(earlier, manifest, "Run `ai-rocm lock`, and commit the result.")
    if how.offline:
        raise _stale(earlier, manifest, "Run `ai-rocm lock` where there is a network.")
    known = {name for _, name in _versions(earlier)}
    if fits and (unknown := [name for name in how.upgrade_packages if name not in known]):
        raise BadInput(
            f"The lock has no {unknown[0]} to upgrade", hint=f"Add it with `ai-rocm add {unknown[0]}`."
        )
    from ai_rocm.projects.locking import Upgrade, lock_project

    upgrade, store = Upgrade(how.upgrade, how.upgrade_packages), Store()
    for address in how.logins:
        store.sources.learn_login(address)
    lock, changes, disagreements = lock_project(manifest, earlier, store, progress, upgrade, how.preferred)
    return LockedProject(manifest, lock, earlier, tuple(changes), disagreements)
