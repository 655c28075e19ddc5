"""`ai-rocm guard`: show or switch the constraints that keep torch in place."""

from __future__ import annotations

import argparse
import os

from ai_rocm.cli.in_project import aim_at_project
from ai_rocm.cli.options import add_environment_options, add_switch, required_environment
from ai_rocm.cli.output import Output
from ai_rocm.cli.views.findings import render_findings
from ai_rocm.doctor.findings import finding
from ai_rocm.environment.registry import active_environment
from ai_rocm.operations.guard import guard_state, switch_guard
from ai_rocm.prefix.guard import constraints_path

EXAMPLES = ("ai-rocm guard", "ai-rocm guard off", "ai-rocm guard on")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_switch(parser, "the choice lasts through later installs")
    add_environment_options(parser)


def run(args: argparse.Namespace, out: Output) -> int:
    aim_at_project(args, out)
    prefix = required_environment(args)
    if args.action != "status":
        with out.progress() as progress:
            switch_guard(prefix, progress, on=args.action == "on")
    state = guard_state(prefix)
    if args.json:
        out.json(state._asdict())
    elif not state.on:
        out.say("The guard is off: pip and uv can replace torch. `ai-rocm guard on` turns it on.")
    elif state.faults:
        render_findings([finding("guard-damaged", *state.faults)], out)
    else:
        out.say("The guard is on: pip, and uv once the environment is active, keep these.")
        out.fields(state.pins.items())
    uv_is_guarded = constraints_path(prefix).as_uri() in os.environ.get("UV_CONSTRAINT", "")
    if active_environment() == prefix and uv_is_guarded != state.on:
        consequence = "is not guarded" if state.on else "fails on the missing file"
        out.warn(f"Activate the environment again: until then, uv {consequence} in this shell.")
    return 1 if state.faults else 0
