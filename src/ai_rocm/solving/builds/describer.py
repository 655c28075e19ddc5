"""From a git line, an address, a path or an sdist to a lock's entry, and what that entry requires."""

from __future__ import annotations

import threading
import zipfile
from collections.abc import Container, Iterable, Sequence
from email.parser import HeaderParser
from pathlib import Path
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from ai_rocm.environment.installed import declared_requirements, normalize
from ai_rocm.errors import AiRocmError
from ai_rocm.locks.distributions import project_of
from ai_rocm.locks.interpreter import Interpreter
from ai_rocm.locks.model import Package, Recipe
from ai_rocm.locks.origin import Origin
from ai_rocm.progress import Progress
from ai_rocm.redact import strip_credentials
from ai_rocm.solving import git
from ai_rocm.solving.builds import local_projects
from ai_rocm.solving.builds.backend import BuildBackend, BuildFailed, lacks_torch
from ai_rocm.solving.builds.builder import Builder, check_fit, this_interpreter, unpack, wheel_entry
from ai_rocm.solving.git_addresses import is_commit, public_address
from ai_rocm.solving.references import Reference, local_reference
from ai_rocm.solving.scratch import scratch_folder
from ai_rocm.solving.wheels.resolver import Described, Question, Resolver
from ai_rocm.solving.wheels.uv_compile import Pick
from ai_rocm.store import refusals
from ai_rocm.store.archives import BROKEN_ARCHIVE, requirements_in
from ai_rocm.store.cache import Digest, digest_stream
from ai_rocm.store.remote import Remote
from ai_rocm.store.store import Store, Stored
from ai_rocm.store.threads import Stop


class _Learnt(NamedTuple):
    """What a build backend says of its sources."""

    name: str
    version: str
    requires_dist: Sequence[str]
    build_requires: Sequence[str]


class _Source(NamedTuple):
    recipe: Recipe | None
    origin: Origin
    learnt: _Learnt


def _learnt(metadata: str, build_requires: Sequence[str], what: str) -> _Learnt:
    headers = HeaderParser().parsestr(metadata)
    try:
        name, version = normalize(headers.get("Name", "").strip()), Version(headers.get("Version", ""))
    except InvalidVersion as error:
        raise AiRocmError(f"Cannot read the version of {what}", evidence=[str(error)]) from None
    return _Learnt(name, str(version), declared_requirements(metadata), build_requires)


class Describer:
    """Serves any number of threads and platforms, and fetches each source once.

    The commits, hashes and build tools of `earlier` hold. With `build_now`, wheels are made at once,
    and a path gets no recipe, since it means something on this machine alone.
    """

    def __init__(
        self,
        store: Store,
        resolver: Resolver,
        root: Path,
        earlier: Iterable[Package],
        progress: Progress,
        *,
        build_now: bool,
    ) -> None:
        self._store, self._resolver, self._root, self._progress = store, resolver, root, progress
        self._build_now, self._builder = build_now, Builder(store, progress)
        self._earlier = [package for package in earlier if package.source in ("built", "url")]
        recipes = (package.recipe for package in self._earlier if package.recipe)
        self._tool_pins = {tool.name: tool.version for recipe in recipes for tool in recipe.requires}
        self._tools: dict[tuple[Interpreter, tuple[str, ...]], tuple[Package, ...]] = {}
        self._sources: dict[str, _Source] = {}
        self._turn = threading.RLock()

    def tools(self, requirements: Iterable[str], interpreter: Interpreter) -> tuple[Package, ...]:
        """The wheels that meet a build's requirements."""
        asked = tuple(sorted(map(str, interpreter.applying(requirements))))
        with self._turn:
            if asked and (interpreter, asked) not in self._tools:
                solution = self._resolver.resolve(interpreter, (), Question(asked, preferred=self._tool_pins))
                found = self._resolver.indexes.addressed(solution.added)
                self._tools[interpreter, asked] = tuple(tool._replace(depends=()) for tool in found)
        return self._tools.get((interpreter, asked), ())

    def prepared(
        self, source: Path, what: str, scratch: Path, *, editable: bool = False, without: Container[str] = ()
    ) -> tuple[BuildBackend, list[str]]:
        """A backend that is ready to build, and all that it requires for that but the projects `without`."""
        backend = self._builder.backend(source, what, scratch, editable=editable)
        requirements = [text for text in backend.declared if project_of(text) not in without]
        self._builder.provide(backend, self.tools(requirements, this_interpreter()))
        requirements += (text for text in backend.further_requirements() if project_of(text) not in without)
        self._builder.provide(backend, self.tools(requirements, this_interpreter()))
        return backend, requirements

    def of_sdist(self, pick: Pick, interpreter: Interpreter) -> Described:
        """Its origin names no host, as no index entry does."""
        reference = Reference("index", pick.url, pick.filename, sha256=pick.sha256)
        return self.of_reference(reference, interpreter)

    def of_reference(self, reference: Reference, interpreter: Interpreter) -> Described:
        with self._turn, scratch_folder() as scratch:
            for package in (each for each in self._earlier if each.is_made_from(reference.origin)):
                if self._still_serves(package, interpreter):
                    return self._read(self._store.fetch([package])[package.filename])
                # Its file is gone, or was never made, but what it was made of still holds.
                archive = package if package.source == "url" else package.archive
                reference = reference._replace(
                    revision=package.origin.commit or reference.revision,
                    sha256=reference.sha256 or (archive and archive.sha256),
                )
            if reference.is_wheel:
                described = self._of_wheel(reference, interpreter, scratch)
            else:
                described = self._of_source(reference, interpreter, scratch)
            if described.package.source == "url" or self._build_now:
                self._earlier.insert(0, described.package)
            return described

    def _still_serves(self, package: Package, interpreter: Interpreter) -> bool:
        # A wheel from before recipes is built again, so that the new lock can travel.
        is_from_path = (package.origin.built_from or "").startswith(".")
        is_complete = package.source == "url" or package.recipe or is_from_path
        if package.is_unbuilt or not is_complete or not interpreter.best_wheel([package.filename]):
            return False
        return (package.source == "url" or self._build_now) and not self._store.missing([package])

    def _read(self, stored: Stored) -> Described:
        try:
            return Described(stored.package, tuple(requirements_in(stored.path, stored.package)))
        except BROKEN_ARCHIVE as error:
            message = f"Cannot read the dependencies of {stored.package.filename}"
            raise AiRocmError(message, evidence=[str(error)]) from None

    def _file(self, reference: Reference, scratch: Path) -> tuple[Path, Digest]:
        wanted = Package("pip", reference.likely_name, "0", reference.filename, "url", reference.sha256)
        path = Path(reference.location) if reference.kind == "path" else scratch / "download"

        def check(digest: Digest) -> None:
            if reference.sha256:
                refusals.check(path, digest, wanted, strip_credentials(reference.location), [])

        if reference.kind == "path":
            with path.open("rb") as file:
                check(digest := digest_stream(file))
        else:
            remote = Remote(self._store.sources, [], self._progress, Stop())
            digest = remote.from_address(reference.location, wanted, path, check)
            self._progress.transfer_finished(wanted.filename)
        return path, digest

    def _path_recipe(self, reference: Reference) -> Recipe | None:
        if self._build_now:
            return None
        location = local_reference(reference.location, self._root).origin
        return Recipe("path", location, subdirectory=reference.subdirectory, editable=reference.editable)

    def _of_wheel(self, reference: Reference, interpreter: Interpreter, scratch: Path) -> Described:
        check_fit(reference.filename, reference.origin, interpreter, was_built=False)
        path, digest = self._file(reference, scratch)
        if not zipfile.is_zipfile(path):
            hint = "Check that the address gives the file, not a page about it."
            raise AiRocmError(f"{reference.origin} is not a wheel", hint=hint)
        if reference.kind == "url":
            package = wheel_entry(reference.filename, "url")._replace(url=reference.origin)
        else:
            package = wheel_entry(reference.filename, "built")._replace(
                origin=Origin(built_from=reference.origin), recipe=self._path_recipe(reference)
            )
        return self._read(self._store.add(path, package._replace(sha256=digest.sha256)))

    def _recipe(self, reference: Reference, sha256: str | None) -> Recipe:
        recipe = Recipe("archive", "", reference.filename, sha256, reference.subdirectory)
        if reference.kind == "git":
            return Recipe("git", public_address(reference.location), subdirectory=reference.subdirectory)
        if reference.kind == "url":
            return recipe._replace(location=strip_credentials(reference.location))
        listed = Package("pip", reference.likely_name, "0", reference.filename, "index", sha256)
        return recipe._replace(location=self._resolver.indexes.address_of(listed) or "")

    def _fetch(self, reference: Reference, scratch: Path) -> tuple[Path, str | None, str | None]:
        """The sources' folder, and their commit or their archive's hash."""
        target = scratch / "s"
        if reference.kind == "git":
            self._progress.step(f"Fetching {reference.origin}")
            location = git.with_login(reference.location, self._store.sources)
            return target, git.clone(location, reference.revision, target), None
        if reference.kind == "path" and (folder := Path(reference.location)).is_dir():
            return local_projects.copy_project(folder, self._root, target), None, None
        path, digest = self._file(reference, scratch)
        return unpack(path, target, reference.filename), None, digest.sha256

    def _studied(
        self, reference: Reference, interpreter: Interpreter, scratch: Path
    ) -> tuple[_Source, Path | None]:
        """With the wheel, if that is to be built now. Else an earlier run may have learnt it all."""
        cache, wheel = self._resolver.metadata, None
        commit = reference.revision if is_commit(reference.revision) else None
        sha256 = reference.sha256
        if not self._build_now and (known := cache.get(f"{commit or sha256} {reference.subdirectory}")):
            learnt = _Learnt(*known)
        else:
            folder, commit, sha256 = self._fetch(reference, scratch)
            learnt, wheel = self._learn(reference, folder / reference.subdirectory, interpreter, scratch)
            if commit or sha256:
                cache.put(f"{commit or sha256} {reference.subdirectory}", learnt)
        recipe = self._path_recipe(reference) if reference.kind == "path" else self._recipe(reference, sha256)
        return _Source(recipe, Origin(built_from=reference.origin, commit=commit), learnt), wheel

    def _of_source(self, reference: Reference, interpreter: Interpreter, scratch: Path) -> Described:
        wheel = None
        if self._build_now or reference.origin not in self._sources:
            self._sources[reference.origin], wheel = self._studied(reference, interpreter, scratch)
        recipe, origin, learnt = self._sources[reference.origin]
        recipe = recipe and recipe._replace(requires=self.tools(learnt.build_requires, interpreter))
        package = unbuilt(learnt.name, learnt.version, recipe, origin)
        if wheel:
            package = self._builder.keep(wheel, package, interpreter).package
        return Described(package, tuple(learnt.requires_dist))

    def _learn(
        self, reference: Reference, source: Path, interpreter: Interpreter, scratch: Path
    ) -> tuple[_Learnt, Path | None]:
        """With the wheel, if that is to be built now.

        Many builds ask for torch and never use it. The index's is a large download, so it comes last.
        """
        doing = "Building a wheel of" if self._build_now else "Reading the requirements of"
        self._progress.step(f"{doing} {reference.in_words}")
        try:
            return self._ask(reference, source, interpreter, scratch, without={"torch"})
        except BuildFailed as error:
            if not lacks_torch(error.evidence):
                raise
        return self._ask(reference, source, interpreter, scratch, without=())

    def _ask(
        self,
        reference: Reference,
        source: Path,
        interpreter: Interpreter,
        scratch: Path,
        without: Container[str],
    ) -> tuple[_Learnt, Path | None]:
        what, editable = reference.in_words, reference.editable and not self._build_now
        backend, build_requires = self.prepared(source, what, scratch, editable=editable, without=without)
        if not self._build_now:
            return _learnt(backend.metadata(), build_requires, what), None
        if interpreter.platform != this_interpreter().platform:
            backend.forbid_compiling(interpreter.platform)
        wheel = backend.wheel()
        package, requires_dist = self._read(Stored(wheel_entry(wheel.name, "built"), wheel))
        return _Learnt(package.name, package.version, requires_dist, build_requires), wheel


def unbuilt(name: str, version: str, recipe: Recipe | None, origin: Origin) -> Package:
    """Its file's name stands in until a build gives the real one."""
    filename = f"{name.replace('-', '_')}-{version}.tar.gz"
    return Package("pip", name, version, filename, "built", origin=origin, recipe=recipe)
