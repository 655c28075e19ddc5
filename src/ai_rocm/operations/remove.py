"""Deleting an environment: its packages and our files, and nothing that the user put beside them."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

from ai_rocm.environment.installed import conda_files, distributions_at, installed_conda
from ai_rocm.environment.model import Environment
from ai_rocm.environment.receipt import Receipt, receipt_path, write_receipt
from ai_rocm.environment.registry import forget, is_tool_prefix
from ai_rocm.errors import BadInput
from ai_rocm.files import empty_trash, is_link, long_path, remove_tree
from ai_rocm.layout import STATE_FILES, trash
from ai_rocm.prefix.change_lock import exclusive, finish_interrupted
from ai_rocm.prefix.changes import Change
from ai_rocm.prefix.contents import recovered_contents
from ai_rocm.prefix.deleting import delete_files, uninstall
from ai_rocm.prefix.guard import remove_guard
from ai_rocm.prefix.staging import DEVEL_TREE
from ai_rocm.progress import Progress
from ai_rocm.settings import miopen_files

# Made by py-rattler and uv, and listed in no package.
_UNLISTED_FILES = ("CACHEDIR.TAG", ".lock", ".guard", "conda-meta/history")
# What libraries write beside their code when they run. Left there, it would bar a new install.
_WRITTEN_BY_LIBRARIES = ("gradio/hash_seed.txt",)
_UNLISTED_FOLDERS = ("conda-meta", "__clobbers__")


class Removal(NamedTuple):
    environment: Environment
    receipt: Receipt
    changes: tuple[Change, ...]


def plan_removal(prefix: Path) -> Removal:
    contents = None if is_tool_prefix(prefix) else recovered_contents(prefix)
    if contents is None or contents.receipt is None:
        message = f"{prefix} is not an environment that ai-rocm made"
        raise BadInput(message, hint="Nothing was changed.", code="foreign-folder")
    changes = (
        Change(name, manager, found.version, None) for (manager, name), found in contents.installed.items()
    )
    return Removal(contents.environment, contents.receipt, tuple(sorted(changes)))


def _sweep(folder: Path) -> list[Path]:
    """Deletes bytecode and empty folders, and returns the rest. It follows no link."""
    with os.scandir(long_path(folder)) as listing:
        entries = list(listing)
    if any(entry.name == ".git" for entry in entries):  # A repository needs its empty folders.
        return [folder]
    left: list[Path] = []
    for entry in entries:
        if not entry.is_dir(follow_symlinks=False) or is_link(folder / entry.name):
            left.append(folder / entry.name)
        elif entry.name == "__pycache__":
            remove_tree(folder / entry.name)
        else:
            left += _sweep(folder / entry.name)
    with contextlib.suppress(OSError):
        os.rmdir(long_path(folder))
    return left


def _delete_packages(environment: Environment) -> None:
    prefix = environment.prefix
    for site in {environment.site, *prefix.glob("lib/python3.??/site-packages")}:
        uninstall(prefix, [found.path for _, found in distributions_at(site)])
        delete_files(prefix, (site / name for name in _WRITTEN_BY_LIBRARIES))
    for found in installed_conda(prefix).values():
        delete_files(prefix, (file.path for file in conda_files(found.path)))
    for folder in (*(prefix / name for name in _UNLISTED_FOLDERS), *environment.site.glob(DEVEL_TREE)):
        if not is_link(folder):
            remove_tree(folder)


def remove(removal: Removal, progress: Progress) -> list[Path]:
    """Returns the files that stay. The receipt goes last, so an interrupted removal can be run again."""
    environment, prefix = removal.environment, removal.environment.prefix
    with exclusive(progress):
        finish_interrupted(environment, progress)
        remove_tree(environment.stage)
        with contextlib.suppress(OSError):  # A full disk may be the very reason for this.
            write_receipt(prefix, removal.receipt._replace(complete=False))
        miopen_files.clear(prefix)
        _delete_packages(environment)
        remove_guard(prefix)
        delete_files(prefix, (prefix / name for name in (*removal.receipt.files, *_UNLISTED_FILES)))
        # With what a kill in the middle of writing one leaves.
        patterns = (*STATE_FILES, *(f".{name}.*.tmp" for name in STATE_FILES))
        ours = [path for pattern in patterns for path in environment.state_dir.glob(pattern)]
        for folder in ("pyc", "ffmpeg"):
            remove_tree(environment.state_dir / folder)
        delete_files(prefix, sorted(ours, key=lambda path: path == receipt_path(prefix)))
        forget(prefix)
        empty_trash(trash(prefix))
        left = _sweep(prefix) if prefix.exists() else []
    return sorted(path for path in left if path.parent != trash(prefix))
