"""Every setting with the value that a program would see, and where that value comes from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ai_rocm.settings.activation import VariablePlan
from ai_rocm.settings.bookkeeping import users_own
from ai_rocm.settings.facts import Facts
from ai_rocm.settings.known_variables import Variable, variable_named, variables
from ai_rocm.settings.measured import Measured
from ai_rocm.settings.values import DEFAULT_PROFILE, DTYPE, OWN_SETTINGS, PROFILE, any_variable_named, shown

_OWN_DEFAULTS = {PROFILE: DEFAULT_PROFILE, DTYPE: "auto"}


class Row(NamedTuple):
    variable: Variable
    value: str | None  # with credentials masked
    # "environment", "project", "global", "inherited", "mending", "tune", "default", "removed" or "unset"
    origin: str
    available: bool  # whether the card can run it
    measured: Measured | None = None  # where that is the origin


def _listed(plan: VariablePlan, own: Mapping[str, str]) -> dict[str, Variable]:
    """All that we know, then the numbered ones and the user's own that are in use."""
    listed = {**OWN_SETTINGS, **variables()}
    for name in sorted({*plan.settings, *filter(variable_named, own)} - listed.keys()):
        listed[name] = any_variable_named(name)
    return listed


def rows_for(facts: Facts, plan: VariablePlan, inherited: Mapping[str, str]) -> list[Row]:
    own = users_own(inherited)
    changed = {name: value for name, value, _ in plan.changes}
    measured = {setting.name: setting for setting in plan.measured if not setting.stale}
    rows = []
    for name, variable in _listed(plan, own).items():
        entry = plan.settings.get(name)
        if name in OWN_SETTINGS:
            value = entry.value if entry else _OWN_DEFAULTS.get(name)
        else:
            value = changed.get(name, own.get(name))
        found = None
        if entry:
            origin = entry.origin
        elif name in own and name not in OWN_SETTINGS and value in (own[name], None):
            origin = "removed" if value is None else "inherited"
        elif name in measured and name in changed:
            found = measured[name]
            origin = found.source
        else:
            origin = "unset" if value is None else "default"
        rows.append(Row(variable, value and shown(name, value), origin, variable.runs_on(facts), found))
    return rows


def matches(variable: Variable, words: Sequence[str]) -> bool:
    about = (variable.name, variable.component, variable.kind, variable.help)
    text = " ".join([*about, *variable.dtypes, *variable.directions]).lower()
    return all(word.strip().lower() in text for word in words)
