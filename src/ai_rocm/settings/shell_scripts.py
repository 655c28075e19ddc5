"""An activation in the words of each shell. Every activation pays for this module's imports."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from ai_rocm.redact import mask
from ai_rocm.settings.activation import activate, plan_for, warnings_for
from ai_rocm.settings.bookkeeping import Step
from ai_rocm.settings.facts import facts_for


def _sh_quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"


def _fish_quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _percent_encoded(text: str) -> str:
    return re.sub(rb"[^\w.-]", lambda byte: b"%%%02X" % byte[0][0], os.fsencode(text)).decode()


def for_sh(steps: Sequence[Step], warnings: Sequence[str]) -> Iterator[str]:
    for name, value, source in steps:
        if source:
            yield f'export {name}="${{{source}-}}"'
        else:
            yield f"unset {name}" if value is None else f"export {name}={_sh_quoted(value)}"
    yield from (f"printf '%s\\n' {_sh_quoted(warning)} >&2" for warning in warnings)


def for_fish(steps: Sequence[Step], warnings: Sequence[str]) -> Iterator[str]:
    for name, value, source in steps:
        if source:
            yield f'set -gx {name} "${source}"'
        elif value is not None:
            yield f"set -gx {name} {_fish_quoted(value)}"
        else:
            # fish cannot hide a universal variable, and erasing it would change every other shell too.
            advice = f"ai-rocm: {name} is a universal variable, so it stays. Remove it: set -eU {name}"
            yield f"set -eg {name}; set -qUx {name}; and echo {_fish_quoted(advice)} >&2"
    yield from (f"printf '%s\\n' {_fish_quoted(warning)} >&2" for warning in warnings)


def for_powershell(steps: Sequence[Step], warnings: Sequence[str]) -> Iterator[str]:
    """Data for the hook, in ASCII, since PowerShell decodes a program's output by the code page."""
    for name, value, source in steps:
        if source:
            yield f"copy {name} {source}"
        else:
            yield f"unset {name} -" if value is None else f"set {name} {_percent_encoded(value)}"
    yield from (f"warn - {_percent_encoded(warning)}" for warning in warnings)


def hand_to(shell: str) -> int:
    """Write the script for conda's active environment, and return the exit status."""
    facts = facts_for(Path(os.path.abspath(os.environ["CONDA_PREFIX"])))
    plan = plan_for(facts)
    keeper = activate(facts, plan, os.environ)
    warnings = [f"ai-rocm: {mask(message)}" for message in warnings_for(facts, plan)]
    if shell == "cmd":
        from ai_rocm.settings.cmd_script import write_script

        return write_script(Path(os.environ["TEMP"]), keeper.steps, warnings)
    render = {"sh": for_sh, "fish": for_fish, "powershell": for_powershell}[shell]
    script = "".join(f"{line}\n" for line in render(keeper.steps, warnings))
    sys.stdout.buffer.write(script.encode("utf-8", "surrogateescape"))
    sys.stdout.flush()
    return 0
