"""The one resolver: from a backend's lock and what an app, a project or a user needs, to a whole lock."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from ai_rocm.environment.installed import normalize
from ai_rocm.errors import AiRocmError
from ai_rocm.locks import catalog
from ai_rocm.locks.closure import intruders
from ai_rocm.locks.distributions import distributions, from_conda, project_of
from ai_rocm.locks.interpreter import GLIBC, Interpreter
from ai_rocm.locks.layers import in_order
from ai_rocm.locks.model import Lock, Package
from ai_rocm.progress import SILENT, Progress
from ai_rocm.solving import libraries
from ai_rocm.solving.adapter import Adapter, Change
from ai_rocm.solving.builds.describer import Describer
from ai_rocm.solving.conda_libraries import loosened, with_wheels
from ai_rocm.solving.mender import Mender
from ai_rocm.solving.needs import FROM_RULES, Needs, with_digest
from ai_rocm.solving.requirements import Line, Option, Reader
from ai_rocm.solving.wheels.indexes import Indexes
from ai_rocm.solving.wheels.resolver import Described, Question, Resolver, Solution
from ai_rocm.store.store import Store


class Outcome(NamedTuple):
    lock: Lock
    changes: list[Change]
    direct: Mapping[Line, tuple[str, ...]]  # the projects that each line of the needs comes to at first hand

    def reached(self, lines: Iterable[Line]) -> set[str]:
        """Every project that these lines lead to."""
        return self.needed_by(name for line in lines for name in self.direct.get(line, ()))

    def needed_by(self, names: Iterable[str]) -> set[str]:
        """These projects, and all that they lead to."""
        present, waiting = distributions(self.lock.packages), list(names)
        found: set[str] = set()
        while waiting:
            if (name := waiting.pop()) in present and name not in found:
                found.add(name)
                if present[name].manager == "pip":
                    waiting += map(project_of, present[name].depends)
        return found


class Policy(NamedTuple):
    earlier: tuple[Package, ...] = ()  # their versions, commits and built wheels stay wherever they still fit
    upgraded: Collection[str] = ()  # projects that take their newest version, whatever a lock has
    refresh: bool = False  # asks the indexes again, even if they answered minutes ago
    build_now: bool = True  # whatever no index gives again goes into the store; else it is only described
    glibc: str = GLIBC


class Locker:
    """Serves any number of threads and locks. Paths start at `root`, and `places` are further indexes."""

    def __init__(
        self, store: Store, root: Path, places: Iterable[Option], policy: Policy, progress: Progress = SILENT
    ) -> None:
        self.root, self.progress = root, progress
        kept = tuple(package for package in policy.earlier if package.name not in policy.upgraded)
        self.policy = policy._replace(earlier=kept)
        self.indexes = Indexes(store.sources, places, root)
        self.store = Store(store.root, sources=self.indexes.sources)
        self.resolver = Resolver(self.indexes, store.root / "unpacked" / "solving", refresh=policy.refresh)
        self.describer = Describer(
            self.store, self.resolver, root, kept, progress, build_now=policy.build_now
        )

    def lock(self, base: Lock, needs: Needs, preferred: Mapping[str, str] | None = None) -> Outcome:
        """`preferred` versions go before the earlier ones."""
        interpreter = Interpreter(base.platform, glibc=self.policy.glibc, version=base.python_version)
        mender = Mender(base, needs, self.indexes, interpreter, self.policy.earlier)
        excluded: set[str] = set()  # What one round finds unwanted spares the next a resolution.
        with self.store.in_use(self.progress):
            while True:
                try:
                    lock, changes, direct = _Locking(self, mender, preferred or {}, excluded).run()
                except AiRocmError as error:
                    if not mender.recover(error):
                        raise
                else:
                    if not mender.mend(lock):
                        direct = {line: direct[line] for line in needs.lines if line in direct}
                        outcome = Outcome(mender.marked(lock, direct), mender.account(changes, lock), direct)
                        return _with_companions(outcome)


def _with_companions(outcome: Outcome) -> Outcome:
    """A line also leads to what the projects that it leads to need, and do not declare."""
    direct, present = dict(outcome.direct), distributions(outcome.lock.packages)
    for companion in libraries.companions(outcome.lock):
        if companion.project not in present or companion.needs not in present:
            continue
        for line in direct:
            if companion.project in outcome.reached([line]):
                direct[line] += (companion.needs,)
    return outcome._replace(direct=direct)


def _extras_in(requirement: str) -> list[str]:
    return [normalize(extra) for extra in re.findall(r"""extra\s*==\s*["']([^"']+)""", requirement)]


def _check_hash(line: Line, package: Package) -> None:
    if package.sha256 not in line.hashes:
        raise AiRocmError(
            f"{package.filename} does not have a hash that {line.place} allows",
            evidence=[f"its SHA-256 is {package.sha256}"],
            hint="Check your pip index, and that the file lists hashes for this platform.",
        )


def _tested_pins(base: Lock) -> dict[str, str]:
    """What our own stacks pin for this backend. A lock from elsewhere may have no such layer."""
    name = catalog.layer_name(base.backend, base.rocm)
    if not catalog.layer_path(catalog.envs_folder(), base.platform, name).is_file():
        return {}
    packages = catalog.backend_layer(base.platform, base.backend, base.rocm).packages
    present = distributions(base.packages)
    return {
        each.name: each.version for each in packages if each.source == "index" and each.name not in present
    }


class _Locking:
    """One round: the mender's present needs, resolved against its present base."""

    def __init__(
        self, locker: Locker, mender: Mender, preferred: Mapping[str, str], excluded: set[str]
    ) -> None:
        base, needs = mender.base, mender.needs
        self.locker, self.mender, self.base, self.needs = locker, mender, base, needs
        self.interpreter = mender.interpreter
        self.adapter = Adapter(base, needs.substitutions)
        earlier = {each.name: each.version for each in locker.policy.earlier if each.manager == "pip"}
        self.preferred = _tested_pins(base) | earlier | dict(preferred)
        self.upgraded = set(locker.policy.upgraded) - set(preferred)
        self.roots: list[Line] = []
        self.pinned: dict[str, Package] = {}  # the wheels of references
        self.optional: dict[str, tuple[str, ...]] = {}  # what their extras require
        self.instead: dict[str, set[str]] = {}  # a package, and what takes the place of its requirements
        named = (*needs.substitutions.drop, *needs.substitutions.replace)
        self.excluded = excluded
        excluded.update(name for name in named if "*" not in name)

    def take(self, line: Line) -> Line | None:
        """The line as the resolver gets it. A reference becomes a package first."""
        adapted = self.adapter.adapt(line)
        if adapted is None or adapted.reference is None:
            return adapted
        described = self.locker.describer.of_reference(adapted.reference, self.interpreter)
        package = described.package
        named = adapted._replace(name=package.name)
        if named.name != adapted.name and self.adapter.adapt(named) != named:
            return self.take(named)
        if line.hashes and adapted.reference.is_wheel:
            _check_hash(line, package)
        if (known := self.pinned.get(package.name)) is None:
            self._pin(described)
            if package.source == "built" and not package.is_unbuilt:
                self.adapter.note(line.text, f"locked as a wheel of version {package.version}")
        elif (known.sha256, known.origin) != (package.sha256, package.origin):
            self.adapter.note(line.text, f"left out: an earlier line gives {named.name} {known.version}")
        return named._replace(reference=None, hashes=())

    def _pin(self, described: Described) -> None:
        """Its own requirements are fitted as the lines are, since no other version of it can be had."""
        package, texts = described
        self.pinned[package.name] = package
        extras = sorted({extra for text in texts for extra in _extras_in(text)})
        lines = (line for line in self.needs.lines if line.name in ("", package.name))
        asked = {extra for line in lines for extra in line.extras}
        depends, optional = set(), []
        for extra in ("", *extras):
            for line in self._lines(self.interpreter.applying(texts, extra), package.name):
                if not extra or extra in asked:
                    if taken := self.take(line):
                        depends.add(taken.requirement)
                elif (fitted := self.adapter.adapt(line, quietly=True)) and not fitted.reference:
                    optional.append(f'{fitted.requirement}; extra == "{extra}"')
        self.pinned[package.name] = package._replace(depends=tuple(sorted(depends)))
        self.optional[package.name] = tuple(optional)

    def _lines(self, requirements: Iterable[Requirement], asker: str) -> list[Line]:
        reader = Reader(self.locker.root, self.base.platform)
        for requirement in requirements:
            reader.add(str(requirement), asker)
        lines = (with_digest(line, self.locker.root) for line in reader.lines)
        return [line._replace(text=f"{line.text} (for {asker})") for line in lines]

    def _resolve_once(self, start: Lock) -> Solution:
        limits = (self.adapter.adapt(line, quietly=True) for line in self.needs.constraints)
        # What a reference requires is asked for too, so that we learn what its extras bring.
        with_extras = [text for package in self.pinned.values() for text in package.depends if "[" in text]
        question = Question(
            [*(line.requirement for line in self.roots), *with_extras],
            [
                *(line.name + line.versions for line in limits if line and line.versions),
                *(f"{name}{bound}" for name, bound in self.adapter.bounds.items()),
            ],
            [str(each) for each in self.adapter.overrides.values()],
            self.excluded,
            self.preferred | self.mender.preferred,
            self.upgraded - self.mender.preferred.keys(),
        )
        build = partial(self.locker.describer.of_sdist, interpreter=self.interpreter)
        from_source = partial(self.mender.from_source, build=build)
        return self.locker.resolver.resolve(self.interpreter, start.packages, question, from_source)

    def _resolve(self, start: Lock) -> Solution:
        """Again and again, until nothing unwanted comes in through a dependency."""
        while True:
            solution = self._resolve_once(start)
            unwanted = {package.name for package in solution.added if self.adapter.is_unwanted(package.name)}
            named, lacking = {line.name for line in self.roots}, []
            for name, askers in sorted(solution.wanting.items()):
                line = Line(f"{name} (for {', '.join(sorted(askers))})", FROM_RULES, name)
                if other := self.adapter.adapt(line, quietly=bool(unwanted)):
                    for asker in askers:
                        self.instead.setdefault(asker, set()).add(other.name)
                    if other.name not in named:
                        lacking.append(other)
            if not unwanted - self.excluded and not lacking:
                return solution
            self.excluded |= unwanted
            self.roots += lacking

    def _stored(self, package: Package) -> Package:
        store, build_now = self.locker.store, self.locker.policy.build_now
        if package.recipe:
            outcome = "built here" if build_now else "built at install"
            self.adapter.note(f"{package.name} {package.version}", f"{outcome}: it comes only as source")
        elif package.source == "built":
            files = (folder / package.filename for folder in self.locker.indexes.folders)
            return store.add(next(file for file in files if file.is_file()), package).package
        # Now its index's password is at hand; a lock for others must not leave the hash to each of them.
        elif (build_now and package.source == "url") or (not build_now and package.sha256 is None):
            return store.fetch([package], progress=self.locker.progress)[package.filename].package
        return package

    def _wheels(self, solution: Solution) -> dict[str, Package]:
        wheels = {}
        for name, package in self.pinned.items():
            asked = map(Requirement, package.depends)
            brought = (text for each in asked for text in _brought(each.name, each.extras, solution))
            wheels[name] = package._replace(depends=tuple(sorted({*package.depends, *brought})))
        wheels |= {each.name: self._stored(each) for each in self.locker.indexes.addressed(solution.added)}
        for name, package in from_conda(self.base.packages).items():
            if (wheel := wheels.get(name)) is None:
                continue
            if wheel.source == "index" and SpecifierSet(f"=={package.version}").contains(wheel.version):
                del wheels[name]
            elif self.preferred.get(name) != wheel.version:
                self.adapter.note(f"{name} {wheel.version}", f"a wheel in place of conda's {package.version}")
        return wheels

    def _direct(self, taken: Mapping[Line, Line], solution: Solution, lock: Lock) -> Outcome:
        direct = {
            line: (root.name, *map(project_of, _brought(root.name, root.extras, solution)))
            for line, root in taken.items()
        }
        outcome = Outcome(lock, self.adapter.changes, direct)
        if not self.instead:
            return outcome
        for line in direct:
            askers = outcome.reached([line]) & self.instead.keys()
            direct[line] += tuple(name for asker in askers for name in self.instead[asker])
        return outcome

    def run(self) -> Outcome:
        needs, note = self.needs, self.adapter.note
        for text, reason in self.locker.indexes.unused.items():
            note(text, reason)
        for option in needs.ignored:
            note(option.text, "ignored")
        taken = {line: root for line in needs.lines if (root := self.take(line))}
        self.roots = list(taken.values())
        for line in needs.lines:
            if line.place == FROM_RULES and not line.reference:
                note(line.text, "added by the rules")
        stubs = [
            each._replace(depends=each.depends + self.optional[each.name]) for each in self.pinned.values()
        ]
        solution = self._resolve(with_wheels(loosened(self.base), stubs))
        wheels = self._wheels(solution)
        for line in self.roots:
            if line.hashes and line.name in wheels and wheels[line.name].source != "built":
                _check_hash(line, wheels[line.name])
        lock = with_wheels(self.base, wheels.values())
        if faults := intruders(lock):
            raise AiRocmError("These would break a ROCm environment", evidence=faults, code="unresolvable")
        overridden = self.adapter.overrides.keys() - needs.substitutions.moved.keys()
        for name in sorted(overridden & distributions(lock.packages).keys()):
            note(name, "an override replaces what other packages ask of it")
        return self._direct(taken, solution, lock._replace(packages=in_order(lock.packages)))


def _brought(name: str, extras: Iterable[str], solution: Solution) -> list[str]:
    """What these extras of a project require."""
    return [text for extra in extras for text in solution.by_extra.get((name, extra), ())]
