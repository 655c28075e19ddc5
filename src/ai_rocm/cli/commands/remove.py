"""`ai-rocm remove`: delete an environment that we made."""

from __future__ import annotations

import argparse

from ai_rocm.cli.in_project import aim_at_project
from ai_rocm.cli.next_steps import update_shortcuts
from ai_rocm.cli.options import add_environment_options, required_environment
from ai_rocm.cli.output import Output
from ai_rocm.environment.registry import active_environment
from ai_rocm.errors import BadInput
from ai_rocm.operations.remove import plan_removal, remove
from ai_rocm.progress import counted

EXAMPLES = ("ai-rocm remove", "ai-rocm remove --name onetrainer --yes")
_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_environment_options(parser)


def run(args: argparse.Namespace, out: Output) -> int:
    aim_at_project(args, out, or_another=False)
    prefix = required_environment(args)
    removal = plan_removal(prefix)
    question = f"Delete {prefix}, with its settings and any packages that you added?"
    if not out.confirm(question, default=False, unattended=args.yes):
        if out.interactive:
            raise BadInput("Nothing was removed, since you said no", code="declined")
        raise BadInput(f"Deleting {prefix} needs your word", hint="Run the same command with --yes.")
    was_active = active_environment() == prefix
    with out.progress() as progress:
        kept = remove(removal, progress)
    update_shortcuts(out)
    if args.json:
        changes = [change.to_json() for change in removal.changes]
        out.json({"prefix": str(prefix), "kept": list(map(str, kept)), "changes": changes, "warnings": []})
    out.say(f"Removed {prefix.name}. `ai-rocm cache prune` frees its downloads too.", "bold green")
    if kept:
        out.say(f"Kept {counted(len(kept), 'file')} in {prefix} that came from no package:")
        for path in kept[:_SHOWN]:
            out.say(str(path.relative_to(prefix)), indent=2)
    if was_active:
        out.say("It is still active in this window. Open a new one.")
    return 0
