from __future__ import annotations

import argparse
import sys

from ai_rocm.cli.finding_cards import follow_hardware
from ai_rocm.cli.options import add_environment_options, required_environment
from ai_rocm.cli.output import Output
from ai_rocm.errors import BadInput
from ai_rocm.settings.activation import environment_for, plan_for
from ai_rocm.settings.facts import facts_for
from ai_rocm.settings.launch import launch

EXAMPLES = ("ai-rocm run -- python train.py --epochs 3", "ai-rocm run --name comfyui -- pip list")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] -- PROGRAM [ARGUMENT ...]"
    parser.add_argument(
        "program",
        nargs=argparse.REMAINDER,
        metavar="PROGRAM",
        help="with its arguments; the output and exit status are its own",
    )
    add_environment_options(parser)


def run(args: argparse.Namespace, out: Output) -> int:
    command = args.program[1:] if args.program[:1] == ["--"] else args.program
    if not command:
        raise BadInput("There is no program to run", hint="Name one, as in `ai-rocm run -- python train.py`.")
    prefix = required_environment(args)
    follow_hardware(prefix, out)
    for problem in plan_for(facts_for(prefix)).problems:
        out.warn(problem.message)
    # A program that calls main() with arguments of its own expects it to return.
    started_for_this = sys.argv[-len(command) :] == command
    return launch(prefix, command, env=environment_for(prefix), replace_process=started_for_this)
