"""`ai-rocm install`: work out which lock is wanted, then install it."""

from __future__ import annotations

import argparse

from ai_rocm.cli import in_project
from ai_rocm.cli.installing import add_install_options, carry_out, conclude
from ai_rocm.cli.options import add_choice_options, add_environment_options, filled, overrides_from, user_path
from ai_rocm.cli.output import Output
from ai_rocm.operations.given_lock import bundle_around_us
from ai_rocm.operations.request import Request, from_bundle, from_catalog, from_lock_file, whereabouts

EXAMPLES = (
    "ai-rocm install",
    "ai-rocm install --with llm,diffusion",
    "ai-rocm install --gfx gfx1100 --rocm 7.2.1 --name old-rocm",
    "ai-rocm install --bundle studio.zip",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group().add_argument
    source("--lock", type=user_path, metavar="FILE", help="install this lock or conda-lock.yml")
    source(
        "--bundle", type=filled, metavar="PATH", help="install from this bundle: a file, folder or address"
    )
    source("--redetect", action="store_true", help="forget the overrides of earlier installs")
    parser.add_argument(
        "--end-with-input",
        action="store_true",
        help="for programs: stop as at Ctrl-C when the input is closed",
    )
    add_install_options(parser)
    add_environment_options(parser)
    in_project.add_project_options(parser)
    add_choice_options(parser)


def _request(args: argparse.Namespace) -> Request:
    where, overrides = whereabouts(args.name, args.prefix), overrides_from(args)
    if args.lock:
        return from_lock_file(args.lock, overrides, where)
    if bundle := args.bundle or bundle_around_us():
        return from_bundle(bundle, overrides, where)
    return from_catalog(overrides, where, redetect=args.redetect)


def run(args: argparse.Namespace, out: Output) -> int:
    if args.end_with_input:
        from ai_rocm.cli.interrupting import interrupt_at_end_of_input

        interrupt_at_end_of_input()
    if root := in_project.project_meant(args):
        return in_project.install(root, args, out)
    return conclude(carry_out(_request(args), args, out), args, out)
