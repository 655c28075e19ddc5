"""`ai-rocm setup`: what a double click on bootstrap.cmd runs. It asks first, then needs nobody."""

from __future__ import annotations

import argparse
import contextlib
import os
import shlex
from pathlib import Path

from ai_rocm.apps.rules import App
from ai_rocm.cli.main import guarded
from ai_rocm.cli.output import Output
from ai_rocm.cli.parser import parse
from ai_rocm.cli.running import open_prompt, put_command_on_path
from ai_rocm.cli.shells import detect_shell, running_shell
from ai_rocm.layout import WINDOWS, home
from ai_rocm.operations.given_lock import bundle_around_us
from ai_rocm.operations.shortcuts import upkeep
from ai_rocm.operations.shortcuts.record import MENU, read_made
from ai_rocm.running.launch import launch

EXAMPLES = ("ai-rocm setup",)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none: `install` and `app install` are for those who know what they want."""


def _chosen_app(out: Output) -> App | None:
    from ai_rocm.operations.apps.lookup import usable_apps

    known = usable_apps((), out.notify)
    apps = sorted(known.values(), key=lambda app: app.title.lower())
    out.say("What did you come for?", "bold")
    out.fields(
        [
            ("1", "PyTorch alone, for scripts and notebooks"),
            *((str(number), app.title) for number, app in enumerate(apps, 2)),
        ]
    )
    answers: dict[str, App | None] = {"": None, "1": None, "pytorch": None}
    for number, app in enumerate(apps, 2):
        answers |= dict.fromkeys((str(number), app.name, app.title.lower()), app)
    while (typed := out.ask("Type its number and press Enter [1]:").lower().rstrip(".)")) not in answers:
        out.say(f"Choose from 1 to {len(apps) + 1}.")
    return answers[typed]


def dragged_folder(typed: str) -> Path | None:
    """Terminals put quotes or backslashes around the spaces of what is dropped on them."""
    spellings = [typed, typed.removeprefix("& ").strip("\"'")]
    if not WINDOWS:
        with contextlib.suppress(ValueError):
            spellings.append(" ".join(shlex.split(typed)))
    folders = (Path(os.path.expanduser(each)) for each in spellings if each)
    return next((folder for folder in folders if os.path.isdir(folder)), None)


def _folder_of(app: App, out: Output) -> Path | None:
    from ai_rocm.apps.library import recognise

    if app.repository:
        out.say(f"\nPress Enter to download {app.title}.")
        question = "Or if you have it already, drag its folder here first:"
    else:
        out.say(f"\nai-rocm does not download {app.title} itself: get it from its website, and unpack it.")
        question = "Drag its folder here and press Enter, or only Enter for PyTorch alone:"
    while typed := out.ask(question):
        if (folder := dragged_folder(typed)) is None:
            out.say("That is not a folder. A zip file must be unpacked first.")
            continue
        # Unpacking a zip often gives a folder within a folder.
        for inner in (folder, *sorted(folder.glob("*/"))):
            if not app.recognise or recognise(inner, {app.name: app}):
                return inner.absolute()
        out.say(f"That is not {app.title}'s folder, which holds {app.recognise[0]}.")
    return None


def _wanted(out: Output) -> list[str]:
    """The arguments of the command that installs it."""
    # A bundle holds one thing, and there may be no network for another.
    app = None if bundle_around_us() else _chosen_app(out)
    if app and app.package:
        return ["app", "install", app.name]
    if app and (folder := _folder_of(app, out)):
        return ["app", "install", str(folder), "--app", app.name]
    return ["app", "install", app.name] if app and app.repository else ["install"]


def _offer_shortcuts(out: Output) -> None:
    question = f"\nAdd ai-rocm to {MENU} and to PATH, so that you can find it again?"
    if read_made() is None and out.confirm(question, default=True, unattended=False):
        upkeep.turn_on(detect_shell().kind)
    out.say()


def _install(arguments: list[str], general: argparse.Namespace, out: Output) -> int:
    flags = [f"--{name}" for name in ("json", "events", "yes", "quiet") if getattr(general, name)]
    command, args = parse([*arguments, *flags])
    return guarded(lambda: command.run(args, out), out)


def run(args: argparse.Namespace, out: Output) -> int:
    if not out.interactive:
        return _install(["install"], args, out)
    arguments = _wanted(out)
    _offer_shortcuts(out)
    if running_shell():
        return _install(arguments, args, out)
    # After a double click there is no prompt to return to, so this window becomes one.
    put_command_on_path()
    out.commands.prompt_follows = True
    if _install(arguments, args, out) == 0 and out.commands.prefix:
        open_prompt(out.commands.prefix, out)
    else:
        out.status("\nThis window stays open, so that you can type the commands above.")
        launch(home(), [detect_shell().program], env=os.environ)
    return 0
