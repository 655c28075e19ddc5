"""`ai-rocm init`: make this folder a project."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from ai_rocm.cli.options import user_path, word, words
from ai_rocm.cli.output import Output
from ai_rocm.cli.shells import quote_here
from ai_rocm.environment.receipt import Wishes
from ai_rocm.layout import BACKENDS, PLATFORMS
from ai_rocm.projects.location import LOCK_NAME

EXAMPLES = (
    "ai-rocm init",
    "ai-rocm init --from requirements.txt",
    "ai-rocm init --backend rocm,cpu --with llm",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "take in this requirements file or environment.yml; repeatable"
    parser.add_argument(
        "--from", type=user_path, action="append", default=[], dest="files", metavar="FILE", help=text
    )
    add = parser.add_argument_group("What the lock is to cover").add_argument
    for option, name, metavar, text in (
        ("--platform", "platforms", "NAME,...", f"of {', '.join(PLATFORMS)}"),
        ("--backend", "backends", "NAME,...", f"of {', '.join(BACKENDS)}"),
        ("--gfx", "gfx", "TARGET,...", "only these GPU targets"),
        ("--with", "stacks", "STACK,...", "llm, diffusion, media, devel"),
    ):
        add(option, type=words, action="extend", default=[], dest=name, metavar=metavar, help=text)
    add("--rocm", type=word, metavar="VERSION", help="a ROCm release from `ai-rocm list`")


def run(args: argparse.Namespace, out: Output) -> int:
    from ai_rocm.operations.projects.editing import Start, files_on_offer, is_project, started

    root, files = Path(os.path.realpath(Path.cwd())), [path.absolute() for path in args.files]
    was_project, passed_over = is_project(root), list[Path]()
    for path in () if files else files_on_offer(root):
        is_wanted = out.confirm(
            f"Take in the packages of {path.name}?", default=True, unattended=out.assume_yes
        )
        (files if is_wanted else passed_over).append(path)
    wishes = Wishes(None, tuple(args.gfx), args.rocm, tuple(args.stacks))
    edited = started(root, Start(tuple(args.platforms), tuple(args.backends), wishes), files)
    if is_changed := bool(files) or not was_project:
        edited.draft.save()
    out.say(
        f"{root} is a project{' already' if was_project else ''}, described by {edited.draft.path.name}.",
        "bold green",
    )
    for path in files:
        out.say(f"It has taken in {path.name}, and no longer reads that file.")
    out.notify(*edited.notices)
    for path in passed_over:
        out.say(f"To take in {path.name}:")
        out.command(f"ai-rocm init --from {quote_here(path.name)}")
    out.say(f"Add packages with `ai-rocm add NAME`. To write {LOCK_NAME} and install it:")
    out.command("ai-rocm install")
    if args.json:
        out.json(
            {
                "root": str(root),
                "manifest": str(edited.draft.path),
                "changed": is_changed,
                "taken_in": list(map(str, files)),
                "warnings": [notice.to_json() for notice in edited.notices],
            }
        )
    return 0
