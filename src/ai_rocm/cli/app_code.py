"""An app's code as it follows the packages, for `app update` and `rollback`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ai_rocm.apps.installed import Move
from ai_rocm.cli.installing import Result
from ai_rocm.cli.output import Output
from ai_rocm.operations.apps.code import settle


def show_moves(moves: Sequence[Move], out: Output) -> None:
    if moves:
        out.say("The code moves, and your own edits stay:", "bold")
        names = {".": "the app"}
        out.fields(
            (names.get(folder, folder), f"{before[:8]} to {after[:8]}") for folder, before, after in moves
        )


def finish_moves(prefix: Path, out: Output) -> None:
    """Raises while the code cannot follow, since nothing else may build on that state."""
    with out.progress() as progress:
        notices = settle(prefix, progress)
    out.notify(*notices)


def with_code(result: Result, moves: Sequence[Move], out: Output) -> Result:
    """Makes the moves, if the packages went in."""
    outcome, destination = result.outcome, result.plan.destination
    if not (moves and outcome and destination) or outcome.refused:
        return result
    finish_moves(destination.prefix, out)
    return result._replace(outcome=outcome._replace(changed=True))
