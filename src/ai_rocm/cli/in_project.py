"""What the commands do and say inside a project. Every `run` passes here, so the imports wait."""

from __future__ import annotations

import argparse
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ai_rocm.cli.options import overrides_from, required_environment, words
from ai_rocm.cli.output import Output
from ai_rocm.cli.views.project import project_json, show_lock
from ai_rocm.environment.installed import normalize
from ai_rocm.environment.registry import find_environment
from ai_rocm.errors import AiRocmError, BadInput
from ai_rocm.projects.location import LOCK_NAME, environment_name, find_project, ready_environment

if TYPE_CHECKING:
    from ai_rocm.cli.installing import Result
    from ai_rocm.locks.model import Lock
    from ai_rocm.operations.projects.installing import Asked, Share
    from ai_rocm.operations.projects.locking import LockedProject, Relocking
    from ai_rocm.store.bundle import Bundle


def add_project_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("In a project").add_argument
    add("--locked", action="store_true", help=f"fail if {LOCK_NAME} is not up to date")
    for kind in ("extra", "group"):
        text = f"with this {kind}'s packages, or all, or none; repeatable"
        add(f"--{kind}", type=words, action="extend", default=[], metavar="NAME", help=text)


def project_meant(args: argparse.Namespace) -> Path | None:
    """The project here, unless the options name a lock or another environment, and none of its own."""
    insisting = [name for name in ("locked", "extra", "group") if getattr(args, name, None)]
    given_lock = getattr(args, "lock", None)
    root = None if given_lock else find_project()
    if root and not insisting and (args.prefix or args.name not in (None, environment_name(root))):
        return None
    if insisting and root is None:
        raise BadInput(
            f"--{insisting[0]} is for a project, and "
            + ("--lock names something else" if given_lock else "this folder is none"),
            hint="Go to the project's folder, or make one with `ai-rocm init`.",
            code="no-project",
        )
    return root


def announce(root: Path, out: Output) -> None:
    out.status(f"This is the project at {root}.")


def aim_at_project(args: argparse.Namespace, out: Output, *, or_another: bool = True) -> None:
    """Where the options name no environment, name that of the project here, if it has one.

    What cannot be undone must not fall on the usual environment instead, and so refuses `or_another`.
    """
    root = None if args.name or args.prefix else find_project()
    if root and find_environment(environment_name(root)):
        announce(root, out)
        args.name = environment_name(root)
        out.commands.about(args)
    elif root and not or_another:
        raise BadInput(
            f"The project at {root} has no environment",
            hint="To mean another one, name it with --name.",
        )


def locked(root: Path, how: Relocking, out: Output) -> LockedProject:
    from ai_rocm.operations.projects.locking import locked_project
    from ai_rocm.projects.manifest import read_manifest

    announce(root, out)
    with out.progress() as progress:
        return locked_project(read_manifest(root), how, progress)


def _bundle(location: str | None) -> Bundle | None:
    from ai_rocm.operations.given_lock import bundle_around_us

    if location := location or bundle_around_us():
        from ai_rocm.store.bundle import open_bundle

        return open_bundle(location)
    return None


def _asked(args: argparse.Namespace) -> Asked:
    from ai_rocm.operations.projects.installing import Asked

    return Asked(overrides_from(args), tuple(map(normalize, args.extra)), tuple(map(normalize, args.group)))


def install_locked(project: LockedProject, asked: Asked, args: argparse.Namespace, out: Output) -> Result:
    """`args` has the options of `add_install_options` and of `add_environment_options`."""
    from ai_rocm.cli.installing import carry_out
    from ai_rocm.operations.projects.installing import own_whereabouts, record_install, request_for
    from ai_rocm.operations.request import whereabouts

    named = args.name or args.prefix
    where = whereabouts(args.name, args.prefix) if named else own_whereabouts(project.manifest.root)
    request, stamp = request_for(project, asked, where)
    result = carry_out(request, args, out)
    if result.outcome and not result.outcome.refused and result.plan.destination:
        record_install(result.plan.destination.prefix, project.manifest, stamp)
    return result


def install(root: Path, args: argparse.Namespace, out: Output) -> int:
    from ai_rocm.cli.installing import conclude
    from ai_rocm.operations.projects.locking import Relocking

    project = locked(root, Relocking(args.locked, args.offline), out)
    if not args.dry_run:
        project.write()
    show_lock(project, out, written=not args.dry_run)
    asked = _asked(args)._replace(redetect=args.redetect, bundle=_bundle(args.bundle))
    result = install_locked(project, asked, args, out)
    out.commands.about(args)  # Here `run` means the project, so it needs no --name.
    more = {"project": project_json(project)}
    return conclude(result, args, out, last_step="ai-rocm run -- python", more_json=more)


def share(root: Path, args: argparse.Namespace, out: Output) -> Share:
    """The part of the project's lock that the options mean, to pack or to export."""
    from ai_rocm.operations.projects.installing import share_to_pass_on
    from ai_rocm.operations.projects.locking import Relocking

    project = locked(root, Relocking(args.locked, getattr(args, "offline", False)), out)
    project.write()
    with out.as_commentary():
        show_lock(project, out)
    found = share_to_pass_on(project, _asked(args))
    out.status(found.selection.choice.reason)
    out.notify(*found.selection.notices)
    return found


def without_folders(lock: Lock, out: Output) -> Lock:
    from ai_rocm.solving.builds.builder import without_paths

    lock, names = without_paths(lock)
    if names:
        out.status(f"Left out, since the project's own folders give them: {', '.join(names)}")
    return lock


def _set_up(root: Path, out: Output) -> Path:
    from ai_rocm.cli.installing import apply_shown
    from ai_rocm.cli.views.plan import show_plan
    from ai_rocm.operations.apply import require_this_system
    from ai_rocm.operations.plan import plan
    from ai_rocm.operations.projects.installing import (
        Asked,
        own_whereabouts,
        record_install,
        request_for,
        wants_check,
    )
    from ai_rocm.operations.projects.locking import Relocking
    from ai_rocm.operations.request import Options

    project = locked(root, Relocking(), out)
    project.write()
    show_lock(project, out)
    request, stamp = request_for(project, Asked(bundle=_bundle(None)), own_whereabouts(root))
    planned = plan(request, Options(verify=wants_check(request.where.prefix)))
    out.commands.prefix = prefix = require_this_system(planned)[0].prefix
    if planned.changes:
        show_plan(planned, out, always=False)
    if apply_shown(planned, out).status:
        hint = "To go on all the same, run `ai-rocm install --no-verify` first."
        raise AiRocmError("The project's environment failed its check, so nothing was started", hint=hint)
    record_install(prefix, project.manifest, stamp)
    return prefix


def environment_to_enter(args: argparse.Namespace, out: Output) -> Path:
    """For `run` and `shell`. In a project, whatever is missing is set up first."""
    if (root := project_meant(args)) is None:
        return required_environment(args)
    if prefix := ready_environment(root):
        announce(root, out)
        out.commands.prefix = prefix
        return prefix
    from ai_rocm.operations.apply import StalePlan

    while True:
        # Jobs that start together in a fresh clone all wait for the first.
        with out.as_commentary(), suppress(StalePlan):
            return _set_up(root, out)
