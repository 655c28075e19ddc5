"""Deleting an environment: its packages and our files, and nothing that the user put beside them."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from ai_rocm.environments import forget
from ai_rocm.files import remove_tree
from ai_rocm.layout import state_dir
from ai_rocm.prefix.compare import installed_conda, installed_wheels
from ai_rocm.prefix.conda_layer import read_record
from ai_rocm.prefix.guard import remove_guard
from ai_rocm.prefix.records import delete_files, uninstall
from ai_rocm.receipt import Receipt, write_receipt
from ai_rocm.settings import databases

# Made by py-rattler, uv and `rocm-sdk init`, and listed in no package.
_UNLISTED_FILES = ("CACHEDIR.TAG", ".lock", ".guard", "conda-meta/history")
_UNLISTED_FOLDERS = (
    "conda-meta",
    "__clobbers__",
    ".trash",
    "**/site-packages/_rocm_sdk_devel*",
    "**/__pycache__",
)


def remove_environment(prefix: Path, receipt: Receipt) -> list[Path]:
    """Returns the files that stay. The receipt goes last, so an interrupted removal can be run again."""
    write_receipt(prefix, receipt._replace(complete=False))
    databases.clear(prefix)
    remove_guard(prefix)
    uninstall(prefix, [found.path for found in installed_wheels(prefix).values()])
    for found in installed_conda(prefix).values():
        delete_files(prefix, (prefix / name for name in read_record(found.path).get("files", ())))
    delete_files(prefix, (prefix / name for name in (*receipt.files, *_UNLISTED_FILES)))
    for pattern in _UNLISTED_FOLDERS:
        for folder in list(prefix.glob(pattern)):
            if not folder.is_symlink():
                remove_tree(folder)
    remove_tree(state_dir(prefix))
    forget(prefix)
    kept: list[Path] = []
    for parent, folders, files in os.walk(prefix, topdown=False):
        kept += [
            Path(parent, name) for name in files + folders if name in files or Path(parent, name).is_symlink()
        ]
        with contextlib.suppress(OSError):
            os.rmdir(parent)
    return sorted(kept)
