"""What people run every day must not get slower than it was in the first release."""

from __future__ import annotations

import os
import pty
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.activation import bare_rocm_lock
from benchmarks.bench import Bench, Command, Row, against
from benchmarks.cpu_torch import CPU
from support.first_release import COMMIT, unpack_first_release

_ROUNDS = 101
_HOOK = 'export CONDA_PREFIX=$0; . "$0/etc/conda/activate.d/ai-rocm.sh"; test "$MIOPEN_SEARCH_CUTOFF" = 1'
# `exit` keeps bash from becoming the command.
_FROM_A_SHELL = ("bash", "-c", '"$@"; exit', "bash")


def _on_a_terminal(bench: Bench, command: Command, home: Path) -> float:
    """Its few lines fit the terminal's buffer, so nobody need read them."""
    screen, terminal = pty.openpty()
    env = bench.env | {"AI_ROCM_HOME": str(home), "TERM": "xterm"}
    start = time.perf_counter()
    subprocess.run(command, env=env, stdin=terminal, stdout=terminal, stderr=terminal, check=True)
    seconds = time.perf_counter() - start
    os.close(terminal)
    os.close(screen)
    return seconds


def since_first_release(bench: Bench) -> Iterator[Row]:
    lock = bare_rocm_lock(bench)
    bootstraps = {"ai-rocm": bench.ours()[1], COMMIT: unpack_first_release(bench.new("first"))}
    homes = {name: bench.new("home") for name in bootstraps}
    again: dict[str, Command] = {}
    hooks: dict[str, Command] = {}
    for name, bootstrap in bootstraps.items():
        cpu, rocm = bench.new("env") / "env", bench.new("env") / "env"
        # A Python with nothing in its site-packages, whose start-up hooks would hide the difference.
        start = (bench.manager_python, bootstrap)
        bench.seconds(
            [bench.python, bootstrap, *CPU, "--prefix", cpu],
            [*start, "--lock", lock, "--no-verify", "--prefix", rocm],
            AI_ROCM_HOME=homes[name],
        )
        again[name], hooks[name] = [*start, "--prefix", cpu], ["bash", "-c", _HOOK, rocm]
    typed = {name: [*_FROM_A_SHELL, *command] for name, command in again.items()}
    runs = {name: partial(_on_a_terminal, bench, typed[name], homes[name]) for name in typed}
    yield against("Nothing to do, on a terminal", bench.in_turn(runs, _ROUNDS), COMMIT, 1)
    for work, commands in (
        ("Nothing to do, in a shell script", typed),
        ("Nothing to do, from a program", again),
        ("The hook alone", hooks),
    ):
        runs = {name: partial(bench.seconds, commands[name], AI_ROCM_HOME=homes[name]) for name in commands}
        yield against(work, bench.in_turn(runs, _ROUNDS), COMMIT, 1)
