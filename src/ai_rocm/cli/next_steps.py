"""How an install ends: with the one thing that the user does next."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ai_rocm.cli import shells
from ai_rocm.cli.output import Output
from ai_rocm.errors import AiRocmError
from ai_rocm.layout import WINDOWS
from ai_rocm.operations.shortcuts.record import MENU, record_path
from ai_rocm.prefix.conda_tools import CondaTool

if TYPE_CHECKING:
    from ai_rocm.operations.place import Destination


def init_shell(tool: CondaTool, out: Output) -> None:
    from ai_rocm.processes import run_checked

    shell = shells.detect_shell().kind
    run_checked(shells.init_command(tool, shell), f"Setting up {shell} for {tool.name}", timeout=300)
    out.status(f"New {shell} windows now know `{tool.name} activate`.")


def update_shortcuts(out: Output) -> None:
    """The environment is made or gone by now, so a failure here is only a warning."""
    if not record_path().exists():
        return
    from ai_rocm.operations.shortcuts.upkeep import follow_environments

    try:
        follow_environments()
    except (AiRocmError, OSError) as error:
        out.warn(f"The shortcuts were not updated: {error}")


def activation_lines(destination: Destination) -> list[str]:
    shell = shells.detect_shell().kind
    prefix, tool = destination.prefix, destination.tool
    activate = f"{tool.name} activate {shells.quote(prefix.name if destination.by_name else prefix, shell)}"
    return [activate] if tool.is_enabled else [shells.enabling_line(tool, shell), activate]


def activation_obstacle(tool: CondaTool, prefix: Path) -> str | None:
    """Why `activate` would fail or do harm in this window. Each was seen with conda 26."""
    shell, program = shells.detect_shell()
    if shell in ("bash", "zsh", "sh"):
        # Their hooks put paths between single quotes, unescaped.
        odd = next((str(path) for path in (prefix, tool.program) if "'" in str(path)), None)
        return odd and f"it cannot handle the apostrophe in {odd}"
    if not WINDOWS:
        return None
    if shell == "powershell" and shells.blocks_scripts(program):
        return "PowerShell's execution policy blocks its scripts"
    if tool.name != "conda" or shell not in ("cmd", "powershell"):
        return None
    temp = os.environ.get("TEMP", "")
    if shell == "cmd" and " " in temp:
        return f"it cannot handle the space in {temp}"
    if shell == "cmd" and temp.encode("mbcs", "replace").decode("mbcs") != temp:
        return f"it cannot handle the letters in {temp}"
    if odd := next((entry for entry in os.environ.get("PATH", "").split(";") if not entry.isascii()), None):
        return f"it garbles the letters beyond A to Z in {odd}"
    return None


def _mention_shortcuts(out: Output) -> None:
    if record_path().exists():
        out.say(f"To find it again, look for ai-rocm in {MENU}.", "dim")
    else:
        out.say(f"To find it again easily, `ai-rocm shortcuts on` puts it in {MENU}.", "dim")


def show_next_steps(
    destination: Destination, last_step: str | None, out: Output, *, initialised: bool
) -> None:
    """`last_step` is a command of ours, such as the one that starts an app. It needs no activation."""
    _mention_shortcuts(out)
    if last_step:
        steps = [last_step]
    elif out.commands.prompt_follows:
        steps = ["ai-rocm demo"]
    elif obstacle := activation_obstacle(destination.tool, destination.prefix):
        out.say(f"`{destination.tool.name} activate` would not work here: {obstacle}. This does without it.")
        steps = ["ai-rocm shell"]
    else:
        steps = activation_lines(destination)
        if len(steps) > 1 and not initialised:
            out.say("The first line below lasts for this window; --init-shell makes it permanent.", "dim")
    out.say("To use it, type:")
    for step in steps:
        out.command(step)
