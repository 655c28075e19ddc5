"""Which settings a file holds, and which of them are worth keeping."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from ai_rocm.errors import BadInput
from ai_rocm.files import read_text
from ai_rocm.settings import masks
from ai_rocm.settings.config_import import cmd, powershell, sh
from ai_rocm.settings.config_import.script import Assignment, Script
from ai_rocm.settings.config_import.sdnext import read_rocm_json
from ai_rocm.settings.config_import.verdicts import (
    OF_ANOTHER_INSTALL,
    Imported,
    as_reason,
    why_not_taken_over,
)
from ai_rocm.settings.facts import Facts
from ai_rocm.settings.known_variables import Variable, unread_names
from ai_rocm.settings.leftovers import misfit
from ai_rocm.settings.values import CUSTOM, any_variable_named, as_saved, checked_value, slip_for

_READERS: dict[str, Callable[[str, Script], None]] = {
    ".bat": cmd.read,
    ".ps1": powershell.read,
    ".sh": sh.read,
    ".env": sh.read_dotenv,
}
_SAME_AS = {".cmd": ".bat", ".bash": ".sh", ".zsh": ".sh", ".envrc": ".sh", ".bashrc": ".sh"}
# For a file whose name does not tell, the first that fits.
_SIGNS = {
    ".json": r"\A\s*[{\[]\s*(\"|\}|\]|\Z)",
    ".ps1": r"(?im)^[ \t]*\$\{?env:",
    ".bat": r"(?im)^[ \t]*@?(echo off|setx?[ \t]+\"?\w+[= ])",
    ".sh": r"(?m)\A#!|^[ \t]*export[ \t]|^\w+=\S*[ \t]+\S*python",
}


def _kind_of(path: Path, text: str) -> str:
    # Notepad adds .txt, and .env.local or .env.example are .env files.
    endings = [_SAME_AS.get(ending, ending) for ending in re.findall(r"\.[^.]+", path.name.lower())]
    named = (ending for ending in reversed(endings) if ending in (*_READERS, ".json"))
    return next(named, None) or next((kind for kind, sign in _SIGNS.items() if re.search(sign, text)), ".env")


def assignments_in(path: Path, text: str) -> dict[str, Assignment]:
    kind = _kind_of(path, text)
    script = Script(path, ignores_case=kind in (".bat", ".ps1"))
    _READERS[kind](text, script)
    return {name: found for name, found in script.assignments().items() if not name.startswith("$")}


def _workaround_for_another_install(variable: Variable, value: str, facts: Facts) -> str | None:
    """Scripts are full of these, and they are no choices of the user's."""
    if variable.rule == "foreign":
        return OF_ANOTHER_INSTALL
    if variable.name in masks.NAMES and facts.device_mask:
        return "ai-rocm has found your card by itself"
    if facts.backend == "rocm":
        return None
    if "_OVERRIDE_" in variable.name:
        return "ai-rocm installs kernels for the card itself, so it need not pose as another"
    return misfit(variable, value, facts)


def _checked(name: str, found: Assignment, facts: Facts, *, custom: bool) -> tuple[Variable, str]:
    if name.upper() in unread_names():
        raise BadInput("no current library reads it")
    variable = any_variable_named(name)
    if found.problem:
        raise BadInput(found.problem)
    if variable.kind == CUSTOM and not custom:
        meant = slip_for(name)
        raise BadInput(
            f"it looks like a slip for {meant}" if meant else "ai-rocm does not know it (--custom keeps it)"
        )
    if variable.kind != CUSTOM and (reason := _workaround_for_another_install(variable, found.value, facts)):
        raise BadInput(reason)
    value = variable.normalize(found.value) or checked_value(variable, found.value)
    if reason := why_not_taken_over(variable, value, facts):
        raise BadInput(reason)
    return variable, value


def read_settings(path: Path, facts: Facts, *, custom: bool) -> Imported:
    """`facts` is the environment that they are for. With `custom`, unknown variables are kept too."""
    text = read_text(path, "file to import")
    if _kind_of(path, text) == ".json":
        return read_rocm_json(path, facts)
    hint = "Name a .bat, .ps1, .sh or .env file that does, or SD.Next's rocm.json."
    if "\0" in text:
        raise BadInput(f"{path} sets no variables: it holds zero bytes, so it is not text", hint=hint)
    if not (assignments := assignments_in(path, text)):
        raise BadInput(f"{path} sets no variables", hint=hint)
    imported = Imported({}, {}, set())
    for name, found in assignments.items():
        try:
            variable, value = _checked(name, found, facts, custom=custom)
        except BadInput as error:
            imported.dropped[name[:100]] = as_reason(error, name)
        else:
            imported.keep(variable, as_saved(variable, value, path.absolute().parent, facts.prefix))
    return imported
