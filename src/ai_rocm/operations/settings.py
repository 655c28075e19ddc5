"""Changing saved settings: one at a time, from another tool's file, or all at once."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ai_rocm.environment.model import Environment
from ai_rocm.errors import BadInput
from ai_rocm.layout import home
from ai_rocm.operations.choose import Overrides, select
from ai_rocm.settings import measured, saved
from ai_rocm.settings.facts import Facts, facts_for
from ai_rocm.settings.policy import ORIGINS
from ai_rocm.settings.values import (
    CUSTOM,
    FOR_ALL,
    MODELS,
    OWN_SETTINGS,
    PROFILE,
    any_variable_named,
    as_saved,
    checked_value,
    expanded,
    setting_named,
    shown,
    slip_for,
)

_FIND_MODE = "MIOPEN_FIND_MODE"


class Scope(NamedTuple):
    """Whose settings change."""

    facts: Facts
    installed: bool
    is_global: bool

    @property
    def file(self) -> Path:
        facts = self.facts
        return saved.global_file(facts.home) if self.is_global else saved.environment_file(facts.prefix)

    @property
    def for_all(self) -> Scope:
        """For the settings that belong to no environment."""
        return self._replace(facts=self.facts._replace(home=home()), is_global=True)


class Edit(NamedTuple):
    """What was done to a settings file."""

    scope: Scope
    saved: Mapping[str, str] = {}
    removed: Sequence[str] = ()
    warnings: Sequence[str] = ()
    dropped: Mapping[str, str] = {}  # by an import, each with the reason
    moved_to: Path | None = None  # a file that could not be read


def facts_once_installed(overrides: Overrides, prefix: Path) -> Facts:
    """Of the environment that an install at `prefix` would make."""
    machine, choice, _ = select(overrides)
    return Facts(
        choice.platform,
        choice.backend,
        Environment.at(prefix),
        facts_for(prefix).home,
        choice.rocm,
        choice.targets,
        main=choice.gfx,
        detected=not overrides.wishes.gfx,
        card=choice.card.name if choice.card else None,
        wsl=machine.wsl,
    )


def _update(path: Path, changes: Mapping[str, str | None], custom: Collection[str] = ()) -> list[str]:
    from filelock import FileLock

    saved.read_document(path)  # A broken file stops us before anything is made.
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(".settings.lock")):
        return saved.update(path, changes, custom)


def _outranked(scope: Scope, names: Collection[str]) -> list[str]:
    entries = saved.load(scope.facts)[0]
    warnings = []
    for name, entry in entries.items():
        if name in names and scope.is_global and entry.origin != "global":
            whose = "The project" if entry.origin == "project" else scope.facts.prefix.name
            warnings.append(f"{whose} has its own {name} ({shown(name, entry.value)}), which wins there.")
    if PROFILE in names and (mode := entries.get(_FIND_MODE)):
        warnings.append(f"Your saved {_FIND_MODE}={mode.value} wins over the profile until you unset it.")
    return warnings


def set_setting(scope: Scope, name: str, typed: str, *, custom: bool = False) -> Edit:
    """With `custom`, a name that we do not know is saved as a variable of the user's own."""
    is_own = name.strip() in OWN_SETTINGS or saved.folded(name) in FOR_ALL
    # Once it is saved, a variable needs no --custom to be changed.
    known_as_custom = any(
        entry.custom for key, entry in saved.load(scope.facts)[0].items() if key == name.strip()
    )
    variable = any_variable_named(name) if (custom and not is_own) or known_as_custom else setting_named(name)
    value = checked_value(variable, typed, scope.facts)
    is_for_all = variable.name in FOR_ALL
    own_prefix = scope.facts.prefix if scope.installed and not is_for_all else None
    value = as_saved(variable, value, Path.cwd(), own_prefix)
    if variable.name == MODELS and not os.path.isdir(folder := expanded(value, scope.facts.prefix)):
        raise BadInput(f"{folder} is not a folder", hint="Check its spelling, or make it first.")
    if is_for_all:
        scope = scope.for_all
    changes = {variable.name: value}
    _update(scope.file, changes, changes if variable.kind == CUSTOM else ())
    warnings = _outranked(scope, changes)
    if variable.name == MODELS:
        warnings.append(
            "Nothing is moved: Hugging Face fetches its models again, unless you move them there."
        )
    if variable.kind == CUSTOM and (meant := slip_for(variable.name)):
        warnings.append(f"Did you mean {meant}? `ai-rocm config unset {variable.name}` takes this one out.")
    return Edit(scope, changes, warnings=warnings)


def _as_written(typed: str, names: Sequence[str]) -> str:
    """A misspelt name in the file must be removable too."""
    alike = [name for name in names if saved.folded(name) == saved.folded(typed)]
    if typed.strip() in alike:
        return typed.strip()
    return alike[0] if alike else setting_named(typed).name


def _still_saved(scope: Scope, names: Collection[str]) -> list[str]:
    remedies = {
        "global": "add --global to remove that",
        "environment": "leave out --global to remove that",
        "project": "that is in its pyproject.toml",
    }
    unwanted = set(map(saved.folded, names))
    return [
        f"{name} is still {ORIGINS[entry.origin]}: {remedies[entry.origin]}."
        for name, entry in saved.load(scope.facts)[0].items()
        if saved.folded(name) in unwanted
    ]


def unset_settings(scope: Scope, typed: Sequence[str]) -> Edit:
    """A name that the user has not saved is forgotten as a measured setting."""
    written = [*saved.names_in(scope.file), *saved.load(scope.facts)[0]]
    names = [_as_written(name, written) for name in typed]
    removed = _update(scope.file, dict.fromkeys(names))
    if not scope.is_global:
        removed += measured.forget(scope.facts.prefix, set(names) - set(removed))
    reported = scope
    if shared := [name for name in FOR_ALL if name in map(saved.folded, names)]:
        reported = scope if removed else scope.for_all
        removed += _update(scope.for_all.file, dict.fromkeys(shared))
    return Edit(reported, removed=removed, warnings=_still_saved(scope, names))


def import_settings(scope: Scope, path: Path, *, custom: bool = False, dry_run: bool = False) -> Edit:
    from ai_rocm.settings.config_import.files import read_settings

    imported = read_settings(path, scope.facts, custom=custom)
    warnings = []
    if imported.kept and not dry_run:
        _update(scope.file, imported.kept, imported.custom)
        warnings += _outranked(scope, imported.kept)
    if imported.kept.get(_FIND_MODE) == "2":
        warnings.append(f"{_FIND_MODE}=2 can make training much slower. For training, unset it.")
    return Edit(scope, imported.kept, warnings=warnings, dropped=imported.dropped)


def reset_settings(scope: Scope) -> Edit:
    """The mirror, the models folder and what mending found stay: things would stop working without."""
    names = [name for name in saved.names_in(scope.file) if saved.folded(name) not in FOR_ALL]
    removed = _update(scope.file, dict.fromkeys(names))
    prefix = scope.facts.prefix
    tuned = [each.name for each in measured.read(prefix) if each.source == measured.TUNE]
    if tuned and not scope.is_global:
        measured.clear(prefix, measured.TUNE)
        removed += tuned
    return Edit(scope, removed=list(dict.fromkeys(removed)))


def delete_settings(scope: Scope) -> Edit:
    try:
        names = saved.names_in(scope.file)
    except BadInput:
        aside = scope.file.with_name(f"settings-{os.urandom(3).hex()}.broken")
        return Edit(scope, moved_to=scope.file.rename(aside))
    scope.file.unlink(missing_ok=True)
    return Edit(scope, removed=names)
