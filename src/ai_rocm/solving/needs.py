"""What is asked of a lock, by an app, a project or a user, read for one platform and backend."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ai_rocm.redact import strip_credentials
from ai_rocm.solving.builds import local_projects
from ai_rocm.solving.requirements import Line, Option, Reader

FROM_RULES = "the rules"


class Substitutions(NamedTuple):
    drop: tuple[str, ...]  # project names, in which * stands for any text
    replace: Mapping[str, str]
    override: tuple[str, ...]
    moved: Mapping[str, str] = {}  # a project, and the versions that every line on it asks for instead
    reasons: Mapping[str, str] = {}  # why a mend moved or replaced a project


class Needs(NamedTuple):
    substitutions: Substitutions
    lines: tuple[Line, ...]
    constraints: tuple[Line, ...] = ()
    places: tuple[Option, ...] = ()
    ignored: tuple[Option, ...] = ()

    def fingerprint(self) -> str:
        """Changes with whatever would change the lock; not with comments, order or passwords."""
        lines = (sorted(set(map(_essence, part))) for part in (self.lines, self.constraints))
        places = sorted(strip_credentials(option.value) for option in self.places)
        drop, replace, override, *_ = self.substitutions
        rules = [sorted(drop), sorted(replace.items()), sorted(override)]
        return hashlib.sha256(json.dumps([*lines, places, rules]).encode()).hexdigest()


def _essence(line: Line) -> tuple[str, ...]:
    return line.requirement, line.reference.origin if line.reference else "", *line.hashes


def with_digest(line: Line, root: Path) -> Line:
    """A path's contents are part of its origin, so that a change to them asks for a new build."""
    reference = line.reference
    if reference is None or reference.kind != "path":
        return line
    origin = f"{reference.origin} ({local_projects.digest(Path(reference.location), root)})"
    return line._replace(reference=reference._replace(origin=origin))


def needs_of(reader: Reader, substitutions: Substitutions) -> Needs:
    lines = tuple(with_digest(line, reader.root) for line in reader.lines)
    return Needs(substitutions, lines, tuple(reader.constraints), tuple(reader.places), tuple(reader.ignored))
