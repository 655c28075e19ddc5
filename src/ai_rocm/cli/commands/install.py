"""`ai-rocm install`: work out which lock is wanted, then install it."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from ai_rocm.cli.given_lock import best_target, described_machine, selection_for_lock
from ai_rocm.cli.installing import Request, add_install_options, install_lock
from ai_rocm.cli.options import add_choice_options, add_environment_options, user_path
from ai_rocm.cli.output import Output
from ai_rocm.cli.selection import lock_for, select
from ai_rocm.environments import DEFAULT_NAME, find_environment
from ai_rocm.errors import BadInput
from ai_rocm.layout import lock_in
from ai_rocm.prefix.state import readable_lock
from ai_rocm.receipt import KEEP_LOCK, read_receipt, receipt_path

EXAMPLES = (
    "ai-rocm install",
    "ai-rocm install --with llm,diffusion",
    "ai-rocm install --gfx gfx1100 --rocm 7.2.1 --name old-rocm",
    "ai-rocm install --bundle studio.zip",
)
_OVERRIDES = {"--backend": "backend", "--gfx": "gfx", "--rocm": "rocm", "--with": "stacks"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group().add_argument
    source("--lock", type=user_path, metavar="FILE", help="install this lock or conda-lock.yml")
    source("--bundle", metavar="PATH", help="install from this bundle: a file, folder or address")
    source("--redetect", action="store_true", help="forget the overrides of earlier installs")
    add_install_options(parser)
    add_environment_options(parser)
    add_choice_options(parser)


def _overrides(args: argparse.Namespace) -> tuple[str, ...]:
    values = {flag: getattr(args, name) for flag, name in _OVERRIDES.items()}
    return tuple(
        f"{flag}={','.join(value) if isinstance(value, list) else value}"
        for flag, value in values.items()
        if value
    )


def _recall(args: argparse.Namespace, earlier: tuple[str, ...]) -> None:
    """Earlier overrides hold, unless today's replace or contradict them."""
    contradicted = set()
    if args.backend not in (None, "rocm"):
        contradicted = {"--gfx", "--rocm"}
    elif args.gfx or args.rocm:
        contradicted = {"--backend"}
    for flag, _, value in (option.partition("=") for option in earlier):
        name = _OVERRIDES.get(flag)
        if name and flag not in contradicted and not getattr(args, name):
            setattr(args, name, value.split(",") if name in ("gfx", "stacks") else value)


def _existing(args: argparse.Namespace) -> Path | None:
    prefix = find_environment(args.name, args.prefix)
    # Active and holding our conda packages, but the user's own: not the one to install into.
    if prefix and not args.prefix and not args.name and not receipt_path(prefix).exists():
        return find_environment(DEFAULT_NAME)
    return prefix


def _refuse_overrides(args: argparse.Namespace, source: str, allowed: tuple[str, ...] = ()) -> None:
    if given := [option for option in _overrides(args) if not option.startswith(allowed)]:
        flag = given[0].partition("=")[0]
        raise BadInput(f"{flag} cannot change {source}, which fixes every package", hint=f"Leave out {flag}.")


def _from_file(args: argparse.Namespace, out: Output, prefix: Path | None) -> Request:
    from ai_rocm.locks.conda_lock import read_any_lock

    _refuse_overrides(args, "a lock file")
    machine = described_machine(args.machine)
    lock = read_any_lock(args.lock, args.platform or machine.platform, warn=out.warn)
    return Request(lock, selection_for_lock(lock, machine, f"It is the lock {args.lock.name}."), prefix)


def _from_bundle(args: argparse.Namespace, prefix: Path | None, location: str) -> Request:
    from ai_rocm.store.bundle import open_bundle

    _refuse_overrides(args, "a bundle", allowed=("--gfx",))
    bundle = open_bundle(location)
    machine = described_machine(args.machine)
    lock = bundle.lock_for(args.gfx or best_target(machine, bundle.targets))
    return Request(
        lock, selection_for_lock(lock, machine, "It is what the bundle holds."), prefix, bundle=bundle
    )


def _request(args: argparse.Namespace, out: Output) -> Request:
    prefix = _existing(args)
    if args.lock:
        return _from_file(args, out, prefix)
    # bootstrap.py names the bundle that it lies in.
    if location := args.bundle or os.environ.get("AI_ROCM_BUNDLE"):
        return _from_bundle(args, prefix, location)
    receipt = read_receipt(prefix) if prefix and not args.redetect else None
    keeps_lock = receipt and receipt.options == KEEP_LOCK and not _overrides(args) and not args.platform
    if prefix and keeps_lock and (own := readable_lock(lock_in(prefix))):
        reason = "This environment keeps the lock that it was given. --redetect chooses anew."
        return Request(own, selection_for_lock(own, described_machine(args.machine), reason), prefix)
    if receipt and args.platform in (None, receipt.platform):
        _recall(args, receipt.options)
    selection = select(args)
    return Request(lock_for(selection, args), selection, prefix, options=_overrides(args))


def run(args: argparse.Namespace, out: Output) -> int:
    return install_lock(args, out, _request(args, out)._replace(name=args.name or DEFAULT_NAME))
