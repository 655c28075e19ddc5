"""Making the wheels that a lock has only recipes for: from an archive, a commit, or a folder here."""

from __future__ import annotations

import shutil
import tarfile
import zipfile
from collections.abc import Container, Iterable
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from ai_rocm.environment.installed import Key
from ai_rocm.errors import AiRocmError, BadInput
from ai_rocm.layout import PYTHON_VERSION
from ai_rocm.locks.interpreter import Interpreter
from ai_rocm.locks.model import Lock, Package, Recipe
from ai_rocm.machine.probe import current_platform
from ai_rocm.progress import SILENT, Progress
from ai_rocm.solving import git
from ai_rocm.solving.builds import local_projects
from ai_rocm.solving.builds.backend import BuildBackend, BuildFailed, builder_python, has_backend
from ai_rocm.solving.scratch import scratch_folder
from ai_rocm.solving.wheels.glibc import NEWEST_GLIBC
from ai_rocm.solving.wheels.indexes import Indexes
from ai_rocm.solving.wheels.resolver import Question, Resolver
from ai_rocm.store.archives import BROKEN_ARCHIVE
from ai_rocm.store.store import Store, Stored

_ARCHIVE_HINT = "Check that the requirement names a whole archive of sources."


def unpack(archive: Path, target: Path, filename: str = "") -> Path:
    """Returns the sources' top folder. `filename` is for a download that was saved under another."""
    failure = f"Cannot unpack {filename or archive.name}"
    try:
        if zipfile.is_zipfile(archive):
            shutil.unpack_archive(archive, target, "zip")
        elif hasattr(tarfile, "data_filter"):
            with tarfile.open(archive) as tar:
                tar.extractall(target, filter="data")
        else:
            raise AiRocmError("This Python cannot unpack an archive safely", hint="Start with bootstrap.py.")
    except BROKEN_ARCHIVE as error:
        raise AiRocmError(failure, evidence=[str(error)], hint=_ARCHIVE_HINT) from None
    if not (inside := list(target.glob("*"))):
        raise AiRocmError(failure, evidence=["it is empty"], hint=_ARCHIVE_HINT)
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else target


def wheel_entry(filename: str, source: str) -> Package:
    try:
        name, version, _, _ = parse_wheel_filename(filename)
    except InvalidWheelFilename as error:
        raise BadInput(f"{filename} is not the name of a wheel", evidence=[str(error)]) from None
    return Package("pip", name, str(version), filename, source)


def check_fit(filename: str, source: str, interpreter: Interpreter, *, was_built: bool) -> None:
    if interpreter.best_wheel([filename]):
        return
    platform = interpreter.platform
    if not was_built:
        hint = "Give it a marker that leaves this platform out (an app's rules can `drop` or `replace` it)."
    elif platform != current_platform():
        hint = f"Only pure Python built here serves another platform. Run this on a {platform} machine."
    else:
        hint = f"Compiled code must be built by Python {PYTHON_VERSION}: run this through bootstrap.py."
    raise (BuildFailed if was_built else AiRocmError)(
        f"{wheel_entry(filename, 'built').name} does not fit Python {interpreter.python} on {platform}",
        evidence=[f"{source} gives {filename}"],
        hint=hint,
        code="unresolvable",
    )


def this_interpreter() -> Interpreter:
    """The one that builds. Tools for any Python serve where it is not the environments' own."""
    return Interpreter(current_platform(), portable=builder_python() is None)


class Builder:
    def __init__(self, store: Store, progress: Progress) -> None:
        self._store, self._progress = store, progress

    def backend(self, source: Path, what: str, scratch: Path, *, editable: bool = False) -> BuildBackend:
        return BuildBackend(
            source, what, scratch, self._store.root / "unpacked" / "builds", editable=editable
        )

    def provide(self, backend: BuildBackend, tools: Iterable[Package]) -> None:
        fetched = self._store.fetch(tools, progress=self._progress)
        backend.provide(stored.path for stored in fetched.values())

    def _usable_here(self, tools: tuple[Package, ...]) -> tuple[Package, ...]:
        """A bundle for another platform is built with this platform's files of the same versions."""
        here = this_interpreter()
        if all(here._replace(glibc=NEWEST_GLIBC).best_wheel([tool.filename]) for tool in tools):
            return tools
        question = Question([f"{tool.name}=={tool.version}" for tool in tools])
        return Resolver(Indexes(self._store.sources)).resolve(here, (), question).added

    def _source(self, package: Package, recipe: Recipe, scratch: Path) -> Path:
        if archive := package.archive:
            path = self._store.fetch([archive], progress=self._progress)[archive.filename].path
            return unpack(path, scratch / "s")
        if recipe.kind == "git":
            if self._store.offline:
                hint = "Leave out --offline, or install from a bundle, which holds it built."
                raise AiRocmError(f"{package.name} must be fetched from {recipe.location}", hint=hint)
            self._progress.step(f"Fetching {recipe.location}")
            location = git.with_login(recipe.location, self._store.sources)
            git.clone(location, package.origin.commit or "", scratch / "s")
            return scratch / "s"
        path = Path(recipe.location)
        if not path.is_absolute() or not path.exists():
            hint = "Run `ai-rocm install` in the folder of its project."
            raise AiRocmError(f"{package.name} is built from {path}, which is not here", hint=hint)
        if path.is_file():
            return path if path.suffix == ".whl" else unpack(path, scratch / "s")
        return path if recipe.editable else local_projects.copy_project(path, path, scratch / "s")

    def _wheel(self, package: Package, recipe: Recipe, platform: str, scratch: Path) -> Path:
        source = self._source(package, recipe, scratch) / recipe.subdirectory
        if source.is_file():
            return source
        if recipe.editable and not has_backend(source):
            return local_projects.link_wheel(source, package, scratch)
        what = f"{package.name} {package.version}" if recipe.kind != "path" else package.name
        self._progress.step(f"Building a wheel of {what}")
        backend = self.backend(source, what, scratch, editable=recipe.editable)
        if platform != current_platform():
            backend.forbid_compiling(platform)
        self.provide(backend, self._usable_here(recipe.requires))
        return backend.wheel()

    def keep(self, wheel: Path, package: Package, interpreter: Interpreter) -> Stored:
        """Into the store, as what `package` stands for."""
        check_fit(wheel.name, package.origin.built_from or package.name, interpreter, was_built=True)
        made = wheel_entry(wheel.name, "built")
        if made.name != package.name:
            message = f"The sources of {package.name} now give {made.name}"
            raise AiRocmError(message, hint="Lock them again, with --upgrade.")
        # A wheel that was only copied keeps its locked hash, which is then checked.
        is_copy = package.recipe is not None and package.recipe.location.endswith(".whl")
        sha256 = package.sha256 if is_copy else None
        return self._store.add(
            wheel, package._replace(version=made.version, filename=made.filename, sha256=sha256, size=None)
        )

    def is_due(self, package: Package) -> bool:
        if package.recipe is None:
            return False
        if package.is_unbuilt:
            return True
        store = self._store
        is_at_hand = (store.bundle and store.bundle.entry_for(package)) or store.local.like(package)
        return bool(store.missing([package])) and not is_at_hand

    def build(self, package: Package, interpreter: Interpreter) -> Package:
        assert package.recipe is not None
        with scratch_folder() as scratch:
            wheel = self._wheel(package, package.recipe, interpreter.platform, scratch)
            return self.keep(wheel, package, interpreter).package


def build_sources(
    lock: Lock, store: Store, progress: Progress = SILENT, only: Container[Key] | None = None
) -> Lock:
    """The lock with a wheel for each recipe. One that was built elsewhere, or is lost, is built anew."""
    builder = Builder(store, progress)
    interpreter = Interpreter(lock.platform, glibc=NEWEST_GLIBC, version=lock.python_version)

    def built(package: Package) -> Package:
        is_due = (only is None or package.key in only) and builder.is_due(package)
        return builder.build(package, interpreter) if is_due else package

    with store.in_use(progress):
        return lock.with_each(built)


def _is_from_path(package: Package) -> bool:
    return package.recipe is not None and package.recipe.kind == "path"


def without_paths(lock: Lock) -> tuple[Lock, list[str]]:
    """The lock without what only this machine's folders give, and the names of those packages."""
    packages = tuple(package for package in lock.packages if not _is_from_path(package))
    return lock._replace(packages=packages), [each.name for each in lock.packages if _is_from_path(each)]


def ready_to_pack(lock: Lock, store: Store, progress: Progress = SILENT) -> Lock:
    """All built, and with no path of this machine. For a project's own folders, it has their build tools."""
    recipes = [package.recipe for package in lock.packages if package.recipe and _is_from_path(package)]
    needed = (tool for recipe in recipes for tool in recipe.requires)
    tools = tuple({tool.filename: tool for tool in (*lock.build_packages, *needed)}.values())
    fixed = tuple(package for package in lock.packages if not (package.recipe and package.recipe.editable))
    built = build_sources(lock._replace(packages=fixed, build_packages=tools), store, progress)
    return built.with_each(
        lambda package: package._replace(recipe=None) if _is_from_path(package) else package
    )
