"""Showing how requirements were changed to fit the locked torch."""

from __future__ import annotations

from collections.abc import Iterable

from ai_rocm.cli.output import Output


def show_substitutions(heading: str, changes: Iterable[tuple[str, str]], out: Output) -> None:
    by_outcome: dict[str, list[str]] = {}
    for asked, outcome in changes:
        by_outcome.setdefault(outcome, []).append(asked)
    if not by_outcome:
        return
    out.say(f"\n{heading}", "bold")
    for outcome, lines in by_outcome.items():
        out.say(", ".join(lines), indent=2)
        out.say(outcome, "dim", indent=6)
    out.say()
