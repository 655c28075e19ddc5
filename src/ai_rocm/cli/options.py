"""Options that several commands share."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ai_rocm.environment.receipt import Wishes
from ai_rocm.environment.registry import DEFAULT_NAME, find_environment, known_environments
from ai_rocm.errors import AiRocmError, BadInput
from ai_rocm.layout import BACKENDS, PLATFORMS, WINDOWS

if TYPE_CHECKING:
    from ai_rocm.operations.choose import Overrides


def word(text: str) -> str:
    return text.strip().lower()


def words(text: str) -> list[str]:
    # PowerShell turns `a,b` into `a b`.
    return text.lower().replace(",", " ").split()


def filled(text: str) -> str:
    """An empty value is mostly an unset shell variable, and must not stand for the default."""
    if not text.strip():
        raise argparse.ArgumentTypeError("the value is empty")
    return text.strip()


def duration(unit: str, most: float = sys.float_info.max) -> Callable[[str], float]:
    def number(text: str) -> float:
        with suppress(ValueError):
            if 0 < (value := float(text)) <= most:
                return value
        limit = f", and up to {most}" if most < sys.float_info.max else ""
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of {unit} above 0{limit}")

    return number


def user_path(text: str) -> Path:
    if WINDOWS and '"' in text:
        # "C:\my env\" arrives so, as PowerShell's tab completion writes it, joined to any later arguments.
        text, _, swallowed = text.partition('"')
        if swallowed.strip() or not text:
            raise argparse.ArgumentTypeError("leave out the backslash before the path's closing quote")
    return Path(os.path.expanduser(filled(text)))


def add_switch(parser: argparse.ArgumentParser, text: str) -> None:
    """The one argument of a command that shows something, or turns it on or off."""
    choices = ("status", "on", "off")
    text = f"status (the default), on or off; {text}"
    parser.add_argument(
        "action", nargs="?", type=word, choices=choices, default="status", metavar="ACTION", help=text
    )


def add_environment_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("Which environment").add_mutually_exclusive_group()
    group.add_argument(
        "-n",
        "--name",
        type=filled,
        help=f"by name (default: this project's, the active one, or {DEFAULT_NAME})",
    )
    group.add_argument("-p", "--prefix", type=user_path, metavar="DIR", help="by folder")


def add_machine_option(add: Callable[..., object]) -> None:
    add("--machine", type=user_path, metavar="FILE", help="use a file from `detect --save`, not this machine")


def add_choice_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("Overriding the choice").add_argument
    add_machine_option(add)
    add("--platform", type=word, choices=PLATFORMS, metavar="NAME", help=", ".join(PLATFORMS))
    add("--backend", type=word, choices=BACKENDS, metavar="NAME", help=", ".join(BACKENDS))
    add(
        "--gfx",
        type=words,
        action="extend",
        default=[],
        metavar="TARGET",
        help="a GPU target such as gfx1100; repeatable",
    )
    add("--rocm", type=word, metavar="VERSION", help="a ROCm release from `ai-rocm list`")
    add(
        "--with",
        type=words,
        action="extend",
        dest="stacks",
        metavar="STACK,...",
        help="llm, diffusion, media, devel, or none",
    )


def wishes_from(args: argparse.Namespace) -> Wishes:
    """What the options of `add_choice_options` ask for."""
    return Wishes(args.backend, tuple(args.gfx), args.rocm, tuple(args.stacks or ()))


def overrides_from(args: argparse.Namespace) -> Overrides:
    from ai_rocm.operations.choose import Overrides  # Commands that choose nothing start sooner without it.

    return Overrides(wishes_from(args), args.machine, args.platform)


def refuse_several_subjects(args: argparse.Namespace, verb: str) -> None:
    """For `bundle` and `export`."""
    is_chosen = args.machine or any(wishes_from(args))
    if sum(map(bool, (args.lock, args.name or args.prefix, is_chosen))) > 1:
        raise BadInput(
            f"These options name more than one thing to {verb}",
            hint="Give one of: --lock; --name or --prefix; or a choice, such as --machine or --gfx.",
        )


def add_source_options(parser: argparse.ArgumentParser, *, hashes: bool = True) -> None:
    add = parser.add_argument_group("Where files come from").add_argument
    add("--offline", action="store_true", help="use the cache alone")
    add(
        "--find-links",
        type=user_path,
        action="append",
        default=[],
        metavar="DIR",
        help="take files from this folder when their hash matches; repeatable",
    )
    if hashes:
        add("--require-hashes", action="store_true", help="refuse files whose hash nobody has recorded")


def required_environment(args: argparse.Namespace) -> Path:
    """The existing environment that `--name` or `--prefix` means."""
    prefix = find_environment(args.name, args.prefix)
    if prefix is not None and prefix.is_dir():
        return prefix
    raise AiRocmError(
        f"There is no environment at {prefix}"
        if prefix
        else f"There is no environment named {args.name or DEFAULT_NAME}",
        evidence=[f"{known.name} is at {known}" for known in known_environments()],
        hint="Run `ai-rocm install` to make one, or pick another with --name or --prefix.",
    )
