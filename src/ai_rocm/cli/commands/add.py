"""`ai-rocm add`: packages for the project here, else for the environment's own lock."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ai_rocm.cli import in_project, package_changes
from ai_rocm.cli.options import filled, required_environment, user_path
from ai_rocm.cli.output import Output
from ai_rocm.cli.views.substitutions import show_substitutions
from ai_rocm.environment.registry import find_environment
from ai_rocm.errors import BadInput
from ai_rocm.projects.location import environment_name

if TYPE_CHECKING:
    from ai_rocm.operations.wanted import Wanted

EXAMPLES = (
    'ai-rocm add timm "pandas>=2"',
    "ai-rocm add git+https://example.org/someone/tool.git@v1.2",
    "ai-rocm add --group dev pytest",
    "ai-rocm add --installed",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("texts", nargs="*", type=filled, metavar="REQUIREMENT", help="a name, a git+ address, or a path")
    text = "all that this file lists; repeatable"
    add("-r", "--requirements", type=user_path, action="append", default=[], metavar="FILE", help=text)
    add("--installed", action="store_true", help="all that you have put in with pip")
    add("--upgrade", action="store_true", help="take their newest versions, also if they are locked")
    add("-e", "--editable", action="store_true", help="in a project: link to these paths, and copy nothing")
    package_changes.add_shared_options(parser, "add them to")


def _wanted(args: argparse.Namespace, prefix: Path | None, out: Output) -> Wanted:
    from ai_rocm.operations.wanted import Wanted, installed_by_user

    texts = tuple(f"-e {text}" if args.editable else text for text in args.texts)
    found = Wanted()
    if args.installed and prefix:
        found, notices = installed_by_user(prefix)
        out.notify(*notices)
    files = tuple(path.absolute() for path in args.requirements)
    return Wanted((*texts, *found.texts), files, found.versions, args.upgrade)


def run(args: argparse.Namespace, out: Output) -> int:
    if not (args.texts or args.requirements or args.installed):
        raise BadInput("There is nothing to add", hint="Name a package, as in `ai-rocm add timm`.")
    if args.offline:
        raise BadInput("New packages must be resolved, which needs the network", hint="Leave out --offline.")
    if root := in_project.project_meant(args):
        from ai_rocm.operations.projects.editing import with_added

        in_project.announce(root, out)
        prefix = find_environment(environment_name(root))
        if args.installed and prefix is None:
            prefix = required_environment(args)
            out.status(f"The project has no environment yet, so this takes what pip put into {prefix.name}.")
        wanted = _wanted(args, prefix, out)
        with out.progress() as progress:
            edited = with_added(root, wanted, package_changes.part_from(args) or "", progress)
        return package_changes.change_project(edited, args, out, wanted.versions)
    from ai_rocm.operations.additions import request_to_add

    package_changes.refuse_project_options(args)
    prefix = required_environment(args)
    wanted = _wanted(args, prefix, out)
    with out.progress() as progress:
        request, changes = request_to_add(prefix, wanted, progress)
    show_substitutions("Changed from what you asked for:", changes, out)
    return package_changes.change_environment(request, args, out)
