"""What our hook adds to `conda activate`, and our import hook to every Python, for an RX 7900 XTX."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from pathlib import Path

from ai_rocm.environment.model import Environment
from ai_rocm.locks import catalog
from ai_rocm.locks.model import Lock, write_lock
from ai_rocm.settings.import_hook import PTH_NAME
from benchmarks.bench import Bench, Row, against

_ACTIVATE = '. "$0/etc/profile.d/conda.sh"; conda activate "$1"; test "${MIOPEN_SEARCH_CUTOFF-0}" = "$2"'


def bare_rocm_lock(bench: Bench) -> Path:
    """Only a Python, since the hooks need no more."""
    lock = bench.new("locks") / "lock.json"
    python = catalog.tools_lock("linux-64").managed_by("conda")
    write_lock(lock, Lock("linux-64", "rocm", python, rocm=catalog.default_release(), gfx=("gfx1100",)))
    return lock


def hook_cost(bench: Bench) -> Iterator[Row]:
    lock = bare_rocm_lock(bench)
    hooked, bare = bench.new("env"), bench.new("env")
    for prefix in (hooked, bare):
        bench.seconds(bench.ours("--lock", lock, "--no-verify", "--prefix", prefix))
    (bare / "etc" / "conda" / "activate.d" / "ai-rocm.sh").unlink()
    runs = {
        "ai-rocm": lambda: bench.seconds(["bash", "-c", _ACTIVATE, bench.tools.parent, hooked, "1"]),
        "bare": lambda: bench.seconds(["bash", "-c", _ACTIVATE, bench.tools.parent, bare, "0"]),
    }
    yield against("`conda activate` with our hook", bench.in_turn(runs, 21), "bare", 1.2)
    yield _import_hook_cost(bench, Environment.at(hooked), Environment.at(bare))


def _import_hook_cost(bench: Bench, hooked: Environment, bare: Environment) -> Row:
    (bare.site / PTH_NAME).unlink()
    runs = {
        "hooked": lambda: bench.seconds([hooked.python, "-c", "pass"]),
        "bare": lambda: bench.seconds([bare.python, "-c", "pass"]),
    }
    times = bench.in_turn(runs, 201)
    added = 1000 * statistics.median(a - b for a, b in zip(times["hooked"], times["bare"], strict=True))
    return Row("What the import hook adds to `python -c pass`", f"{added:.1f} ms", "under 2 ms", added < 2)
