"""The manager, as the rest of ai-rocm sees it. `manager_door` describes its folders."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import NamedTuple

from ai_rocm import bare_layout, manager_door
from ai_rocm.layout import python_in

# Without the working directory, where a stray file could shadow one of our imports.
_AS_A_PACKAGE = (
    "import runpy, sys; sys.path[:] = filter(None, sys.path); "
    "runpy.run_module('ai_rocm', run_name='__main__')"
)


class WayIn(NamedTuple):
    """What a launcher starts: `python *flags -c code ARGUMENTS`."""

    python: Path
    flags: tuple[str, ...] = manager_door.FLAGS
    code: str = manager_door.LAUNCH


def managers_folder() -> Path:
    return Path(bare_layout.managers_folder())


def current_manager() -> WayIn | None:
    """None where bootstrap.py has never run."""
    if pointer := manager_door.read_pointer(str(managers_folder())):
        return WayIn(python_in(Path(manager_door.tools_of(str(managers_folder() / pointer["copy"])))))
    return None


def way_in() -> WayIn:
    """To the ai-rocm that is running, or to its successors."""
    if bare_layout.running_in_manager():
        return WayIn(Path(sys.executable))
    # Installed as a package, we may be in the user's own site-packages, which -I would hide.
    return WayIn(Path(sys.executable), ("-E",), _AS_A_PACKAGE)
