"""What `add` and `drop` share."""

from __future__ import annotations

import argparse
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ai_rocm.cli import in_project
from ai_rocm.cli.installing import add_install_options, carry_out, conclude
from ai_rocm.cli.options import add_environment_options, filled
from ai_rocm.cli.output import Output
from ai_rocm.cli.views.project import lock_json, project_json, show_lock
from ai_rocm.environment.installed import normalize
from ai_rocm.errors import BadInput
from ai_rocm.operations.request import Request

if TYPE_CHECKING:
    from ai_rocm.operations.projects.editing import Edited


def add_shared_options(parser: argparse.ArgumentParser, verb: str) -> None:
    group = parser.add_argument_group("In a project")
    part = group.add_mutually_exclusive_group().add_argument
    part("--extra", type=filled, metavar="NAME", help=f"{verb} this extra")
    part("--group", type=filled, metavar="NAME", help=f"{verb} this dependency group, such as dev")
    group.add_argument("--no-install", action="store_true", help="change only pyproject.toml and the lock")
    add_install_options(parser)
    add_environment_options(parser)


def part_from(args: argparse.Namespace) -> str | None:
    for kind in ("extra", "group"):
        if name := getattr(args, kind):
            if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name):
                raise BadInput(f"{name!r} cannot be the name of {'an' if kind == 'extra' else 'a'} {kind}")
            return f"{kind}:{normalize(name)}"
    return None


def refuse_project_options(args: argparse.Namespace) -> None:
    for name in ("no_install", "editable"):
        if getattr(args, name, False):
            hint = "Make this folder one with `ai-rocm init`, or leave that out."
            raise BadInput(f"--{name.replace('_', '-')} is for a project", hint=hint, code="no-project")


def change_environment(request: Request, args: argparse.Namespace, out: Output) -> int:
    added = [each.requirement for each in request.lock.added]
    return conclude(carry_out(request, args, out), args, out, more_json={"added": added}, with_steps=False)


def change_project(edited: Edited, args: argparse.Namespace, out: Output, versions: Mapping[str, str]) -> int:
    """Locks the edited manifest, writes both, and installs. If that fails, both are as they were."""
    from ai_rocm.operations.projects.editing import written
    from ai_rocm.operations.projects.installing import Asked
    from ai_rocm.operations.projects.locking import Relocking, locked_project

    out.notify(*edited.notices)
    upgraded = edited.names if getattr(args, "upgrade", False) else ()
    how = Relocking(offline=args.offline, upgrade_packages=upgraded, preferred=versions, logins=edited.logins)
    with out.progress() as progress:
        project = locked_project(edited.manifest, how, progress)
    asked = Asked(also=part_from(args) if edited.names else None, logins=edited.logins)
    if args.dry_run or args.no_install:
        if not args.dry_run:
            edited.draft.save()
            project.write()
        show_lock(project, out, written=not args.dry_run)
        out.say("This was a dry run: nothing was changed." if args.dry_run else "Nothing was installed.")
        if args.json:
            out.json(lock_json(project))
        return 0
    with written(edited, project) as undo:
        show_lock(project, out)
        result = in_project.install_locked(project, asked, args, out)
        if result.outcome and result.outcome.refused:
            undo()
    return conclude(result, args, out, more_json={"project": project_json(project)}, with_steps=False)
