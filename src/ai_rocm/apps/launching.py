"""The command and the variables that start an app."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from ai_rocm.apps.rules import App, Command, Rules
from ai_rocm.errors import BadInput
from ai_rocm.layout import WINDOWS, state_dir
from ai_rocm.settings.activation import environment_for

_ADAPTER = "{directml_adapter}"


def command_for(rules: Rules, own: Command, entry: str | None, arguments: Sequence[str]) -> list[str]:
    """`own` is what --launch gave. With no entry at all, the arguments are the command."""
    first = {"start": own} if own else {}
    entries = first | {name: command for name, command in rules.launch.items() if name not in first}
    if entry and entry not in entries:
        raise BadInput(
            f"This app has no entry {entry!r}",
            evidence=[f"it has {', '.join(entries) or 'none'}"],
            hint="The app's own arguments go after `--`.",
        )
    if entries:
        words = [*entries[entry or next(iter(entries))], *rules.arguments, *arguments]
    elif not (words := list(arguments)):
        raise BadInput(
            "Nothing says how to start this app",
            hint="Give the command after `--`, as in `-- main.py`, "
            "or save it with `ai-rocm app install PATH --launch main.py`.",
        )
    return ["python", *words] if words[0].lower().endswith(".py") else words


def filled_in(command: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """With the chosen DirectML adapter for {directml_adapter}, or without that word where none is chosen."""
    adapter = env.get("AI_ROCM_DIRECTML_DEVICES", "").partition(",")[0].strip()
    return [adapter if word == _ADAPTER else word for word in command if adapter or word != _ADAPTER]


def variables_for(prefix: Path, rules: Rules, inherited: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The rules give defaults: the user's own variables and saved settings win."""
    defaults = {
        name.upper() if WINDOWS else name: os.path.expanduser(value) if value.startswith("~/") else value
        for name, value in rules.variables.items()
    }
    # Bytecode still speeds up the next start, and the checkout gets no __pycache__.
    return {
        "PYTHONPYCACHEPREFIX": str(state_dir(prefix) / "pyc"),
        **defaults,
        **environment_for(prefix, inherited),
    }


def mask_overrides(app: App, arguments: Sequence[str], mask: str) -> list[str]:
    """The app's own options that would put it on a device outside HIP's `mask`, with their numbers."""
    words = [part for word in arguments for part in word.split("=", 1)]
    given = ((option, number) for option, number in pairwise(words) if option in app.card_options)
    return [f"{option} {number}" for option, number in given if mask and number not in mask.split(",")]


def misplaced(arguments: Sequence[str], checkout: Path) -> list[str]:
    """Arguments that name a file from here, but not from the checkout, where the app starts."""
    paths = (word.partition("=")[2] if word.startswith("-") else word for word in arguments)
    return [path for path in paths if path and os.path.exists(path) and not os.path.exists(checkout / path)]
