"""Running other programs: logged, with no shell and no terminal."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ai_rocm.errors import AiRocmError
from ai_rocm.files import decode_text
from ai_rocm.log import log

Command = Sequence[str | Path]
NOT_STARTED = 127  # the status of a program that cannot start, as in a shell


def last_lines(text: str, count: int) -> list[str]:
    return [line for line in text.splitlines() if line.strip()][-count:]


class Completed(NamedTuple):
    status: int | None  # None after a timeout
    stdout: str
    stderr: str

    def last_lines(self, count: int = 12) -> list[str]:
        return last_lines(self.stderr.strip() or self.stdout, count)

    def checked(self, what: str, hint: str | None = None) -> Completed:
        """`what` names the work in the error, as in "Building rocm"."""
        if self.status != 0:
            outcome = "took too long" if self.status is None else "failed"
            raise AiRocmError(f"{what} {outcome}", evidence=self.last_lines(), hint=hint)
        return self


def run(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    cwd: Path | None = None,
    input: str = "",
) -> Completed:
    """A program that cannot start counts as one that failed with NOT_STARTED."""
    arguments = [os.fspath(part) for part in command]
    log(f"run {subprocess.list2cmdline(arguments)}")
    status: int | None
    try:
        done = subprocess.run(
            arguments, env=env, cwd=cwd, input=input.encode(), capture_output=True, timeout=timeout
        )
        status, stdout, stderr = done.returncode, done.stdout, done.stderr
    except subprocess.TimeoutExpired as expired:
        status, stdout, stderr = None, expired.stdout or b"", expired.stderr or b""
    except OSError as error:
        status, stdout, stderr = NOT_STARTED, b"", str(error).encode()
    completed = Completed(status, decode_text(stdout), decode_text(stderr))
    log(f"status {status}\n{completed.stderr[-20_000:]}".rstrip())
    return completed


def run_checked(
    command: Command,
    what: str,
    *,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    cwd: Path | None = None,
    input: str = "",
    hint: str | None = None,
) -> Completed:
    return run(command, env=env, timeout=timeout, cwd=cwd, input=input).checked(what, hint)


def uv_path() -> Path:
    """The uv that came with us, never one from PATH."""
    import uv

    # bootstrap.py unpacks uv beside its module; uv's own search would prefer the starting Python's.
    beside = Path(uv.__file__).parents[1] / "bin" / ("uv.exe" if os.name == "nt" else "uv")
    try:
        return beside if beside.is_file() else Path(uv.find_uv_bin())
    except FileNotFoundError as error:
        raise ImportError("uv's program is missing") from error


def uv_environment(inherited: Mapping[str, str]) -> dict[str, str]:
    """Our guard's UV_CONSTRAINT would block our own work, and the user's uv settings are not for this."""
    foreign = ("UV_", "PYTHON", "VIRTUAL_ENV", "ROCM_SDK_")
    return {name: value for name, value in inherited.items() if not name.upper().startswith(foreign)}


def run_uv(
    arguments: Command, *, cache: Path, env: Mapping[str, str], cwd: Path | None = None, input: str = ""
) -> Completed:
    """Our own uv, with none of the user's configuration files."""
    return run([uv_path(), "--no-config", "--cache-dir", cache, *arguments], env=env, cwd=cwd, input=input)
