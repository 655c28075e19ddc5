"""`ai-rocm shell`: the user's shell inside an environment, with no conda."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from ai_rocm.cli.in_project import environment_to_enter
from ai_rocm.cli.options import add_environment_options, filled
from ai_rocm.cli.output import Output
from ai_rocm.cli.running import open_prompt
from ai_rocm.errors import STOPPED_BY_USER
from ai_rocm.running.launch import launch

EXAMPLES = ("ai-rocm shell", "ai-rocm shell --name comfyui", "ai-rocm shell powershell")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("shell", nargs="?", type=filled, metavar="SHELL", help="its program (default: the one you are in)")
    add("--app", action="store_true", help="start the environment's app, and prompt only if that fails")
    add_environment_options(parser)


def _app_ends_well(prefix: Path) -> bool:
    """A window that the menu has opened would close with the app, and take its last words along."""
    from ai_rocm.prefix.launcher import launcher_path

    return launch(prefix, [launcher_path(prefix), "app", "run", prefix]) in (0, *STOPPED_BY_USER)


def run(args: argparse.Namespace, out: Output) -> int:
    prefix = environment_to_enter(args, out)
    if args.app and _app_ends_well(prefix):
        return 0
    # A program that calls main() with arguments of its own expects it to return.
    return open_prompt(prefix, out, args.shell, replace_process="shell" in sys.argv[1:])
