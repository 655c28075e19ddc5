"""The settings and the variables that people look for; MIOpen's debug switches have their own table."""

from __future__ import annotations

from ai_rocm.settings.known_variables import Variable, variables
from ai_rocm.settings.values import OWN_SETTINGS

DEBUG = "MIOPEN_DEBUG_"
_RULES = {
    "fp16": "**Always removed.**",
    "tuning": "**Always removed.**",
    "last-resort": "**Cannot be turned off.**",
    "foreign": "Removed if it points outside the environment.",
    "foreign-program": "Removed if it is another ROCm's.",
    "foreign-entries": "Another ROCm's are taken out.",
}


def described(variable: Variable) -> str:
    return f"{variable.help} {_RULES.get(variable.rule or '', '')}".strip()


def table() -> str:
    lines = ["| Name | Read by | Values | What it does |", "|---|---|---|---|"]
    for name, variable in {**OWN_SETTINGS, **variables()}.items():
        if not name.startswith(DEBUG):
            lines.append(f"| `{name}` | {variable.component} | {variable.allowed} | {described(variable)} |")
    return "\n".join(lines)
