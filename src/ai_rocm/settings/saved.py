"""The saved settings: one file for all environments, and one in each environment, which wins."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ai_rocm import layout
from ai_rocm.errors import BadInput, Notice
from ai_rocm.files import check_format, read_json, write_json
from ai_rocm.settings.entries import AMD_MIRROR, OWN_SETTINGS, PROFILE, checked_value, setting_named
from ai_rocm.settings.facts import Facts

FORMAT = 1
_FILE = "settings.json"


class Entry(NamedTuple):
    value: str
    origin: str  # "environment" or "global"


def global_file(home: Path) -> Path:
    return home / _FILE


def environment_file(prefix: Path) -> Path:
    return layout.state_dir(prefix) / _FILE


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


def as_text(value: object) -> str:
    """People write 2, 2.0 and true as well as "2" and "on"."""
    if isinstance(value, (dict, list)) or value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")


def load(facts: Facts) -> tuple[dict[str, Entry], list[Notice]]:
    """The usable entries of both files, and what was wrong with the rest. Never fails."""
    entries: dict[str, Entry] = {}
    problems = []
    for origin, path in (
        ("global", global_file(facts.home)),
        ("environment", environment_file(facts.prefix)),
    ):
        try:
            document = read_document(path)
        except BadInput as error:
            detail = "".join(f" ({line})" for line in error.evidence)
            problems.append(
                Notice("settings-broken", f"{error.message}{detail}, so it is ignored. {error.hint}")
            )
            continue
        for name, value in document.items():
            try:
                variable = setting_named(name)
                if variable.name != AMD_MIRROR or origin == "global":
                    entries[variable.name] = Entry(checked_value(variable, as_text(value), facts), origin)
                else:
                    raise BadInput(f"{AMD_MIRROR} belongs in {global_file(facts.home)}")
            except BadInput as error:
                remedy = f"`ai-rocm config unset {'--global ' * (origin == 'global')}{name.strip()[:100]}`"
                problems.append(
                    Notice("setting-ignored", f"{error.message}. {remedy} takes it out of {path}.")
                )
    return entries, problems


def update(path: Path, changes: Mapping[str, str | None]) -> list[str]:
    """Set entries, or with None remove them, and return the names that were there before.

    Other entries stay as they are, and a file that cannot be read is left alone.
    """
    document = read_document(path)
    changed = {folded(name) for name in changes}
    kept = {name: value for name, value in document.items() if folded(name) not in changed}
    kept.update({name: value for name, value in changes.items() if value is not None})
    if kept != document:
        real = Path(os.path.realpath(path))  # A link into the user's dotfiles stays a link.
        write_json(real, {"format": FORMAT, **kept}, durable=True)
        if any(folded(name) == AMD_MIRROR for name in kept):
            real.chmod(0o600)
    return [name for name in document if folded(name) in changed]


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
