"""Changing what is asked for until the lock can work, by what libraries.toml and the indexes tell.

A mend is a list of steps from mild to forceful. Its first is in force, and gives way to the next
when the resolution fails.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from ai_rocm.errors import AiRocmError
from ai_rocm.locks.distributions import distributions, project_of
from ai_rocm.locks.interpreter import Interpreter
from ai_rocm.locks.model import Lock, Package
from ai_rocm.solving import libraries
from ai_rocm.solving.adapter import Adapter, Change
from ai_rocm.solving.builds.backend import BuildFailed
from ai_rocm.solving.needs import Needs
from ai_rocm.solving.references import Reference
from ai_rocm.solving.requirements import Line
from ai_rocm.solving.wheels.indexes import Indexes
from ai_rocm.solving.wheels.releases import Releases
from ai_rocm.solving.wheels.resolver import Described
from ai_rocm.solving.wheels.uv_compile import Pick

_MENDS = "the mends"
_FORCED_RELEASES = 4  # Each that fails costs a resolution.
# How uv quotes a requirement that it cannot meet.
_QUOTED = re.compile(r"depends?\s+on\s+([\w.-]+(?:\[[\w,-]*\])?[<>=!~][\w.*+<>=!~,]*[\w*])")


class Step(NamedTuple):
    # "limit" only narrows. "move" rewrites the lines on the project. "force" overrules its dependents too.
    # "add" asks for the project.
    kind: Literal["limit", "move", "force", "add"]
    name: str
    versions: str
    reason: str
    preferred: str = ""


class Asked(NamedTuple):
    """The versions of a project that a lock's makers allow."""

    by_lines: SpecifierSet
    by_dependents: SpecifierSet

    def steps(self, name: str, versions: str, reason: str) -> list[Step]:
        """What could bring the project within `versions`."""
        kinds: list[Literal["limit", "move", "force"]] = []
        if not (self.by_lines & self.by_dependents & versions).is_unsatisfiable():
            kinds.append("limit")
        elif (self.by_lines & versions).is_unsatisfiable():
            kinds.append("move")
        return [Step(kind, name, versions, reason) for kind in (*kinds, "force")]


def _series(version: Version) -> str:
    return f">={version},<{version.major}.{version.minor + 1}"


def _retargeted(lock: Lock, losers: Collection[str], winner: str) -> Lock:
    """Without the losers: what depended on one depends on the winner."""

    def retargeted(package: Package) -> Package:
        depends = (winner if project_of(text) in losers else text for text in package.depends)
        return package._replace(depends=tuple(depends)) if package.manager == "pip" else package

    kept = (each for each in lock.packages if each.manager == "conda" or each.name not in losers)
    return lock._replace(packages=tuple(map(retargeted, kept)))


class Mender:
    """`base`, `needs` and `preferred` are what to resolve next. Wheels in `built` are not moved away from."""

    def __init__(
        self, base: Lock, needs: Needs, indexes: Indexes, interpreter: Interpreter, built: Iterable[Package]
    ) -> None:
        self.base, self._indexes, self.interpreter = base, indexes, interpreter
        mended = base.mended
        limits = tuple(line for line in needs.constraints if line.requirement not in mended)
        self._given = needs._replace(constraints=limits)
        self._unmended = Adapter(base, needs.substitutions)
        self._built = {(each.name, each.version) for each in built if each.source == "built"}
        self._mends: dict[object, list[Step]] = {}
        self._optional: set[object] = set()  # mends that may be given up, since the plan then warns
        self._replaced: dict[str, tuple[str, str]] = {}  # a project, with the one in its place and why
        self._withheld: dict[str, str] = {}  # picks that are not to be built, and why
        self._last: dict[str, str] = {}

    @property
    def _steps(self) -> list[Step]:
        return [steps[0] for steps in self._mends.values() if steps]

    @property
    def needs(self) -> Needs:
        given, steps, rules = self._given, self._steps, self._given.substitutions
        limits = (
            Line(s.name + s.versions, _MENDS, s.name, (), s.versions) for s in steps if s.kind == "limit"
        )
        moved = {step.name: step for step in steps if step.kind in ("move", "force")}
        forced = (
            self._with_extras(name) + step.versions for name, step in moved.items() if step.kind == "force"
        )
        rules = rules._replace(
            replace={**rules.replace, **{name: other for name, (other, _) in self._replaced.items()}},
            override=(*rules.override, *forced),
            moved={name: step.versions for name, step in moved.items()},
            reasons={
                **{name: step.reason for name, step in moved.items()},
                **{name: reason for name, (_, reason) in self._replaced.items()},
            },
        )
        added = (Line(step.name, _MENDS, step.name) for step in steps if step.kind == "add")
        return given._replace(
            substitutions=rules, lines=(*given.lines, *added), constraints=(*given.constraints, *limits)
        )

    def _with_extras(self, name: str) -> str:
        extras = {extra for line in self._given.lines if line.name == name for extra in line.extras}
        return Line("", "", name, tuple(sorted(extras))).requirement

    @property
    def preferred(self) -> dict[str, str]:
        """Force lifts every bound on a project, so the others must not drift to releases that need more."""
        steps = self._steps
        held = self._last if any(step.kind == "force" for step in steps) else {}
        held = {name: version for name, version in held.items() if name not in {s.name for s in steps}}
        return held | {step.name: step.preferred for step in steps if step.preferred}

    def _releases(self, name: str) -> Releases:
        return Releases.of(self._indexes.filenames(name), self.interpreter)

    def from_source(self, pick: Pick, build: Callable[[Pick], Described]) -> Described:
        """In place of what would have to be compiled, an entry that `mend` then moves to a wheel."""
        name, version = Reference("index", pick.url, pick.filename).likely_name, Version(pick.version)
        releases = self._releases(name)
        if (name, pick.version) in self._built or name in self._unmended.overrides or not releases.usable:
            return build(pick)
        if releases.is_compiled(version):
            self._withheld[name] = self._no_wheel(f"{name} {version}")
        else:
            try:
                return build(pick)
            except BuildFailed:
                if releases.usable[-1] < version:
                    raise
                self._withheld[name] = f"{name} {version} has no wheel, and could not be built"
        return Described(Package("pip", name, pick.version, pick.filename, "index", pick.sha256), ())

    def _no_wheel(self, what: str) -> str:
        return f"{what} has no wheel for Python {self.interpreter.python} on {self.base.platform}"

    def _lines(self) -> list[Line]:
        adapter, given = Adapter(self.base, self.needs.substitutions), self._given
        return list(filter(None, map(adapter.adapt, (*given.lines, *given.constraints))))

    def _asked(self, names: Collection[str], lock: Lock) -> Asked:
        """What a git line or a folder requires is fitted as the lines are."""
        by_lines, by_dependents = SpecifierSet(), SpecifierSet()
        origins = [line.reference.origin for line in self._given.lines if line.reference]
        for line in self._lines():
            if line.name in names:
                by_lines &= line.versions
        for package in lock.managed_by("pip"):
            for text in (text for text in package.depends if project_of(text) in names):
                if any(map(package.is_made_from, origins)):
                    by_lines &= Requirement(text).specifier
                else:
                    by_dependents &= Requirement(text).specifier
        return Asked(by_lines, by_dependents)

    def _start(self, key: object, steps: list[Step], *, optional: bool = False) -> bool:
        """Whether there is now a new step to try for this fault."""
        if key in self._mends:  # The fault is still there, so the step in force did not help.
            is_yielding = optional and bool(self._mends[key])
            if is_yielding:
                del self._mends[key][0]
            return is_yielding
        self._mends[key] = steps
        if optional:
            self._optional.add(key)
        return bool(steps)

    def _to_nearest(self, name: str, version: Version, asked: Asked, reason: str) -> bool:
        releases = self._releases(name)
        if (nearest := releases.nearest(version)) is None:
            return False
        steps = []
        if releases.within(asked.by_lines & asked.by_dependents):
            # No pre-release is among the usable, and each of those would need a round of its own.
            others = sorted(set(releases.wheels) - set(releases.usable))
            steps.append(Step("limit", name, ",".join(f"!={each}" for each in others), reason))
        elif not releases.within(asked.by_lines):
            wider = f">={nearest}" if nearest > version else f"<={nearest}"
            steps += [Step("move", name, each, reason, str(nearest)) for each in (_series(nearest), wider)]
        # One by one, since force lifts every bound, and a range would then give the very newest.
        onward = [each for each in releases.usable if each >= nearest][:_FORCED_RELEASES]
        steps += [Step("force", name, f"=={each}", reason) for each in onward]
        return self._start((name, version), steps)

    def _mend_sources(self, lock: Lock) -> bool:
        withheld = {
            each.name: each.version
            for each in lock.managed_by("pip")
            if each.name in self._withheld and each.source != "built" and not each.filename.endswith(".whl")
        }
        for name, version in withheld.items():
            if not self._to_nearest(name, Version(version), self._asked([name], lock), self._withheld[name]):
                hint = "Ask for a version of it that has a wheel."
                raise AiRocmError(self._withheld[name], hint=hint, code="unresolvable")
        return bool(withheld)

    def _mend_family(self, family: libraries.Family, lock: Lock) -> bool:
        members = [each.name for each in lock.managed_by("pip") if each.name in family]
        if len(members) < 2 or self._replaced.keys() & family.keys():
            return False
        winner, asked = libraries.fullest(family, members), self._asked(family, lock)
        pins = (line.versions for line in self._lines() if line.name in family and line.versions)
        # The members share their version numbers. Where the wishes differ, the first line's holds.
        choices = (asked.by_lines & asked.by_dependents, asked.by_lines, SpecifierSet(next(pins, "")))
        versions = next(str(each) for each in (*choices, SpecifierSet()) if not each.is_unsatisfiable())
        reason = f"{' and '.join(members)} would overwrite each other"
        losers = [name for name in family if name != winner]
        self._replaced |= dict.fromkeys(losers, (winner, reason))
        self._start(winner, [Step("move", winner, versions, reason), Step("force", winner, versions, reason)])
        self.base = _retargeted(self.base, losers, winner)
        return True

    def _mend_clash(self, clash: libraries.Clash, lock: Lock) -> bool:
        """By the newer release, else by the older companion, and only then against a pin."""
        old, new = self._asked([clash.project], lock), self._asked([clash.beside], lock)
        raised = old.steps(clash.project, f">={clash.mended_in}", clash.in_words) if clash.mended_in else []
        lowered = new.steps(clash.beside, f"<{clash.broken_from}", clash.in_words)
        if libraries.is_tied(clash.project):  # Its version is torch's to choose.
            return self._start(clash, lowered, optional=True)
        steps = [step for step in (*raised, *lowered) if step.kind == "limit"]
        if lowered[0].kind == "force":  # Only dependents object, and older releases of them may not.
            steps.append(lowered[0]._replace(kind="limit"))
        steps += [step._replace(preferred=clash.mended_in) for step in raised if step.kind == "move"]
        return self._start(clash, steps, optional=True)

    def _mend_unusable(self, unusable: libraries.Unusable) -> bool:
        is_new = unusable.project not in self._replaced
        self._replaced[unusable.project] = (unusable.instead, unusable.because)
        return is_new

    def _lacking(self, lock: Lock) -> list[libraries.Companion]:
        """One for each project to add, however many need it.

        A backend's lock has torchaudio for everyone, so only a line or a dependency shows a need.
        """
        present, in_base = distributions(lock.packages), distributions(self.base.packages)
        depends = (text for name in present.keys() - in_base.keys() for text in present[name].depends)
        wanted = {*map(project_of, depends), *(line.name for line in self._given.lines)}
        due = (each for each in libraries.companions(lock) if each.project in wanted & present.keys())
        return list({each.needs: each for each in due if each.needs not in present}.values())

    def _mend_companion(self, companion: libraries.Companion) -> bool:
        steps = [Step("add", companion.needs, "", companion.because)]
        return self._start((companion.needs, "added"), steps, optional=True)

    def mend(self, lock: Lock) -> bool:
        """Whether this result has a fault that a new resolution may be rid of."""
        self._last = {each.name: each.version for each in lock.managed_by("pip")}
        if any(map(self._mend_unusable, libraries.unusable(lock))):
            return True
        started = [self._mend_sources(lock)]
        started += [self._mend_companion(companion) for companion in self._lacking(lock)]
        started += [self._mend_family(family, lock) for family in libraries.families()]
        for name, versions in libraries.misfits(lock).items():
            if name not in self._unmended.overrides:
                reason = f"only {name}{versions} loads beside this torch"
                steps = self._asked([name], lock).steps(name, versions, reason)
                started.append(self._start((name, "torch"), steps, optional=True))
        # Each of the above moves versions, and one clash's mend often ends the next.
        return any(started) or any(self._mend_clash(clash, lock) for clash in libraries.clashes(lock))

    def _mend_absent(self, requirement: Requirement, *, is_line: bool) -> bool:
        """A version that the project never had is a mistake, unless it was asked of another project."""
        name, versions = requirement.name, requirement.specifier
        if not versions or name in self._unmended.fixed or name in self._unmended.overrides:
            return False
        releases = self._releases(name)
        listed = sorted(versions.filter(releases.wheels))
        substitutes = map(project_of, self.needs.substitutions.replace.values())
        if any(not releases.wheels[each] or each in releases.usable for each in listed):
            return False
        if not listed and name not in substitutes:
            return False
        version = max(listed or [Version(each.version.removesuffix(".*")) for each in versions])
        asked = Asked(versions, SpecifierSet()) if is_line else Asked(SpecifierSet(), versions)
        return self._to_nearest(name, version, asked, self._no_wheel(f"{name}{versions}"))

    def recover(self, error: AiRocmError) -> bool:
        """Whether there is another way to try after this failure."""
        if error.code != "unresolvable":
            return False
        said = " ".join([error.message, *error.evidence])
        words = set(re.findall(r"[a-z0-9][a-z0-9-]*", said))
        lines = (Requirement(line.requirement) for line in self._lines() if line.name in words)
        if any(self._mend_absent(each, is_line=True) for each in lines):
            return True
        for text in _QUOTED.findall(said):
            with suppress(InvalidRequirement):
                if self._mend_absent(Requirement(text), is_line=False):
                    return True
        # Only an optional mend may give up its last step.
        yielding = [
            steps for key, steps in self._mends.items() if len(steps) > 1 or (steps and key in self._optional)
        ]
        if not (named := [steps for steps in yielding if steps[0].name in words] or yielding):
            error.evidence = (*error.evidence, *dict.fromkeys(f"Note that {s.reason}." for s in self._steps))
            return False
        del named[-1][0]
        return True

    def account(self, changes: Iterable[Change], lock: Lock) -> list[Change]:
        """The resolution's changes, with what each mend came to."""
        present, told = distributions(lock.packages), list(changes)
        for step in self._steps:
            if package := present.get(step.name):
                lines = (line for line in self._given.lines if line.name == step.name)
                unmet = [line.text for line in lines if not libraries.has(package, line.versions)]
                chosen = f"{step.name} {package.version}"
                told += [Change(text, f"moved to {chosen}: {step.reason}") for text in unmet]
                if not unmet and (step.name, step.reason) not in self._replaced.values():
                    verb = "added" if step.kind == "add" else "chosen"
                    told.append(Change(chosen, f"{verb} because {step.reason}"))
        return list(dict.fromkeys(told))

    def marked(self, lock: Lock, direct: Mapping[Line, tuple[str, ...]]) -> Lock:
        """The lock remembers the lines that it meets by a mend, so that they count as met with no network."""
        if not self._mends and not self._replaced:
            return lock
        present = distributions(lock.packages)
        stands_for: dict[str, set[str]] = {}
        for given, (name, *_) in direct.items():
            line = self._unmended.adapt(given)
            if line and line.name and not libraries.has(present.get(line.name), line.versions):
                stands_for.setdefault(name, set()).add(given.requirement)

        def marked(package: Package) -> Package:
            if package.manager != "pip" or package.name not in stands_for:
                return package
            texts = tuple(sorted(stands_for[package.name].union(package.origin.stands_for)))
            return package._replace(origin=package.origin._replace(stands_for=texts))

        return lock.with_each(marked)
