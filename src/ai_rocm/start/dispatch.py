"""Hand the command line to the manager, after making it if need be. Every run passes here: keep it light.

A checkout or bundle always runs its own edition. It is launchers that follow the newest.
"""

from __future__ import annotations

import os

from ai_rocm import manager_door
from ai_rocm.bare_layout import PACKAGE_DIR
from ai_rocm.start.edition import Edition
from ai_rocm.start.readiness import is_ready


def main(origin: str, arguments: list[str]) -> int:
    """`origin` is what bootstrap.py lies in."""
    is_zip = os.path.isfile(origin)
    is_bundle = is_zip or os.path.isfile(os.path.join(origin, "bundle.json"))
    edition = None if is_zip else Edition.of(PACKAGE_DIR)
    if edition is None or not is_ready(edition, thorough="repair" in arguments):
        from ai_rocm.start.update import prepare

        outcome = prepare(origin, arguments, is_bundle=is_bundle)
        if isinstance(outcome, int):
            return outcome
        edition = outcome
    if is_bundle:
        os.environ["AI_ROCM_BUNDLE"] = origin
    return manager_door.run_instead([*manager_door.command_for(edition.copy), *arguments])
