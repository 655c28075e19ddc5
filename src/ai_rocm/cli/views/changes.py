"""The packages that come, go and move: in an environment, or in a project's lock."""

from __future__ import annotations

from collections.abc import Sequence

from ai_rocm.cli.output import Output
from ai_rocm.prefix.changes import Change

_CHANGES_SHOWN = 25


def _change_line(change: Change) -> tuple[str, str]:
    """A sign and a text."""
    before = f"{change.before} (yours)" if change.yours else change.before
    if change.before is None:
        return "+", f"{change.name} {change.after}"
    if change.after is None:
        return "-", f"{change.name} {before}"
    if before == change.after:
        return "~", f"{change.name} {before}, put in again"
    return "~", f"{change.name} {before} -> {change.after}"


def show_changes(changes: Sequence[Change], out: Output) -> None:
    """A long list keeps the user's own versions, then the others that move, unless --verbose."""
    limit = len(changes) if out.verbosity > 0 else _CHANGES_SHOWN
    ranked = sorted(changes, key=lambda change: (not change.yours, None in (change.before, change.after)))
    for change in sorted(ranked[:limit], key=lambda change: change.name):
        sign, text = _change_line(change)
        out.labelled(f"  {sign} ", text, {"+": "green", "-": "red", "~": "yellow"}[sign])
    if len(changes) > limit:
        out.say(f"and {len(changes) - limit} more, which --verbose lists", "dim", indent=4)
    out.say()
