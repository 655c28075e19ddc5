"""Generating locks: one for a machine, or a whole catalog's from its specs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from ai_rocm.environment.receipt import Wishes
from ai_rocm.errors import AiRocmError, BadInput
from ai_rocm.layout import PACKAGE_DIR
from ai_rocm.locks import catalog
from ai_rocm.locks.model import Lock
from ai_rocm.operations.choose import Overrides, machine_for, select
from ai_rocm.progress import Progress
from ai_rocm.solving.shipped.amd_releases import lock_release, renew_records
from ai_rocm.solving.shipped.generation import generate


def discovered(overrides: Overrides, index_url: str | None, progress: Progress) -> Lock:
    """One lock, from what AMD's index has today."""
    wishes = overrides.wishes
    if wishes.backend not in (None, "rocm"):
        raise BadInput("--discover is for ROCm alone", hint="Leave out --backend.")
    if index_url and not re.match(r"https?://[^/\s]+(/\S*)?$", index_url):
        raise BadInput(
            f"{index_url} is not a web address", hint="Give --index one that starts with https://."
        )
    if odd := [target for target in wishes.gfx if not re.fullmatch(r"gfx[0-9a-f]+", target)]:
        raise BadInput(f"{odd[0]!r} is not a GPU target", hint="Give --gfx a name such as gfx1100.")
    machine, gfx = machine_for(overrides), tuple(dict.fromkeys(wishes.gfx))
    # The release may be one that the catalog lacks, so it has no say in the choice of card.
    gfx = gfx or select(overrides._replace(wishes=Wishes("rocm")), machine).choice.targets
    stacks = [stack for stack in wishes.stacks if stack != "none"]
    return lock_release(wishes.rocm, machine.platform, gfx, stacks, index_url=index_url, progress=progress)


def check_catalog(platforms: Sequence[str]) -> None:
    envs = catalog.envs_folder()
    if stale := generate(envs, platforms=platforms, check=True):
        raise AiRocmError(
            f"The locks in {envs} do not fit their specs",
            evidence=[f"{path.relative_to(envs).as_posix()} {reason}" for path, reason in stale.items()],
            hint="Run `ai-rocm lock`.",
            code="lock-stale",
        )


def renew_catalog(
    platforms: Sequence[str], progress: Progress, *, upgrade: bool, discover: bool, rocm: str | None
) -> list[str]:
    """Returns the files that changed, by their paths in the catalog."""
    envs = catalog.envs_folder()
    if PACKAGE_DIR in envs.parents:
        raise BadInput(
            "This folder is no project, and the locks of the installed ai-rocm stay as they are",
            hint="`ai-rocm init` makes a project. For one lock of your own, add -o FILE. "
            f"For a catalog, set AI_ROCM_ENVS to a checkout's envs folder, or to a copy of {envs}.",
        )
    changed: list[Path] = []
    if discover:
        changed += renew_records(envs, rocm, platforms=platforms, afresh=upgrade, progress=progress)
    changed += generate(envs, platforms=platforms, upgrade=upgrade, progress=progress)
    return [path.relative_to(envs).as_posix() for path in changed]
