"""Resolving wheels against a lock. AMD's index is never asked."""

from __future__ import annotations

import hashlib
import re
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement

from ai_rocm.environment.installed import normalize
from ai_rocm.errors import BadInput
from ai_rocm.locks.distributions import distributions, project_of
from ai_rocm.locks.families import is_tied_to_torch
from ai_rocm.locks.interpreter import Interpreter
from ai_rocm.locks.layers import in_order
from ai_rocm.locks.model import Package
from ai_rocm.solving.scratch import scratch_folder
from ai_rocm.solving.wheels.earlier_picks import KnownRelease, follow
from ai_rocm.solving.wheels.indexes import Indexes
from ai_rocm.solving.wheels.metadata import Metadata, read_metadata
from ai_rocm.solving.wheels.metadata_cache import MetadataCache
from ai_rocm.solving.wheels.uv_compile import Pick, Uv
from ai_rocm.store.network import local_path

_PAGES_AT_ONCE = 10  # as many connections as requests keeps for a host


def is_settled(name: str, package: Package) -> bool:
    """Whether a resolution keeps this package of a lock, whatever asks for another version."""
    return package.source != "index" or is_tied_to_torch(name)


class Question(NamedTuple):
    requirements: Sequence[str]
    constraints: Sequence[str] = ()
    overrides: Sequence[str] = ()  # each replaces every requirement on its project
    excluded: Collection[str] = ()  # projects to leave out, in `depends` too
    preferred: Mapping[str, str] = {}  # versions that change only if they must; they go before the base's
    upgraded: Collection[str] = ()  # projects of which no version is preferred


class Solution(NamedTuple):
    added: tuple[Package, ...]  # what the base lacks, or holds in another version
    by_extra: Mapping[tuple[str, str], tuple[str, ...]]  # what an extra that was asked for requires
    wanting: Mapping[str, set[str]]  # an excluded project, and the added ones that want it


class Described(NamedTuple):
    package: Package
    requires_dist: tuple[str, ...]


def _parsed(texts: Iterable[str], interpreter: Interpreter) -> list[Requirement]:
    try:
        requirements = interpreter.applying(texts)
    except InvalidRequirement as error:
        raise BadInput("A requirement cannot be read", evidence=str(error).splitlines()) from None
    if direct := [str(requirement) for requirement in requirements if requirement.url]:
        hint = "Make it a wheel in a local folder, and ask for it by name."
        raise BadInput("A requirement with an address cannot be locked", evidence=direct, hint=hint)
    return requirements


class Resolver:
    """Serves any number of threads. What it fetches is kept in `cache`, if there is one."""

    def __init__(self, indexes: Indexes, cache: Path | None = None, *, refresh: bool = False) -> None:
        self.indexes, self.cache, self.refresh = indexes, cache, refresh
        self.metadata = MetadataCache(cache and cache / "metadata")
        self.picked: dict[tuple[Interpreter, str, str], Pick] = {}  # by project and version, in this run
        self._turns: dict[str, threading.Lock] = {}

    def describe(self, name: str, pick: Pick) -> Described:
        """A wheel from one of the indexes' folders has the source "built"."""
        path = local_path(pick.url)
        sha256 = hashlib.sha256(path.read_bytes()).hexdigest() if path else pick.sha256
        with self._turns.setdefault(pick.url, threading.Lock()):
            if not (sha256 and (known := self.metadata.get(sha256))):
                known = read_metadata(self.indexes.sources.session, pick.url, pick.filename, pick.size)
                if sha256:
                    self.metadata.put(sha256, known)
        metadata = Metadata(*known)
        source = "built" if path and path.parent.resolve() in self.indexes.folders else "index"
        package = Package("pip", name, pick.version, pick.filename, source, sha256, metadata.size)
        return Described(package, tuple(metadata.requires_dist))

    def resolve(
        self,
        interpreter: Interpreter,
        base: Iterable[Package],
        question: Question,
        from_source: Callable[[Pick], Described] | None = None,
    ) -> Solution:
        """conda's packages, AMD's, torch and what is built against it never change.

        Without `from_source`, a release that has no fitting wheel is passed over.
        """
        with scratch_folder() as scratch:
            uv = Uv(scratch, self.cache or scratch, interpreter, self.indexes, sdists=from_source is not None)
            return _Resolution(self, uv, interpreter, distributions(base), from_source).solve(question)


class _Resolution:
    """What uv picked, and the real metadata behind it."""

    def __init__(
        self,
        resolver: Resolver,
        uv: Uv,
        interpreter: Interpreter,
        present: dict[str, Package],
        from_source: Callable[[Pick], Described] | None,
    ) -> None:
        self.resolver, self.uv, self.interpreter, self.from_source = resolver, uv, interpreter, from_source
        self.present = present
        self.settled = {name: package for name, package in present.items() if is_settled(name, package)}
        self.picks: dict[str, Pick] = {}
        self.extras: dict[str, tuple[str, ...]] = {}  # of settled projects, once something asks for one
        self._described: dict[Pick, Described] = {}

    def _describe(self, name: str, pick: Pick) -> Described:
        if pick not in self._described:
            if self.from_source and not pick.filename.endswith(".whl"):
                self._described[pick] = self.from_source(pick)
            else:
                self._described[pick] = self.resolver.describe(name, pick)
        return self._described[pick]

    def _requires_dist(self, name: str) -> tuple[str, ...]:
        if name in self.picks:
            return self._describe(name, self.picks[name]).requires_dist
        if (package := self.settled.get(name)) is None:
            return ()
        if package.source not in ("conda", "index"):
            return tuple(text for text in package.depends if "extra ==" in text)
        if name not in self.extras:
            # A lock does not record unused extras. The index has them, for the same version of the project.
            pick = self.uv.compile([f"{name}=={package.version}"], {}, {}, ["--no-deps"])[name]
            declared = self._describe(name, pick).requires_dist
            self.extras[name] = tuple(text for text in declared if "extra ==" in text)
        return self.extras[name]

    def _pins(self, question: Question) -> dict[str, str]:
        pins = {name: package.version for name, package in self.present.items()} | dict(question.preferred)
        return {
            name: pins[name] for name in pins if name not in self.settled and name not in question.upgraded
        }

    def _own_requires(self, name: str) -> tuple[str, ...]:
        package = self.present[name]
        requires = package.depends if package.manager == "pip" else ()
        return (*requires, *self.extras.get(name, ()))

    def _followed(
        self, question: Question, replaced: Mapping[str, Requirement | None]
    ) -> dict[str, Pick] | None:
        """This run's earlier picks, if they answer the question too."""
        pins, known = self._pins(question), self.resolver.picked
        picks = {name: known[key] for name in pins if (key := (self.interpreter, name, pins[name])) in known}

        def release_of(name: str) -> KnownRelease | None:
            if name in picks:
                return KnownRelease(pins[name], self._describe(name, picks[name]).requires_dist)
            package = self.present.get(name)
            if package and (name in self.settled or pins.get(name) == package.version):
                # A lock lists what each extra brings, beside the requirement that has it.
                requires = tuple(re.sub(r"\[.*?\]", "", text) for text in self._own_requires(name))
                return KnownRelease(package.version, requires, knows_extras=False)
            return None

        roots = _parsed([*question.requirements, *self.present], self.interpreter)
        constraints = _parsed(question.constraints, self.interpreter)
        names = follow(roots, constraints, replaced, release_of, self.interpreter) if picks else None
        return None if names is None else {name: picks[name] for name in picks if name in names}

    def _compiled(self, question: Question, replaced: Mapping[str, Requirement | None]) -> dict[str, Pick]:
        stubs = {
            name: self.uv.settled(name, package.version, self._own_requires(name))
            for name, package in self.settled.items()
        }
        lists = {
            "excludes": [name for name, each in replaced.items() if each is None],
            "constraints": list(map(str, _parsed(question.constraints, self.interpreter))),
            "overrides": [stubs.get(name, str(each)) for name, each in replaced.items() if each],
        }
        roots = [str(each) for each in _parsed(question.requirements, self.interpreter)]
        roots += [stubs.get(name, name) for name in self.present]
        picks = self.uv.compile(
            roots, lists, self._pins(question), ["--refresh"] if self.resolver.refresh else []
        )
        self.resolver.picked.update(
            {(self.interpreter, name, pick.version): pick for name, pick in picks.items()}
        )
        return picks

    def solve(self, question: Question) -> Solution:
        depends, asked = self.interpreter.depends, _parsed(question.requirements, self.interpreter)
        overriding = {
            each.name: Requirement(each.name) if each.name in self.settled else each
            for each in _parsed(question.overrides, self.interpreter)
        }
        dropped = sorted({normalize(name.strip()) for name in question.excluded} - set(self.present))
        replaced = overriding | dict.fromkeys(dropped)
        # An extra of a settled project is learnt only once a pick asks for it. Then we must solve again.
        extras_known = -1
        while extras_known < len(self.extras):
            extras_known = len(self.extras)
            self.picks = self._followed(question, replaced) or self._compiled(question, replaced)
            new = {
                name: pick
                for name, pick in self.picks.items()
                if name not in self.present or self.present[name].version != pick.version
            }
            with ThreadPoolExecutor(_PAGES_AT_ONCE) as pool:
                described = list(pool.map(self._describe, new, new.values()))
            by_extra = {
                (each.name, extra): depends(each.name, self._requires_dist, replaced, extra)
                for each in asked
                for extra in map(normalize, each.extras)
            }
            added = [
                package._replace(depends=depends(package.name, self._requires_dist, replaced))
                for package, _ in described
            ]
        return Solution(in_order(added), by_extra, self._wanting(new, dropped) if dropped else {})

    def _wanting(self, names: Iterable[str], dropped: Collection[str]) -> dict[str, set[str]]:
        wanting: dict[str, set[str]] = {}
        for name in names:
            for project in map(project_of, self.interpreter.depends(name, self._requires_dist)):
                if project in dropped:
                    wanting.setdefault(project, set()).add(name)
        return wanting
