"""What our hook adds to `conda activate`, for an RX 7900 XTX's variables."""

from __future__ import annotations

from collections.abc import Iterator

from ai_rocm.locks import catalog
from ai_rocm.locks.model import Lock, write_lock
from benchmarks.bench import Bench, Row, against

_ACTIVATE = '. "$0/etc/profile.d/conda.sh"; conda activate "$1"; test "${MIOPEN_SEARCH_CUTOFF-0}" = "$2"'


def hook_cost(bench: Bench) -> Iterator[Row]:
    lock = bench.new("locks") / "lock.json"
    python = catalog.tools_lock("linux-64").managed_by("conda")
    write_lock(lock, Lock("linux-64", "rocm", python, rocm=catalog.default_release(), gfx=("gfx1100",)))
    hooked, bare = bench.new("env"), bench.new("env")
    for prefix in (hooked, bare):
        bench.seconds(bench.ours("--lock", lock, "--no-verify", "--prefix", prefix))
    (bare / "etc" / "conda" / "activate.d" / "ai-rocm.sh").unlink()
    runs = {
        "ai-rocm": lambda: bench.seconds(["bash", "-c", _ACTIVATE, bench.tools.parent, hooked, "1"]),
        "bare": lambda: bench.seconds(["bash", "-c", _ACTIVATE, bench.tools.parent, bare, "0"]),
    }
    yield against("`conda activate` with our hook", bench.in_turn(runs, 21), "bare", 1.2)
