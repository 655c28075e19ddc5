"""Reading SD.Next's rocm.json. It lists every variable that SD.Next knows, so most are not choices."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path

from ai_rocm.environment.model import Environment
from ai_rocm.errors import BadInput
from ai_rocm.files import read_json
from ai_rocm.settings.config_import.verdicts import (
    OF_ANOTHER_INSTALL,
    Imported,
    as_reason,
    why_not_taken_over,
)
from ai_rocm.settings.facts import Facts
from ai_rocm.settings.known_variables import Variable
from ai_rocm.settings.saved import as_text
from ai_rocm.settings.values import PLACEHOLDER, checked_value, portable, setting_named

_ARCH_KEY = "_rocm_arch"
_TARGET_OF_ARCH = {"RDNA2": "gfx1030", "RDNA3": "gfx1100", "RDNA4": "gfx1201"}


@cache
def sdnext_faults() -> dict[str, str]:
    """NAME=VALUE pairs that SD.Next writes unasked and that do harm, with the reason."""
    return dict(json.loads(Path(__file__).with_suffix(".json").read_bytes())["harmful"])


def _path(text: str, source: Path, facts: Facts) -> str:
    # SD.Next keeps the file in <root>/data.
    folder = source.absolute().parent
    root = folder.parent if folder.name.lower() == "data" else folder
    if text.startswith("{ROOT}"):
        text = str(root) + text.removeprefix("{ROOT}").replace("\\", "/")
    return portable(text.replace("{VIRTUAL_ENV}", PLACEHOLDER), facts.prefix)


def _why_not(variable: Variable, value: str, facts: Facts, written_for: Facts | None) -> str | None:
    # Its defaults point into the devel wheel, which it has since stopped doing.
    if variable.rule == "foreign" and ("_rocm_sdk_devel" in value or "{" not in value):
        return OF_ANOTHER_INSTALL
    known_harm = sdnext_faults().get(f"{variable.name}={value}")
    if reason := known_harm or why_not_taken_over(variable, value, facts):
        return reason
    if variable.is_plain_solver and written_for and not variable.runs_on(written_for):
        return "the card that it was written for cannot run this solver"
    return None


def read_rocm_json(path: Path, facts: Facts) -> Imported:
    imported = Imported({}, {}, set())
    document = {
        name.strip(): as_text(value).strip() for name, value in read_json(path, "SD.Next file").items()
    }
    written_for = None
    for name in [name for name in document if name.lower() == _ARCH_KEY]:
        if target := _TARGET_OF_ARCH.get(document.pop(name).upper()):
            written_for = Facts("win-64", "rocm", Environment.at(path), path, gfx=(target,))
        imported.dropped[name] = "the architecture comes from the installed card"
    recognised = False
    for name, text in document.items():
        try:
            variable = setting_named(name)
            recognised = True
            if not text:
                raise BadInput("it is empty")
            value = variable.normalize(text) or checked_value(variable, text)
            if reason := _why_not(variable, value, facts, written_for):
                raise BadInput(reason)
        except BadInput as error:
            imported.dropped[name] = as_reason(error, name)
        else:
            imported.keep(variable, _path(value, path, facts) if variable.kind == "path" else value)
    if not recognised and not written_for:
        raise BadInput(f"{path} holds no ROCm settings", hint="SD.Next keeps them in data/rocm.json.")
    return imported
