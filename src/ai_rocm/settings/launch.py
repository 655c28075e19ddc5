"""Starting a user's program in an environment: with no shell, and with the terminal left to it."""

from __future__ import annotations

import os
import re
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ai_rocm.errors import AiRocmError, BadInput
from ai_rocm.layout import WINDOWS
from ai_rocm.settings.activation import environment_for

if TYPE_CHECKING:
    from subprocess import Popen

_STARTABLE = (".com", ".exe", ".bat", ".cmd")


def find_program(name: str, environment: Mapping[str, str], cwd: Path | None = None) -> str:
    """Searches the environment's PATH, and not the working folder as Windows would."""
    folders = [str(cwd or "")] if os.path.dirname(name) else environment["PATH"].split(os.pathsep)
    endings = _STARTABLE if WINDOWS and not name.lower().endswith(_STARTABLE) else ("",)
    for folder in folders:
        for ending in endings:
            path = os.path.join(folder.strip('"'), name + ending)
            if os.path.isfile(path) and os.access(path, os.X_OK):
                return os.path.abspath(path)
    hint = "Check its name, or install it in this environment."
    if name.lower().endswith(".py"):
        hint = f"Name the interpreter too: `ai-rocm run -- python {name}`."
    elif os.path.isfile(name):
        hint = "A program in this folder needs ./ before its name, and must be executable."
    raise BadInput(f"There is no program {name!r} in this environment or on PATH", hint=hint)


def batch_command_line(command: Sequence[str], comspec: str) -> str:
    """Only cmd can run a batch file, and it would otherwise read the arguments as commands."""
    if unsafe := [part for part in command if re.search(r'["%\r\n]', part)]:
        raise BadInput(
            f"cmd cannot pass {unsafe[0]!r} to a batch file unchanged",
            hint="Leave out quotes, percent signs and line breaks, or start the program that it starts.",
        )
    quoted = (part if re.fullmatch(r"[\w.:/\\+@-]+", part) else f'"{part}"' for part in command)
    return f'"{comspec}" /d /v:off /s /c "{" ".join(quoted)}"'


@contextmanager
def _signals_left_to(child: Popen[bytes]) -> Iterator[None]:
    """The terminal sends Ctrl-C to the child as well, which decides what it means; we only wait."""
    shared = [getattr(signal, name) for name in ("SIGINT", "SIGQUIT", "SIGBREAK") if hasattr(signal, name)]
    earlier = {number: signal.signal(number, signal.SIG_IGN) for number in shared}
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGHUP):
            earlier[number] = signal.signal(number, lambda received, _: child.send_signal(received))
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _become(arguments: list[str], environment: Mapping[str, str], cwd: Path | None) -> None:
    if sys.platform != "win32":  # There, exec starts a second process and returns to the prompt.
        sys.stdout.flush()
        if cwd:
            os.chdir(cwd)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and exec would keep that.
            signal.signal(number, signal.SIG_DFL)
        os.execve(arguments[0], arguments, environment)


def launch(
    prefix: Path,
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    replace_process: bool = False,
) -> int:
    """Run `command` under the policy and return its exit status; death by signal N is 128 + N.

    `env` is a whole environment, for a caller that adds to `environment_for(prefix)`.
    With `replace_process` the program takes this process's place where the system allows it.
    """
    environment = environment_for(prefix) if env is None else env
    name, *rest = map(str, command)
    arguments = [find_program(name, environment, cwd), *rest]
    line: str | list[str] = arguments
    if WINDOWS and arguments[0].lower().endswith((".bat", ".cmd")):
        line = batch_command_line(arguments, os.environ.get("COMSPEC", "cmd.exe"))
    try:
        if replace_process:
            _become(arguments, environment, cwd)
        import subprocess  # Slow to import, and `run` seldom gets here.

        child = subprocess.Popen(line, env=environment, cwd=cwd)
    except OSError as error:
        hint = "Check that it is a program for this system, or run `ai-rocm repair`."
        raise AiRocmError(f"Cannot start {arguments[0]}", evidence=[str(error)], hint=hint) from None
    with _signals_left_to(child):
        status = child.wait()
    if WINDOWS:
        # sys.exit takes a signed number, and a crash such as 0xC0000005 does not fit one.
        return status - 2**32 if status >= 2**31 else status
    return 128 - status if status < 0 else status
