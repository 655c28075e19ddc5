"""Running checks in child processes, so that a crash or a hang is a result like any other."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ai_rocm.children import Child, calling, ending
from ai_rocm.doctor.device.check_runner import OPENING
from ai_rocm.log import log
from ai_rocm.processes import NOT_STARTED, Command
from ai_rocm.progress import Progress

_PATIENCE = 30.0


class Trial(NamedTuple):
    name: str
    outcome: str  # "passed", "skipped", "failed", "crashed" or "hung"
    detail: str = ""
    code: str | None = None  # of the finding, where it went wrong
    facts: Mapping[str, Any] = {}
    output: str = ""  # what the libraries printed meanwhile
    seconds: float = 0.0
    last: bool = False  # its process runs no further check

    @property
    def check(self) -> str:
        """The name without its number type."""
        return self.name.partition(" ")[0]


def _result(child: Child, name: str, timeout: float, progress: Progress) -> Trial:
    start = time.monotonic()
    reply = child.reply(min(timeout, _PATIENCE))
    printed = reply.printed
    if reply.timed_out and timeout > _PATIENCE:
        progress.note(f"Still at the {name} check: a first run reads and compiles much")
        reply = child.reply(timeout - _PATIENCE)
        printed = f"{printed}\n{reply.printed}".strip()
    if reply.value is not None:
        return Trial(**reply.value, output=printed, seconds=round(time.monotonic() - start, 2))
    if reply.status is None:
        return Trial(name, "hung", f"no answer in {timeout:g} s", "check-hung", output=printed, last=True)
    if reply.status == NOT_STARTED and name == OPENING:
        return Trial(name, "failed", printed or ending(reply.status), "python-broken", last=True)
    return Trial(name, "crashed", ending(reply.status), "check-crashed", output=printed, last=True)


def _one_process(
    command: Command, env: Mapping[str, str], names: Sequence[str], timeout: float, progress: Progress
) -> list[Trial]:
    trials = []
    with Child([*command, *names], env=env) as child:
        for name in (OPENING, *names):
            trials.append(trial := _result(child, name, timeout, progress))
            log(f"{trial.name}: {trial.outcome} {trial.detail}")
            if trial.last or (name == OPENING and trial.code):
                break
    return trials


def run_trials(
    python: Path,
    env: Mapping[str, str],
    backend: str,
    names: Sequence[str],
    *,
    timeout: float,
    resume: bool,
    progress: Progress,
) -> list[Trial]:
    """The opening of the device, then the checks. With `resume`, a new process follows one that ended."""
    command = calling(python, "ai_rocm.doctor.device.check_runner", backend)
    env = {**env, "PYTHONIOENCODING": "utf-8:backslashreplace"}
    trials = _one_process(command, env, names, timeout, progress)
    while resume and not trials[0].code and (remaining := names[len(trials) - 1 :]):
        opening, *more = _one_process(command, env, remaining, timeout, progress)
        if opening.code:
            return [*trials, opening._replace(name=f"{OPENING}, opened again")]
        trials += more
    return trials
