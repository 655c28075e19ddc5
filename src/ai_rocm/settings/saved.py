"""The saved settings: those for all environments, a project's, and an environment's own, which win."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ai_rocm import layout
from ai_rocm.errors import Advice, BadInput, Notice
from ai_rocm.files import check_format, read_json, write_json
from ai_rocm.settings.facts import Facts
from ai_rocm.settings.values import (
    AMD_MIRROR,
    CUSTOM,
    OWN_SETTINGS,
    PROFILE,
    any_variable_named,
    checked_value,
    is_secret,
    setting_named,
)

FORMAT = 1
_FILE = "settings.json"
_REWRITE = "`ai-rocm config delete` moves it aside."


class Entry(NamedTuple):
    value: str
    origin: str  # "global", "project" or "environment"
    custom: bool = False


def global_file(home: Path) -> Path:
    return home / _FILE


def environment_file(prefix: Path) -> Path:
    return layout.state_dir(prefix) / _FILE


def project_file(prefix: Path) -> Path:
    """A copy of the variables in the project's manifest, made when it was installed."""
    return layout.state_dir(prefix) / "project-settings.json"


def folded(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def read_document(path: Path) -> dict[str, Any]:
    """The entries as the user wrote them, mistakes included. A missing file has none."""
    if not os.path.lexists(path):
        return {}
    try:
        document = read_json(path, "settings file")
    except BadInput as error:
        # The excerpt after the line number could be a piece of the mirror's password.
        raise BadInput(error.message, evidence=error.evidence[:1], hint=error.hint) from None
    formats = [document.pop(name) for name in list(document) if folded(name) == "format"]
    check_format({"format": formats[-1] if formats else FORMAT}, FORMAT, f"The settings file {path}")
    return document


def _split(document: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings that we know, and the table of the user's own variables."""
    known, custom = {}, {}
    for name, value in document.items():
        if folded(name) == CUSTOM and isinstance(value, dict):
            custom.update(value)
        else:
            known[name] = value
    return known, custom


def names_in(path: Path) -> list[str]:
    """As they are spelt there."""
    known, custom = _split(read_document(path))
    return [*known, *custom]


def as_text(value: object) -> str:
    """People write 2, 2.0 and true as well as "2" and "on"."""
    if isinstance(value, (dict, list)) or value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")


def _written_in(document: Mapping[str, Any]) -> Iterator[tuple[str, str, bool]]:
    """Each name and value, and whether it is in the table of the user's own."""
    known, custom = _split(document)
    for table, is_custom in ((known, False), (custom, True)):
        for name, value in table.items():
            yield name, as_text(value), is_custom


def _remedy(origin: str, name: str, path: Path) -> str:
    if origin == "project":
        return "It is one of the project's variables, in its pyproject.toml."
    option = "--global " if origin == "global" else ""
    return f"`ai-rocm config unset {option}{name.strip()[:100]}` takes it out of {path}."


def load(facts: Facts) -> tuple[dict[str, Entry], list[Notice]]:
    """The usable entries of all the files, and what was wrong with the rest. Never fails."""
    entries: dict[str, Entry] = {}
    problems: list[Notice] = []
    for origin, path in (
        ("global", global_file(facts.home)),
        ("project", project_file(facts.prefix)),
        ("environment", environment_file(facts.prefix)),
    ):
        try:
            document = read_document(path)
        except BadInput as error:
            detail = "".join(f" ({line})" for line in error.evidence)
            problems.append(
                Advice(
                    "settings-broken", f"{error.message}{detail}, so it is ignored.", error.hint or _REWRITE
                )
            )
            continue
        for name, text, is_custom in _written_in(document):
            try:
                variable = any_variable_named(name) if is_custom else setting_named(name)
                if variable.name == AMD_MIRROR and origin != "global":
                    raise BadInput(f"{AMD_MIRROR} belongs in {global_file(facts.home)}")
                entries[variable.name] = Entry(
                    checked_value(variable, text, facts), origin, variable.kind == CUSTOM
                )
            except BadInput as error:
                problems.append(Advice("setting-ignored", f"{error.message}.", _remedy(origin, name, path)))
    return entries, problems


def write_document(path: Path, known: Mapping[str, Any], custom: Mapping[str, Any]) -> None:
    document = {"format": FORMAT, **known}
    if custom:
        document[CUSTOM] = dict(custom)
    real = Path(os.path.realpath(path))  # A link into the user's dotfiles stays a link.
    has_secret = any(
        folded(name) == AMD_MIRROR or is_secret(name, text) for name, text, _ in _written_in(document)
    )
    write_json(real, document, durable=True, private=has_secret)


def update(path: Path, changes: Mapping[str, str | None], custom: Collection[str] = ()) -> list[str]:
    """Set entries, or with None remove them, and return the names that were there before.

    `custom` names those that are the user's own variables. Other entries stay as they are, and a file
    that cannot be read is left alone.
    """
    known, own = before = _split(read_document(path))
    # On Linux http_proxy and HTTP_PROXY are two variables.
    spelling = folded if layout.WINDOWS else str.strip
    changed = {folded(name) for name in changes if name not in custom}
    changed_own = set(map(spelling, changes))
    replaced = [name for name in known if folded(name) in changed or name in changes]
    replaced += [name for name in own if spelling(name) in changed_own]
    known, own = ({name: value for name, value in table.items() if name not in replaced} for table in before)
    for name, value in changes.items():
        if value is not None:
            (own if name in custom else known)[name] = value
    if (known, own) != before:
        write_document(path, known, own)
    return replaced


def save_profile(prefix: Path, profile: str, *, replace: bool = True) -> None:
    """Save "training" or "inference" for one environment. `replace=False` keeps an earlier choice."""
    path = environment_file(prefix)
    if replace or PROFILE not in map(folded, read_document(path)):
        update(path, {PROFILE: checked_value(OWN_SETTINGS[PROFILE], profile)})


def amd_mirror() -> str | None:
    """The saved mirror, with its credentials.

    A broken file that speaks of a mirror is an error: passing over it would send downloads to AMD.
    """
    path = global_file(layout.home())
    try:
        document = read_document(path)
    except BadInput:
        if path.is_file() and b"mirror" in path.read_bytes().replace(b"\0", b"").lower():
            raise
        return None
    found = [as_text(value) for name, value in document.items() if folded(name) == AMD_MIRROR]
    return checked_value(OWN_SETTINGS[AMD_MIRROR], found[-1]) if found and found[-1].strip() else None
