"""`ai-rocm env`: show the variables that activation gives, and why."""

from __future__ import annotations

import argparse
import os
from itertools import groupby

from ai_rocm.cli.in_project import aim_at_project
from ai_rocm.cli.options import add_choice_options, add_environment_options
from ai_rocm.cli.output import Output
from ai_rocm.cli.settings_target import describe, facts_from, installed_prefix
from ai_rocm.settings.activation import plan_for
from ai_rocm.settings.bookkeeping import users_own
from ai_rocm.settings.policy import Change
from ai_rocm.settings.values import shown

EXAMPLES = ("ai-rocm env", "ai-rocm env --machine studio.json", "ai-rocm env --gfx gfx1201 --json")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_environment_options(parser)
    add_choice_options(parser)


def _section(out: Output, title: str, changes: list[Change]) -> None:
    if not changes:
        return
    own = users_own(os.environ)
    out.say()
    out.say(title, "bold")
    for reason, group in groupby(changes, key=lambda change: change.reason):
        for name, value, _ in group:
            line = name if value is None else f"{name}={shown(name, value)}"
            yours = f" (yours: {shown(name, own[name]) or 'empty'})" if name in own else ""
            out.say(line + yours, "cyan", indent=2)
        out.say(f"{reason[0].upper()}{reason[1:]}.", indent=6)


def run(args: argparse.Namespace, out: Output) -> int:
    aim_at_project(args, out)
    prefix = installed_prefix(args)
    facts = facts_from(args, prefix)
    plan = plan_for(facts)
    notices = [*plan.problems, *plan.cautions, *plan.notes]
    if args.json:
        out.json(
            {
                "set": {name: shown(name, value) for name, value, _ in plan.changes if value is not None},
                "unset": [name for name, value, _ in plan.changes if value is None],
                "reasons": {name: reason for name, _, reason in plan.changes},
                "warnings": [notice.to_json() for notice in notices],
            }
        )
    else:
        subject = f"Activating {prefix}" if prefix else "Once installed, activation"
        out.say(f"{subject} ({describe(facts)}) changes {'these' if plan.changes else 'no'} variables.")
        _section(out, "Set", [change for change in plan.changes if change.value is not None])
        _section(
            out, "Removed until you deactivate", [change for change in plan.changes if change.value is None]
        )
    out.notify(*notices)
    return 0
