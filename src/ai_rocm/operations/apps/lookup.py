"""What `ai-rocm app` is asked about: which app, which checkout, and which environment."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from ai_rocm.apps.installed import InstalledApp, installed_apps, installed_at
from ai_rocm.apps.library import known_apps, recognise
from ai_rocm.apps.needs import AppSource
from ai_rocm.apps.requirement_files import GENERAL_FILES
from ai_rocm.apps.rules import App, app_name
from ai_rocm.environment.receipt import read_receipt
from ai_rocm.environment.registry import find_environment
from ai_rocm.errors import AiRocmError, BadInput, Notice
from ai_rocm.prefix.new_folder import check_name


class AppWords(NamedTuple):
    """What the user said of the app and its environment."""

    typed: str  # a folder, or the name of an app or an environment
    rules: str | None = None  # the app whose rules to use
    files: tuple[str, ...] = ()  # requirement files, in place of the rules' own
    name: str | None = None
    prefix: Path | None = None
    also: tuple[str, ...] = ()  # patterns of further requirement files

    @property
    def names_environment(self) -> bool:
        return bool(self.name or self.prefix)


def usable_apps(needed: Collection[str] | None, warn: Callable[[Notice], object]) -> dict[str, App]:
    """A mistake in the rules of a `needed` app stops the command. With None, any might be the one."""

    def on_mistake(name: str, error: BadInput) -> None:
        if needed is None or name in needed:
            raise error
        warn(Notice("bad-rules", f"{error.message}, so that file is passed over: {' '.join(error.evidence)}"))

    return known_apps(on_mistake)


def source_of(installed: InstalledApp, apps: Mapping[str, App]) -> AppSource:
    app, setup = apps.get(installed.app, App(installed.app, installed.app)), installed.setup
    if setup is None:
        return AppSource(app, None)
    return AppSource(app, Path(setup.checkout) if setup.checkout else None, setup.files, setup.package)


def find_installed(word: str) -> InstalledApp | None:
    """By the environment's name or folder, else by the app's name."""
    prefix = find_environment(word) or (Path(os.path.abspath(word)) if os.path.isdir(word) else None)
    if prefix and (found := installed_at(prefix)):
        return found
    apps = installed_apps()
    fitting = [each for each in apps if each.prefix.name.lower() == word.lower()]
    fitting = fitting or [each for each in apps if each.app == app_name(word)]
    if len(fitting) > 1:
        evidence = [f"{each.prefix.name} is at {each.prefix}" for each in fitting]
        raise BadInput(
            f"{word} has several environments", evidence=evidence, hint="Give one's name or folder."
        )
    return fitting[0] if fitting else None


def required_app(word: str) -> InstalledApp:
    if found := find_installed(word.strip()):
        return found
    is_known = app_name(word) in usable_apps((), lambda _: None)
    target = app_name(word) if is_known else "FOLDER"
    raise AiRocmError(
        f"No app named {word} is installed",
        evidence=[f"{each.app} is at {each.prefix}" for each in installed_apps()],
        hint=f"Install it with `ai-rocm app install {target}`. `ai-rocm app list` shows the known apps.",
    )


def check_attached(source: AppSource, prefix: Path) -> AppSource:
    hint = f"Give its folder with `ai-rocm app install PATH --name {prefix.name}`, which needs no network."
    if source.checkout is None and not (source.app.package or source.package):
        raise AiRocmError(
            f"The environment {prefix.name} does not know where {source.app.title} is", hint=hint
        )
    if source.checkout and not source.checkout.is_dir():
        raise AiRocmError(f"{source.app.title} is no longer at {source.checkout}", hint=hint)
    return source


def words_for(prefix: Path) -> AppWords:
    """Those that mean the app of this environment, whatever folders lie around."""
    return AppWords("", prefix=prefix)


def _from_checkout(checkout: Path, forced: str | None, apps: Mapping[str, App]) -> AppSource:
    if forced and app_name(forced) not in apps:
        raise BadInput(f"There are no rules for {forced!r}", hint="`ai-rocm app list` shows the names.")
    if app := apps[app_name(forced)] if forced else recognise(checkout, apps):
        return AppSource(app, checkout)
    name = app_name(checkout.name)
    # A user's rules need no `recognise` when they bear the folder's name. A mere namesake of ours gets none.
    if name in apps and not (apps[name].recognise or apps[name].package):
        return AppSource(apps[name], checkout)
    return AppSource(App(f"{name}-checkout" if name in apps else name, checkout.name), checkout)


def _by_name(typed: str, apps: Mapping[str, App]) -> AppSource | None:
    match = re.fullmatch(r"([\w.-]+)\s*([\[<>=!~].*)?", typed)
    app = apps.get(app_name(match[1])) if match else None
    if not (match and app and app.package):
        return None
    project = re.split(r"[\s\[<>=!~]", app.package)[0]
    return AppSource(app, None, package=project + match[2] if match[2] else "")


def _own_environment(source: AppSource, words: AppWords) -> Path | None:
    """None for a new one."""
    if words.names_environment:
        return find_environment(words.name, words.prefix)
    apps, place = installed_apps(), str(source.checkout or "")
    same = [each for each in apps if each.setup and each.setup.checkout == place]
    same = [each for each in same if source.checkout or each.app == source.app.name]
    waiting = [each for each in apps if each.app == source.app.name and not each.setup]
    if fitting := same or waiting:
        return next((each for each in fitting if each.prefix.name == source.app.name), fitting[0]).prefix
    return find_environment(source.app.name)


def _check_environment(
    source: AppSource, prefix: Path, installed: InstalledApp | None, *, named: bool
) -> None:
    hint = "An app gets an environment of its own: choose another with --name."
    if installed is None:
        if read_receipt(prefix):
            raise BadInput(f"The environment {prefix.name} exists, and is not an app's", hint=hint)
        return
    checkout = installed.checkout
    if checkout and checkout == str(source.checkout):
        return
    if installed.app != source.app.name and (installed.setup or not named):
        raise BadInput(f"The environment {prefix.name} belongs to {installed.app}", hint=hint)
    if checkout and not named and os.path.isdir(checkout):
        raise BadInput(
            f"The environment {prefix.name} belongs to another checkout",
            evidence=[checkout],
            hint=f"Choose a new one with --name, or move this one over with --name {prefix.name}.",
        )


def _named(words: AppWords, apps: Mapping[str, App]) -> tuple[AppSource, Path | None]:
    """With the environment, if that is what was named."""
    typed = words.typed.strip().strip('"')
    if not typed and words.prefix and (own := installed_at(words.prefix)):
        return check_attached(source_of(own, apps), own.prefix), own.prefix
    folder = Path(os.path.realpath(os.path.expanduser(typed)))
    # InvokeAI keeps its models in a folder of its name, which is no checkout.
    is_project = any((folder / name).is_file() for name in GENERAL_FILES)
    if not is_project and (source := _by_name(typed, apps)):
        return source, None
    if typed and folder.is_dir():
        return _from_checkout(folder, words.rules, apps), None
    if typed and (found := find_installed(typed)) and found.setup:
        source = source_of(found, apps)
        if words.rules and source.checkout:
            source = _from_checkout(source.checkout, words.rules, apps)
        return source, found.prefix
    names = ", ".join(name for name, app in apps.items() if app.package or app.repository)
    raise BadInput(
        f"{typed or 'An empty path'} is not a folder",
        hint=f"Give the app's folder or its git address. These need only their name: {names}.",
    )


def _file(typed: str, checkout: Path) -> str:
    """Relative to the checkout, also when it was typed relative to here."""
    if (checkout / typed).is_file() or not os.path.isfile(typed):
        return typed
    path = Path(os.path.realpath(typed))
    return str(path.relative_to(checkout) if path.is_relative_to(checkout) else path)


def look_up(words: AppWords, *, installing: bool, upgrade: bool) -> tuple[AppSource, Path | None]:
    """The app, and its environment if there is one. What an earlier install was told still holds."""
    apps = usable_apps(None, lambda _: None)
    source, prefix = _named(words, apps)
    if prefix is None or words.names_environment:
        prefix = _own_environment(source, words)
    if prefix is None:
        check_name(words.name or source.app.name)
    installed = installed_at(prefix) if prefix else None
    if prefix and installing:
        _check_environment(source, prefix, installed, named=words.names_environment)
    if installed and (setup := installed.setup):
        if setup.checkout == str(source.checkout) and not words.rules:
            source = source._replace(app=apps.get(setup.app, source.app))
        if setup.app == source.app.name:
            package = "" if upgrade else setup.package
            source = source._replace(files=setup.files, package=source.package or package)
    if not words.files:
        return source, prefix
    if source.checkout is None:
        raise BadInput(
            f"{source.app.title} has no checkout to take --requirements from", hint="Leave it out."
        )
    return source._replace(files=tuple(_file(text, source.checkout) for text in words.files)), prefix
