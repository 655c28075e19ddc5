"""What a launch script would leave in the environment, as far as its text tells."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

# Text that only running the script would give stands between two of these, with the reason why.
_MARK = "\0"
# Each line can double a value, so without a limit a short script could fill the memory.
_LONGEST = 10_000
# How many open blocks are looked at for a condition, which keeps absurd nesting quick.
INNERMOST = 20
CONDITIONAL = "the script sets it only under a condition"


class Assignment(NamedTuple):
    value: str
    problem: str | None = None  # why the value cannot be told, or would not reach a program


def unknown(reason: str) -> str:
    return f"{_MARK}{reason.replace(_MARK, '')[:200]}{_MARK}"


COMPUTED = unknown("its value comes from a command, and nothing is run")


def starts_a_program(command: str) -> bool:
    return bool(re.search(r"(?i)python|\.(py|exe|sh|bat)\b", command))


class Script:
    """The variables as a reader goes through the lines."""

    def __init__(self, path: Path, *, ignores_case: bool) -> None:
        self.folder = str(path.absolute().parent)
        self.home = str(Path.home())
        self._ignores_case = ignores_case
        self._values: dict[str, str] = {}
        self._exported: set[str] = set()
        self._programs_started = 0
        self._set_after: dict[str, int] = {}  # how many programs had started when each was set

    def _key(self, name: str) -> str:
        return name.strip().upper() if self._ignores_case else name.strip()

    def has(self, name: str) -> bool:
        return bool(self._values.get(self._key(name)))

    def value_of(self, name: str) -> str:
        """Never from our own environment, which is not that in which the script would run."""
        places = {"HOME": self.home, "USERPROFILE": self.home, "PWD": self.folder, "CD": self.folder}
        if (value := self._values.get(self._key(name), places.get(name.upper()))) is not None:
            return value
        return unknown(f"its value depends on {name[:50]}, which the script does not set")

    def assign(self, name: str, value: str, *, conditional: bool, exported: bool = True) -> None:
        key = self._key(name)
        reached_a_program = key in self._set_after and self._set_after[key] < self._programs_started
        if not value and reached_a_program:
            return  # It tidies up after its program.
        if len(value) > _LONGEST:
            value = unknown("its value is too long")
        if conditional and value != self._values.get(key):
            value = unknown(CONDITIONAL)
        self._values[key], self._set_after[key] = value, self._programs_started
        if exported:
            self._exported.add(key)

    def export(self, name: str, *, conditional: bool) -> None:
        key = self._key(name)
        if key in self._values and key not in self._exported:
            self._exported.add(key)
            if conditional:
                self._values[key] = unknown(CONDITIONAL)

    def note_command(self, text: str) -> None:
        self._programs_started += starts_a_program(text)

    def _assignment(self, name: str, value: str) -> Assignment:
        if name not in self._exported:
            return Assignment("", "the script does not export it, so no program saw it")
        if _MARK in value:
            return Assignment("", value.split(_MARK)[1] or "its value cannot be read")
        if self._ignores_case and value.startswith((self.folder, self.home)):
            value = value.replace("\\", os.sep)  # A Windows script, read on Linux.
        return Assignment(value.strip(), None if value.strip() else "the script only clears it")

    def assignments(self) -> dict[str, Assignment]:
        return {name: self._assignment(name, value) for name, value in self._values.items()}
