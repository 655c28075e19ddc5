"""A project's variables: checked as saved settings are, and kept in its environment for the policy."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ai_rocm.errors import BadInput
from ai_rocm.settings import saved
from ai_rocm.settings.known_variables import Variable, unread_names
from ai_rocm.settings.values import (
    AMD_MIRROR,
    CUSTOM,
    OWN_SETTINGS,
    any_variable_named,
    as_saved,
    checked_value,
    filled_in,
    setting_named,
    slip_for,
)

PROJECT = "{PROJECT}"


def _variable_named(name: str) -> Variable:
    if saved.folded(name) == AMD_MIRROR:
        raise BadInput(
            f"A project cannot set {AMD_MIRROR}",
            hint=f"Each machine has its own: `ai-rocm config set {AMD_MIRROR} URL`.",
        )
    if name.strip() in OWN_SETTINGS or name.strip().upper() in unread_names():
        return setting_named(name)
    variable = any_variable_named(name)
    if variable.kind == CUSTOM and (meant := slip_for(variable.name)):
        raise BadInput(f"There is no variable {variable.name}", hint=f"Did you mean {meant}?")
    return variable


def checked(variables: Mapping[str, object]) -> dict[str, str]:
    """In the spelling that is saved, or BadInput. What one card cannot take is skipped on that card."""
    result = {}
    for name, value in variables.items():
        variable = _variable_named(name)
        result[variable.name] = checked_value(variable, saved.as_text(value))
    return result


def _placed(variable: Variable, value: str, project: Path) -> str:
    """With the project's folder in place of {PROJECT}, and before a relative path."""
    if value.upper().startswith(PROJECT):
        return filled_in(value, PROJECT, project)
    return as_saved(variable, value, project, None)


def save(prefix: Path, variables: Mapping[str, object], project: Path) -> None:
    """Replace the environment's copy. `project` is the folder of the manifest."""
    known: dict[str, str] = {}
    custom: dict[str, str] = {}
    for name, value in checked(variables).items():
        variable = _variable_named(name)
        table = custom if variable.kind == CUSTOM else known
        table[name] = _placed(variable, value, project.absolute())
    path = saved.project_file(prefix)
    if not known and not custom:
        if path.exists():
            path.unlink()
        return
    try:
        present = saved.read_document(path)
    except BadInput:  # It is only a copy.
        present = {}
    if (present.pop(CUSTOM, {}), present) != (custom, known):
        saved.write_document(path, known, custom)
