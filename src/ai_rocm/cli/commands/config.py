"""`ai-rocm config`: show, save, import and forget settings."""

from __future__ import annotations

import argparse
import os

from ai_rocm.cli.in_project import aim_at_project
from ai_rocm.cli.options import add_choice_options, add_environment_options, user_path, word
from ai_rocm.cli.output import Output
from ai_rocm.cli.settings_target import describe, facts_from, installed_prefix
from ai_rocm.errors import BadInput
from ai_rocm.operations import settings
from ai_rocm.operations.settings import Edit, Scope
from ai_rocm.progress import counted
from ai_rocm.settings import measured, miopen_files
from ai_rocm.settings.activation import plan_for
from ai_rocm.settings.listing import Row, matches, rows_for
from ai_rocm.settings.policy import ORIGINS
from ai_rocm.settings.values import AMD_MIRROR, OWN_SETTINGS, PROFILE, shown

EXAMPLES = (
    "ai-rocm config",
    "ai-rocm config list winograd",
    "ai-rocm config profile inference",
    "ai-rocm config set MIOPEN_FIND_MODE fast",
    "ai-rocm config set HF_HOME D:/models --custom",
    "ai-rocm config set amd-mirror https://mirror.example.com",
    "ai-rocm config import webui-user.bat",
)
_ACTIONS = """

  list [WORD ...]   show what is set, or search all settings (the default)
  set NAME VALUE    save a setting
  unset NAME ...    forget saved settings
  profile [NAME]    show the profile, or switch to training or inference
  import FILE       take over the variables of a .bat, .ps1, .sh or .env file
                    (it is never run), or SD.Next's rocm.json
  reset             go back to the defaults; amd-mirror and models stay
  delete            delete the settings file, and offer to clear MIOpen's db"""
_ORIGINS = {
    **ORIGINS,
    **{source: f"found on this machine by `{command}`" for source, command in measured.COMMANDS.items()},
    "default": "ai-rocm's default",
    "inherited": "from your own environment",
    "removed": "yours is removed: see `ai-rocm env`",
    "unset": "",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = f"{parser.description}{_ACTIONS}"
    parser.usage = "%(prog)s [ACTION] [ARGUMENT ...] [OPTIONS]"
    add = parser.add_argument
    add(
        "action",
        nargs="?",
        default="list",
        type=word,
        choices=list(_HANDLERS),
        metavar="ACTION",
        help="as above",
    )
    add("words", nargs="*", metavar="ARGUMENT", help="what the action takes")
    add("-g", "--global", dest="is_global", action="store_true", help="change the file for all environments")
    add("--custom", action="store_true", help="set, import: also save variables that ai-rocm does not know")
    add("--dry-run", action="store_true", help="import: show what would be kept, and save nothing")
    add("--all", action="store_true", help="list: also show what is not set")
    add("--clear-db", action="store_true", help="delete: clear MIOpen's db and cache too, unasked")
    add_environment_options(parser)
    add_choice_options(parser)
    # Plain parsing gives the arguments to nobody once an option stands before them, as in `set -g A B`.
    parser.parse_args = parser.parse_intermixed_args  # type: ignore[method-assign]


def _expect(args: argparse.Namespace, usage: str, holds: bool) -> None:
    if not holds:
        raise BadInput(
            f"`config {args.action}` takes {usage or 'no arguments'}",
            hint="Put quotes around a value with spaces. `ai-rocm config --help` has examples.",
        )


def _whose(scope: Scope) -> str:
    return "for all environments" if scope.is_global else f"for {scope.facts.prefix.name}"


def _report(out: Output, edit: Edit, text: str, *, applies: bool = True, **more: object) -> None:
    if out.as_json:
        values = {name: shown(name, value) for name, value in edit.saved.items()}
        out.json({"file": str(edit.scope.file), "set": values, "unset": list(edit.removed), **more})
    else:
        out.say(text)
        if applies and {*edit.saved, *edit.removed} - {AMD_MIRROR}:
            out.status(
                "It takes effect when you next activate, or start a program without activating.", "dim"
            )
    for warning in edit.warnings:
        out.warn(warning)


def _report_removal(out: Output, edit: Edit, otherwise: str) -> None:
    text = f"Removed {', '.join(edit.removed)}" if edit.removed else otherwise
    _report(out, edit, f"{text} {_whose(edit.scope)}.")


def _show(out: Output, row: Row, in_detail: bool) -> None:
    variable = row.variable
    state = "not set" if row.value is None else row.value
    if variable.is_solver and row.origin in ORIGINS and row.value is None:
        state = "on"
    notes = filter(None, [_ORIGINS[row.origin], "" if row.available else "this card cannot run it"])
    out.say(f"{variable.name} = {state}" + "".join(f" ({note})" for note in notes), "bold")
    out.say(variable.help, indent=4)
    if found := row.measured:
        driver = f", driver {found.driver}" if found.driver else ""
        out.say(f"With {found.release}{driver}: {found.reason.rstrip('.')}.", "dim", indent=4)
    if in_detail:
        out.fields([(" or ".join(key.split()), text) for key, text in variable.values.items()], indent=6)
        limits = [", ".join(part) for part in (variable.dtypes, variable.directions) if part]
        values = [] if variable.values else [variable.allowed]
        if details := "; ".join([*values, *limits]):
            out.say(details, "dim", indent=4)


def _as_json(row: Row) -> dict[str, object]:
    return {
        "name": row.variable.name,
        "value": row.value,
        "origin": row.origin,
        "available": row.available,
        "allowed": row.variable.allowed,
        "help": row.variable.help,
    }


def _list(args: argparse.Namespace, out: Output, scope: Scope) -> None:
    plan = plan_for(scope.facts)
    rows = [row for row in rows_for(scope.facts, plan, os.environ) if matches(row.variable, args.words)]
    if args.json:
        found = [setting._asdict() for setting in plan.measured]
        out.json({"file": str(scope.file), "settings": list(map(_as_json, rows)), "measured": found})
    elif not rows:
        out.say(f"No setting matches {' '.join(args.words)!r}. `ai-rocm config list --all` shows them all.")
    else:
        everything = args.all or args.words
        listed = [
            row for row in rows if everything or row.origin != "unset" or row.variable.name in OWN_SETTINGS
        ]
        out.fields([("For", describe(scope.facts)), ("File", str(scope.file))], indent=0)
        out.say()
        for row in listed:
            _show(out, row, in_detail=bool(args.words))
        if not everything:
            out.status(
                f"\n{len(rows) - len(listed)} more are not set: add --all, or a word to search for.", "dim"
            )
    out.notify(*plan.problems, *plan.cautions, *plan.notes)


def _store(out: Output, scope: Scope, name: str, typed: str, *, custom: bool = False) -> None:
    edit = settings.set_setting(scope, name, typed, custom=custom)
    ((name, value),) = edit.saved.items()
    _report(out, edit, f"Saved {name} = {shown(name, value)} {_whose(edit.scope)}.")


def _set(args: argparse.Namespace, out: Output, scope: Scope) -> None:
    words = args.words[0].split("=", 1) if len(args.words) == 1 else args.words
    _expect(args, "a name and a value", len(words) == 2)
    _store(out, scope, *words, custom=args.custom)


def _unset(args: argparse.Namespace, out: Output, scope: Scope) -> None:
    _expect(args, "one name or more", bool(args.words))
    _report_removal(out, settings.unset_settings(scope, args.words), "That was not saved")


def _profile(args: argparse.Namespace, out: Output, scope: Scope) -> None:
    _expect(args, "training or inference", len(args.words) <= 1)
    if args.words:
        _store(out, scope, PROFILE, args.words[0])
        return
    rows = rows_for(scope.facts, plan_for(scope.facts), os.environ)
    row = next(row for row in rows if row.variable.name == PROFILE)
    if args.json:
        out.json({"profile": row.value})
    else:
        _show(out, row, in_detail=True)


def _import(args: argparse.Namespace, out: Output, scope: Scope) -> None:
    _expect(args, "the path of one file", len(args.words) == 1 and bool(args.words[0].strip()))
    edit = settings.import_settings(scope, user_path(args.words[0]), custom=args.custom, dry_run=args.dry_run)
    if edit.dropped and not args.json:
        for reason in dict.fromkeys(edit.dropped.values()):
            out.say(f"Dropped, because {reason}:", "bold")
            for name in (name for name, why in edit.dropped.items() if why == reason):
                out.say(name, indent=2)
        out.say()
    saves, drops = ("Would save", "drop") if args.dry_run else ("Saved", "dropped")
    lines = [
        f"{saves} {counted(len(edit.saved), 'setting')} {_whose(scope)}, and {drops} {len(edit.dropped)}."
    ]
    lines += (f"{name} = {shown(name, value)}" for name, value in edit.saved.items())
    _report(out, edit, "\n  ".join(lines), applies=not args.dry_run, dropped=edit.dropped)


def _reset(args: argparse.Namespace, out: Output, scope: Scope) -> None:
    _expect(args, "", not args.words)
    _report_removal(out, settings.reset_settings(scope), "Nothing was saved")


def _delete(args: argparse.Namespace, out: Output, scope: Scope) -> None:
    _expect(args, "", not args.words)
    text = f"Deleted {scope.file}." if scope.file.exists() else f"There is no file {scope.file}."
    edit = settings.delete_settings(scope)
    if edit.moved_to:
        text = f"The file could not be read, so it was moved to {edit.moved_to}."
    cleared = None
    question = "Also clear MIOpen's search results and compiled kernels? The next run will be slower."
    if scope.installed and scope.facts.backend == "rocm":
        wanted = args.clear_db or out.confirm(question, default=False, unattended=False)
        if wanted and (cleared := miopen_files.clear(scope.facts.prefix)):
            text += f"\nCleared {cleared}."
        elif not wanted:
            text += "\nMIOpen's search results and compiled kernels are kept: --clear-db clears them."
    _report(out, edit, text, cleared=cleared and str(cleared))


_HANDLERS = {
    "list": _list,
    "set": _set,
    "unset": _unset,
    "profile": _profile,
    "import": _import,
    "reset": _reset,
    "delete": _delete,
}


def run(args: argparse.Namespace, out: Output) -> int:
    if args.dry_run and args.action != "import":
        raise BadInput(f"`config {args.action}` has no --dry-run", hint="Only `config import` has.")
    aim_at_project(args, out)
    prefix = installed_prefix(args)
    scope = Scope(facts_from(args, prefix), prefix is not None, args.is_global or prefix is None)
    _HANDLERS[args.action](args, out, scope)
    return 0
