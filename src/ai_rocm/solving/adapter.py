"""Fitting requirements to a backend's lock, and keeping account of every change."""

from __future__ import annotations

import re
from collections import defaultdict
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from ai_rocm.environment.installed import normalize
from ai_rocm.locks.closure import intruders
from ai_rocm.locks.distributions import conda_name, distributions
from ai_rocm.locks.families import is_amds
from ai_rocm.locks.interpreter import Interpreter
from ai_rocm.locks.model import Lock, Package
from ai_rocm.solving.conda_libraries import MOVABLE
from ai_rocm.solving.needs import Needs, Substitutions
from ai_rocm.solving.requirements import Line
from ai_rocm.solving.wheels.resolver import is_settled

_CUDA_BUILD = re.compile(r"\+[\w.]*?cu(da)?\d")


class Change(NamedTuple):
    asked: str
    outcome: str


def _bounds(fixed: dict[str, Package]) -> dict[str, SpecifierSet]:
    """What torch and its kin demand of the libraries that the requirements may change."""
    bounds: dict[str, SpecifierSet] = defaultdict(SpecifierSet)
    for package in fixed.values():
        for text in package.depends:
            if package.manager == "pip":
                requirement = Requirement(text)
                bounds[normalize(requirement.name)] &= requirement.specifier
            elif (name := normalize(conda_name(text))) in MOVABLE:
                with suppress(InvalidSpecifier):  # conda has forms of its own, such as "a|b".
                    bounds[name] &= SpecifierSet("".join(text.split()[1:2]))
    return {name: bound for name, bound in bounds.items() if bound and name not in fixed}


class Adapter:
    def __init__(self, base: Lock, rules: Substitutions) -> None:
        self._base, self._rules = base, rules
        self._present = distributions(base.packages)
        self.fixed = {
            name: package
            for name, package in self._present.items()
            if package.source not in ("built", "url") and name not in MOVABLE and is_settled(name, package)
        }
        self.bounds = _bounds(self.fixed)
        self.overrides = {each.name: each for each in Interpreter(base.platform).applying(rules.override)}
        self._changes: dict[Change, None] = {}

    @property
    def changes(self) -> list[Change]:
        return list(self._changes)

    def note(self, asked: str, outcome: str) -> None:
        self._changes[Change(asked, outcome)] = None

    def is_unwanted(self, name: str) -> bool:
        if name in self.fixed:
            return False
        alone = self._base._replace(packages=(Package("pip", name, "0", "", "index"),))
        patterns = (*self._rules.drop, *self._rules.replace)
        return any(fnmatchcase(name, pattern) for pattern in patterns) or bool(intruders(alone))

    def _fitted(self, line: Line) -> tuple[Line | None, str]:
        """The line as it will be resolved, and what to tell the user if anything."""
        bare = line._replace(versions="", reference=None, hashes=())
        if package := self.fixed.get(line.name):
            fits = not line.reference and SpecifierSet(line.versions).contains(package.version, True)
            return bare._replace(extras=()), "" if fits else f"uses ai-rocm's {line.name} {package.version}"
        if text := self._rules.replace.get(line.name):
            other = Requirement(text)
            name = normalize(other.name)
            versions = self._rules.moved.get(name, str(other.specifier) or line.versions)
            new = bare._replace(name=name, extras=tuple(sorted(other.extras)), versions=versions)
            reason = self._rules.reasons.get(line.name)
            return new, f"replaced by {name}: {reason}" if reason else f"replaced by {new.requirement}"
        if line.name and self.is_unwanted(line.name):
            return None, f"left out on {self._base.backend}"
        if line.name in self._rules.moved and not line.reference:
            return bare._replace(versions=self._rules.moved[line.name]), ""  # The mend tells where it led.
        if line.name in self.overrides:
            new = bare._replace(versions=str(self.overrides[line.name].specifier))
            same = new.versions == line.versions and not line.reference
            return new, "" if same else f"overridden by {new.requirement}"
        if is_amds(line.name):
            was_pinned = line.versions or line.reference
            return bare, "its version is left to fit ai-rocm's torch" if was_pinned else ""
        marked = line.reference.filename if line.reference else line.versions
        if self._base.backend != "cuda" and _CUDA_BUILD.search(marked):
            return None, "left out: it is built for CUDA"
        bound = self.bounds.get(line.name)
        if bound and (bound & SpecifierSet(line.versions)).is_unsatisfiable():
            return bare._replace(versions=str(bound)), f"loosened: ai-rocm's torch needs {line.name}{bound}"
        return line, ""

    def adapt(self, line: Line, *, quietly: bool = False) -> Line | None:
        """None for a line that is left out."""
        new, outcome = self._fitted(line)
        if outcome and not quietly:
            self.note(line.text, outcome)
        return new


def gaps(needs: Needs, lock: Lock) -> list[str]:
    """What is asked for and the lock does not give. Needs no network."""
    adapter, present, found = Adapter(lock, needs.substitutions), distributions(lock.packages), []
    mended = lock.mended
    unmended = (line for line in needs.lines if line.requirement not in mended)
    for line in filter(None, map(adapter.adapt, unmended)):
        package = present.get(line.name)
        if line.reference:
            met = any(each.is_made_from(line.reference.origin) for each in lock.packages)
        else:
            met = package is not None and SpecifierSet(line.versions).contains(package.version, True)
        if not met:
            has = f"{line.name} {package.version}" if package else "nothing that meets it"
            found.append(f"{line.text} ({line.place}): the lock has {has}")
    return found
