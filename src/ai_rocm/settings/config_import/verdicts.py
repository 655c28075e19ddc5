"""What holds for every import: the result, and the values that are no choice or would do harm."""

from __future__ import annotations

import re
from typing import NamedTuple

from ai_rocm.errors import BadInput
from ai_rocm.settings.facts import Facts
from ai_rocm.settings.known_variables import Variable
from ai_rocm.settings.values import CUSTOM, refusal

OF_ANOTHER_INSTALL = "it names files of another ROCm install, and this environment has its own"


class Imported(NamedTuple):
    kept: dict[str, str]
    dropped: dict[str, str]  # name -> why
    custom: set[str]  # the kept names that we do not know

    def keep(self, variable: Variable, value: str) -> None:
        # The file holds what MIOpen reads, and we save what the solver does.
        self.kept[variable.name] = "0" if variable.kind == "inverted solver" else value
        if variable.kind == CUSTOM:
            self.custom.add(variable.name)


def why_not_taken_over(variable: Variable, value: str, facts: Facts) -> str | None:
    if reason := refusal(variable, value, facts):
        return reason
    if variable.kind == "inverted solver" and value == "0":
        return "MIOpen reads this one inverted, so 0 changes nothing"
    if (variable.kind, value) in (("solver", "1"), ("opt-in solver", "0")):
        return "that is MIOpen's default, which we leave unset"
    return None


def as_reason(error: BadInput, name: str) -> str:
    """Its message as the end of a sentence about `name`."""
    message = error.message.partition(" cannot be saved: ")[2] or error.message
    first, _, rest = re.sub(rf"(?i) {re.escape(name)}$", " it", message).partition(" ")
    return f"{first.lower() if first.istitle() and first.isalpha() else first} {rest}"
