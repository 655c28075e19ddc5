"""Finishing the changes that a kill interrupted. Every command begins with it."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from ai_rocm.environment.model import STAGE_FOLDER, Environment
from ai_rocm.environment.registry import registered
from ai_rocm.errors import AiRocmError, Notice
from ai_rocm.layout import APP_MOVES_FILE, state_dir
from ai_rocm.progress import Progress


def _is_unfinished(prefix: Path) -> bool:
    return os.path.isdir(prefix / STAGE_FOLDER) or os.path.exists(state_dir(prefix) / APP_MOVES_FILE)


def interrupted_environments(also: Path | None = None) -> list[Environment]:
    """Those with a stage, or with code to move. `also` is one that our list may not have."""
    prefixes = dict.fromkeys([*registered(), also] if also else registered())
    return [Environment.at(prefix) for prefix in prefixes if _is_unfinished(prefix)]


def recover(environment: Environment, progress: Progress) -> list[Notice]:
    """A failure is only a warning, since the command may be about another environment."""
    from ai_rocm.operations.apps.code import settle
    from ai_rocm.prefix.change_lock import exclusive, exclusive_if_free, finish_interrupted

    try:
        if environment.interrupted:
            with exclusive(progress):
                finish_interrupted(environment, progress)
        else:
            # The environment is whole, so nobody waits for a run that is only preparing a change.
            with suppress(OSError), exclusive_if_free() as is_free:
                if is_free:
                    finish_interrupted(environment, progress)
        return settle(environment.prefix, progress)
    except AiRocmError as error:
        return [Notice(error.code, error.summary)]
    except OSError as error:
        return [Notice("change-interrupted", f"A change to {environment.name} cannot be finished: {error}")]
