"""From wants and the old pins to a layer. Pins that still fit are kept, with no solver and no network."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property

from ai_rocm.errors import AiRocmError
from ai_rocm.locks.closure import conda_closure, problems, wheel_closure
from ai_rocm.locks.distributions import distributions
from ai_rocm.locks.interpreter import Interpreter
from ai_rocm.locks.layers import Layer, in_order
from ai_rocm.locks.model import Lock, Package
from ai_rocm.progress import SILENT, Progress
from ai_rocm.solving.shipped import conda
from ai_rocm.solving.shipped.specs import Wants
from ai_rocm.solving.wheels.indexes import Indexes
from ai_rocm.solving.wheels.resolver import Question, Resolver
from ai_rocm.store.sources import Sources


class Stale(AiRocmError):
    """The pins do not fit the spec, and solving is not allowed."""


class Solver:
    def __init__(
        self,
        channel: str,
        *,
        upgrade: bool = False,
        may_solve: bool = True,
        progress: Progress = SILENT,
        sources: Sources | None = None,
    ) -> None:
        self.channel, self.upgrade, self.may_solve, self.progress = channel, upgrade, may_solve, progress
        self._sources = sources

    @cached_property
    def sources(self) -> Sources:
        return self._sources or Sources.from_user()

    def _begin(self, work: str, gaps: list[str]) -> None:
        if not self.may_solve:
            raise Stale(f"{work} is needed", evidence=gaps)
        self.progress.step(work)

    def conda(self, label: str, platform: str, specs: tuple[str, ...], old: Layer) -> tuple[Package, ...]:
        pins = [] if self.upgrade else [pin for pin in old.packages if pin.channel == self.channel]
        closure = conda_closure(pins, specs)
        if not closure.gaps:
            return in_order(closure.packages.values())
        self._begin(f"Solving conda packages for {label}", closure.gaps)
        return conda.solve(specs, pins, platform, self.channel, self.sources, self.progress)

    def wheels(
        self, label: str, fixed: Lock, wants: Wants, old: Iterable[Package], *, portable: bool = False
    ) -> tuple[Package, ...]:
        """The wheels from the general index that `wants.pip` needs beside `fixed`."""
        interpreter, taken = Interpreter(fixed.platform, portable), distributions(fixed.packages)
        pins = tuple(
            pin for pin in old if pin.source == "index" and pin.name not in taken and not self.upgrade
        )
        roots = [str(requirement) for requirement in interpreter.applying(wants.pip)]
        found, gaps = wheel_closure(fixed.packages + pins, roots)
        binding = [str(each) for each in interpreter.applying(wants.constraints) if each.name in found]
        gaps += wheel_closure(fixed.packages + pins, binding).gaps
        if gaps:
            self._begin(f"Resolving wheels for {label}", gaps)
            question = Question(roots, wants.constraints, preferred={pin.name: pin.version for pin in pins})
            pins = Resolver(Indexes(self.sources)).resolve(interpreter, fixed.packages, question).added
            found, gaps = wheel_closure(fixed.packages + pins, roots)
        if gaps:
            raise AiRocmError(f"uv's solution for {label} is incomplete", evidence=gaps)
        return in_order(package for package in found.values() if package.source == "index")

    def whole(self, label: str, platform: str, wants: Wants, old: Layer) -> Layer:
        """A layer that stands on no other. Its wheels, like the tools', are for every Python."""
        fixed = Lock(platform, "cpu", self.conda(label, platform, wants.conda, old))
        portable = self.wheels(label, fixed, wants, old.packages, portable=True)
        # Those that a marker keeps from the oldest Python need only fit the layer's own.
        own = self.wheels(label, fixed._replace(packages=fixed.packages + portable), wants, old.packages)
        return Layer(fixed.packages + in_order({*portable, *own}))

    def backend(
        self, label: str, fixed: Lock, wants: Wants, stacks: Mapping[str, Wants], record: Layer, old: Layer
    ) -> Layer:
        """The wheels over the conda packages in `fixed`; `record` holds AMD's files, if the backend has any.

        All stacks are resolved together, so that any of them combine.
        """
        fixed = fixed._replace(packages=fixed.packages + record.packages)
        together = wants._replace(pip=wants.pip + tuple(package.name for package in record.packages))
        for stack in stacks.values():
            together = together.plus(stack)
        packages = fixed.packages + self.wheels(label, fixed, together, old.packages)
        if faults := problems(fixed._replace(packages=packages)):
            raise AiRocmError(f"The lock for {label} would not be sound", evidence=faults)

        def reached(requirements: Iterable[str]) -> set[str]:
            applying = Interpreter(fixed.platform).applying(requirements)
            return set(wheel_closure(packages, map(str, applying)).packages)

        always = reached(wants.pip)
        by_target = {target: tuple(reached(names) - always) for target, names in record.targets.items()}
        by_stack = {name: tuple(reached(stack.pip) - always) for name, stack in stacks.items()}
        used = always.union(*by_target.values(), *by_stack.values())
        wheels = in_order(
            package for package in packages if package.manager == "pip" and package.name in used
        )
        empty = Lock(fixed.platform, fixed.backend, ())
        build = self.wheels(f"building {label}", empty, Wants(pip=wants.build), old.build_packages)
        return Layer(wheels, build, by_target, by_stack)
