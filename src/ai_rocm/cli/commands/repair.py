"""`ai-rocm repair`: sync an environment to its own lock, distrusting every installed file."""

from __future__ import annotations

import argparse

from ai_rocm.cli.options import add_environment_options, add_source_options, required_environment
from ai_rocm.cli.output import Output
from ai_rocm.errors import AiRocmError
from ai_rocm.layout import lock_in
from ai_rocm.prefix.integration import stale_files
from ai_rocm.prefix.state import recovered_state
from ai_rocm.progress import counted
from ai_rocm.store.store import Store

EXAMPLES = ("ai-rocm repair", "ai-rocm repair --name onetrainer --offline")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_environment_options(parser)
    add_source_options(parser, hashes=False)


def run(args: argparse.Namespace, out: Output) -> int:
    from ai_rocm.prefix.sync import sync

    prefix = required_environment(args)
    lock = recovered_state(prefix).lock
    if lock is None:
        raise AiRocmError(
            "This environment's own lock is missing or damaged",
            evidence=[str(lock_in(prefix))],
            hint="Run `ai-rocm install`, which installs the locked packages again and keeps yours.",
        )
    files = [str(path) for path in stale_files(prefix)]
    with out.progress() as progress:
        store = Store(offline=args.offline, find_links=args.find_links)
        changes = sync(prefix, lock, store, progress=progress, repair=True)
    names = sorted(package.name for package in changes.fresh)
    if args.json:
        out.json({"prefix": str(prefix), "packages": names, "files": files})
    if names:
        out.say(f"Restored {counted(len(names), 'package')}: {', '.join(names)}.", "bold green")
    if files:
        out.say(f"Restored {counted(len(files), 'activation file')}.", "bold green")
    if not names and not files:
        out.say("Nothing to repair: every file is as the lock has it.", "bold green")
    return 0
