"""What to change so that a job fits in the memory that there is."""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterator
from typing import Any

from ai_rocm.runtime.memory import Estimate, Job, estimate_shape
from ai_rocm.runtime.shapes import ModelShape

# Lengths are suggested in steps of this, and never shorter than the second, which few jobs can use.
_LENGTH_STEP = 128
_SHORTEST = 256


def needs_bitsandbytes(job: Job) -> bool:
    return job.bits in (4, 8) or (job.method != "inference" and job.optimizer == "adamw8bit")


def _lighter(job: Job, quantize: bool) -> Iterator[dict[str, Any]]:
    """Changes that save memory, those that alter the result least coming first."""
    training = job.method != "inference"
    if training and not job.checkpointing:
        yield {"checkpointing": True}
    if job.batch > 1:
        yield {"batch": 1}
    if training and quantize and job.optimizer == "adamw":
        yield {"optimizer": "adamw8bit"}
    if quantize and not training and (job.bits or 16) > 8:
        yield {"bits": 8}
    if job.method == "full":
        yield {"method": "lora", "bits": 16}
    if quantize and job.bits != 4:
        yield {"method": "qlora", "bits": 4, "optimizer": "adamw8bit"} if training else {"bits": 4}
    if job.method in ("lora", "qlora") and job.rank > 16:
        yield {"rank": 16}
    if job.length > _SHORTEST:
        yield {"length": _SHORTEST}


def _loosened(shape: ModelShape, asked: Job, job: Job, room: int) -> Job:
    """`job`, which fits, with as much of the length and batch that were asked for as still fits."""
    for name, step in (("length", _LENGTH_STEP), ("batch", 1)):
        values = range(getattr(job, name), getattr(asked, name) + 1, step)

        def with_value(value: Any, base: Job = job, name: str = name) -> Job:
            return base._replace(**{name: value})

        fitting = bisect.bisect_right(
            values, room, key=lambda n: estimate_shape(shape, with_value(n)).peak_bytes
        )
        job = with_value(values[fitting - 1])
    return job


def cards_needed(estimate: Estimate, room: int) -> int | None:
    """How many equal cards hold the job with its layers split among them. None if no number does."""
    if room <= estimate.per_gpu_bytes:
        return None
    return math.ceil((estimate.peak_bytes - estimate.per_gpu_bytes) / (room - estimate.per_gpu_bytes))


def alternatives(shape: ModelShape, job: Job, room: int, *, quantize: bool) -> list[Estimate]:
    """Each single change that makes the job fit, or failing that one set of them. Empty if none does.

    `quantize` is whether bitsandbytes runs on the card.
    """

    def fits(candidate: Job) -> bool:
        return estimate_shape(shape, candidate).peak_bytes <= room

    def changed(changes: list[dict[str, Any]]) -> Job:
        return job._replace(**{name: value for change in changes for name, value in change.items()})

    if not quantize and needs_bitsandbytes(job):
        job = job._replace(
            method="lora" if job.method == "qlora" else job.method,
            bits=max(job.bits or 16, 16),
            optimizer="adamw" if job.optimizer == "adamw8bit" else job.optimizer,
        )
        if fits(job):
            return [estimate_shape(shape, job)]
    changes = list(_lighter(job, quantize))
    found = [candidate for candidate in (changed([change]) for change in changes) if fits(candidate)]
    if not found and fits(changed(changes)):
        for change in reversed(changes.copy()):
            fewer = [other for other in changes if other is not change]
            if fits(changed(fewer)):
                changes = fewer
        found = [changed(changes)]
    return [estimate_shape(shape, _loosened(shape, job, candidate, room)) for candidate in found]
