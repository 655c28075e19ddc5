"""How an install ends: the commands that the user types next."""

from __future__ import annotations

from pathlib import Path

from ai_rocm.cli import shells
from ai_rocm.cli.output import Output
from ai_rocm.layout import WINDOWS
from ai_rocm.prefix.conda_tools import CondaTool


def init_shell(tool: CondaTool, out: Output) -> None:
    from ai_rocm.processes import run_checked

    shell, _ = shells.detect_shell()
    run_checked(shells.init_command(tool, shell), f"Setting up {shell} for {tool.name}", timeout=300)
    out.status(f"New {shell} windows now know `{tool.name} activate`.")


def next_steps(prefix: Path, tool: CondaTool, *, by_name: bool) -> list[str]:
    shell, _ = shells.detect_shell()
    activate = f"{tool.name} activate {shells.quote(prefix.name if by_name else prefix, shell)}"
    return [activate] if tool.is_enabled else [shells.enabling_line(tool, shell), activate]


def show_next_steps(steps: list[str], last_step: str | None, out: Output, *, initialised: bool) -> None:
    shell, program = shells.detect_shell()
    if WINDOWS and shell == "powershell" and shells.blocks_scripts(program):
        out.warn(
            "PowerShell's execution policy blocks conda's scripts and ours. "
            "Use cmd instead, or allow local scripts for your account with:"
        )
        out.command("Set-ExecutionPolicy -Scope CurrentUser RemoteSigned")
    out.say("To use it, type:")
    for step in [*steps, last_step] if last_step else steps:
        out.command(step)
    if len(steps) > 1 and not initialised:
        out.say(
            "The first line lasts for this window. To make it permanent, install again with --init-shell.",
            "dim",
        )
