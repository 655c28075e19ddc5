"""Locking a project: one resolution for each platform and backend, brought to agree."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from ai_rocm.errors import AiRocmError
from ai_rocm.locks.distributions import distributions
from ai_rocm.locks.families import is_tied_to_torch
from ai_rocm.locks.interpreter import Interpreter
from ai_rocm.locks.model import Package, Recipe
from ai_rocm.locks.origin import Origin
from ai_rocm.progress import Progress
from ai_rocm.projects.bases import Base, Bases
from ai_rocm.projects.dependencies import MAIN
from ai_rocm.projects.lock_file import Entry, Input, ProjectLock, VariantLock
from ai_rocm.projects.manifest import Manifest, Variant
from ai_rocm.projects.needs import ProjectNeeds, inputs_of, needs_for
from ai_rocm.solving.adapter import Change
from ai_rocm.solving.builds.backend import has_backend
from ai_rocm.solving.builds.describer import unbuilt
from ai_rocm.solving.locker import Locker, Outcome, Policy
from ai_rocm.solving.scratch import scratch_folder
from ai_rocm.store.store import Store

ITSELF = "."  # the project's own place, in its recipe
Pins = Mapping[str, str]


class Upgrade(NamedTuple):
    everything: bool = False
    packages: tuple[str, ...] = ()


class Relocked(NamedTuple):
    lock: ProjectLock
    changes: list[Change]
    disagreements: dict[str, dict[Variant, str]]  # projects whose version differs between variants


class _Solved(NamedTuple):
    base: Base
    needs: ProjectNeeds
    outcome: Outcome

    @property
    def pins(self) -> dict[str, str]:
        return _pins(self.outcome.lock.packages)


def _pins(packages: Iterable[Package]) -> dict[str, str]:
    return {each.name: each.version for each in packages if each.manager == "pip" and each.source != "amd"}


def _disagreements(solved: Mapping[Variant, _Solved]) -> dict[str, dict[Variant, str]]:
    """Of what a resolution could change: not torch's own set, nor what conda brings everywhere."""
    versions: dict[str, dict[Variant, str]] = {}
    for variant, each in solved.items():
        for name, package in distributions(each.outcome.lock.packages).items():
            with suppress(InvalidVersion):  # conda has forms of its own.
                versions.setdefault(name, {})[variant] = str(Version(package.version))
    wheels = {name for each in solved.values() for name in each.pins if not is_tied_to_torch(name)}
    return {
        name: found
        for name, found in sorted(versions.items())
        if name in wheels and len(set(map(Version, found.values()))) > 1
    }


def _line_without(failed: Collection[Variant], manifest: Manifest) -> str:
    """The shortest line of the manifest that leaves these out."""
    variants = manifest.coverage.variants
    staying = [variant for variant in variants if variant not in failed]
    for key, position in (("backends", 1), ("platforms", 0)):
        kept = dict.fromkeys(variant[position] for variant in staying)
        if not any(variant[position] in kept for variant in failed):
            return f"{key} = {list(kept)}".replace("'", '"')
    skipped = [*manifest.table.texts("skip", lone=True), *map(str, failed)]
    return f"skip = {skipped}".replace("'", '"')


def _failure(failed: Mapping[Variant, AiRocmError], manifest: Manifest) -> AiRocmError:
    if len(failed) == len(manifest.coverage.variants):
        return next(iter(failed.values()))
    reasons: dict[tuple[str, ...], list[str]] = {}
    for variant, error in failed.items():
        reasons.setdefault((error.message, *error.evidence), []).append(str(variant))
    evidence = []
    for (message, *details), names in reasons.items():
        evidence += [f"{', '.join(names)}: {message}", *(f"  {line}" for line in details)]
    return AiRocmError(
        f"The project cannot be locked for {', '.join(map(str, failed))}",
        evidence=evidence,
        hint="Change the requirement, or give it a marker. To do without, put this under [tool.ai-rocm]: "
        + _line_without(failed, manifest),
        code="unresolvable",
    )


class _ProjectLocking:
    def __init__(
        self, manifest: Manifest, earlier: ProjectLock | None, locker: Locker, preferred: Pins
    ) -> None:
        self.manifest, self.earlier, self.locker, self.preferred = manifest, earlier, locker, preferred
        self.inputs = inputs_of(manifest)
        self.bases = Bases(manifest, earlier, locker)
        self.failed: dict[Variant, AiRocmError] = {}
        self._build_requires: list[str] | None = None

    def _old(self, variant: Variant) -> tuple[Package, ...]:
        old = self.earlier.variants.get(variant) if self.earlier else None
        return old.packages if old else ()

    def _first_try(self, variant: Variant, agreed: Pins) -> _Solved | None:
        old = distributions(self._old(variant))
        own = {name: each.version for name, each in old.items() if name not in self.locker.policy.upgraded}
        try:
            base, needs = self.bases.of(variant), needs_for(self.manifest, variant)
            outcome = self.locker.lock(base.lock, needs.needs, {**agreed, **own, **self.preferred})
        except AiRocmError as error:
            if error.code != "unresolvable":
                raise
            self.failed[variant] = error
            return None
        return _Solved(base, needs, outcome)

    def _solve_platform(self, platform: str) -> dict[Variant, _Solved]:
        """Its later backends take the versions of the earlier, and then mostly need no solver."""
        solved: dict[Variant, _Solved] = {}
        agreed: dict[str, str] = {}
        for variant in self.manifest.coverage.variants:
            if variant.platform == platform and (found := self._first_try(variant, agreed)):
                solved[variant], agreed = found, found.pins | agreed
        return solved

    def _solve(self, pool: ThreadPoolExecutor) -> dict[Variant, _Solved]:
        variants = self.manifest.coverage.variants
        by_platform = pool.map(self._solve_platform, dict.fromkeys(each.platform for each in variants))
        solved = {variant: each for found in by_platform for variant, each in found.items()}
        if self.failed:
            raise _failure(
                {each: self.failed[each] for each in variants if each in self.failed}, self.manifest
            )
        return solved

    def _pulled_to(
        self, targets: Pins, solved: dict[Variant, _Solved], pool: ThreadPoolExecutor
    ) -> dict[Variant, _Solved]:
        def again(each: _Solved) -> _Solved:
            present = distributions(each.outcome.lock.packages)
            if all(present[name].version == targets[name] for name in targets.keys() & present.keys()):
                return each
            versions = {name: package.version for name, package in present.items()} | dict(targets)
            return each._replace(outcome=self.locker.lock(each.base.lock, each.needs.needs, versions))

        return dict(zip(solved, pool.map(again, solved.values()), strict=True))

    def _agree(self, solved: dict[Variant, _Solved], pool: ThreadPoolExecutor) -> dict[Variant, _Solved]:
        """Tries the oldest of the differing versions for all, and then the newest."""
        for pick in (min, max):
            differing = _disagreements(solved)
            targets = {name: pick(found.values(), key=Version) for name, found in differing.items()}
            while targets:
                trial = self._pulled_to(targets, solved, pool)
                remaining = _disagreements(trial)
                if not targets.keys() & remaining.keys():
                    solved = trial if len(remaining) < len(differing) else solved
                    break
                # Nobody should go back a version for an agreement that does not come about.
                targets = {name: version for name, version in targets.items() if name not in remaining}
        return solved

    def _own_tools(self, variant: Variant) -> tuple[Package, ...]:
        """What builds the project itself. Its backend is asked only when that may have changed."""

        def about_building(inputs: Iterable[Input]) -> list[Input]:
            return [each for each in inputs if each[0].startswith("build-")]

        manifest, describer = self.manifest, self.locker.describer
        old = next((p.recipe for p in self._old(variant) if p.recipe and p.recipe.location == ITSELF), None)
        is_same = self.earlier and about_building(self.earlier.inputs) == about_building(self.inputs)
        if old and is_same and not any(tool.name in self.locker.policy.upgraded for tool in old.requires):
            return old.requires
        if not has_backend(manifest.root):
            return ()
        if self._build_requires is None:
            with scratch_folder() as scratch:
                _, self._build_requires = describer.prepared(
                    manifest.root, manifest.name, scratch, editable=True
                )
        return describer.tools(
            self._build_requires, Interpreter(variant.platform, glibc=manifest.coverage.glibc)
        )

    def _check_indexes(self, solved: _Solved) -> None:
        for package in solved.outcome.lock.managed_by("pip"):
            index = solved.needs.from_index.get(package.name)
            if index and not self.locker.indexes.address_in(index, package.archive or package):
                raise AiRocmError(
                    f"ai-rocm cannot honour the source of {package.name}",
                    evidence=[f"the resolution took {package.filename}, which that index does not have"],
                    hint="Put its [[tool.uv.index]] first, or give the package a url.",
                )

    def _variant_lock(self, variant: Variant, solved: _Solved) -> VariantLock:
        self._check_indexes(solved)
        base, lock = solved.base, solved.outcome.lock
        reached = {part: solved.outcome.reached(lines) for part, lines in solved.needs.by_part.items()}
        always = reached.pop(MAIN) | solved.outcome.needed_by(distributions(base.lock.packages))
        entries = list(base.by_card.values())
        for package in lock.packages:
            if package.recipe and package.recipe.location == ITSELF:
                # Its version may come from git's history, and would change the lock with each commit.
                itself = unbuilt(package.name, "0", package.recipe, package.origin)
                if self.manifest.is_installed:
                    entries.append(Entry(itself._replace(depends=package.depends)))
            elif package.manager == "conda" or package.name in always:
                if package.name not in base.by_card:
                    entries.append(Entry(package))
            else:
                entries.append(
                    Entry(package, parts=tuple(part for part in reached if package.name in reached[part]))
                )
        if self.manifest.is_installed and not self.manifest.is_dynamic:
            if self.manifest.name in distributions(lock.packages):
                problem = f"a dependency is named {self.manifest.name} too, so the project needs another name"
                raise self.manifest.top.table("project").mistake("name", problem)
            recipe = Recipe("path", ITSELF, editable=True, requires=self._own_tools(variant))
            entries.append(Entry(unbuilt(self.manifest.name, "0", recipe, Origin(built_from=ITSELF))))
        return VariantLock(variant, lock.rocm, base.gfx, lock.stacks, tuple(entries), lock.build_packages)

    def run(self) -> Relocked:
        variants = self.manifest.coverage.variants
        self.locker.progress.step(f"Locking {self.manifest.name} for {', '.join(map(str, variants))}")
        with ThreadPoolExecutor(len(variants)) as pool:
            solved = self._agree(self._solve(pool), pool)
        locks = {variant: self._variant_lock(variant, each) for variant, each in solved.items()}
        changes = dict.fromkeys(change for each in solved.values() for change in each.outcome.changes)
        return Relocked(ProjectLock(self.inputs, locks), list(changes), _disagreements(solved))


def lock_project(
    manifest: Manifest,
    earlier: ProjectLock | None,
    store: Store,
    progress: Progress,
    upgrade: Upgrade,
    preferred: Pins,
) -> Relocked:
    """The pins of `earlier` stay wherever they still fit; `preferred` versions go before even those."""
    earlier = None if upgrade.everything else earlier
    locks = reversed(list(earlier.variants.values())) if earlier else ()
    policy = Policy(
        tuple(package for each in locks for package in each.packages),
        upgrade.packages,
        refresh=upgrade != Upgrade(),
        build_now=False,
        glibc=manifest.coverage.glibc,
    )
    locker = Locker(store, manifest.root, manifest.indexes, policy, progress)
    with store.in_use(progress):
        return _ProjectLocking(manifest, earlier, locker, preferred).run()
