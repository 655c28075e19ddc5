"""Where an install goes, and how the user's conda will find it there."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from ai_rocm.environment.receipt import read_receipt, receipt_path
from ai_rocm.environment.registry import DEFAULT_NAME, is_tool_prefix
from ai_rocm.errors import AiRocmError, BadInput
from ai_rocm.locks.model import Lock
from ai_rocm.prefix.conda_tools import CondaTool, add_environment_folder, environment_folders, find_tool
from ai_rocm.prefix.embedded_paths import refuse_too_long
from ai_rocm.prefix.new_folder import check_name, folder_for
from ai_rocm.prefix.safety import refuse_hookless


class Whereabouts(NamedTuple):
    """As far as the command says, before a lock is chosen."""

    prefix: Path | None  # None for a new environment in conda's folder
    name: str = DEFAULT_NAME
    folders: tuple[Path, ...] = ()  # conda's, if it was asked already


class Destination(NamedTuple):
    prefix: Path
    tool: CondaTool
    by_name: bool  # whether the tool finds it by its name
    avoided: Path | None = None  # conda's own folder, where that would break ROCm


def _is_in(prefix: Path, folders: list[Path]) -> bool:
    """Whether `activate NAME` gives this very environment."""
    for folder in folders:
        if os.path.normcase(folder / prefix.name) == os.path.normcase(prefix):
            return True
        if (folder / prefix.name / "conda-meta").is_dir():
            return False
    return False


def _given(prefix: Path, tool: CondaTool) -> Destination:
    try:
        receipt = read_receipt(prefix)
    except BadInput:
        receipt = None  # `repair` writes it anew, and all else reports it.
    # Asking conda takes seconds, so its last answer stands.
    if receipt and receipt.conda_tool == str(tool.program):
        return Destination(prefix, tool, receipt.by_name)
    try:
        # A folder that the user picked is seldom conda's, and activation by path always works.
        asked = receipt is not None or prefix.parent.name == "envs"
        return Destination(prefix, tool, asked and _is_in(prefix, environment_folders(tool)))
    except AiRocmError:
        return Destination(prefix, tool, False)


def find_in_conda(name: str) -> Whereabouts:
    """Finds one of ours that our own list has lost, with AI_ROCM_HOME."""
    check_name(name)
    try:
        folders = environment_folders(find_tool())
    except AiRocmError:  # That matters only to an install on this machine, which will ask again.
        return Whereabouts(None, name)
    found = next((folder / name for folder in folders if receipt_path(folder / name).is_file()), None)
    return Whereabouts(found, name, tuple(folders))


def _new(where: Whereabouts, lock: Lock, tool: CondaTool) -> Destination:
    check_name(where.name)
    folders = list(where.folders) or environment_folders(tool)
    prefix, avoided = folder_for(where.name, folders, lock.platform, lock.backend)
    return Destination(prefix, tool, _is_in(prefix, folders), avoided)


def destination_for(where: Whereabouts, lock: Lock) -> Destination:
    tool = find_tool()
    destination = _given(where.prefix, tool) if where.prefix else _new(where, lock, tool)
    if is_tool_prefix(destination.prefix):
        raise BadInput(
            f"{destination.prefix} holds ai-rocm's own tools", hint="Choose another place with --prefix."
        )
    refuse_hookless(destination.prefix)
    refuse_too_long(destination.prefix)
    return destination


def add_to_conda(destination: Destination) -> Destination:
    """Tell conda of the folder that we took instead of its own. That changes its configuration."""
    assert destination.avoided is not None
    add_environment_folder(destination.tool, destination.prefix.parent, after=destination.avoided)
    return destination._replace(by_name=True)
