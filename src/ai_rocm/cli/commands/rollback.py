"""`ai-rocm rollback`: return to the lock before the last change, from the cache."""

from __future__ import annotations

import argparse

from ai_rocm.apps.installed import installed_at
from ai_rocm.cli.app_code import finish_moves, show_moves, with_code
from ai_rocm.cli.in_project import aim_at_project
from ai_rocm.cli.installing import add_install_options, carry_out, conclude
from ai_rocm.cli.options import add_environment_options, required_environment
from ai_rocm.cli.output import Output
from ai_rocm.cli.shells import quote_here
from ai_rocm.operations.apps.code import rollback_request

EXAMPLES = ("ai-rocm rollback", "ai-rocm rollback --name onetrainer --dry-run")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--proven", action="store_true", help="return to the last packages that passed the check"
    )
    add_environment_options(parser)
    add_install_options(parser)


def run(args: argparse.Namespace, out: Output) -> int:
    aim_at_project(args, out)
    prefix = required_environment(args)
    finish_moves(prefix, out)
    request, moves = rollback_request(prefix, proven=args.proven)
    show_moves(moves, out)
    result = with_code(carry_out(request, args, out), moves, out)
    start = f"ai-rocm app run {quote_here(prefix.name)}" if installed_at(prefix) else None
    more = {"code": [move._asdict() for move in moves]}
    return conclude(result, args, out, last_step=start, more_json=more)
