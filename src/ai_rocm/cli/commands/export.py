"""`ai-rocm export`: write a lock in a format that conda, micromamba, uv or pip reads."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from ai_rocm.cli import in_project
from ai_rocm.cli.options import (
    add_choice_options,
    add_environment_options,
    overrides_from,
    refuse_several_subjects,
    required_environment,
    user_path,
    word,
)
from ai_rocm.cli.output import Output
from ai_rocm.cli.shells import quote_here
from ai_rocm.errors import BadInput
from ai_rocm.locks.exports.formats import FORMATS, describe
from ai_rocm.locks.model import Lock
from ai_rocm.operations import export
from ai_rocm.progress import counted

EXAMPLES = (
    "ai-rocm export",
    "ai-rocm export --name studio --format pylock",
    "ai-rocm export --platform win-64 --gfx gfx1100 --seal -o gfx1100-lock.yml",
)

_STANDARD_OUTPUT = Path("-")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--format",
        type=word,
        choices=FORMATS,
        metavar="NAME",
        help=f"{', '.join(FORMATS)} (default: by the file's name, else conda-lock)",
    )
    add("-o", "--output", type=user_path, metavar="FILE", help="a file, a folder, or - to print it")
    add("--lock", type=user_path, metavar="FILE", help="export this lock or conda-lock.yml")
    add("--seal", action="store_true", help="download the files that have no recorded hash, to hash them")
    add("--require-hashes", action="store_true", help="refuse to write a file that lacks a hash")
    add_environment_options(parser)
    in_project.add_project_options(parser)
    add_choice_options(parser)


def _subject(args: argparse.Namespace, out: Output) -> export.Exportable:
    if root := in_project.project_meant(args):
        lock = in_project.without_folders(in_project.share(root, args, out).lock, out)
        return export.Exportable(lock, "the project's lock")
    refuse_several_subjects(args, "export")
    if args.lock:
        return export.from_file(args.lock, args.platform)
    if args.name or args.prefix:
        return export.from_environment(required_environment(args), args.platform)
    return export.from_choice(overrides_from(args))


def _show(done: export.Export, path: Path, lock: Lock, out: Output) -> None:
    out.say(f"Wrote {path}: {counted(len(done.packages), 'package')} for {describe(lock)}", "bold")
    out.say("\nLeft out:")
    for line in done.left_out:
        out.labelled("  - ", line, None)
    if done.commands:
        out.say("\nInstall it with:" if len(done.commands) == 1 else "\nInstall it with either:")
    for command in done.commands:
        out.command(f"{command} {quote_here(path)}")


def run(args: argparse.Namespace, out: Output) -> int:
    printed = args.output == _STANDARD_OUTPUT
    if printed and args.json:
        raise BadInput("--json and `-o -` both want standard output", hint="Name a file with -o.")
    to = export.destination(None if printed else args.output or Path(), args.format)
    subject = _subject(args, out)
    out.status(f"Exporting {subject.origin}")
    with out.progress() as progress:
        done = export.export(
            subject, to, seal=args.seal, require_hashes=args.require_hashes, progress=progress
        )
    if to.path:
        _show(done, to.path, subject.lock, out)
    else:
        out.verbatim(done.text.rstrip("\n"))
        for line in done.left_out:
            out.status(f"Left out: {line}")
    out.notify(*done.warnings)
    if args.json and to.path:
        out.json(
            {
                "format": to.format.name,
                "path": os.path.abspath(to.path),
                "from": subject.origin,
                "packages": [package.filename for package in done.packages],
                "left_out": done.left_out,
                "warnings": [warning.to_json() for warning in done.warnings],
            }
        )
    return 0
