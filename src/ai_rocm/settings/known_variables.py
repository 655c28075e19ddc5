"""The variables that ROCm's libraries read, and the values that each one accepts."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ai_rocm.settings.facts import Facts

# The words of MIOpen's env.hpp. It aborts on any other, even on one of these plus a space.
_ON = ("1", "on", "yes", "true", "enable", "enabled")
_OFF = ("0", "off", "no", "false", "disable", "disabled")
_BOOLEANS = dict.fromkeys(_ON, "1") | dict.fromkeys(_OFF, "0")
SOLVER_KINDS = ("solver", "opt-in solver", "inverted solver")
_BOOLEAN_KINDS = (*SOLVER_KINDS, "switch", "flag")


class Variable(NamedTuple):
    """One entry of variables.json; docs/extending.md explains the fields."""

    name: str
    component: str
    kind: str
    help: str
    rule: str | None = None
    values: Mapping[str, str] = {}  # spellings, with spaces between them -> meaning
    pattern: str | None = None
    expects: str | None = None
    risky: str | None = None
    risk: str | None = None
    targets: Sequence[str] = ()  # beginnings of gfx names; none means every card
    excluded: Sequence[str] = ()
    later_targets: Mapping[str, str] = {}  # further targets -> the first ROCm release that serves them
    dtypes: Sequence[str] = ()
    directions: Sequence[str] = ()
    numbered: bool = False  # it is also read with a number after it, as in NAME_2

    @property
    def is_solver(self) -> bool:
        return self.kind in SOLVER_KINDS

    @property
    def is_plain_solver(self) -> bool:
        """Whether MIOpen reads 1 as on."""
        return self.is_solver and self.kind != "inverted solver"

    @property
    def allowed(self) -> str:
        if self.values:
            return ", ".join("/".join(spellings.split()) for spellings in self.values)
        if self.kind in _BOOLEAN_KINDS:
            return "on or off (1 or 0)"
        by_kind = {"integer": "a whole number", "path": "a path"}
        return self.expects or by_kind.get(self.kind, "a line of text")

    def normalize(self, typed: str) -> str | None:
        """The one spelling that we save for what a person typed, or None if it means nothing."""
        text = typed.strip()
        if self.kind in _BOOLEAN_KINDS:
            return _BOOLEANS.get(text.lower())
        if self.values:
            spellings = (key.split() for key in self.values)
            return next((words[0] for words in spellings if text.lower() in map(str.lower, words)), None)
        if self.kind == "integer":
            return text if re.fullmatch(r"[0-9]+|0[xX][0-9a-fA-F]+", text) else None
        if self.pattern:
            text = ",".join(part.strip(" ") for part in text.split(","))
            return text if re.fullmatch(self.pattern, text, re.ASCII) else None
        return text if text and not re.search(r"[\x00-\x1f\ud800-\udfff]", text) else None

    def accepts(self, value: str) -> bool:
        """Whether the library itself takes `value` as it stands."""
        if self.kind in ("text", "path"):
            return True
        if self.kind == "flag":
            return value in ("0", "1")
        return value == value.strip() and self.normalize(value) is not None

    def is_risky(self, value: str) -> bool:
        return bool(self.risky and re.fullmatch(self.risky, self.normalize(value) or "", re.IGNORECASE))

    def runs_on(self, facts: Facts) -> bool:
        """Where the card is unknown, nothing is ruled out."""
        if not self.targets or not facts.gfx:
            return True
        later = (target for target, since in self.later_targets.items() if not facts.rocm_is_before(since))
        served = (*self.targets, *later)
        return any(gfx.startswith(served) and not gfx.startswith(tuple(self.excluded)) for gfx in facts.gfx)


class Default(NamedTuple):
    """One entry of defaults.json."""

    name: str
    value: str
    reason: str
    profile: str | None = None
    targets: Sequence[str] = ()
    since: str | None = None
    before: str | None = None
    wsl: bool = False

    def applies(self, facts: Facts, profile: str) -> bool:
        # With several targets and no word on which card is in the machine, it must suit them all.
        cards = (facts.main,) if facts.main else facts.gfx
        suits = bool(cards) and all(gfx.startswith(tuple(self.targets)) for gfx in cards)
        return (
            (suits or not self.targets)
            and self.profile in (None, profile)
            and (facts.wsl or not self.wsl)
            and not (self.since and facts.rocm_is_before(self.since))
            and (not self.before or facts.rocm_is_before(self.before))
        )


@cache
def _data(name: str) -> Any:
    return json.loads(Path(__file__).with_name(name).read_bytes())


@cache
def variables() -> dict[str, Variable]:
    return {entry["name"]: Variable(**entry) for entry in _data("variables.json")["variables"]}


def variable_named(name: str) -> Variable | None:
    """By its exact name, which may be a numbered one."""
    if found := variables().get(name):
        return found
    stem, _, number = name.rpartition("_")
    found = variables().get(stem) if number.isascii() and number.isdigit() else None
    return found._replace(name=name) if found and found.numbered else None


def unread_names() -> dict[str, str | None]:
    """Names that circulate though nothing reads them, each with the one that works, if any."""
    return dict(_data("variables.json")["unread"])


def defaults() -> list[Default]:
    return [Default(**entry) for entry in _data("defaults.json")["defaults"]]
