"""What each architecture gets in each profile, on the default release."""

from __future__ import annotations

from pathlib import Path

from ai_rocm.environment.model import Environment
from ai_rocm.locks.catalog import default_release, releases
from ai_rocm.machine.gpus import architecture_of
from ai_rocm.settings.facts import Facts
from ai_rocm.settings.known_variables import defaults


def _cell(gfx: str, profile: str) -> str:
    facts = Facts("win-64", "rocm", Environment.at(Path()), Path(), default_release(), (gfx,), gfx)
    chosen = [f"`{each.name}={each.value}`" for each in defaults() if each.applies(facts, profile)]
    return "<br>".join(chosen) or "none"


def table() -> str:
    targets = {gfx for listed in releases()[default_release()].targets.values() for gfx in listed}
    groups: dict[tuple[str, str], dict[str, list[str]]] = {}
    for gfx in sorted(targets):
        group = groups.setdefault((_cell(gfx, "training"), _cell(gfx, "inference")), {})
        group.setdefault(architecture_of(gfx) or gfx, []).append(gfx)
    lines = ["| Cards | `training` | `inference` |", "|---|---|---|"]
    for (training, inference), group in groups.items():
        cards = []
        for architecture, members in group.items():
            whole = len(members) >= sum(architecture_of(gfx) == architecture for gfx in targets)
            cards.append(architecture if whole else f"{architecture} ({', '.join(members)})")
        lines.append(f"| {', '.join(cards)} | {training} | {inference} |")
    return "\n".join(lines)
