"""From a lock's entries to verified files: the cache, the user's folders, a bundle, then the network."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

from ai_rocm.files import patiently
from ai_rocm.layout import home
from ai_rocm.locks.model import Lock, Package
from ai_rocm.log import log
from ai_rocm.progress import SILENT, Progress
from ai_rocm.store import refusals
from ai_rocm.store.cache import Cache, Digest, copy_stream, digest_stream, locked
from ai_rocm.store.local_files import LocalFiles
from ai_rocm.store.threads import Stop, for_each
from ai_rocm.store.urgency import is_bulky, urgency

if TYPE_CHECKING:
    from ai_rocm.store.bundle import Bundle
    from ai_rocm.store.remote import Remote
    from ai_rocm.store.sources import Sources

_FILES_AT_ONCE = 12
# With more, a fast line runs gigabytes ahead of the unpacking, and those wait in memory.
_BULKY_AT_ONCE = 2 + (os.cpu_count() or 2)


class Stored(NamedTuple):
    package: Package  # with its hash and size
    path: Path


class Store:
    def __init__(
        self,
        root: Path | None = None,
        *,
        offline: bool = False,
        find_links: Iterable[Path] = (),
        bundle: Bundle | None = None,
        sources: Sources | None = None,
    ) -> None:
        self.root = root or home() / "cache"
        self.offline = offline
        self.bundle = bundle
        self.cache = Cache(self.root)
        self.local = LocalFiles(find_links)
        self._sources = sources

    @property
    def sources(self) -> Sources:
        if self._sources is None:
            from ai_rocm.store.sources import Sources

            self._sources = Sources.from_user()
        return self._sources

    @contextmanager
    def in_use(self, progress: Progress = SILENT) -> Iterator[None]:
        """Keeps `ai-rocm cache prune` away. Hold it for as long as the fetched paths are needed."""
        with self.cache.in_use(lambda: progress.note("Waiting for another ai-rocm run to release the cache")):
            yield

    def missing(self, packages: Iterable[Package]) -> list[Package]:
        """Those that the cache has no file for. Nothing is hashed."""
        paths = ((package, self.cache.path(self.cache.with_seal(package))) for package in packages)
        return [package for package, path in paths if path is None or not path.is_file()]

    def fetch(
        self,
        packages: Iterable[Package],
        *,
        progress: Progress = SILENT,
        try_unpacking: refusals.TryUnpacking | None = None,
        on_ready: Callable[[Stored], object] = lambda _: None,
        then: Callable[[Stored], object] = lambda _: None,
    ) -> dict[str, Stored]:
        """Every file, verified, by its name.

        `on_ready` gets each one at once, on a worker's thread, and `then` after that, on the caller's.
        A wheel with no hash on record goes to `try_unpacking` before it is sealed, so that it is read once.
        """
        wanted = list({package.filename: package for package in packages}.values())
        with self.in_use(progress):
            return _Fetch(self, wanted, progress, try_unpacking, on_ready).run(then)

    def add(self, path: Path, package: Package) -> Stored:
        """Copy a file into the cache as `package`. A built one with no hash replaces any earlier build."""
        with self.in_use(), locked(self.cache.staging(package, ".lock")), path.open("rb") as source:
            wanted = package if package.source == "built" else self.cache.with_seal(package)
            staged = self.cache.staging(package, ".copy")
            digest = copy_stream(
                source, staged, lambda got: refusals.check(staged, got, wanted, str(path), [wanted])
            )
            return Stored(*self.cache.admit(staged, wanted, digest))

    def unseal(self, package: Package) -> None:
        """Forget a first download, so that the next one is trusted anew: for relocking."""
        self.cache.unseal(package.filename)


def seal(lock: Lock, fetched: Mapping[str, Stored]) -> Lock:
    """The lock with the hash and size of each fetched file."""

    def sealed(package: Package) -> Package:
        if package.filename not in fetched:
            return package
        known = fetched[package.filename].package
        origin = package.origin if package.sha256 else known.origin
        return package._replace(sha256=known.sha256, size=known.size, origin=origin)

    return lock.with_each(sealed)


class _Fetch:
    def __init__(
        self,
        store: Store,
        packages: list[Package],
        progress: Progress,
        try_unpacking: refusals.TryUnpacking | None,
        on_ready: Callable[[Stored], object],
    ) -> None:
        self._store, self._packages, self._progress = store, packages, progress
        self._try_unpacking, self._on_ready = try_unpacking, on_ready
        self._cache = store.cache
        self._fetched: dict[str, Stored] = {}
        self._stop = Stop()
        self._turn = threading.Lock()
        self._connected: Remote | None = None
        self._said_waiting = False

    def run(self, then: Callable[[Stored], object]) -> dict[str, Stored]:
        def hand_over(package: Package) -> None:
            if stored := self._fetched.get(package.filename):
                then(stored)

        ordered = sorted(self._packages, key=urgency, reverse=True)
        bulky = [package for package in ordered if is_bulky(package)]
        others = [package for package in ordered if not is_bulky(package)]
        for_each([(others, _FILES_AT_ONCE), (bulky, _BULKY_AT_ONCE)], self._one, self._stop, hand_over)
        if absent := [package for package in self._packages if package.filename not in self._fetched]:
            raise refusals.not_cached(absent)
        return {package.filename: self._fetched[package.filename] for package in self._packages}

    def _one(self, package: Package) -> None:
        stored = self._cached(package)
        if stored is None:
            with locked(self._cache.staging(package, ".lock"), self._waiting, self._stop.sleep):
                # Another run may have brought it, and sealed it, in the meantime.
                stored = self._cached(package, evict=True) or self._bring(self._cache.with_seal(package))
        if stored:
            self._stop.check()
            self._fetched[package.filename] = stored
            self._on_ready(stored)

    def _waiting(self) -> None:
        with self._turn:
            if not self._said_waiting:
                self._progress.note("Waiting for another ai-rocm run that is fetching the same files")
            self._said_waiting = True

    def _cached(self, package: Package, *, evict: bool = False) -> Stored | None:
        package = self._cache.with_seal(package)
        if (path := self._cache.path(package)) is None:
            return None
        try:
            with patiently(lambda: path.open("rb", buffering=0)) as file:
                digest = digest_stream(file, lambda _: self._stop.check())
        except FileNotFoundError:
            return None
        if digest.sha256 == package.sha256:
            return Stored(package._replace(size=digest.size), path)
        if evict:
            self._progress.note(f"The cached {package.filename} was damaged, and is discarded")
            patiently(path.unlink)
        return None

    def _remote(self) -> Remote:
        with self._turn:
            if self._connected is None:
                from ai_rocm.store.remote import Remote

                self._connected = Remote(self._store.sources, self._packages, self._progress, self._stop)
            return self._connected

    def _copy(self, source: IO[bytes], package: Package, check: Callable[[Digest], object]) -> Stored:
        def each(chunk: bytes) -> None:
            self._stop.check()
            self._progress.transferred(package.filename, len(chunk))

        staged = self._cache.staging(package, ".copy")
        self._progress.transfer_started(package.filename, package.size)
        return self._admit(staged, package, copy_stream(source, staged, check, each))

    def _admit(self, staged: Path, package: Package, digest: Digest) -> Stored:
        stored = Stored(*self._cache.admit(staged, package, digest))
        self._progress.transfer_finished(package.filename)
        return stored

    def _from_folder(self, path: Path, package: Package) -> Stored | None:
        staged = self._cache.staging(package, ".copy")
        try:
            source = path.open("rb")
        except OSError as error:
            log(f"Skipped {path}: {error}")
            return None
        with source, suppress(refusals.WrongFile):
            return self._copy(
                source, package, lambda got: refusals.check(staged, got, package, str(path), [])
            )
        if path.name == package.filename:
            self._progress.note(f"Skipped {path}: its hash is not the lock's")
        return None

    def _bring(self, package: Package) -> Stored | None:
        for path in self._store.local.like(package):
            if stored := self._from_folder(path, package):
                return stored
        staged, bundle = self._cache.staging(package, ".part"), self._store.bundle
        if bundle and (packed := bundle.entry_for(package)):

            def check(digest: Digest) -> None:
                bundle.check(packed, digest)

            if url := bundle.url_of(packed):
                return self._admit(staged, packed, self._remote().from_address(url, packed, staged, check))
            with bundle.open(packed) as source:
                return self._copy(source, packed, check)
        if self._store.offline:
            return None
        return self._admit(staged, package, self._remote().get(package, staged, self._try_unpacking))
