"""Timing one set of values, in a process of its own."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ai_rocm.children import Child, Reply, calling, ending
from ai_rocm.files import remove_tree
from ai_rocm.settings.activation import environment_for
from ai_rocm.settings.facts import Facts
from ai_rocm.settings.measured import TUNE, Trial
from ai_rocm.settings.miopen_files import redirected_to


class Seconds(NamedTuple):
    first: float  # the first call, with its searching and compiling
    steady: float  # the median of the later ones


class Timing(NamedTuple):
    by_workload: Mapping[str, Seconds]
    took: float  # the whole process
    failure: str | None = None


class Conditions(NamedTuple):
    """The same for every process. The first one fills in what is None."""

    training: bool
    dtype: str | None = None
    shrink: int | None = None  # by how much each side of the workloads is smaller than at full size
    device: str | None = None
    threads: int | None = None


def _failure_in(reply: Reply, timeout: float) -> str | None:
    if reply.value is not None:
        return str(reply.value["error"]) if "error" in reply.value else None
    if reply.status is None:
        return f"no answer in {timeout:.0f} s"
    return ": ".join([ending(reply.status), *reply.last_lines(1)])


class Timer:
    def __init__(self, facts: Facts, conditions: Conditions, folder: Path) -> None:
        """`folder` is for scratch files, on a path that MIOpen can use."""
        self.conditions = conditions
        self._facts, self._folder = facts, folder

    def _variables(self, values: Mapping[str, str]) -> dict[str, str]:
        """With empty caches: else one candidate would live on another's search, or spoil the user's."""
        caches = self._folder / "caches"
        remove_tree(caches)
        caches.mkdir(parents=True)
        return environment_for(self._facts.prefix, trial=Trial(TUNE, values)) | redirected_to(caches)

    def __call__(self, values: Mapping[str, str], workloads: Sequence[str], timeout: float) -> Timing:
        job = {**self.conditions._asdict(), "backend": self._facts.backend, "folder": str(self._folder)}
        command = calling(
            self._facts.environment.python, "ai_rocm.tuning.stopwatch", json.dumps(job), *workloads
        )
        start = time.monotonic()
        reports: list[Any] = []  # the conditions that it settled on, then one for each workload
        with Child(command, env=self._variables(values)) as child:
            while len(reports) <= len(workloads):
                reply = child.reply(start + timeout - time.monotonic())
                if failure := _failure_in(reply, timeout):
                    return Timing({}, time.monotonic() - start, failure[:300])
                reports.append(reply.value)
        if self.conditions.device is None:
            self.conditions = self.conditions._replace(**reports[0])
        found = {name: Seconds(**seconds) for name, seconds in zip(workloads, reports[1:], strict=True)}
        return Timing(found, time.monotonic() - start)
