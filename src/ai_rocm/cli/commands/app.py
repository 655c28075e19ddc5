"""`ai-rocm app`: get an app with an environment of its own; start, update, extend or remove it."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ai_rocm.cli.hardware_changes import follow_hardware
from ai_rocm.cli.installing import add_install_options
from ai_rocm.cli.options import add_choice_options, filled, user_path, word
from ai_rocm.cli.output import Output
from ai_rocm.cli.parser import Parser
from ai_rocm.errors import BadInput
from ai_rocm.redact import mask

EXAMPLES = (
    "ai-rocm app install comfyui",
    "ai-rocm app run comfyui",
    "ai-rocm app extend comfyui https://example.org/someone/nodes",
    "ai-rocm app update comfyui",
    "ai-rocm app run onetrainer train -- --config-path lora.json",
    "ai-rocm app list",
)


class _Action(Parser):
    """Everything after `--` is the app's, even what looks like an option of ours."""

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        words = list(args or ())
        if self.get_default("passed") is None:
            return super().parse_known_args(words, namespace)
        end = words.index("--") if "--" in words else len(words)
        parsed, rest = super().parse_known_args(words[:end], namespace)
        if rest:
            raise BadInput(
                f"ai-rocm has no use for {' '.join(rest)}", hint="The app's own arguments go after `--`."
            )
        parsed.passed = words[end + 1 :]
        return parsed, rest


def _add_install(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("target", metavar="APP", help="a name from `ai-rocm app list`, a git address, or the app's folder")
    add(
        "--into", type=user_path, metavar="DIR", help="fetch it into this folder (default: in ~/ai-rocm-apps)"
    )
    add("--revision", type=filled, metavar="NAME", help="fetch this branch or tag")
    add("--upgrade", action="store_true", help="take the newest versions that the app allows")
    add("--app", type=word, metavar="NAME", help="use this app's rules, as for a fork")
    add(
        "-r",
        "--requirements",
        action="append",
        default=[],
        metavar="FILE",
        help="read this file in place of the usual ones; repeatable",
    )
    text = 'also read the files that match, such as "plugins/*/requirements.txt"; repeatable'
    add("--also", type=filled, action="append", default=[], metavar="PATTERN", help=text)
    add("--launch", metavar="COMMAND", help='what `app run` starts, such as "main.py --listen"')
    add("--bundle", type=filled, metavar="PATH", help="take the packages from this bundle of the app")
    add("-o", "--output", type=user_path, metavar="FILE", help="write the lock here, and install nothing")
    add("--redetect", action="store_true", help="choose the backend and the card anew")
    add_install_options(parser)
    where = parser.add_argument_group("Which environment").add_mutually_exclusive_group().add_argument
    where("-n", "--name", type=filled, help="by name (default: the app's)")
    where("-p", "--prefix", type=user_path, metavar="DIR", help="by folder")
    add_choice_options(parser)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", prog=parser.prog, parser_class=_Action)

    def action(name: str, summary: str, usage: str) -> argparse.ArgumentParser:
        return actions.add_parser(
            name, help=summary, description=f"{summary.capitalize()}.", usage=f"%(prog)s {usage}"
        )

    def on_installed(name: str, summary: str, usage: str) -> argparse.ArgumentParser:
        added = action(name, summary, usage)
        added.add_argument("target", metavar="NAME", help="the app's name, or its environment's")
        return added

    _add_install(action("install", "get an app, and make its environment", "[OPTIONS] APP"))
    start = on_installed("run", "start an installed app", "NAME [ENTRY] [-- ARGUMENT ...]")
    start.add_argument(
        "entry", nargs="?", type=word, metavar="ENTRY", help="which of its programs (default: the first)"
    )
    start.set_defaults(passed=[])
    update = on_installed("update", "move its code, extensions and packages to the newest", "[OPTIONS] NAME")
    update.add_argument("--upgrade", action="store_true", help="also take newer packages than it demands")
    add_install_options(update)
    extend = on_installed("extend", "add extensions, such as custom nodes", "[OPTIONS] NAME URL [URL ...]")
    extend.add_argument("addresses", nargs="+", type=filled, metavar="URL", help="an extension's git address")
    extend.set_defaults(upgrade=False)
    add_install_options(extend)
    on_installed("remove", "delete its environment, and keep its folder and models", "[OPTIONS] NAME")
    action("list", "show the known and the installed apps", "[OPTIONS]")


def _follow_extensions(prefix: Path, extensions: Mapping[str, str], out: Output) -> None:
    from ai_rocm.operations.apps.following import follow_extensions

    out.status("An extension is new or has changed, so its packages are installed first.")
    with out.progress() as progress:
        notices = follow_extensions(prefix, extensions, progress)
    out.notify(*notices)


def _remove(args: argparse.Namespace, out: Output) -> int:
    from ai_rocm.cli.commands import remove
    from ai_rocm.operations.apps.lookup import required_app

    installed = required_app(args.target)
    args.name, args.prefix = None, installed.prefix
    status = remove.run(args, out)
    if os.path.isdir(installed.checkout):
        out.say(f"Its own folder stays, with your models and outputs: {installed.checkout}")
    return status


def _run(args: argparse.Namespace, out: Output) -> int:
    from ai_rocm.apps.launching import variables_for
    from ai_rocm.cli.running import diagnosis
    from ai_rocm.operations.apps.starting import plan_start
    from ai_rocm.running.launch import launch

    start = plan_start(args.target, args.entry, args.passed, out.notify)
    # A program that calls main() with arguments of its own expects it to return.
    started_for_this = {"app", "run", args.target} <= set(sys.argv[1:])
    follow_hardware(start.prefix, out)
    if start.extensions:
        _follow_extensions(start.prefix, start.extensions, out)
    env = variables_for(start.prefix, start.rules)
    out.notify(*start.cautions(env))
    return launch(
        start.prefix,
        start.command(env),
        env=env,
        cwd=start.folder,
        replace_process=started_for_this,
        on_failure=diagnosis(start.prefix, out),
    )


def _list(args: argparse.Namespace, out: Output) -> int:
    from ai_rocm.apps.installed import installed_apps
    from ai_rocm.apps.library import own_folder
    from ai_rocm.apps.rules import TESTED
    from ai_rocm.operations.apps.lookup import usable_apps

    apps = sorted(usable_apps((), out.notify).values(), key=lambda app: app.name)
    installed = installed_apps()
    if args.json:
        known = [
            {
                **{field: getattr(app, field) for field in ("name", "title", "tested", "tested_on")},
                "package": app.package or None,
                "repository": mask(app.repository) or None,
                "entries": list(app.rules.launch),
            }
            for app in apps
        ]
        here = [
            {"app": each.app, "prefix": str(each.prefix), "checkout": each.checkout or None}
            for each in installed
        ]
        out.json({"apps": known, "installed": here})
        return 0
    by_name = {app.name: app for app in apps}
    for name in sorted({*by_name, *(each.app for each in installed)}):
        rows = []
        if app := by_name.get(name):
            way = "" if app.package or app.repository else ", from a folder of yours"
            out.say(f"{name}: {app.title}{way}", "bold")
            rows += [("Entries", ", ".join(app.rules.launch) or "none"), ("Tested", TESTED[app.tested])]
        else:
            out.say(f"{name}: by the general rules", "bold")
        for each in installed:
            if each.app == name:
                origin = f", from {each.checkout}" if each.checkout else ""
                rows.append(("Installed", f"as {each.prefix.name}{origin}"))
        out.fields(rows)
    out.say("\n`ai-rocm app install NAME` gets one. For any other app, give its git address or its folder.")
    out.say(f"Rules of your own go in {own_folder()}.", "dim")
    return 0


def run(args: argparse.Namespace, out: Output) -> int:
    if args.action in ("install", "update", "extend"):
        from ai_rocm.cli.app_install import extend_app, install_app, update_app

        return {"install": install_app, "update": update_app, "extend": extend_app}[args.action](args, out)
    return {"run": _run, "remove": _remove}.get(args.action, _list)(args, out)
