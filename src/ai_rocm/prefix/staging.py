"""Making a change ready beside the packages that it replaces. Whatever can fail, fails here."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ai_rocm.environment import journal
from ai_rocm.environment.installed import (
    Inventory,
    Key,
    distributions_at,
    distributions_in,
    files_of,
    installed_conda,
)
from ai_rocm.environment.model import Environment
from ai_rocm.errors import AiRocmError
from ai_rocm.files import empty_trash, long_path, remove_tree
from ai_rocm.layout import trash
from ai_rocm.locks.model import Lock
from ai_rocm.prefix.changes import DEVEL, Changes
from ai_rocm.prefix.compare import matches
from ai_rocm.prefix.contents import Contents
from ai_rocm.prefix.linking import Linking
from ai_rocm.prefix.moves import complete_stage, plan_moves
from ai_rocm.prefix.sdists import rocm_variables
from ai_rocm.prefix.unpacked import Unpacked
from ai_rocm.processes import run_checked, uv_environment
from ai_rocm.progress import Progress
from ai_rocm.store.store import Store, Stored, seal
from ai_rocm.store.wheel_check import check_requirements

# Made by `rocm-sdk init`, and listed in no package.
DEVEL_TREE = "_rocm_sdk_devel*"


class Stage:
    """Fill it, call `close`, write the records, and `switch`. Until then the environment is untouched."""

    def __init__(
        self, contents: Contents, lock: Lock, changes: Changes, store: Store, progress: Progress
    ) -> None:
        self.target = contents.environment
        self.staged = Environment(self.target.stage, lock.python_version)
        self.lock = lock  # with every hash, once the packages are added
        self.archives: dict[Key, Stored] = {}  # of the fresh packages; for an sdist, the wheel that it gave
        self._contents, self._changes, self._store, self._progress = contents, changes, store, progress
        self._unpacked = Unpacked(store.root / "unpacked")
        self._moves = journal.Moves((), ())

    def _fetch(self, damaged: Collection[Key], linking: Linking) -> dict[str, Stored]:
        """An archive is read only to be unpacked: hashing gigabytes would be most of a warm install."""
        fetched, wanted = {}, []
        for package in map(self._store.cache.with_seal, self._changes.fresh):
            if package.key in damaged:
                self._unpacked.evict(package)
            archive = self._store.cache.path(package)
            if archive and archive.is_file() and self._unpacked.is_sound(package):
                fetched[package.filename] = Stored(package._replace(size=archive.stat().st_size), archive)
                linking.add(fetched[package.filename])
            else:
                wanted.append(package)
        to_install = {package.filename for package in wanted}
        if any(package.is_sdist for package in wanted):
            wanted += self.lock.build_packages

        def unpack(stored: Stored) -> None:
            if stored.package.filename in to_install and not stored.package.is_sdist:
                self._unpacked.ensure(*stored)

        def link(stored: Stored) -> None:
            if stored.package.filename in to_install:
                linking.add(stored)
                linking.link_early()

        return fetched | self._store.fetch(
            wanted,
            progress=self._progress,
            try_unpacking=self._unpacked.try_ensure,
            on_ready=unpack,
            then=link,
        )

    def add_packages(self, damaged: Collection[Key] = ()) -> None:
        linking = Linking(self.target, self.lock, self._changes.fresh, self._store, self._unpacked)
        fetched = self._fetch(damaged, linking)
        self.lock = seal(self.lock, fetched)
        check_requirements(self.lock, fetched, self._staying())
        tools = [fetched[tool.filename] for tool in self.lock.build_packages if tool.filename in fetched]
        linking.finish(tools, self._progress)
        self.archives = linking.archives
        arrived = self._arrived()
        if wrong := [
            package for package in self._changes.fresh if not matches(package, arrived.get(package.key))
        ]:
            raise AiRocmError(
                "These files do not hold the packages that the lock says, and nothing was changed",
                evidence=[package.filename for package in wrong],
                hint="Generate the lock again.",
            )
        self._say_surprises()

    def _say_surprises(self) -> None:
        """Only its files tell that a conda package holds a project of another name."""
        leaving = [found.path for found in self._changes.leaving.values() if found.build]
        expected = {name for record in leaving for name in distributions_in(record)}
        for key in sorted(self._arrived().keys() & self._staying().keys() - self._contents.owned):
            if key[1] not in expected:
                self._progress.note(f"Your own {key[1]} is replaced by the one in a conda package")

    def _arrived(self) -> Inventory:
        conda = {("conda", name): found for name, found in installed_conda(self.staged.prefix).items()}
        return conda | {("pip", name): found for name, found in distributions_at(self.staged.site)}

    def _staying(self) -> Inventory:
        return {
            key: found for key, found in self._contents.installed.items() if key not in self._changes.leaving
        }

    def inventory(self) -> Inventory:
        """The packages as they will be, each at the place where it is now."""
        return self._staying() | self._arrived()

    def _leaving_paths(self) -> set[str]:
        arrived = self._arrived()
        replaced = {name for manager, name in (*arrived, *self._changes.leaving) if manager == "pip"}
        # By the folders, since another installer may have left two versions of one name.
        going = [found for name, found in distributions_at(self.target.site) if name in replaced]
        going += [found for found in self._changes.leaving.values() if found.build]
        paths = {file.path for found in going for file in files_of(found)}
        if paths:
            staying = {key: found for key, found in self._staying().items() if found not in going}
            # A conda package's dist-info has left with it.
            kept = (found for found in staying.values() if str(found.path / "METADATA") not in paths)
            paths -= {file.path for found in kept for file in files_of(found)}
        # A package may list an empty folder, in which the user has put files since.
        paths = {path for path in paths if not os.path.isdir(path) or os.path.islink(path)}
        paths |= {str(found.path) for found in going}
        if DEVEL in self._changes.leaving:
            paths |= set(map(str, self.target.site.glob(DEVEL_TREE)))
        return paths

    def unshare(self) -> None:
        """Replace the hard links by copies, so that no edit elsewhere can reach these files."""
        for folder, _, names in os.walk(long_path(self.staged.prefix)):
            for path in (os.path.join(folder, name) for name in names):
                state = os.lstat(path)
                if stat.S_ISREG(state.st_mode) and state.st_nlink > 1:
                    os.replace(shutil.copy2(path, f"{path}.copy"), path)

    def _expand_devel(self) -> None:
        self._progress.step("Unpacking ROCm's development files")
        command: list[str | Path] = [self.staged.python, "-I", "-m", "rocm_sdk", "init"]
        env = uv_environment(os.environ) | rocm_variables(self.lock)
        run_checked(
            command, "`rocm-sdk init`", env=env, hint="Nothing was changed. Check the free disk space."
        )
        trees = (str(tree.relative_to(self.staged.prefix)) for tree in self.staged.site.glob(DEVEL_TREE))
        self._moves = self._moves._replace(incoming=(*self._moves.incoming, *trees))

    def close(self, *, also_leaving: Iterable[Path] = (), runnable: bool = False) -> None:
        """Fixes what moves. A `runnable` stage is a whole environment, in which torch can be tried."""
        self._moves = plan_moves(self.target, self._leaving_paths() | set(map(str, also_leaving)))
        if runnable or DEVEL in self.archives:
            complete_stage(self.target, self._moves)
        if DEVEL in self.archives:
            self._expand_devel()

    def switch(self, records: Iterable[str]) -> None:
        """`records` are small files of ours, written since `close`, which must never be missing."""
        journal.switch(self.target, self._moves._replace(records=tuple(records)))
        empty_trash(trash(self.target.prefix))


@contextmanager
def staging(
    contents: Contents, lock: Lock, changes: Changes, store: Store, progress: Progress
) -> Iterator[Stage]:
    """Call it under the lock of `change_lock`."""
    environment = contents.environment
    with store.in_use(progress):
        remove_tree(environment.stage)
        environment.stage.mkdir(parents=True)
        try:
            yield Stage(contents, lock, changes, store, progress)
        finally:
            if not environment.interrupted:
                journal.discard_stage(environment)
