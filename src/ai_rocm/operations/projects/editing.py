"""Making a folder a project, and changing what it depends on."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ai_rocm.environment.receipt import NO_WISHES, Wishes
from ai_rocm.errors import BadInput, Notice
from ai_rocm.files import read_text, write_atomic
from ai_rocm.layout import PYTHON_VERSION
from ai_rocm.machine.probe import current_platform
from ai_rocm.operations.projects.locking import LockedProject
from ai_rocm.operations.wanted import Wanted
from ai_rocm.progress import Progress
from ai_rocm.projects.dependencies import MAIN
from ai_rocm.projects.editing import Draft
from ai_rocm.projects.importing import USUAL_FILES, take_file, take_requirements
from ai_rocm.projects.location import MANIFEST, has_our_table
from ai_rocm.projects.manifest import (
    DEFAULT_BACKENDS,
    DEFAULT_PLATFORMS,
    Manifest,
    has_dynamic_dependencies,
    parse_manifest,
    plain_name,
    read_manifest,
    top_table,
)
from ai_rocm.solving.builds.builder import this_interpreter
from ai_rocm.solving.locker import Locker, Policy
from ai_rocm.solving.requirements import Line
from ai_rocm.store.store import Store


class Start(NamedTuple):
    """What a new table says. Empty fields take the defaults."""

    platforms: tuple[str, ...] = ()
    backends: tuple[str, ...] = ()
    wishes: Wishes = NO_WISHES


class Edited(NamedTuple):
    """A manifest that is not written yet."""

    draft: Draft
    manifest: Manifest
    left_out: Sequence[str] = ()
    logins: tuple[str, ...] = ()  # addresses as they were typed
    names: tuple[str, ...] = ()  # of what was added

    @property
    def notices(self) -> list[Notice]:
        return [Notice("left-out", f"Left out {line}") for line in self.left_out]


def _text_in(root: Path) -> str:
    return read_text(root / MANIFEST, "project file") if (root / MANIFEST).exists() else ""


def is_project(root: Path) -> bool:
    return has_our_table(_text_in(root))


def files_on_offer(root: Path) -> list[Path]:
    """Those that a new project might take in. A build backend may read them itself."""
    if is_project(root) or has_dynamic_dependencies(top_table(_text_in(root), root)):
        return []
    return [root / name for name in USUAL_FILES if (root / name).is_file()]


def _new_tables(text: str, root: Path, start: Start) -> list[str]:
    top, tables = top_table(text, root), []
    if "project" not in top and not has_dynamic_dependencies(top):
        name, python = plain_name(root.name), f">={PYTHON_VERSION}"
        tables.append(
            f'[project]\nname = "{name}"\nversion = "0.1.0"\nrequires-python = "{python}"\ndependencies = []'
        )
    values = {
        "platforms": start.platforms or tuple(dict.fromkeys([*DEFAULT_PLATFORMS, current_platform()])),
        "backends": start.backends or DEFAULT_BACKENDS,
        "rocm": start.wishes.rocm,
        "gfx": start.wishes.gfx,
        "stacks": start.wishes.stacks,
    }
    lines = [f"{key} = {json.dumps(value)}" for key, value in values.items() if value]
    return [*tables, "\n".join(["[tool.ai-rocm]", *lines])]


def _refuse_dynamic(manifest: Manifest, part: str) -> None:
    if manifest.is_dynamic and not part.startswith("group:"):
        raise BadInput(
            f"This project's dependencies are not in {MANIFEST}: its build backend supplies them",
            hint="Edit them where they stand, then run `ai-rocm install`. Or use --group.",
        )


def started(root: Path, start: Start, files: Sequence[Path]) -> Edited:
    """Our table goes at the end, so that all before it stays as it is."""
    text = _text_in(root)
    if not has_our_table(text):
        before = [text.removesuffix("\n")] if text.strip() else []
        text = "\n\n".join([*before, *_new_tables(text, root, start)]) + "\n"
    elif start != Start():
        raise BadInput("This folder is a project already", hint=f"Change [tool.ai-rocm] in {MANIFEST}.")
    manifest, draft = parse_manifest(text, root), Draft(root, text)
    if files:
        _refuse_dynamic(manifest, MAIN)
    left_out = [line for path in files for line in take_file(path, draft)]
    return Edited(draft, parse_manifest(draft.text, root), left_out)


def _rightly_named(lines: Sequence[Line], manifest: Manifest, progress: Progress) -> list[Line]:
    """A repository or a folder need not bear its package's name, and the manifest must have the real one."""
    locker = Locker(Store(), manifest.root, manifest.indexes, Policy(build_now=False), progress)
    named = []
    for line in lines:
        reference = line.reference
        if reference and reference.kind == "path" and not Path(reference.location).exists():
            raise BadInput(f"There is nothing at {reference.location}", hint="Check the path.")
        if reference is None or reference.is_wheel or line.name not in ("", reference.likely_name):
            named.append(line)
        else:
            with locker.store.in_use(progress):
                package, _ = locker.describer.of_reference(reference, this_interpreter())
            named.append(line._replace(name=package.name))
    return named


def with_added(root: Path, wanted: Wanted, part: str, progress: Progress) -> Edited:
    _refuse_dynamic(before := read_manifest(root), part)
    draft, reader = Draft(root), wanted.read(None)
    reader.lines = _rightly_named(reader.lines, before, progress)
    left_out = take_requirements(reader, draft, part)
    manifest = parse_manifest(draft.text, root)
    if part and part not in manifest.parts:
        kind, _, name = part.partition(":")
        raise manifest.table.mistake(f"{kind}s", f"{name} is not among the {kind}s that are locked")
    typed = (line.reference.location for line in reader.lines if line.reference)
    addresses = (*typed, *(option.value for option in reader.places))
    logins = tuple(each for each in addresses if each.startswith("http"))
    return Edited(draft, manifest, left_out, logins, tuple(line.name for line in reader.lines))


def with_dropped(root: Path, names: Collection[str], part: str | None) -> Edited:
    manifest, draft = read_manifest(root), Draft(root)
    for name in names:
        if not draft.drop(name, part):
            _refuse_dynamic(manifest, part or MAIN)
            where = f"the {part.replace(':', ' ')}" if part else "this project"
            hint = f"`drop` takes a name that {MANIFEST} lists. What it needs goes with it."
            raise BadInput(f"{name} is not a dependency of {where}", hint=hint, code="not-added")
    return Edited(draft, parse_manifest(draft.text, root))


@contextmanager
def written(edited: Edited, project: LockedProject) -> Iterator[Callable[[], None]]:
    """Writes the manifest and the lock for an install. A failure puts them back, as the callable does."""
    paths = (edited.draft.path.resolve(), project.path.resolve())
    before = {path: path.read_bytes() if path.exists() else None for path in paths}

    def undo() -> None:
        for path, content in before.items():
            if content is None:
                path.unlink(missing_ok=True)
            else:
                write_atomic(path, content, durable=True)

    try:
        edited.draft.save()
        project.write()
        yield undo
    except BaseException:
        undo()
        raise
