"""Work that may crash or hang runs in a child process, which answers with `ai_rocm.reports.report`."""

from __future__ import annotations

import json
import os
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

from ai_rocm.files import decode_text
from ai_rocm.layout import PACKAGE_DIR
from ai_rocm.log import log
from ai_rocm.processes import NOT_STARTED, Command, last_lines
from ai_rocm.reports import MARK

# Windows does not let Ctrl+C interrupt a wait.
_LONGEST_WAIT = 0.5
_DYING_TIME = 10.0
# This very package, whatever copy that Python has, and nothing from beside it or from the working folder.
_CALL_MAIN = """\
import sys
sys.path[:] = filter(None, sys.path)
if sys.platform == "win32":  # No dialogue box for a missing DLL or a crash: nobody may be there to close it.
    import msvcrt
    msvcrt.SetErrorMode(0x8003)
import importlib.util
spec = importlib.util.spec_from_file_location("ai_rocm", sys.argv[1])
for name in [name for name in sys.modules if name.startswith("ai_rocm.")]:
    del sys.modules[name]
sys.modules["ai_rocm"] = importlib.util.module_from_spec(spec)
sys.exit(importlib.import_module(sys.argv[2]).main(*sys.argv[3:]))
"""


def calling(python: str | Path, module: str, *arguments: str | Path, isolated: bool = False) -> Command:
    """The command that has `python` call `main(*arguments)` in a module of ours.

    An `isolated` child has the standard library alone, and ignores the PYTHON variables.
    """
    flags = ("-I", "-S") if isolated else ()
    return [python, *flags, "-c", _CALL_MAIN, PACKAGE_DIR / "__init__.py", module, *arguments]


class Reply(NamedTuple):
    value: Any  # None where the child ended, or the time ran out
    printed: str  # all else that it wrote since its last report
    status: int | None = None  # once it has ended

    @property
    def timed_out(self) -> bool:
        return self.value is None and self.status is None

    def last_lines(self, count: int = 12) -> list[str]:
        return last_lines(self.printed, count)


def ending(status: int) -> str:
    """An exit status in words."""
    if status < 0:
        return f"the process was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"the process ended with status {status if status < 256 else hex(status)}"


def _pump(stream: IO[bytes], lines: queue.Queue[str | None]) -> None:
    with stream:
        for line in stream:
            lines.put(decode_text(line))
    lines.put(None)


class Child:
    """A running child, which the end of a `with` block kills. One that cannot start ends with NOT_STARTED.

    With `shares_errors`, its standard error is ours, and is not part of what it `printed`.
    """

    def __init__(
        self, command: Command, *, env: Mapping[str, str] | None = None, shares_errors: bool = False
    ) -> None:
        arguments = [os.fspath(part) for part in command]
        log(f"run {subprocess.list2cmdline([part for part in arguments if part != _CALL_MAIN])}")
        self._lines: queue.Queue[str | None] = queue.Queue()
        self._process: subprocess.Popen[bytes] | None = None
        self._unfinished: str | None = None
        self._silent = False
        try:
            self._process = subprocess.Popen(
                arguments,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=None if shares_errors else subprocess.STDOUT,
            )
        except OSError as error:
            self._lines.put(f"{arguments[0]}: {error}\n")
            self._lines.put(None)
        else:
            threading.Thread(target=_pump, args=(self._process.stdout, self._lines), daemon=True).start()

    def __enter__(self) -> Child:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.kill()
            try:
                self._process.wait(_DYING_TIME)
            except subprocess.TimeoutExpired:
                log(f"process {self._process.pid} is stuck in the driver")

    def _status(self, wait: float = 0) -> int | None:
        try:
            return self._process.wait(wait) if self._process else NOT_STARTED
        except subprocess.TimeoutExpired:
            return None

    def _next_line(self, wait: float) -> str | None:
        ended_before = self._status() is not None
        try:
            line = self._lines.get(timeout=_LONGEST_WAIT if ended_before else wait)
        except queue.Empty:
            # A child of the child may hold the pipe open for ever.
            self._silent = ended_before
            return None
        self._silent = line is None
        return line

    def _report_in(self, line: str) -> Any:
        """A report can go on over several lines, since Windows PowerShell folds long ones."""
        if MARK in line:
            self._unfinished, line = "", line.partition(MARK)[2]
        if self._unfinished is None:
            return None
        self._unfinished += line.rstrip("\n")
        try:
            value = json.loads(self._unfinished)
        except ValueError:
            return None
        self._unfinished = None
        return value

    def reply(self, timeout: float | None = None) -> Reply:
        """Its next report. After a timeout the child runs on, and can be asked again."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        printed: list[str] = []
        value = status = None
        while value is None and status is None and (left := deadline - time.monotonic()) > 0:
            if self._silent:
                status = self._status(min(left, _LONGEST_WAIT))
            elif (line := self._next_line(min(left, _LONGEST_WAIT))) is not None:
                value = self._report_in(line)
                printed.append(line if value is None else "")
        reply = Reply(value, "".join(printed).strip(), status)
        if reply.printed:
            log(reply.printed[-20_000:])
        if status is not None:
            log(ending(status))
        return reply

    def replies(self) -> Iterator[Reply]:
        """Each report as it comes, and last a reply with the status."""
        while (reply := self.reply()).status is None:
            yield reply
        yield reply


def ask(command: Command, *, env: Mapping[str, str] | None = None, timeout: float) -> Reply:
    """A child's first report. Its end does not count: after good work, HIP can crash or hang on exit."""
    with Child(command, env=env) as child:
        return child.reply(timeout)
