"""What every benchmark shares: a scratch user, a stopwatch and taking turns."""

from __future__ import annotations

import itertools
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from toolbox import toolbox

CHECKOUT = Path(__file__).parents[1]
Command = Sequence[str | Path]


class Row(NamedTuple):
    work: str
    measured: str
    target: str = ""
    met: bool | None = None


class Bench:
    def __init__(self, folder: Path, rounds: int) -> None:
        self.folder = folder
        self.rounds = rounds
        self._numbers = itertools.count()
        self.tools = toolbox() / "bin"
        self.home = folder / "ai-rocm-home"
        # The Python beneath .venv, as a user would start it.
        self.python = Path(sys.base_prefix) / "bin" / f"python3.{sys.version_info.minor}"
        inherited = ("CONDA_", "MAMBA_", "PYTHON", "AI_ROCM_")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
        self.env |= {
            "HOME": str(self.new("home")),
            "AI_ROCM_HOME": str(self.home),
            "AI_ROCM_AMD_MIRROR": "http://127.0.0.1:9",
            "MAMBA_EXE": str(self.tools / "micromamba"),
        }
        if certificates := os.environ.get("SSL_CERT_FILE"):
            self.env["MAMBA_SSL_VERIFY"] = certificates

    def new(self, name: str) -> Path:
        """An empty folder. Little is deleted between runs, since that keeps a disk busy afterwards."""
        folder = self.folder / f"{name}-{next(self._numbers)}"
        folder.mkdir(parents=True)
        return folder

    def ours(self, *arguments: str | Path) -> list[str | Path]:
        return [self.python, CHECKOUT / "bootstrap.py", *arguments]

    @property
    def manager_python(self) -> Path:
        return next(self.home.glob("managers/tools-*/bin/python"))

    def discard(self, *folders: Path) -> None:
        """For runs that would otherwise fill the disk."""
        for folder in folders:
            shutil.rmtree(folder)

    def empty_our_cache(self) -> None:
        if (self.home / "cache").exists():
            (self.home / "cache").rename(self.new("old-cache") / "cache")

    def seconds(self, *commands: Command, **variables: str | Path) -> float:
        env = self.env | {name: str(value) for name, value in variables.items()}
        start = time.perf_counter()
        for command in commands:
            done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True)
            if done.returncode:
                sys.exit(f"{command} failed:\n{(done.stdout + done.stderr).decode(errors='replace')[-3000:]}")
        return time.perf_counter() - start

    def in_turn(self, runs: Mapping[str, Callable[[], float]], rounds: int = 0) -> dict[str, list[float]]:
        """Each round starts with another contender, so that none always follows the same one."""
        times: dict[str, list[float]] = {name: [] for name in runs}
        names = list(runs)
        for number in range(rounds or self.rounds):
            for name in names[number % len(names) :] + names[: number % len(names)]:
                os.sync()
                times[name].append(runs[name]())
        return times


def _ratio_by_round(times: Mapping[str, list[float]], first: str, second: str) -> list[float]:
    return [a / b for a, b in zip(times[first], times[second], strict=True)]


def ratio(times: Mapping[str, list[float]], first: str, second: str) -> float:
    return statistics.median(_ratio_by_round(times, first, second))


def medians(times: Mapping[str, list[float]]) -> str:
    def shown(seconds: float) -> str:
        return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"

    return ", ".join(f"{name} {shown(statistics.median(values))}" for name, values in times.items())


def against(
    work: str, times: Mapping[str, list[float]], peer: str, limit: float, ours: str = "ai-rocm"
) -> Row:
    found = ratio(times, ours, peer)
    pair = medians({name: times[name] for name in (ours, peer)})
    # A median that meets the limit may be luck, which only the single rounds show.
    rounds = _ratio_by_round(times, ours, peer)
    within = sum(each <= limit for each in rounds)
    spread = f"{min(rounds):.2f} to {max(rounds):.2f}, and within the target in {within} of {len(rounds)}"
    return Row(work, f"{found:.2f} x ({pair}); by round {spread}", f"at most {limit:g} x", found <= limit)
