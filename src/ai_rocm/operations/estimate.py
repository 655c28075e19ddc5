"""Whether a language model job fits the chosen card, and what would make it fit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ai_rocm.errors import Notice
from ai_rocm.machine.choice import Choice
from ai_rocm.machine.model import Gpu
from ai_rocm.operations.choose import Selection
from ai_rocm.runtime import gpu_traits
from ai_rocm.runtime.alternatives import alternatives, cards_needed, needs_bitsandbytes
from ai_rocm.runtime.architectures import OVERFLOW_FLOAT16
from ai_rocm.runtime.devices import GIB
from ai_rocm.runtime.memory import Estimate, Job, estimate_shape, unknown_architecture
from ai_rocm.runtime.shapes import ModelShape

# An allowance for the driver and the desktop, which torch's own figure leaves out.
_HEADROOM = 3 * GIB // 4
Asked = Mapping[str, Any]  # those fields of a Job that the user gave


class Alternative(NamedTuple):
    changes: Asked  # to ask for besides
    peak_bytes: int


class Fit(NamedTuple):
    estimate: Estimate
    card: Gpu | None
    vram: int | None  # None where it is unknown
    room: int | None  # what is left of it for the job
    runs: bool  # False where the backend cannot do such a job at all
    cards_needed: int | None
    cards_alike: int  # that the machine has, and that a model can be split over
    alternatives: list[Alternative]
    notices: list[Notice]

    @property
    def fits(self) -> bool | None:
        if not self.runs:
            return False
        return None if self.room is None else self.estimate.peak_bytes <= self.room

    @property
    def fits_split(self) -> bool:
        return self.cards_needed is not None and 1 < self.cards_needed <= self.cards_alike


def _job(asked: Asked, choice: Choice, shape: ModelShape) -> Job:
    """Done as this card would do it."""
    job = Job(**asked)
    if choice.backend == "directml" or (choice.gfx and not gpu_traits.has_fused_attention(choice.gfx)):
        job = job._replace(fused_attention=False)
    float16_only = choice.backend == "directml" or (choice.gfx and not gpu_traits.has_bfloat16(choice.gfx))
    overflows = shape.model_type in OVERFLOW_FLOAT16 and job.method != "qlora" and not shape.quantized_bits
    if float16_only and (job.method == "full" or overflows):
        job = job._replace(bits=job.bits or 32)
    return estimate_shape(shape, job).job


def _changes_for(wanted: Job, asked: Asked, choice: Choice, shape: ModelShape) -> Asked:
    job, changes = _job(asked, choice, shape), {}
    if wanted.method != job.method:
        changes["method"] = wanted.method
        # Another method has other defaults, and may refuse the bits that were asked for.
        job = _job({**asked, "method": wanted.method, "bits": None}, choice, shape)
        job = job._replace(bits=asked.get("bits") or job.bits)
    return changes | {name: value for name, value in wanted._asdict().items() if value != getattr(job, name)}


def _notices(shape: ModelShape, job: Job, *, runs: bool) -> list[Notice]:
    notices = []
    if not shape.known:
        notices.append(Notice("unknown-architecture", unknown_architecture(shape)))
    if not runs:
        message = "Quantized weights and adamw8bit need bitsandbytes, which does not run on DirectML."
        notices.append(Notice("no-quantization", message))
    elif shape.expert_parameters and job.bits in (4, 8) and not shape.quantized_bits:
        message = "The experts are counted at 16 bits, because transformers 5 does not quantize them."
        notices.append(Notice("experts-not-quantized", message))
    return notices


def fit_on(selection: Selection, shape: ModelShape, asked: Asked, vram: int | None = None) -> Fit:
    """`vram` stands in place of the card's own."""
    machine, choice, _ = selection
    job = _job(asked, choice, shape)
    estimate = estimate_shape(shape, job)
    card = choice.card if choice.backend != "cpu" else None
    vram = vram or (card.vram_bytes if card else None) or None
    room = max(vram - _HEADROOM, 0) if vram else None
    is_directml = choice.backend == "directml"
    runs = not (is_directml and needs_bitsandbytes(job))
    needed = cards_needed(estimate, room) if room and runs else None
    alike = sum(gpu.device_id == card.device_id for gpu in machine.gpus) if card and not is_directml else 1
    fit = Fit(estimate, card, vram, room, runs, needed, alike, [], _notices(shape, job, runs=runs))
    others = alternatives(shape, job, room, quantize=not is_directml) if room and not fit.fits else []
    ways = [Alternative(_changes_for(each.job, asked, choice, shape), each.peak_bytes) for each in others]
    return fit._replace(alternatives=ways)
