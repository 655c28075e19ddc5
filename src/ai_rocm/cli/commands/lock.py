"""`ai-rocm lock`: write a project's lock, a machine's, or the shipped ones."""

from __future__ import annotations

import argparse
from pathlib import Path

from ai_rocm.cli import in_project
from ai_rocm.cli.options import add_choice_options, overrides_from, user_path, words
from ai_rocm.cli.output import Output
from ai_rocm.cli.views.project import lock_json, show_lock
from ai_rocm.environment.installed import normalize
from ai_rocm.errors import BadInput
from ai_rocm.locks import catalog
from ai_rocm.locks.model import LOCK_FILE
from ai_rocm.operations.choose import lock_for, select
from ai_rocm.progress import counted
from ai_rocm.projects.location import find_project

EXAMPLES = (
    "ai-rocm lock --upgrade-package timm",
    "ai-rocm lock --check",
    "ai-rocm lock --discover --rocm 10.2.0 --gfx gfx1151 -o my.lock.json",
)
_CHOICE = ("machine", "platform", "backend", "gfx", "rocm", "stacks")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--discover", action="store_true", help="read AMD's index, and download files to hash them")
    add("-o", "--output", type=user_path, metavar="FILE", help="write one lock for `install --lock`")
    add("--index", type=str.strip, metavar="URL", help="with --discover and -o: where AMD keeps the release")
    add("--upgrade", action="store_true", help="take the newest versions that are allowed")
    add(
        "--upgrade-package",
        type=words,
        action="extend",
        default=[],
        metavar="NAME",
        help="only of this one; repeatable",
    )
    add("--check", action="store_true", help="only tell whether the lock is up to date; no network")
    add_choice_options(parser)
    parser.set_defaults(locked=False, extra=[], group=[])  # -o takes the project's usual parts.


def _refuse(args: argparse.Namespace, names: tuple[str, ...], reason: str) -> None:
    for name in names:
        if getattr(args, name):
            option = "--with" if name == "stacks" else "--" + name.replace("_", "-")
            raise BadInput(f"{option} {reason}", hint="Run `ai-rocm lock --help` for examples.")


def _write_one(args: argparse.Namespace, out: Output, root: Path | None) -> int:
    _refuse(
        args,
        ("check", "upgrade", "upgrade_package"),
        "is for a whole project or catalog, and cannot go with -o",
    )
    LOCK_FILE.check(args.output)
    overrides = overrides_from(args)
    if root:
        lock = in_project.without_folders(in_project.share(root, args, out).lock, out)
    elif args.discover:
        from ai_rocm.operations.catalog_lock import discovered

        with out.progress() as progress:
            lock = discovered(overrides, args.index, progress)
    else:
        lock = lock_for(select(overrides), overrides.wishes)
    LOCK_FILE.write(args.output, lock.to_text())
    hashed = sum(package.sha256 is not None for package in lock.files)
    if args.json:
        out.json({"path": str(args.output), "files": len(lock.files), "hashed": hashed})
    what = " ".join(filter(None, [lock.platform, lock.backend, lock.rocm, *lock.gfx]))
    out.say(f"Wrote {args.output} for {what}: {counted(len(lock.files), 'file')}, {hashed} hashed.")
    out.say("Give it to `ai-rocm install --lock`.")
    return 0


def _project(args: argparse.Namespace, out: Output, root: Path) -> int:
    from ai_rocm.operations.projects.locking import Relocking

    _refuse(args, _CHOICE, "cannot change what a project locks: that stands under [tool.ai-rocm]")
    how = Relocking(
        args.check, upgrade=args.upgrade, upgrade_packages=tuple(map(normalize, args.upgrade_package))
    )
    project = in_project.locked(root, how, out)
    project.write()
    show_lock(project, out)
    if not project.is_changed:
        out.say(f"{project.path} fits the project; nothing changed.")
    if args.json:
        out.json(lock_json(project))
    return 0


def _catalog(args: argparse.Namespace, out: Output) -> int:
    from ai_rocm.operations.catalog_lock import check_catalog, renew_catalog

    _refuse(args, ("upgrade_package",), "is for a project, and this folder is none")
    _refuse(args, ("machine", "backend", "gfx", "stacks"), "chooses one lock, so it needs -o FILE")
    if not args.discover:
        _refuse(args, ("rocm",), "needs --discover or -o FILE")
    envs, platforms, names = catalog.envs_folder(), [args.platform] if args.platform else [], []
    if args.check:
        check_catalog(platforms)
    else:
        with out.progress() as progress:
            names = renew_catalog(
                platforms, progress, upgrade=args.upgrade, discover=args.discover, rocm=args.rocm
            )
    if args.json:
        out.json({"changed": names})
    if names:
        out.say(f"Wrote {counted(len(names), 'file')} in {envs}:")
    else:
        out.say(f"The locks in {envs} fit their specs{'.' if args.check else '; nothing changed.'}")
    for name in names:
        out.say(name, indent=2)
    return 0


def run(args: argparse.Namespace, out: Output) -> int:
    if not (args.discover and args.output):
        _refuse(args, ("index",), "needs --discover and -o")
    root = None if args.discover else find_project()
    if args.output:
        return _write_one(args, out, root)
    if args.check:
        _refuse(
            args, ("discover", "upgrade", "upgrade_package"), "cannot go with --check, which changes nothing"
        )
    return _project(args, out, root) if root else _catalog(args, out)
