"""The one way to change a prefix: stage the change, perhaps try it, then switch. Hold `change_lock`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ai_rocm.environment.installed import Key, wheel_files
from ai_rocm.environment.model import Environment
from ai_rocm.environment.receipt import Receipt, amend_receipt, receipt_path, write_receipt
from ai_rocm.environment.registry import forget, remember
from ai_rocm.files import write_atomic
from ai_rocm.layout import home
from ai_rocm.locks.model import Lock, write_lock
from ai_rocm.prefix import guard, own_files
from ai_rocm.prefix.change_lock import finish_interrupted
from ai_rocm.prefix.changes import Changes, changes_to
from ai_rocm.prefix.contents import Contents, read_contents, readable_lock, with_seals
from ai_rocm.prefix.previous_lock import lock_as_installed
from ai_rocm.prefix.product import install_product
from ai_rocm.prefix.staging import Stage, staging
from ai_rocm.progress import Progress
from ai_rocm.settings import miopen_files
from ai_rocm.store import needs
from ai_rocm.store.store import Store

# Gets the staged environment, and says whether it may replace the real one.
Trial = Callable[[Path], bool]


class Revision(NamedTuple):
    """From what an environment holds, to what it will."""

    contents: Contents
    lock: Lock
    changes: Changes
    damaged: frozenset[Key]
    facts: Mapping[str, Any]  # fields for the receipt
    state_files: Mapping[str, bytes]  # for the state folder, by name


def _described(contents: Contents, lock: Lock) -> Receipt:
    choice = {name: getattr(lock, name) for name in ("platform", "backend", "rocm", "gfx", "stacks", "app")}
    receipt = contents.receipt or Receipt(lock.platform, lock.backend)
    return receipt._replace(**choice, prefix=str(contents.environment.prefix), home=str(home()))


def _receipt_after(contents: Contents, lock: Lock, changes: Changes) -> Receipt:
    # What the user had installed before a lock asked for it stays the user's.
    kept = contents.installed.keys() - {package.key for package in changes.fresh}
    users = (kept | changes.leaving.keys()) - contents.owned - changes.adopted
    conda, pip = (
        tuple(sorted(package.name for package in lock.managed_by(manager) if package.key not in users))
        for manager in ("conda", "pip")
    )
    receipt = _described(contents, lock)._replace(conda=conda, pip=pip, complete=True)
    return receipt._replace(verified=False, failed=False) if changes else receipt


@contextmanager
def _claimed(contents: Contents, lock: Lock, facts: Mapping[str, Any]) -> Iterator[None]:
    """Marks a new folder as ours, to be finished or removed after a kill. A failure leaves no folder."""
    environment, is_new = contents.environment, contents.receipt is None
    made = [folder for folder in (environment.state_dir.parent, environment.prefix) if not folder.exists()]
    try:
        if is_new:
            write_receipt(environment.prefix, _described(contents, lock)._replace(**facts))
            write_lock(environment.lock_path, lock)
        yield
    except Exception:
        if is_new and not environment.interrupted:
            environment.lock_path.unlink(missing_ok=True)
            receipt_path(environment.prefix).unlink(missing_ok=True)
            for folder in (environment.state_dir, *made):
                with suppress(OSError):
                    folder.rmdir()
            forget(environment.prefix)
        raise


def _state_files(stage: Stage) -> dict[str, tuple[int, int]]:
    """Tells the files that were written in the stage from the links to those that stay."""
    states = {path: path.stat() for path in stage.staged.state_dir.glob("*") if path.is_file()}
    return {
        os.path.relpath(path, stage.staged.prefix): (s.st_ino, s.st_mtime_ns) for path, s in states.items()
    }


def _write_locks(stage: Stage, revision: Revision, store: Store, progress: Progress) -> None:
    contents, staged = revision.contents, stage.staged
    write_lock(staged.lock_path, stage.lock)
    before = lock_as_installed(contents, revision.changes, store, progress)
    if contents.receipt is None or before is None or before.is_like(stage.lock):
        return
    if contents.receipt.verified:
        write_lock(staged.proven_lock_path, before)
    earlier = readable_lock(contents.environment.previous_lock_path)
    # Nobody wants to return to a lock that failed, unless they are just leaving it by a rollback.
    passed_over = contents.receipt.failed and earlier is not None and earlier.digest() != stage.lock.digest()
    if not passed_over or revision.changes.yours:
        write_lock(staged.previous_lock_path, before)


def _add_own_package(stage: Stage, contents: Contents) -> list[Path]:
    """Returns the files of the copy that it replaces."""
    same_python = stage.staged.python_version == contents.environment.python_version
    receipt = contents.receipt if contents.whole_lock and same_python else None
    if receipt and own_files.has_current_package(contents.environment, receipt):
        return []
    stage.staged.site.mkdir(parents=True, exist_ok=True)
    install_product(stage.staged.prefix, with_data=False)
    old = contents.installed.get(("pip", "ai-rocm"))
    return [Path(file.path) for file in wheel_files(old.path)] if old else []


def sync(revision: Revision, store: Store, progress: Progress, trial: Trial | None = None) -> bool:
    """Change one of the user's environments. False if the `trial` refused it, and all is as it was."""
    contents, prefix = revision.contents, revision.contents.environment.prefix
    with (
        _claimed(contents, revision.lock, revision.facts),
        staging(contents, revision.lock, revision.changes, store, progress) as stage,
    ):
        remember(prefix)
        stage.add_packages(revision.damaged)
        receipt = _receipt_after(contents, stage.lock, revision.changes)._replace(**revision.facts)
        files = own_files.wanted(Environment(prefix, stage.lock.python_version))
        leaving = [prefix / name for name in receipt.files if name not in files]
        leaving += _add_own_package(stage, contents)
        if receipt.guard:
            wheels = {stored.package.filename: stored.path for stored in stage.archives.values()}
            guard.write_guard(prefix, stage.lock, wheels, stage.inventory(), into=stage.staged.prefix)
            leaving.append(guard.wheel_folder(prefix))
        stage.close(also_leaving=leaving, runnable=trial is not None)

        linked = _state_files(stage)
        records = own_files.write_changed(prefix, files, into=stage.staged.prefix)
        _write_locks(stage, revision, store, progress)
        for name, content in revision.state_files.items():
            write_atomic(stage.staged.state_dir / name, content)
        receipt = own_files.noted_in(receipt, files)
        write_receipt(stage.staged.prefix, receipt._replace(prefix=str(stage.staged.prefix)))
        if trial:
            try:
                if not trial(stage.staged.prefix):
                    return False
            finally:
                miopen_files.clear(stage.staged.prefix)
        amend_receipt(stage.staged.prefix, prefix=str(prefix))
        stage.switch(
            [*records, *(name for name, state in _state_files(stage).items() if state != linked.get(name))]
        )
    needs.note(prefix, store.cache)
    return True


def sync_tools(
    prefix: Path,
    lock: Lock,
    store: Store,
    progress: Progress,
    *,
    copy: bool = False,
    add: Callable[[Path], object] | None = None,
) -> None:
    """Sync a prefix that serves ai-rocm itself. `add` may put more files into its stage.

    With `copy` it shares no file with the cache, and so none with any environment.
    """
    finish_interrupted(Environment.at(prefix), progress)
    contents = read_contents(prefix)
    lock = with_seals(lock, contents.lock)
    changes = changes_to(contents, lock)
    with _claimed(contents, lock, {}), staging(contents, lock, changes, store, progress) as stage:
        stage.add_packages()
        if add:
            add(stage.staged.prefix)
        if copy:
            stage.unshare()
        stage.close()
        write_lock(stage.staged.lock_path, stage.lock)
        write_receipt(stage.staged.prefix, _receipt_after(contents, stage.lock, changes))
        stage.switch(_state_files(stage))
