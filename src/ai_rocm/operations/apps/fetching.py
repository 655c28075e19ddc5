"""Getting code: an app by its name or address, an extension, and the newest commits of both."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from ai_rocm.apps import checkout
from ai_rocm.apps.extensions import enabled_folders
from ai_rocm.apps.installed import Move
from ai_rocm.apps.library import recognise
from ai_rocm.apps.needs import AppSource
from ai_rocm.apps.rules import App, app_name
from ai_rocm.errors import AiRocmError, BadInput, Notice
from ai_rocm.files import link_or_copy
from ai_rocm.operations.apps.code import Coming
from ai_rocm.operations.apps.lookup import AppWords, find_installed, usable_apps
from ai_rocm.progress import Progress
from ai_rocm.solving import git
from ai_rocm.solving.git_addresses import public_address
from ai_rocm.solving.scratch import scratch_folder


class Download(NamedTuple):
    address: str
    folder: Path
    revision: str = ""
    app: App | None = None  # where it was asked for by name


def apps_folder() -> Path:
    """Apart from ai-rocm's home, which users delete to start afresh: models and pictures collect here."""
    return Path.home() / "ai-rocm-apps"


def is_address(typed: str) -> bool:
    return re.match(r"(git\+)?(https?|ssh|git|file)://|[\w.-]+@[\w.-]+:", typed, re.IGNORECASE) is not None


def _cleaned(typed: str) -> str:
    """Also as it is copied from a browser."""
    return re.split(r"[?#](?!.*@)", typed.strip().strip('"').removeprefix("git+"))[0].rstrip("/")


def _folder_name(address: str) -> str:
    name = re.split(r"[/:]", address)[-1].removesuffix(".git")
    return re.sub(r"[^\w.-]+", "-", unquote(name)).strip(".-") or "app"


def download_for(words: AppWords, into: Path | None, revision: str) -> Download | None:
    """None where the words mean something that is here already."""
    typed = words.typed.strip().strip('"')
    app = None if is_address(typed) else usable_apps(None, lambda _: None).get(app_name(typed))
    if app and not into:
        installed = find_installed(typed)
        is_installed = installed and os.path.isdir(installed.checkout)
        app = None if is_installed or os.path.isdir(typed) else app
    if not (is_address(typed) or (app and app.repository and re.fullmatch(r"[\w. -]+", typed))):
        if into or revision:
            raise BadInput(
                f"Nothing is downloaded for {typed}, so --into and --revision do not apply",
                hint="Give a git address, or for a second copy of a known app, its name and --into.",
            )
        return None
    address = _cleaned(app.repository if app else typed)
    return Download(
        address, Path(os.path.realpath(into or apps_folder() / _folder_name(address))), revision, app
    )


def _same(address: str) -> str:
    return public_address(_cleaned(address)).lower().removesuffix(".git")


def _is_there(download: Download, hint: str) -> bool:
    """An earlier run may have fetched it, and then failed. Anything else in its place stays."""
    folder, app = download.folder, download.app
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return False
    is_same = checkout.is_checkout(folder) and _same(checkout.address(folder)) == _same(download.address)
    if not (is_same or (app and recognise(folder, {app.name: app}))):
        raise BadInput(f"{folder} holds something else", hint=hint, code="foreign-folder")
    if download.revision:
        hint = "Leave out --revision to install it as it is, or name another folder with --into."
        raise BadInput(f"{folder} has this app already", hint=hint)
    return True


@contextmanager
def _scratch() -> Iterator[Path]:
    with scratch_folder() as folder:
        yield Path(os.path.realpath(folder))


def _get(download: Download, target: Path, progress: Progress) -> None:
    where = (
        f"into {target}" if target == download.folder else f"for a look (it would go into {download.folder})"
    )
    progress.step(f"Fetching {public_address(download.address)} {where}")
    with checkout.arriving(target) as staged:
        git.check_out(download.address, download.revision, staged)


@contextmanager
def downloaded(
    download: Download, words: AppWords, progress: Progress, *, keep: bool, offline: bool
) -> Iterator[AppWords]:
    """The words, with the checkout's folder for the name or the address."""
    with _scratch() as scratch:
        folder = download.folder
        if not _is_there(download, "Name another folder with --into."):
            if offline:
                hint = "Leave out --offline, or bring the app's folder and give that."
                raise BadInput("Fetching the app needs the network", hint=hint)
            folder = folder if keep else scratch / folder.name
            _get(download, folder, progress)
        yield words._replace(typed=str(folder), rules=words.rules or (download.app and download.app.name))


def extension_downloads(source: AppSource, addresses: Sequence[str]) -> list[Download]:
    if not (source.checkout and source.app.extensions):
        raise BadInput(
            f"No rule says where {source.app.title} keeps its extensions",
            hint="Put it in place, and name its requirements with `ai-rocm app install --also FILE`.",
        )
    folder = source.checkout / source.app.extensions
    if wrong := [typed for typed in addresses if not is_address(typed.strip().strip('"'))]:
        hint = f"It begins with https://. One that you have already goes into {folder}."
        raise BadInput(f"{public_address(wrong[0])} is not a git address", hint=hint)
    return [Download(address, folder / _folder_name(address)) for address in map(_cleaned, addresses)]


@contextmanager
def extended(
    source: AppSource, downloads: Sequence[Download], progress: Progress, *, keep: bool
) -> Iterator[Coming]:
    with _scratch() as scratch:
        for download in downloads:
            if not _is_there(download, "Rename or delete that folder, then run this again."):
                aside = scratch / source.app.extensions / download.folder.name
                _get(download, download.folder if keep else aside, progress)
        yield Coming(None if keep else scratch)


def _checked_moves(root: Path, folder: str) -> list[Move]:
    moves = checkout.moves_to(root, folder, checkout.newest(root / folder))
    for move in moves:
        checkout.check_move(root, move)
    return moves


@contextmanager
def updated(source: AppSource, progress: Progress, warn: Callable[[Notice], object]) -> Iterator[Coming]:
    """Nothing in the checkout changes. An extension that cannot move stays, and stops nothing."""
    root = source.checkout
    if root is None:
        yield Coming()
        return
    progress.step(f"Asking what is new in {source.app.title}")
    moves, parts = [], dict[str, str]()
    if checkout.is_checkout(root):
        moves, parts = _checked_moves(root, "."), checkout.submodules(root, checkout.head(root))
    else:
        warn(Notice("no-checkout", f"{root} is not a git checkout, so the app's own code stays as it is."))
    tops = ["."] if moves else []
    for folder in enabled_folders(source.app, root):
        if checkout.is_checkout(root / folder) and folder not in parts:
            try:
                found = _checked_moves(root, folder)
            except AiRocmError as error:
                warn(Notice("extension-not-updated", f"{Path(folder).name} is not updated. {error.summary}"))
            else:
                moves += found
                tops += [move.folder for move in found[:1]]
    with _scratch() as preview:
        for folder in tops:
            checkout.preview(root, folder, {move.folder: move for move in moves}, preview)
        for name in source.files if "." in tops else ():  # The user's own, which git does not track.
            if (root / name).is_file() and not (preview / name).exists() and ".." not in Path(name).parts:
                (preview / name).parent.mkdir(parents=True, exist_ok=True)
                link_or_copy(str(root / name), str(preview / name))
        yield Coming(preview, tuple(moves))
