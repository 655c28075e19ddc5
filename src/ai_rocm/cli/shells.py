"""The user's shell, and the exact lines to type in it."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path

from ai_rocm.layout import WINDOWS
from ai_rocm.prefix.conda_tools import CondaTool, mamba_root

SHELLS = ("bash", "zsh", "fish", "powershell", "cmd")
_PLAIN = re.compile(r"[\w./:\\-]+", re.ASCII)
_POLICIES_THAT_BLOCK = ("restricted", "allsigned")


def detect_shell() -> tuple[str, str]:
    """Its kind and its program. The kind is one of SHELLS, or "sh"."""
    import shellingham

    try:
        name, program = shellingham.detect_shell()
    except (shellingham.ShellDetectionFailure, OSError):
        program = "cmd" if WINDOWS else os.environ.get("SHELL", "sh")
        name = Path(program).stem
    name = "powershell" if name == "pwsh" else name
    return (name if name in SHELLS else "sh"), program


def quote(text: str | Path, shell: str) -> str:
    # Git Bash takes a path for a command's name unless it has forward slashes.
    text = text.as_posix() if isinstance(text, Path) and shell not in ("cmd", "powershell") else str(text)
    if shell in ("cmd", "powershell") and _PLAIN.fullmatch(text):
        return text
    if shell == "cmd":
        # Nothing escapes % inside quotes, so it stands between two quoted parts.
        return '"' + text.replace("%", '"^%"') + '"'
    if shell == "powershell":
        return "'" + re.sub("(['\u2018-\u201b])", r"\1\1", text) + "'"
    if shell == "fish" and shlex.quote(text) != text:
        return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"
    return shlex.quote(text)


def _hook_name(tool: CondaTool, shell: str) -> str:
    return {"cmd": "cmd.exe", "sh": "posix" if tool.name == "conda" else "dash"}.get(shell, shell)


def enabling_line(tool: CondaTool, shell: str) -> str:
    """Makes `activate` work in the present shell only."""
    program = quote(tool.program, shell)
    if shell == "cmd":
        if tool.name != "conda":
            # In cmd its hook command only writes the batch files, over any that are there.
            batch = mamba_root(tool) / "condabin" / "mamba_hook.bat"
            writing = "" if batch.is_file() else f"{program} shell hook --shell cmd.exe && "
            return f"{writing}call {quote(batch, shell)}"
        return f"call {quote(tool.program.parents[1] / 'condabin' / 'conda_hook.bat', shell)}"
    name = _hook_name(tool, shell)
    hook = f"{program} shell.{name} hook" if tool.name == "conda" else f"{program} shell hook --shell {name}"
    if shell == "powershell":
        return f"(& {hook}) | Out-String | Invoke-Expression"
    return f"{hook} | source" if shell == "fish" else f'eval "$({hook})"'


def init_command(tool: CondaTool, shell: str) -> list[str | Path]:
    """Makes it work in every new shell, by the tool's own edit to the user's profile."""
    name = _hook_name(tool, "bash" if shell == "sh" else shell)
    return [tool.program, *(["init", name] if tool.name == "conda" else ["shell", "init", "--shell", name])]


def blocks_scripts(powershell: str) -> bool:
    """Whether the execution policy forbids the scripts that activation runs."""
    from ai_rocm.processes import run

    answer = run([powershell, "-NoProfile", "-NonInteractive", "-Command", "Get-ExecutionPolicy"], timeout=30)
    # The policy can block the very module that reports it. The error names this help topic in any language.
    return (
        answer.stdout.strip().lower() in _POLICIES_THAT_BLOCK or "about_Execution_Policies" in answer.stderr
    )
