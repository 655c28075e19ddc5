"""What `ai-rocm app run` starts, and where."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ai_rocm.apps.extensions import fingerprints, read_extensions
from ai_rocm.apps.installed import InstalledApp, is_current
from ai_rocm.apps.launching import command_for, filled_in, mask_overrides, misplaced
from ai_rocm.apps.library import rules_for
from ai_rocm.apps.needs import AppSource, read_needs
from ai_rocm.apps.rules import App, Rules
from ai_rocm.apps.shared_models import models_arguments, models_folder
from ai_rocm.environment.receipt import read_receipt
from ai_rocm.errors import AiRocmError, BadInput, Notice
from ai_rocm.layout import lock_in
from ai_rocm.locks.model import read_lock
from ai_rocm.operations.apps.code import settle
from ai_rocm.operations.apps.lookup import check_attached, required_app, source_of, usable_apps
from ai_rocm.progress import SILENT
from ai_rocm.settings import masks

Warn = Callable[[Notice], object]


class AppStart(NamedTuple):
    prefix: Path
    folder: Path | None
    rules: Rules
    words: list[str]
    app: App
    extensions: Mapping[str, str] | None  # the fingerprints of all, where some must be taken in first

    def command(self, env: Mapping[str, str]) -> list[str]:
        return filled_in(self.words, env)

    def cautions(self, env: Mapping[str, str]) -> list[Notice]:
        mask = env.get(masks.HIP, "")
        reason = f"counts all devices, hidden ones too, and your card is number {mask} among them"
        return [
            Notice("mask-overwritten", f"{option} {reason}. Leave it out: the card is chosen already.")
            for option in mask_overrides(self.app, self.words, mask)
        ]


def _new_extensions(
    installed: InstalledApp, found: Mapping[str, str], warn: Warn
) -> Mapping[str, str] | None:
    """All of them, if any is new or changed. One that is merely gone can wait for the next install."""
    setup, remedy = installed.setup, f"`ai-rocm app install {installed.prefix.name}`"
    if setup is None:
        return None
    differing = dict(found.items() - setup.extensions.items())
    if differing.items() - setup.passed_over.items():
        return found
    if differing:
        names = ", ".join(sorted(differing))
        warn(Notice("extension-waiting", f"The packages of {names} are not installed. {remedy} adds them."))
    if names := ", ".join(sorted(found.keys() & setup.left_out.keys())):
        warn(Notice("extension-left-out", f"The packages of {names} are left out. {remedy} says why."))
    return None


def _present_state(
    source: AppSource, installed: InstalledApp, warn: Warn
) -> tuple[Rules, Mapping[str, str] | None]:
    """The rules, and `AppStart.extensions`. Warns if the app asks for other packages now; it still starts."""
    lock = read_lock(lock_in(installed.prefix))
    try:
        rules, needs = read_needs(source, lock.platform, lock.backend)
    except BadInput as error:
        warn(Notice("app-unreadable", error.summary))
        return rules_for(source.app, lock.platform, lock.backend), None
    also = installed.setup.also if installed.setup else ()
    found = fingerprints(read_extensions(source.app, source.roots, also, lock.platform, needs))
    extensions = _new_extensions(installed, found, warn)
    if extensions is None and not is_current(installed.setup, needs, lock):
        update = f"ai-rocm app install {installed.prefix.name}"
        message = f"The requirements of {source.app.title} have changed. `{update}` follows them."
        warn(Notice("app-changed", message))
    return rules, extensions


def _check_startable(source: AppSource, prefix: Path) -> None:
    receipt = read_receipt(prefix)
    if receipt is None or not receipt.complete:
        hint = f"Run `ai-rocm repair --name {prefix.name}`."
        raise AiRocmError(f"The install of {prefix.name} did not finish", hint=hint)
    check_attached(source, prefix)


def _for_models(app: App, prefix: Path, arguments: Sequence[str], warn: Warn) -> list[str]:
    if (folder := models_folder(prefix)) is None:
        return []
    if not os.path.isdir(folder):
        message = f"The models folder {folder} is not there. Connect its drive, or set `models` anew."
        warn(Notice("models-missing", message))
        return []
    return models_arguments(app, folder, prefix, arguments)


def plan_start(name: str, entry: str | None, arguments: Sequence[str], warn: Warn) -> AppStart:
    installed = required_app(name)
    for notice in settle(installed.prefix, SILENT):
        warn(notice)
    source = source_of(installed, usable_apps([installed.app], warn))
    _check_startable(source, installed.prefix)
    rules, extensions = _present_state(source, installed, warn)
    rules = rules._replace(
        arguments=(*_for_models(source.app, installed.prefix, arguments, warn), *rules.arguments)
    )
    words = command_for(rules, installed.setup.launch if installed.setup else (), entry, arguments)
    for path in misplaced(arguments, source.checkout) if source.checkout else ():
        message = f"The app starts in {source.checkout}, so it will not find {path}. Give the whole path."
        warn(Notice("path-misplaced", message))
    return AppStart(installed.prefix, source.checkout, rules, words, source.app, extensions)
