"""`ai-rocm drop`: take packages out of the project here, else out of the environment's own lock."""

from __future__ import annotations

import argparse

from ai_rocm.cli import in_project, package_changes
from ai_rocm.cli.options import filled, required_environment
from ai_rocm.cli.output import Output
from ai_rocm.locks.distributions import project_of

EXAMPLES = ("ai-rocm drop timm", "ai-rocm drop --group dev pytest")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="+", type=filled, metavar="NAME", help="a package that was added")
    package_changes.add_shared_options(parser, "only from")


def run(args: argparse.Namespace, out: Output) -> int:
    names = list(dict.fromkeys(project_of(name) or name for name in args.names))
    if root := in_project.project_meant(args):
        from ai_rocm.operations.projects.editing import with_dropped

        in_project.announce(root, out)
        edited = with_dropped(root, names, package_changes.part_from(args))
        return package_changes.change_project(edited, args, out, {})
    from ai_rocm.operations.additions import request_to_drop

    package_changes.refuse_project_options(args)
    request = request_to_drop(required_environment(args), names)
    return package_changes.change_environment(request, args, out)
