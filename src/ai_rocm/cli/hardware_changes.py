"""Following a change of card or driver, before a command computes."""

from __future__ import annotations

from pathlib import Path

from ai_rocm.cli.output import Output
from ai_rocm.operations.cards import changed_hardware, find_cards_again


def follow_hardware(prefix: Path, out: Output) -> None:
    if machine := changed_hardware(prefix):
        with out.progress() as progress:
            notices = find_cards_again(prefix, machine, progress)
        out.notify(*notices)
