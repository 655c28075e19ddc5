"""Starting a program or a prompt in an environment, as `run`, `shell` and `app run` do."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from ai_rocm.cli.hardware_changes import follow_hardware
from ai_rocm.cli.output import Output
from ai_rocm.running.launch import launch
from ai_rocm.settings.activation import environment_for, plan_for
from ai_rocm.settings.facts import facts_for


def variables_to_run(prefix: Path, out: Output) -> dict[str, str]:
    follow_hardware(prefix, out)
    out.notify(*plan_for(facts_for(prefix)).problems)
    return environment_for(prefix)


def diagnosis(prefix: Path, out: Output) -> Callable[[str, int], None]:
    """For `launch` to call when the program has failed."""

    def explain(output: str, status: int) -> None:
        from ai_rocm.cli.views.findings import explain_failure

        out.commands.prefix = prefix
        explain_failure(prefix, output, status, out)

    return explain


def put_command_on_path() -> None:
    """For this process and the prompt that it will open, so that hints can say plain `ai-rocm`."""
    from ai_rocm.prefix.launcher import command_path

    os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", os.defpath), str(command_path().parent)])


def open_prompt(prefix: Path, out: Output, shell: str | None = None, *, replace_process: bool = False) -> int:
    from ai_rocm.cli.shells import detect_shell
    from ai_rocm.cli.subshell import starting

    env = variables_to_run(prefix, out)
    command, added = starting(shell or detect_shell().program, prefix, env)
    if not out.commands.prompt_follows:
        out.status(f"This prompt is now inside {prefix.name}. Type `exit` to leave it.")
    return launch(prefix, command, env=env | added, replace_process=replace_process)
