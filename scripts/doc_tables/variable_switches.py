"""MIOpen's solver and debug switches, with the cards, data types and directions of each."""

from __future__ import annotations

from ai_rocm.settings.known_variables import Variable, variables
from doc_tables.variable_list import DEBUG, described


def _cards(variable: Variable) -> str:
    later = [f"{target} from ROCm {since}" for target, since in variable.later_targets.items()]
    return ", ".join([*variable.targets, *later, *(f"not {target}" for target in variable.excluded)])


def table() -> str:
    lines = [
        f"| `{DEBUG}` + | Kind | Cards | Types | Directions | What it does |",
        "|---|---|---|---|---|---|",
    ]
    for name, variable in variables().items():
        if name.startswith(DEBUG):
            directions = "all" if len(variable.directions) == 3 else ", ".join(variable.directions)
            limits = (_cards(variable), ", ".join(variable.dtypes), directions)
            cells = (f"`{name.removeprefix(DEBUG)}`", variable.kind, *limits, described(variable))
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
