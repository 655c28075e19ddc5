"""What an app asks for today: its requirement files and its rules, read for one platform and backend."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from ai_rocm.apps import local_projects
from ai_rocm.apps.library import rules_for
from ai_rocm.apps.requirements import Line, Option, Reader
from ai_rocm.apps.rules import App, Rules, read_toml
from ai_rocm.errors import BadInput
from ai_rocm.redact import strip_credentials

GENERAL_FILES = ("requirements.txt", "pyproject.toml", "setup.py")
FROM_RULES = "the rules"


class Target(NamedTuple):
    """What the user asked to install."""

    app: App
    checkout: Path | None
    files: tuple[str, ...] = ()  # in place of the rules' own
    package: str = ""  # as typed, for an app without a checkout


class Needs(NamedTuple):
    rules: Rules
    lines: tuple[Line, ...]
    constraints: tuple[Line, ...]
    places: tuple[Option, ...]
    ignored: tuple[Option, ...]

    def fingerprint(self) -> str:
        """Changes with whatever would change the lock; not with comments, order or passwords."""
        lines = (
            sorted(
                {
                    (line.requirement, line.reference.origin if line.reference else "", *line.hashes)
                    for line in part
                }
            )
            for part in (self.lines, self.constraints)
        )
        places = sorted(strip_credentials(option.value) for option in self.places)
        rules = [sorted(self.rules.drop), sorted(self.rules.replace.items()), sorted(self.rules.override)]
        return hashlib.sha256(json.dumps([*lines, places, rules]).encode()).hexdigest()


def with_digest(line: Line, checkout: Path) -> Line:
    """A path's contents are part of its origin, so that a change to them asks for a new build."""
    reference = line.reference
    if reference is None or reference.kind != "path":
        return line
    origin = f"{reference.origin} ({local_projects.digest(Path(reference.location), checkout)})"
    return line._replace(reference=reference._replace(origin=origin))


def _read_project(reader: Reader, path: Path) -> None:
    """A project that can be built is installed. Of any other, only the dependencies are."""
    document = read_toml(path, "project file") if path.suffix == ".toml" else {}
    if "build-system" in document or path.with_name("setup.py").is_file():
        reader.add(path.parent.as_uri(), path.name)
        reader.lines[-1] = reader.lines[-1]._replace(text="the project itself")
        return
    project = document.get("project")
    lines = project.get("dependencies") if isinstance(project, dict) else None
    if not isinstance(lines, list):
        raise BadInput(f"{path} lists no dependencies", hint="Name the right file with --requirements.")
    for line in lines:
        reader.add(str(line), path.name)


def _files(target: Target, checkout: Path, rules: Rules) -> list[Path]:
    if not (names := target.files or rules.files):
        names = tuple(name for name in GENERAL_FILES if (checkout / name).is_file())[:1]
    absent = [name for name in names if not (checkout / name).is_file()]
    if absent or not (names or rules.add):
        others = sorted(path.relative_to(checkout).as_posix() for path in checkout.glob("requirements*.txt"))
        raise BadInput(
            f"{checkout} has no {', '.join(absent) or ' or '.join(GENERAL_FILES)}",
            evidence=[f"it has {', '.join(others)}"] if others else [],
            hint="Give the app's top folder, or name its requirement files with --requirements.",
        )
    return [checkout / name for name in names]


def _refuse(target: Target, rules: Rules, platform: str, backend: str) -> None:
    if rules.refuse:
        raise BadInput(
            f"{target.app.title} does not work with {backend} on {platform}",
            evidence=[rules.refuse],
            hint="Nothing was changed. --backend chooses another backend.",
        )


def read_needs(target: Target, platform: str, backend: str) -> Needs:
    """Refuses a pairing that is known not to work."""
    rules = rules_for(target.app, platform, backend)
    _refuse(target, rules, platform, backend)
    reader = Reader(target.checkout or Path.cwd(), platform)
    if target.checkout is None:
        reader.add(target.package or target.app.package, "the command line")
    for path in _files(target, target.checkout, rules) if target.checkout else ():
        if path.name in GENERAL_FILES[1:]:
            _read_project(reader, path)
        else:
            reader.read(path)
    rules = rules_for(target.app, platform, backend, {line.name for line in reader.lines})
    _refuse(target, rules, platform, backend)
    for text in rules.add:
        reader.add(text, FROM_RULES)
    lines = tuple(with_digest(line, reader.checkout) for line in reader.lines)
    return Needs(rules, lines, tuple(reader.constraints), tuple(reader.places), tuple(reader.ignored))
