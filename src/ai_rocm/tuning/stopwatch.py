"""The child process: it times workloads under the variables that it was started with, and checks them."""

from __future__ import annotations

import json
import os
import statistics
import time
import traceback
from pathlib import Path
from typing import Any

import torch

from ai_rocm.doctor.device.tested_device import Failed, TestedDevice, agree, open_device
from ai_rocm.reports import report
from ai_rocm.runtime.gpu_traits import has_bfloat16
from ai_rocm.tuning.workloads import WORKLOADS, Workload

_STEADY_SECONDS = 0.5
_FEWEST_CALLS = 5
# Rounding adds up over a workload's layers.
_SLACK = 3.0
# A device's operations a second, and the number by which each side of its workloads is divided.
_SHRINKS = ((1e12, 1), (1e11, 2), (0, 4))


def _shrink_for(tested: TestedDevice) -> int:
    """So that an integrated GPU or a laptop's processor also gets through in time."""
    side = 1024 if tested.backend == "cpu" else 2048
    matrix = torch.ones(side, side).to(tested.device)
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        tested.wait(matrix @ matrix)
        seconds.append(time.perf_counter() - start)
    return next(shrink for speed, shrink in _SHRINKS if 2 * side**3 / min(seconds) >= speed)


def _usual_dtype(gfx: str | None, *, training: bool) -> str:
    if gfx is None:
        return "float32"
    return "bfloat16" if training and has_bfloat16(gfx) else "float16"


def _call(workload: Workload, inputs: list[Any], *, training: bool) -> list[Any]:
    """The result, and in training the gradient of each input."""
    if not training:
        with torch.no_grad():
            return [workload.operation(*inputs)]
    result = workload.operation(*inputs)
    return [result, *torch.autograd.grad(result.float().square().sum() / 2, inputs)]


def _expected(workload: Workload, rounded: list[Any], kept: Path, *, training: bool) -> list[Any]:
    """On the CPU, in a wider type. The first process leaves it for the others."""
    if not kept.exists():
        wider = torch.float64 if rounded[0].dtype == torch.float32 else torch.float32
        exact = [values.to(wider).requires_grad_(training) for values in rounded]
        torch.save(
            [each.detach() for each in _call(workload, exact, training=training)], kept.with_suffix(".new")
        )
        kept.with_suffix(".new").replace(kept)
    return list(torch.load(kept))


def _time(tested: TestedDevice, name: str, job: dict[str, Any]) -> dict[str, float]:
    torch.manual_seed(0)
    workload, training, kind = WORKLOADS[name](job["shrink"]), job["training"], job["dtype"]
    rounded = [values.to(getattr(torch, kind)) for values in workload.inputs]
    inputs = [values.to(tested.device, copy=True).requires_grad_(training) for values in rounded]
    seconds: list[float] = []
    while len(seconds) <= _FEWEST_CALLS or sum(seconds[1:]) < _STEADY_SECONDS:
        start = time.perf_counter()
        found = _call(workload, inputs, training=training)
        tested.wait(found[-1])
        seconds.append(time.perf_counter() - start)
    expected = _expected(workload, rounded, Path(job["folder"], f"{name}.pt"), training=training)
    for number, (ours, right) in enumerate(zip(found, expected, strict=True)):
        agree(
            tested, f"the gradient of input {number}" if number else "the result", ours, right, kind, _SLACK
        )
    return {"first": seconds[0], "steady": statistics.median(seconds[1:])}


def _run(job: dict[str, Any], names: tuple[str, ...]) -> None:
    facts: dict[str, Any] = {}
    tested = open_device(job["backend"], facts)
    tested.wait(torch.ones(1).to(tested.device) + 1)  # The device's own start is no workload's first call.
    job["shrink"] = job["shrink"] or _shrink_for(tested)
    job["dtype"] = job["dtype"] or _usual_dtype(facts.get("gfx"), training=job["training"])
    threads = torch.get_num_threads()
    report({"device": facts["name"], "shrink": job["shrink"], "dtype": job["dtype"], "threads": threads})
    for name in names:
        report(_time(tested, name, job))


def main(job: str, *names: str) -> None:
    try:
        _run(json.loads(job), names)
    except Failed as failure:
        report({"error": failure.args[1]})
    except Exception as error:
        traceback.print_exc()
        report({"error": f"{type(error).__name__}: {error}".strip().splitlines()[0]})
    os._exit(0)
