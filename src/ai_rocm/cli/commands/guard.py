"""`ai-rocm guard`: show or switch the constraints that keep torch in place."""

from __future__ import annotations

import argparse
import os
from contextlib import suppress
from pathlib import Path

from ai_rocm.cli.options import add_environment_options, required_environment, word
from ai_rocm.cli.output import Output
from ai_rocm.cli.views.findings import render_findings
from ai_rocm.doctor.findings import finding
from ai_rocm.environment.installed import inventory
from ai_rocm.environment.receipt import Receipt, read_receipt, write_receipt
from ai_rocm.environment.registry import active_environment
from ai_rocm.errors import AiRocmError
from ai_rocm.layout import lock_in
from ai_rocm.locks.model import Lock, read_lock
from ai_rocm.prefix import guard
from ai_rocm.prefix.change_lock import exclusive
from ai_rocm.progress import Progress
from ai_rocm.store.store import Store

EXAMPLES = ("ai-rocm guard", "ai-rocm guard off", "ai-rocm guard on")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        type=word,
        choices=("status", "on", "off"),
        default="status",
        metavar="[status|on|off]",
        help="the choice lasts through later installs (default: status)",
    )
    add_environment_options(parser)


def _receipt(prefix: Path) -> Receipt:
    if receipt := read_receipt(prefix):
        return receipt
    raise AiRocmError(
        f"ai-rocm did not make {prefix}, so it has no lock to guard",
        hint="Run `ai-rocm install` to make an environment that has one.",
    )


def _cached_wheels(lock: Lock, store: Store) -> dict[str, Path]:
    """The guard holds without the others; only reinstalling them is refused."""
    wheels = {}
    for package in guard.guarded_wheels(lock):
        if not package.is_sdist:
            with suppress(AiRocmError):
                wheels[package.filename] = store.fetch([package])[package.filename].path
    return wheels


def _switch(prefix: Path, on: bool, progress: Progress) -> None:
    with exclusive(progress):
        receipt = _receipt(prefix)
        if on:
            lock, store = read_lock(lock_in(prefix)), Store(offline=True)
            with store.in_use():
                guard.write_guard(prefix, lock, _cached_wheels(lock, store))
        else:
            guard.remove_guard(prefix)
        write_receipt(prefix, receipt._replace(guard=on))


def run(args: argparse.Namespace, out: Output) -> int:
    prefix = required_environment(args)
    if args.action != "status":
        with out.progress() as progress:
            _switch(prefix, args.action == "on", progress)
    lock = read_lock(lock_in(prefix)) if _receipt(prefix).guard else None
    pins, faults = (
        (guard.pins(lock, inventory(prefix)), guard.guard_faults(prefix, lock)) if lock else ({}, [])
    )
    if args.json:
        out.json({"on": lock is not None, "pins": pins, "faults": faults})
    elif lock is None:
        out.say("The guard is off: pip and uv can replace torch. `ai-rocm guard on` turns it on.")
    elif faults:
        render_findings([finding("guard-damaged", *faults)], out)
    else:
        out.say("The guard is on: pip, and uv once the environment is active, keep these.")
        out.fields(pins.items())
    named = guard.constraints_path(prefix).as_uri() in os.environ.get("UV_CONSTRAINT", "")
    if active_environment() == prefix and named != (lock is not None):
        consequence = "is not guarded" if lock else "fails on the missing file"
        out.warn(f"Activate the environment again: until then, uv {consequence} in this shell.")
    return 1 if faults else 0
