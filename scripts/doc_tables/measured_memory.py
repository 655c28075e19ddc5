"""The estimates beside the measured QLoRA runs."""

from __future__ import annotations

import csv
from pathlib import Path

from ai_rocm.runtime.devices import GIB
from ai_rocm.runtime.memory import Job, estimate_memory

RUNS = Path(__file__).parents[2] / "tests" / "data" / "qlora-memory.csv"


def table() -> str:
    lines = ["| Model | NVIDIA card | Measured GiB | Estimated GiB | Error |", "|---|---|--:|--:|--:|"]
    for run in csv.DictReader(RUNS.read_text(encoding="utf-8").splitlines()):
        measured = float(run["peak_reserved_gib"])
        ours = estimate_memory(run, Job("qlora", batch=2, length=512)).peak_bytes / GIB
        lines.append(
            f"| {run['model']} | {run['gpu']} | {measured:.2f} | {ours:.2f} | {ours / measured - 1:+.1%} |"
        )
    return "\n".join(lines)
