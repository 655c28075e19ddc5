"""The record of what we changed. It lives in the environment, so any shell can undo it without Python.

_AI_ROCM_NAMES lists the changed variables, and _AI_ROCM_OLD_<name> holds the earlier value of each
that had one. To undo, go through the names in order: put the old value back, or unset. The record's
own variables are listed like any other, so a stacked activation nests inside the one below it.
"""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

# Only such names can stand in a script of every shell, and MIOpen reads no others.
PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
ACTIVE = "AI_ROCM_ACTIVE"
NAMES = "_AI_ROCM_NAMES"
OLD = "_AI_ROCM_OLD_"
# Checksums of the values that we set, which tell them from what the user has set since.
_SUMS = "_AI_ROCM_SUMS"


class Step(NamedTuple):
    """Copy from the variable `source`, or set to `value`, or with neither, unset.

    The shell copies old values itself: Git Bash shows Python its paths in another spelling.
    """

    name: str
    value: str | None = None
    source: str | None = None


def is_bookkeeping(name: str) -> bool:
    return name == ACTIVE or name.startswith("_AI_ROCM_")


def points_at(variable: str, prefix: Path) -> bool:
    """Whether this process has a variable, such as ACTIVE, that leads to that folder."""
    try:
        return prefix.samefile(os.environ[variable])
    except (KeyError, OSError):
        return False


def _checksum(name: str, value: str | None) -> str:
    return f"{name}={'-' if value is None else format(zlib.crc32(os.fsencode(value)), 'x')}"


class Bookkeeper:
    """A copy of an environment, and the steps that led to its present state."""

    def __init__(self, inherited: Mapping[str, str]) -> None:
        self.environment = dict(inherited)
        self.steps: list[Step] = []

    def _set(self, name: str, value: str | None) -> None:
        if value is not None:
            self.environment[name] = value
            self.steps.append(Step(name, value))
        elif self.environment.pop(name, None) is not None:
            self.steps.append(Step(name))

    def _copy(self, name: str, source: str) -> None:
        if source in self.environment:
            self.environment[name] = self.environment[source]
            self.steps.append(Step(name, source=source))
        else:
            self._set(name, None)

    def undo(self) -> None:
        """Take back the latest activation, except where the user has changed a value since."""
        sums = {entry.partition("=")[0]: entry for entry in self.environment.get(_SUMS, "").split()}
        names = list(filter(PLAIN_NAME.fullmatch, self.environment[NAMES].split()))
        for name in names:
            if name not in sums or sums[name] == _checksum(name, self.environment.get(name)):
                self._copy(name, OLD + name)
            self._set(OLD + name, None)
        if NAMES not in names:
            self._set(NAMES, None)

    def record(self, prefix: str, changes: Mapping[str, str | None]) -> None:
        sums = " ".join(_checksum(name, value) for name, value in changes.items())
        values = {**changes, ACTIVE: prefix, _SUMS: sums}
        names = [*values, NAMES]
        for name in names:  # It grows, by the old values of a lower activation that ours will displace.
            if OLD + name in self.environment:
                names.append(OLD + name)
        for name in reversed(names):
            self._copy(OLD + name, name)
        for name, value in {**values, NAMES: " ".join(names)}.items():
            self._set(name, value)


def users_own(inherited: Mapping[str, str]) -> dict[str, str]:
    """The environment without the work of our activations."""
    keeper = Bookkeeper(inherited)
    while NAMES in keeper.environment:
        keeper.undo()
    return keeper.environment
