"""Starting a user's program in an environment: with no shell, and with the terminal left to it."""

from __future__ import annotations

import os
import re
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ai_rocm.errors import AiRocmError, BadInput
from ai_rocm.layout import WINDOWS
from ai_rocm.settings.activation import environment_for

if TYPE_CHECKING:
    from subprocess import Popen

    from ai_rocm.running.error_output import Watcher

_STARTABLE = (".com", ".exe", ".bat", ".cmd")
# How we were started says nothing of how the program, or the user at its prompt, starts us next.
_ABOUT_THIS_START = ("_AI_ROCM_STARTED_", "AI_ROCM_BUNDLE")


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


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return False
    return True


@contextmanager
def _signals_left_to(child: Popen[bytes], watcher: Watcher, *, own_group: bool) -> Iterator[None]:
    """A terminal sends Ctrl-C to the child as well, which decides what it means; we only wait."""
    handlers: dict[signal.Signals, Any] = {signal.SIGINT: signal.SIG_IGN}
    if sys.platform == "win32":
        handlers[signal.SIGBREAK] = signal.SIG_IGN
    else:

        def pass_on(number: int, _frame: object) -> None:
            with suppress(ProcessLookupError):
                os.kill(-child.pid if own_group else child.pid, number)

        keys = dict.fromkeys((signal.SIGINT, signal.SIGQUIT), pass_on if own_group else signal.SIG_IGN)
        others = dict.fromkeys((signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2), pass_on)
        handlers = {**keys, **others, signal.SIGWINCH: lambda *_: watcher.resized()}
    earlier = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _wait_for(line: str | list[str], env: Mapping[str, str], cwd: Path | None, watcher: Watcher) -> int:
    from ai_rocm.running.lifetime import tied_child

    # With no terminal, a signal may come to us or to our whole group. Apart, the child gets either once.
    own_group = not WINDOWS and not _has_terminal()
    options: dict[str, Any] = {**watcher.streams()}
    if own_group:
        options["own_group"] = True
    try:
        with (
            tied_child(line, env=env, cwd=cwd, **options) as child,
            _signals_left_to(child, watcher, own_group=own_group),
        ):
            watcher.started()
            return child.wait()
    finally:
        watcher.finish()


def _end_by_signal(number: int) -> None:
    """As the child did: a shell stops its loop after Ctrl-C only if it sees that."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if number != signal.SIGKILL:
            signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)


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
    on_failure: Callable[[str, int], None] | None = None,
) -> int:
    """Run `command` under the policy and return its exit status; death by signal N is 128 + N.

    `env` is a whole environment, for a caller that adds to `environment_for(prefix)`.
    With `replace_process` the program takes this process's place, or we end as it did.
    `on_failure` gets the end of the program's error output, and the status.
    """
    given = environment_for(prefix) if env is None else env
    environment = {name: value for name, value in given.items() if not name.startswith(_ABOUT_THIS_START)}
    name, *rest = map(str, command)
    arguments = [find_program(name, environment, cwd), *rest]
    line: str | list[str] = arguments
    if WINDOWS and arguments[0].lower().endswith((".bat", ".cmd")):
        line = batch_command_line(arguments, os.environ.get("COMSPEC", "cmd.exe"))
    try:
        if replace_process and not on_failure:
            _become(arguments, environment, cwd)
        from ai_rocm.running import error_output

        watcher = error_output.Watcher()
        if on_failure:
            # A program from elsewhere may be a shell or a pager, and one with no arguments a prompt.
            is_a_job = Path(arguments[0]).is_relative_to(prefix) and bool(rest)
            watcher = error_output.watcher(may_be_interactive=not is_a_job)
        ended = _wait_for(line, environment, cwd, watcher)
    except OSError as error:
        hint = "Check that it is a program for this system, or run `ai-rocm repair`."
        raise AiRocmError(f"Cannot start {arguments[0]}", evidence=[str(error)], hint=hint) from None
    status = 128 - ended if ended < 0 else ended
    if on_failure and status:
        on_failure(watcher.text(), status)
    if replace_process and ended < 0:
        _end_by_signal(-ended)
    # sys.exit takes a signed number, and a crash on Windows, such as 0xC0000005, does not fit one.
    return status - 2**32 if status >= 2**31 else status
