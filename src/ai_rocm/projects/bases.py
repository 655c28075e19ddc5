"""What each variant of a project stands on: the catalog's lock for every card, and its conda packages."""

from __future__ import annotations

import threading
from typing import NamedTuple

from ai_rocm.errors import AiRocmError
from ai_rocm.locks import catalog
from ai_rocm.locks.distributions import conda_name, from_conda
from ai_rocm.locks.families import is_guarded
from ai_rocm.locks.interpreter import Interpreter
from ai_rocm.locks.layers import in_order
from ai_rocm.locks.model import Lock, Package
from ai_rocm.projects.lock_file import Entry, ProjectLock
from ai_rocm.projects.manifest import Manifest, Variant
from ai_rocm.solving.conda_extras import solve_extras
from ai_rocm.solving.conda_libraries import MOVABLE
from ai_rocm.solving.locker import Locker
from ai_rocm.solving.wheels.resolver import is_settled


class Base(NamedTuple):
    lock: Lock  # with the first card's files alone, which is all that a resolution needs
    gfx: tuple[str, ...]
    by_card: dict[str, Entry]  # the files that only some cards need


class Bases:
    """Whatever `earlier` stood on stays, so that a newer ai-rocm does not move a project's torch."""

    def __init__(self, manifest: Manifest, earlier: ProjectLock | None, locker: Locker) -> None:
        self._manifest, self._earlier, self._locker = manifest, earlier, locker
        self._coverage = manifest.coverage
        self._solved: dict[tuple[str, tuple[Package, ...]], tuple[Package, ...]] = {}
        self._turn = threading.Lock()
        self._release = self._chosen_release()
        self._check_offered()

    def _chosen_release(self) -> catalog.Release:
        releases, typed = catalog.releases(), self._coverage.rocm
        if typed is None:
            locked = (each.rocm for each in self._earlier.variants.values()) if self._earlier else ()
            version = next((each for each in locked if each in releases), None)
            return releases[version or catalog.default_release()]
        fitting = [version for version in releases if f"{version}.".startswith(f"{typed}.")]
        if len(fitting) != 1:
            raise self._manifest.table.wrong("rocm", f"one of {', '.join(releases)}")
        return releases[fitting[0]]

    def _check_offered(self) -> None:
        variants = self._coverage.variants
        layers = [
            catalog.backend_layer(platform, backend, self._release.version)
            for platform, backend in variants
            if self._coverage.stacks and (backend != "rocm" or platform in self._release.targets)
        ]
        stacks = sorted({stack for layer in layers for stack in layer.stacks})
        if not set(self._coverage.stacks) <= set(stacks):
            raise self._manifest.table.wrong("stacks", f"some of {', '.join(stacks)}")
        targets = dict.fromkeys(
            name for each in variants for name in self._release.targets.get(each.platform, ())
        )
        if not set(self._coverage.gfx) <= targets.keys():
            raise self._manifest.table.wrong("gfx", f"some of {', '.join(targets)}")

    def _targets(self, platform: str) -> tuple[str, ...]:
        offered = self._release.targets.get(platform, ())
        if targets := tuple(name for name in offered if name in (self._coverage.gfx or offered)):
            return targets
        lacking = " for these cards" if offered else ""
        message = f"ROCm {self._release.version} has no lock on {platform}{lacking}"
        raise AiRocmError(message, hint="`ai-rocm list` shows what each release has.", code="unresolvable")

    def _conda(self, variant: Variant, shipped: tuple[Package, ...]) -> tuple[Package, ...]:
        specs, upgraded = self._coverage.conda[variant.platform], self._locker.policy.upgraded
        old = self._earlier.variants.get(variant) if self._earlier else None
        locked = tuple(package for package in old.packages if package.manager == "conda") if old else ()
        inputs = self._earlier.inputs if self._earlier else ()
        old_specs = {value for key, value in inputs if key == f"conda:{variant.platform}"}
        if locked and old_specs == set(specs) and not (specs and any(p.name in upgraded for p in locked)):
            names = {package.name for package in locked}
            # A wheel had taken their place, and may now give it back.
            moved = (p for name, p in from_conda(shipped).items() if name in MOVABLE and p.name not in names)
            return (*locked, *moved)
        if not specs:
            return shipped
        with self._turn:
            if (key := (variant.platform, shipped + locked)) not in self._solved:
                self._locker.progress.step(f"Solving conda packages for {variant}")
                kept = [package for package in shipped + locked if package.name not in upgraded]
                interpreter = Interpreter(variant.platform, glibc=self._coverage.glibc)
                self._solved[key] = solve_extras(shipped, specs, kept, interpreter, self._locker.store)
        _refuse_second_torch(self._solved[key], shipped)
        return self._solved[key]

    def of(self, variant: Variant) -> Base:
        rocm = self._release.version if variant.backend == "rocm" else None
        gfx = self._targets(variant.platform) if rocm else ()
        layer = catalog.backend_layer(*variant, rocm)
        stacks = [stack for stack in self._coverage.stacks if stack in layer.stacks]
        old = self._earlier.variants.get(variant) if self._earlier else None
        if old and old.rocm == rocm:
            kept = {p.key: p for p in old.packages if p.source in ("amd", "index") and is_settled(p.name, p)}
            layer = layer._replace(packages=tuple(kept.get(p.key, p) for p in layer.packages))
        lock = catalog.lock_from(layer, *variant, rocm, gfx[:1], stacks)
        conda = self._conda(variant, lock.managed_by("conda"))
        from_channel = from_conda(conda)
        wheels = (wheel for wheel in lock.managed_by("pip") if wheel.name not in from_channel)
        common = {package.name for package in layer.select((), stacks)}
        by_card = {
            package.name: Entry(package, tuple(card for card in gfx if package.name in layer.targets[card]))
            for package in layer.select(gfx, stacks)
            if package.name not in common
        }
        return Base(lock._replace(packages=in_order([*conda, *wheels])), gfx, by_card)


def _refuse_second_torch(solved: tuple[Package, ...], shipped: tuple[Package, ...]) -> None:
    for name, package in from_conda(solved).items():
        if is_guarded(name) and name not in from_conda(shipped):
            askers = [each.name for each in solved if package.name in map(conda_name, each.depends)]
            raise AiRocmError(
                f"The conda packages would bring conda's {package.name} beside the locked torch",
                evidence=[f"it is wanted by {', '.join(askers) or 'the project'}"],
                hint="Take that out of `conda`, and add it with `ai-rocm add`.",
            )
