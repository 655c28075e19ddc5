"""Whether an edition can start with no update. Every start asks, so paths are text: see `bare_layout`."""

from __future__ import annotations

import os

from ai_rocm import manager_door
from ai_rocm.bare_layout import MANAGER_FOLDER, home, managers_folder
from ai_rocm.start.edition import Edition

UNFINISHED = "unfinished-"


def _starting_with(start: str, folder: str) -> list[str]:
    try:
        return [os.path.join(folder, name) for name in os.listdir(folder) if name.startswith(start)]
    except OSError:
        return []


def _is_a_first_release_seed(path: str) -> bool:
    number = os.path.basename(path).removeprefix("seed-")
    return len(number) == 8 and all(digit in "0123456789abcdef" for digit in number)


def leftovers() -> list[str]:
    """The folders of updates that did not end. The first release worked in the home itself."""
    seeds = filter(_is_a_first_release_seed, _starting_with("seed-", home()))
    return [*_starting_with(UNFINISHED, managers_folder()), *seeds]


def _lacks_forwarding() -> bool:
    if not os.path.isdir(os.path.join(home(), MANAGER_FOLDER)):
        return False
    from ai_rocm.start import first_release

    return first_release.lacks_forwarding()


def is_ready(edition: Edition, *, thorough: bool) -> bool:
    if not os.path.isdir(edition.copy) or leftovers():
        return False
    _, lost = manager_door.mend(edition.copy, thorough=thorough)
    if lost:
        return False
    pointer = manager_door.read_pointer(managers_folder())
    if edition.is_older_than(pointer):
        return True
    has_command = bool(_starting_with("ai-rocm", os.path.join(home(), "bin")))
    return pointer.get("copy") == edition.name and has_command and not _lacks_forwarding()
