"""ai-rocm estimate"""

from __future__ import annotations

import argparse
import re
from typing import Any

from ai_rocm.cli.options import add_choice_options, overrides_from, word, words
from ai_rocm.cli.output import Output
from ai_rocm.errors import Notice
from ai_rocm.machine.choice import Choice
from ai_rocm.operations.choose import select
from ai_rocm.runtime import gpu_traits
from ai_rocm.runtime.alternatives import alternatives, cards_needed, needs_bitsandbytes
from ai_rocm.runtime.architectures import OVERFLOW_FLOAT16
from ai_rocm.runtime.devices import GIB
from ai_rocm.runtime.memory import (
    METHODS,
    OPTIMIZERS,
    WEIGHT_BYTES,
    Estimate,
    Job,
    estimate_shape,
    unknown_architecture,
)
from ai_rocm.runtime.shapes import ModelShape

EXAMPLES = (
    "ai-rocm estimate Qwen/Qwen3-8B",
    "ai-rocm estimate Qwen/Qwen3-8B --method qlora --batch 2 --length 1024",
    "ai-rocm estimate models/my-model --method lora --machine studio.json",
)

# An allowance for the driver and the desktop, which torch's own figure leaves out.
_HEADROOM = 3 * GIB // 4
_TITLES = {"inference": "Inference", "lora": "LoRA", "qlora": "QLoRA", "full": "Full tuning"}


def _gibibytes(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,5}(?:[.,][0-9]{1,2})?) ?(?:gi?b?)?", word(text))
    if not found or not (size := float(found[1].replace(",", "."))):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size in GiB, such as 16")
    return round(size * GIB)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a Hugging Face name, a folder or a config.json")
    add, usual = parser.add_argument_group("The job").add_argument, Job()
    add(
        "--method",
        type=word,
        choices=METHODS,
        metavar="NAME",
        help=f"{', '.join(METHODS)} (default: the first)",
    )
    add("--batch", type=int, metavar="N", help=f"texts at once (default: {usual.batch})")
    add("--length", type=int, metavar="N", help=f"tokens in each text (default: {usual.length})")
    add("--rank", type=int, metavar="N", help=f"of the LoRA (default: {usual.rank})")
    add(
        "--targets",
        type=words,
        action="extend",
        metavar="NAME,...",
        help="modules to adapt (default: all linear)",
    )
    add("--bits", type=int, choices=tuple(WEIGHT_BYTES), metavar="N", help="of the weights: 4, 8, 16 or 32")
    add("--optimizer", type=word, choices=OPTIMIZERS, metavar="NAME", help=", ".join(OPTIMIZERS))
    add("--checkpointing", action=argparse.BooleanOptionalAction, help="gradient checkpointing (default: on)")
    add("--vram", type=_gibibytes, metavar="GIB", help="the card's memory, in place of the detected size")
    add_choice_options(parser)


def _job(options: dict[str, Any], choice: Choice, shape: ModelShape) -> Job:
    """What the options ask for, done as this card would do it."""
    job = Job(**{name: options[name] for name in Job._fields if options.get(name) is not None})
    if choice.backend == "directml" or (choice.gfx and not gpu_traits.has_fused_attention(choice.gfx)):
        job = job._replace(fused_attention=False)
    float16_only = choice.backend == "directml" or (choice.gfx and not gpu_traits.has_bfloat16(choice.gfx))
    overflows = shape.model_type in OVERFLOW_FLOAT16 and job.method != "qlora" and not shape.quantized_bits
    if float16_only and (job.method == "full" or overflows):
        job = job._replace(bits=job.bits or 32)
    return estimate_shape(shape, job).job


def _options_for(wanted: Job, args: argparse.Namespace, choice: Choice, shape: ModelShape) -> list[str]:
    """What to add to the command line to get `wanted`."""
    options = []
    job = _job(vars(args), choice, shape)
    if wanted.method != job.method:
        options += ["--method", wanted.method]
        # Another method has other defaults, and may refuse the --bits that was given.
        job = _job({**vars(args), "method": wanted.method, "bits": None}, choice, shape)
        job = job._replace(bits=args.bits or job.bits)
    for name, now, value in zip(Job._fields, job, wanted, strict=True):
        if value != now:
            options += [f"--{name}"] if value is True else [f"--{name}", str(value)]
    return options


def _notices(shape: ModelShape, job: Job, runs: bool) -> list[Notice]:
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


def _size(count: int) -> str:
    return f"{count / GIB:.2f} GiB"


def _show(estimate: Estimate, model: str, shape: ModelShape, out: Output) -> None:
    job = estimate.job
    out.say(f"{_TITLES[job.method]}: {model}", "bold")
    facts = [f"{job.bits}-bit weights", f"batch {job.batch}", f"{job.length:,} tokens"]
    if job.method in ("lora", "qlora"):
        facts.append(f"rank {job.rank}")
    if job.method != "inference":
        facts += [str(job.optimizer), "checkpointing" if job.checkpointing else "no checkpointing"]
    trained = f", {estimate.trainable_parameters:,} trained" if estimate.trainable_parameters else ""
    out.say(f"{shape.model_type}, {estimate.parameters:,} parameters{trained}")
    out.say(", ".join(facts if job.fused_attention else [*facts, "no fused attention on this card"]))
    out.say()
    parts = {name.replace("kv_", "attention "): size for name, size in estimate.parts.items()}
    parts = {name: size for name, size in parts.items() if _size(size) != _size(0)}
    width = len(_size(estimate.peak_bytes))
    out.fields(
        (name, _size(size).rjust(width)) for name, size in {**parts, "peak": estimate.peak_bytes}.items()
    )
    out.say()


def run(args: argparse.Namespace, out: Output) -> int:
    from ai_rocm.runtime.model_files import model_shape

    machine, choice, _ = select(overrides_from(args))
    shape = model_shape(args.model)
    job = _job(vars(args), choice, shape)
    estimate = estimate_shape(shape, job)
    card = choice.card if choice.backend != "cpu" else None
    vram = args.vram or (card.vram_bytes if card else None) or None
    room = max(vram - _HEADROOM, 0) if vram else None
    quantize = choice.backend != "directml"
    runs = quantize or not needs_bitsandbytes(job)
    fits = None if room is None and runs else runs and estimate.peak_bytes <= (room or 0)
    found = alternatives(shape, job, room, quantize=quantize) if room and not fits else []
    changes = [(_options_for(other.job, args, choice, shape), other.peak_bytes) for other in found]
    needed = cards_needed(estimate, room) if room and runs else None
    notices = _notices(shape, job, runs)
    for notice in notices:
        out.warn(notice.message)
    if args.json:
        out.json(
            {
                **estimate._asdict(),
                "job": job._asdict(),
                "model_type": shape.model_type,
                "card": card.name if card else None,
                "available_bytes": room,
                "fits": fits,
                "gpus_needed": needed,
                "alternatives": [{"options": options, "peak_bytes": peak} for options, peak in changes],
                "warnings": [notice._asdict() for notice in notices],
            }
        )
        return 0
    _show(estimate, args.model, shape, out)
    if vram is None or room is None:
        unknown = f"The memory of the {card.name} is unknown." if card else "There is no GPU to compare with."
        out.say(f"{unknown} Give its size with --vram, as in --vram 16.")
        return 0
    verdict = "It fits" if fits else "It does not fit" if runs else "It does not run on"
    out.say(f"{verdict} the {card.name if card else 'card'}.", "bold green" if fits else "bold red")
    out.say(f"Of its {_size(vram)}, {_size(room)} are left after the driver and the desktop.")
    equals = sum(gpu.device_id == card.device_id for gpu in machine.gpus) if card and quantize else 1
    if split := needed is not None and 1 < needed <= equals:
        out.say(f"It fits split over {needed} of this machine's cards: see ai_rocm.device_map().")
    if changes:
        out.say("\nAny one of these lines makes it fit:" if len(changes) > 1 else "\nThis makes it fit:")
        out.fields((" ".join(options), _size(peak)) for options, peak in changes)
    elif not (fits or split):
        out.say("No setting makes it fit: choose a smaller model.")
    return 0
