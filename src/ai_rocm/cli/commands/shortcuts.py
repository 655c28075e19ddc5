"""`ai-rocm shortcuts`: put ai-rocm on PATH and its environments in the menu, or take them away."""

from __future__ import annotations

import argparse

from ai_rocm.cli.options import add_switch
from ai_rocm.cli.output import Output
from ai_rocm.cli.shells import detect_shell
from ai_rocm.operations.shortcuts import upkeep
from ai_rocm.operations.shortcuts.record import MENU, Made, read_made

EXAMPLES = ("ai-rocm shortcuts on", "ai-rocm shortcuts", "ai-rocm shortcuts off")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_switch(parser, "while they are on, each new environment or app gets its own")


def _show(made: Made, out: Output) -> None:
    out.say(f"Shortcuts are on: new windows know `ai-rocm`, and {MENU} has your environments.")
    rows = [("Entry", str(file)) for file in made.files]
    out.fields([("PATH", f"set in {made.path.place}"), *rows] if made.path else rows)


def run(args: argparse.Namespace, out: Output) -> int:
    if args.action == "off":
        upkeep.turn_off()
    made = upkeep.turn_on(detect_shell().kind) if args.action == "on" else read_made()
    if made:
        _show(made, out)
    else:
        out.say(f"Shortcuts are off. `ai-rocm shortcuts on` adds ai-rocm to PATH and to {MENU}.")
    if args.json:
        files = [str(file) for file in made.files] if made else []
        out.json(
            {"on": bool(made), "path": made.path.place if made and made.path else None, "entries": files}
        )
    return 0
