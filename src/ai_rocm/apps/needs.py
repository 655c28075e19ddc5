"""What an app asks for today: its requirement files and its rules, read for one platform and backend."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ai_rocm.apps.library import rules_for
from ai_rocm.apps.requirement_files import GENERAL_FILES, OwnFiles, own_files, requirement_files
from ai_rocm.apps.rules import App, Rules
from ai_rocm.errors import BadInput
from ai_rocm.solving.needs import FROM_RULES, Needs, needs_of
from ai_rocm.solving.requirements import Reader
from ai_rocm.toml import read_toml


class AppSource(NamedTuple):
    """An app, and where its requirements come from."""

    app: App
    checkout: Path | None
    files: tuple[str, ...] = ()  # in place of the rules' own
    package: str = ""  # as typed, for an app without a checkout

    @property
    def roots(self) -> list[Path]:
        """Where to look for its extensions."""
        return [self.checkout] if self.checkout else []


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
        others = requirement_files(path.parent)
        raise BadInput(
            f"{path} lists no dependencies",
            evidence=[f"beside it are {', '.join(others)}"] if others else [],
            hint="Name the right file with --requirements.",
        )
    for line in lines:
        reader.add(str(line), path.name)


def _read(reader: Reader, checkout: Path, names: Sequence[str]) -> None:
    if absent := [name for name in names if not (checkout / name).is_file()]:
        raise _lacking(checkout, ", ".join(absent))
    for path in (checkout / name for name in names):
        if path.name in GENERAL_FILES[1:]:
            _read_project(reader, path)
        else:
            reader.read(path)


def _lacking(checkout: Path, what: str) -> BadInput:
    others = requirement_files(checkout)
    return BadInput(
        f"{checkout} has no {what}",
        evidence=[f"it has {', '.join(others)}"] if others else [],
        hint="Give the app's top folder, or name its requirement files with --requirements.",
    )


def _read_own(reader: Reader, checkout: Path, platform: str, files: OwnFiles) -> list[str]:
    """A file for ROCm that names most of the usual projects stands alone. Returns what to tell the user."""
    notes = [
        f"It also has {name}, which was not read. --requirements names other files." for name in files.unread
    ]
    if files.rocm is None:
        _read(reader, checkout, [files.general] if files.general else [])
        if files.general and files.general not in GENERAL_FILES:
            notes.append(f"Its requirements were read from {files.general}.")
        return notes
    _read(reader, checkout, [files.rocm])
    usual, named = Reader(checkout, platform), {line.name for line in reader.lines} - {""}
    try:
        _read(usual, checkout, [files.general] if files.general else [])
    except BadInput:
        if files.general != "pyproject.toml":  # That may hold only the settings of tools.
            raise
    missing = [line for line in usual.lines if line.name not in named]
    if not files.general or 2 * len(missing) < len(usual.lines) or not usual.lines:
        # Such a file leaves torch's own libraries to AMD's instructions, yet they bring what sound needs.
        reader.lines += (line for line in missing if line.name == "torchaudio")
        return [*notes, f"Its requirements were read from {files.rocm}, its own file for ROCm."]
    own = len(reader.lines)
    _read(reader, checkout, [files.general])
    reader.lines[own:] = [line for line in reader.lines[own:] if line.name not in named]
    return [*notes, f"Its requirements were read from {files.rocm}, and the rest from {files.general}."]


def _refuse(source: AppSource, rules: Rules, platform: str, backend: str) -> None:
    if rules.refuse:
        raise BadInput(
            f"{source.app.title} does not work with {backend} on {platform}",
            evidence=[rules.refuse],
            hint="Nothing was changed. --backend chooses another backend.",
        )


def read_needs(source: AppSource, platform: str, backend: str) -> tuple[Rules, Needs]:
    """Refuses a pairing that is known not to work."""
    rules = rules_for(source.app, platform, backend)
    _refuse(source, rules, platform, backend)
    reader = Reader(source.checkout or Path.cwd(), platform)
    notes: list[str] = []
    if source.checkout is None:
        reader.add(source.package or source.app.package, "the command line")
    elif names := source.files or rules.files:
        _read(reader, source.checkout, names)
    else:
        files = own_files(source.checkout, platform, backend)
        if not (files.general or files.rocm or rules.add):
            raise _lacking(source.checkout, " or ".join(GENERAL_FILES))
        notes = _read_own(reader, source.checkout, platform, files)
    rules = rules_for(source.app, platform, backend, {line.name for line in reader.lines})
    _refuse(source, rules, platform, backend)
    for text in rules.add:
        reader.add(text, FROM_RULES)
    return rules._replace(notes=(*notes, *rules.notes)), needs_of(reader, rules.substitutions)
