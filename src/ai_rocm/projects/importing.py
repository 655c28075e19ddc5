"""Taking requirements into a manifest: from the command line, a requirements.txt or an environment.yml."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ai_rocm.errors import BadInput
from ai_rocm.fields import Fields
from ai_rocm.files import read_text
from ai_rocm.locks.distributions import conda_name
from ai_rocm.locks.families import is_tied_to_torch, pip_name
from ai_rocm.projects.dependencies import MAIN
from ai_rocm.projects.editing import Draft
from ai_rocm.projects.manifest import plain_name
from ai_rocm.solving.builds.backend import project_file
from ai_rocm.solving.references import Reference, without_logins
from ai_rocm.solving.requirements import Line, Reader
from ai_rocm.solving.wheels.indexes import is_torch_index
from ai_rocm.yaml_text import load_yaml

USUAL_FILES = ("requirements.txt", "environment.yml", "environment.yaml")
OUR_TABLE, _UV_TABLE = ("tool", "ai-rocm"), ("tool", "uv")
# The lock brings Python and the GPU's libraries, and a name with _ in front only picks builds.
_BROUGHT = re.compile(
    r"python|python_abi|pip|cpuonly|pytorch-.*(cuda|mutex|cpu|gpu)|_.*"
    r"|cuda.*|cudnn|nccl|libcu(?!rl|ps)[a-z]+"
)
# A name and a version, and then a build, which fits one platform.
_WITH_BUILD = re.compile(r"([\w.-]+(?:==?| )[\w.*!+]+)[= ][\w.*]+")


def _name_of(line: Line, reference: Reference) -> str:
    path = Path(reference.location)
    own = project_file(path).table("project").text("name", "") if reference.kind == "path" else ""
    return line.name or plain_name(own or path.name)


def _marker_of(line: Line) -> str:
    return f" ; {line.marker}" if line.marker else ""


def _source_of(reference: Reference, root: Path) -> dict[str, object]:
    try:
        path = Path(os.path.relpath(reference.location, root)).as_posix()
    except ValueError:
        raise BadInput(
            f"{reference.location} is on another drive than the project, so no colleague could install it",
            hint="Move it into the project's folder, or give its git address.",
        ) from None
    return {"path": path, "editable": True} if reference.editable else {"path": path}


def _take_line(line: Line, draft: Draft, part: str) -> None:
    """No password is written, and a path starts at the project's folder."""
    address = ""
    if reference := line.reference:
        line = line._replace(name=_name_of(line, reference))
        draft.drop_source(line.name)
        if reference.kind == "path":
            draft.set_source(line.name, _source_of(reference, draft.path.parent))
        else:
            address = f" @ {reference.public_address}"
    draft.add(line.requirement + address + _marker_of(line), part)


def take_requirements(reader: Reader, draft: Draft, part: str = MAIN) -> list[str]:
    """Returns what was left out, and why."""
    left_out = [f"{option.text}: a lock has no use for it" for option in reader.ignored]
    for line in reader.lines:
        if not (line.reference and Path(line.reference.location) == draft.path.parent):
            _take_line(line, draft, part)
    constraints = [line.requirement + _marker_of(line) for line in reader.constraints]
    draft.extend(_UV_TABLE, "constraint-dependencies", constraints)
    for option in reader.places:
        if "://" not in option.value:
            left_out.append(f"{option.text}: add each wheel of that folder by its path")
        elif is_torch_index(option.value):
            left_out.append(f"{option.text}: torch comes from ai-rocm's lock")
        else:
            key = "find-links" if option.flag == "--find-links" else "extra-index-url"
            draft.extend(_UV_TABLE, key, [without_logins(option.value)])
    return left_out


def _portable_spec(entry: str) -> str:
    """Without its channel and its build."""
    spec = entry.rpartition("::")[2].strip()
    return found[1] if (found := _WITH_BUILD.fullmatch(spec)) else spec


def _take_environment(path: Path, draft: Draft) -> list[str]:
    origin, hint = f"The environment file {path}", "Correct it in a text editor."
    fields = Fields(
        load_yaml(read_text(path, "environment file"), origin, hint), f"{origin} has a mistake", hint
    )
    reader, left_out = Reader(path.parent.resolve(), None), []
    for entry in fields.sequence("dependencies"):
        if not isinstance(entry, str):
            for text in Fields(entry, f"{origin} has a mistake", hint).texts("pip"):
                reader.add(text, path.name)
            continue
        spec = _portable_spec(entry)
        if is_tied_to_torch(name := pip_name(conda_name(spec))):
            reader.add(name, path.name)
        elif _BROUGHT.fullmatch(name):
            left_out.append(f"{entry}: ai-rocm's lock brings Python and the GPU's libraries")
        else:
            draft.extend(OUR_TABLE, "conda", [spec])
    for name, value in fields.table("variables").items():
        draft.set((*OUR_TABLE, "variables"), name, str(value))
    if others := [name for name in fields.texts("channels") if name not in ("conda-forge", "nodefaults")]:
        left_out.append(f"the channels {without_logins(' '.join(others))}: all comes from conda-forge")
    return left_out + take_requirements(reader, draft)


def take_file(path: Path, draft: Draft) -> list[str]:
    """Returns what was left out, and why."""
    if path.suffix.lower() in (".yml", ".yaml"):
        return _take_environment(path, draft)
    reader = Reader(draft.path.parent, None)
    reader.read(path)
    return take_requirements(reader, draft)
