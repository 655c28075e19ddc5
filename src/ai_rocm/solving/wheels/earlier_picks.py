"""Answering a resolution from an earlier one's picks, with no solver, where they all still fit.

A solver that is told to prefer these versions would give the same, after reading every index page again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from packaging.requirements import Requirement

from ai_rocm.environment.installed import normalize
from ai_rocm.locks.interpreter import Interpreter


class KnownRelease(NamedTuple):
    version: str
    requires: tuple[str, ...]
    knows_extras: bool = True


def follow(
    roots: Iterable[Requirement],
    constraints: Iterable[Requirement],
    replaced: Mapping[str, Requirement | None],
    release_of: Callable[[str], KnownRelease | None],
    interpreter: Interpreter,
) -> set[str] | None:
    """The projects that `roots` lead to, or None at the first that is unknown or does not fit."""
    versions: dict[str, str] = {}
    seen: set[tuple[str, str]] = set()
    waiting = list(roots)
    while waiting:
        asked = waiting.pop()
        if (requirement := replaced.get(asked.name, asked)) is None:
            continue
        release = release_of(requirement.name)
        if release is None or not requirement.specifier.contains(release.version, prereleases=True):
            return None
        if requirement.url or (requirement.extras and not release.knows_extras):
            return None
        versions[requirement.name] = release.version
        for extra in ("", *map(normalize, requirement.extras)):
            if (requirement.name, extra) not in seen:
                seen.add((requirement.name, extra))
                waiting += interpreter.applying(release.requires, extra)
    binding = (each for each in constraints if each.name in versions)
    fits = all(each.specifier.contains(versions[each.name], prereleases=True) for each in binding)
    return set(versions) if fits else None
