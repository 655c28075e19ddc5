"""`ai-rocm run`: start a program in an environment, with no activation."""

from __future__ import annotations

import argparse
import sys

from ai_rocm.cli.in_project import environment_to_enter
from ai_rocm.cli.options import add_environment_options
from ai_rocm.cli.output import Output
from ai_rocm.cli.running import diagnosis, variables_to_run
from ai_rocm.errors import BadInput
from ai_rocm.running.launch import launch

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
    prefix = environment_to_enter(args, out)
    env = variables_to_run(prefix, out)
    # A program that calls main() with arguments of its own expects it to return.
    started_for_this = sys.argv[-len(command) :] == command
    return launch(
        prefix, command, env=env, replace_process=started_for_this, on_failure=diagnosis(prefix, out)
    )
