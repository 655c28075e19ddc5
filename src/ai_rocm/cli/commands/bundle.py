"""`ai-rocm bundle`: pack a lock, its files and ai-rocm itself for a machine with no network."""

from __future__ import annotations

import argparse
from pathlib import Path

from ai_rocm.cli import in_project
from ai_rocm.cli.options import (
    add_choice_options,
    add_environment_options,
    add_source_options,
    overrides_from,
    refuse_several_subjects,
    required_environment,
    user_path,
    wishes_from,
)
from ai_rocm.cli.output import Output
from ai_rocm.cli.shells import quote
from ai_rocm.cli.views.plan import describe_backend
from ai_rocm.layout import lock_in
from ai_rocm.locks.model import Lock, read_lock
from ai_rocm.operations import bundling
from ai_rocm.operations.choose import lock_for, select
from ai_rocm.operations.given_lock import read_given_lock, require_platform
from ai_rocm.progress import counted, human_size
from ai_rocm.store.bundling import Written, is_zip
from ai_rocm.store.store import Store

EXAMPLES = (
    "ai-rocm bundle --machine studio.json -o studio.zip",
    "ai-rocm bundle --platform win-64 --gfx gfx1100,gfx1201 --with llm -o lab",
    "ai-rocm bundle --name ai-rocm -o backup.zip",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=user_path, required=True, metavar="PATH", help="a .zip file, or else a folder")
    add("--lock", type=user_path, metavar="FILE", help="pack this lock or conda-lock.yml")
    add_source_options(parser)
    add_environment_options(parser)
    in_project.add_project_options(parser)
    add_choice_options(parser)


def _given_lock(args: argparse.Namespace, out: Output) -> Lock | None:
    """None where the options describe a machine, or leave it at this one."""
    refuse_several_subjects(args, "pack")
    if args.lock:
        lock, left_out = read_given_lock(args.lock, args.platform)
        for text in left_out:
            out.warn(text)
    elif args.name or args.prefix:
        lock = read_lock(lock_in(required_environment(args)))
        out.status("Packing the environment, without what pip or conda put in")
    else:
        return None
    require_platform(lock, args.platform)
    return lock


def _subject(args: argparse.Namespace, store: Store, out: Output) -> tuple[Lock, dict[str, set[str]]]:
    """The lock, and each card's own files where those are known."""
    if root := in_project.project_meant(args):
        share = in_project.share(root, args, out)
        for address in share.logins:
            store.sources.learn_login(address)
        return share.lock, share.files_by_card()
    if lock := _given_lock(args, out):
        return lock, {}
    selection = select(overrides_from(args))
    out.notify(*selection.notices)
    out.status(selection.choice.reason)
    lock = lock_for(selection, wishes_from(args))
    return lock, bundling.files_by_card(lock)


def _commands(path: Path, written: Written) -> list[str]:
    shell = "cmd" if written.lock.platform == "win-64" else "bash"

    def quoted(*parts: str) -> str:
        name = ("\\" if shell == "cmd" else "/").join(parts)
        return quote(f"./{name}" if name.startswith("-") else name, shell)

    python = "python" if shell == "cmd" else "python3"
    if not is_zip(path):
        return [f"{python} {quoted(path.name, 'bootstrap.py')}"]
    if written.runnable:
        return [f"{python} {quoted(path.name)}"]
    return [
        f"{python} -m zipfile -e {quoted(path.name)} {quoted(path.stem)}",
        f"{python} {quoted(path.stem, 'bootstrap.py')}",
    ]


def _show_how(path: Path, platform: str, out: Output) -> None:
    unpack = ", unpack it" if is_zip(path) else ""
    start = "double-click bootstrap.cmd" if platform == "win-64" else "run `sh bootstrap.sh`"
    out.say(f"Copy it to the other machine{unpack}, and {start} in it. That needs no Python.")


def run(args: argparse.Namespace, out: Output) -> int:
    path = bundling.destination(args.output)
    store = Store(offline=args.offline, find_links=args.find_links)
    lock, cards = _subject(args, store, out)
    planned = bundling.plan(path, lock, store, cards=cards, hashed_only=args.require_hashes)
    out.status(f"Packing {describe_backend(lock)} on {lock.platform}")
    if unhashed := sum(package.sha256 is None for package in planned.missing):
        out.status(f"No checksum is recorded for {counted(unhashed, 'file')}, so what comes first is noted")
    with out.progress() as progress:
        written = bundling.apply(planned, store, progress)

    out.say(f"Wrote {path} ({human_size(written.size)}).", "bold green")
    _show_how(path, lock.platform, out)
    if args.json:
        commands = _commands(path, written)
        facts = {name: getattr(lock, name) for name in ("platform", "backend", "rocm", "gfx", "stacks")}
        out.json(
            {"path": str(path), **facts, "files": written.files, "bytes": written.size, "install": commands}
        )
    return 0
