"""`ai-rocm repair`: sync an environment to its own lock, distrusting every installed file."""

from __future__ import annotations

import argparse

from ai_rocm.cli.in_project import aim_at_project
from ai_rocm.cli.installing import apply_shown
from ai_rocm.cli.options import add_environment_options, add_source_options, required_environment
from ai_rocm.cli.output import Output
from ai_rocm.cli.views.changes import show_changes
from ai_rocm.operations.plan import plan
from ai_rocm.operations.request import Options, for_repair
from ai_rocm.prefix.own_files import stale_files
from ai_rocm.progress import counted

EXAMPLES = ("ai-rocm repair", "ai-rocm repair --name onetrainer --offline")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_environment_options(parser)
    add_source_options(parser, hashes=False)


def run(args: argparse.Namespace, out: Output) -> int:
    aim_at_project(args, out)
    prefix = required_environment(args)
    with out.progress() as progress:
        planned = plan(
            for_repair(prefix), Options(args.offline, tuple(args.find_links), verify=False), progress
        )
    if planned.changes and not args.quiet:
        show_changes(planned.changes.listed, out)
    out.notify(*planned.warnings)
    files = [str(path) for path in stale_files(prefix)]
    result = apply_shown(planned, out).to_json()
    names = sorted(package.name for package in planned.changes.fresh)
    if args.json:
        shared = {key: result[key] for key in ("prefix", "changes", "warnings")}
        out.json({**shared, "packages": names, "files": files})
    if names:
        out.say(f"Restored {counted(len(names), 'package')}: {', '.join(names)}.", "bold green")
    if files:
        out.say(f"Restored {counted(len(files), 'activation file')}.", "bold green")
    if not names and not files:
        out.say("Nothing to repair: every file is as it was installed.", "bold green")
    return 0
