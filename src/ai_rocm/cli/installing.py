"""A change as the user sees it: the plan, the questions, the progress, and what to type next."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from typing import NamedTuple

from ai_rocm.cli import next_steps
from ai_rocm.cli.options import add_source_options
from ai_rocm.cli.output import Output
from ai_rocm.cli.views.plan import show_plan
from ai_rocm.errors import BadInput
from ai_rocm.operations.apply import Outcome, StalePlan, apply, require_this_system
from ai_rocm.operations.place import Destination, add_to_conda
from ai_rocm.operations.plan import Plan, plan
from ai_rocm.operations.request import Options, Request


class Result(NamedTuple):
    plan: Plan
    outcome: Outcome | None  # None after a dry run

    @property
    def status(self) -> int:
        return 0 if self.outcome is None or self.outcome.passed else 1

    def to_json(self) -> dict[str, object]:
        document = self.plan.to_json()
        if outcome := self.outcome:
            document["warnings"] += [each.to_json() for each in outcome.warnings]
            document["verification"] = outcome.report and outcome.report.to_json()
            document |= {"changed": outcome.changed, "refused": outcome.refused}
        return document


def add_install_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--dry-run", action="store_true", help="show the plan and change nothing")
    add("--no-verify", action="store_true", help="skip the check that torch computes")
    add("--init-shell", action="store_true", help="let conda set up your shell's profile, for good")
    add("--plan", metavar="ID", help='go on only if the plan is still that of a dry run (its JSON\'s "plan")')
    add_source_options(parser)


def options_from(args: argparse.Namespace) -> Options:
    return Options(
        args.offline,
        tuple(args.find_links),
        args.require_hashes,
        verify=not args.no_verify,
        redetect=getattr(args, "redetect", False),
        described=getattr(args, "machine", None) is not None,
    )


def _offer_folder(destination: Destination, out: Output) -> Destination:
    """Where we passed over conda's own folder, offer to tell conda of ours."""
    prefix, tool, _, avoided = destination
    if avoided is None:
        return destination
    out.status(f"ROCm would not work under {avoided} (too long, spaces or accents), hence {prefix.parent}.")
    question = (
        f"Add that folder to {tool.name}'s envs_dirs, so that `{tool.name} activate {prefix.name}` works?"
    )
    # Our own conda's configuration is written only once it is installed.
    if tool.is_ours or not out.confirm(question, default=True, unattended=False):
        return destination
    return add_to_conda(destination)


def _require_consent(planned: Plan, out: Output) -> None:
    if chosen := planned.replaced_choices:
        versions = ", ".join(f"{change.name} {change.before}" for change in chosen)
        if not out.confirm(f"Replace your own {versions}?", default=False, unattended=True):
            raise BadInput("Nothing was changed, since you said no", code="declined")


def apply_shown(planned: Plan, out: Output) -> Result:
    """Ask what must be asked, then carry out the plan."""
    destination, _ = require_this_system(planned)
    _require_consent(planned, out)
    planned = planned._replace(destination=_offer_folder(destination, out))
    with out.progress() as progress:
        outcome = apply(planned, progress)
    out.notify(*outcome.warnings)
    if outcome.report:
        from ai_rocm.cli.views.check import show_report

        show_report(outcome.report._replace(fallback=None) if outcome.refused else outcome.report, out)
    if outcome.refused:
        name = destination.prefix.name
        out.say(f"It was the new packages that failed, so {name} still has the old ones.", "bold")
        out.say("To install them all the same, run this command again with --no-verify.")
    return Result(planned, outcome)


def carry_out(request: Request, args: argparse.Namespace, out: Output) -> Result:
    """Plan, show and apply. `args` has the options of `add_install_options`."""
    while True:
        planned = plan(request, options_from(args))
        if not args.dry_run:
            out.commands.prefix = require_this_system(planned)[0].prefix
        if args.plan not in (None, planned.digest):
            raise StalePlan(request.where.name)
        show_plan(planned, out, always=args.dry_run)
        if args.dry_run:
            out.say("This was a dry run: nothing was changed.")
            return Result(planned, None)
        try:
            return apply_shown(planned, out)
        except StalePlan:
            out.status("The environment was changed meanwhile, so here is a new plan.")


def conclude(
    result: Result,
    args: argparse.Namespace,
    out: Output,
    *,
    last_step: str | None = None,
    more_json: Mapping[str, object] | None = None,
    with_steps: bool = True,
) -> int:
    """The closing lines, and the exit status. `last_step` is a command of ours that uses the environment."""
    document = {**result.to_json(), **(more_json or {})} if args.json else {}
    if result.outcome is None:
        if args.json:
            out.json(document)
        return 0
    destination, _ = require_this_system(result.plan)
    name = destination.prefix.name
    if args.init_shell:
        next_steps.init_shell(destination.tool, out)
    next_steps.update_shortcuts(out)
    if args.json:
        lines = {
            "activate": next_steps.activation_lines(destination),
            "shell": out.commands.typed("ai-rocm shell"),
        }
        out.json({**document, **lines})
    if result.status == 0:
        changed = result.outcome.changed
        out.say(
            f"{name} is ready." if changed else f"Nothing to do: {name} is up to date.",
            "bold green",
        )
        if with_steps and not args.quiet:
            next_steps.show_next_steps(destination, last_step, out, initialised=args.init_shell)
    return result.status
