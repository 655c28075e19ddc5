"""The apps that have rules, and how far each was tested."""

from __future__ import annotations

from ai_rocm.apps.library import shipped_apps
from ai_rocm.apps.rules import TESTED, App


def _row(app: App) -> str:
    cells = [
        f"{app.title} (`{app.name}`)",
        ", ".join(f"`{entry}`" for entry in app.rules.launch),
        app.profile,
        TESTED[app.tested],
    ]
    return f"| {' | '.join(cells)} |"


def table() -> str:
    header = ["| App | Entries | Profile | Tested |", "|---" * 4 + "|"]
    return "\n".join([*header, *map(_row, shipped_apps().values())])
