"""`ai-rocm estimate`: the memory that a language model job needs, and whether the card has it."""

from __future__ import annotations

import argparse
import re
from collections.abc import Mapping

from ai_rocm.cli.options import add_choice_options, overrides_from, word, words
from ai_rocm.cli.output import Output
from ai_rocm.operations.choose import select
from ai_rocm.operations.estimate import Fit, fit_on
from ai_rocm.runtime.devices import GIB
from ai_rocm.runtime.memory import METHODS, OPTIMIZERS, WEIGHT_BYTES, Estimate, Job
from ai_rocm.runtime.shapes import ModelShape

EXAMPLES = (
    "ai-rocm estimate Qwen/Qwen3-8B",
    "ai-rocm estimate Qwen/Qwen3-8B --method qlora --batch 2 --length 1024",
    "ai-rocm estimate models/my-model --method lora --machine studio.json",
)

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


def _as_options(changes: Mapping[str, object]) -> list[str]:
    options = []
    for name, value in changes.items():
        options += [f"--{name}"] if value is True else [f"--{name}", str(value)]
    return options


def _show_verdict(fit: Fit, out: Output) -> None:
    card = fit.card
    if fit.vram is None or fit.room is None:
        unknown = f"The memory of the {card.name} is unknown." if card else "There is no GPU to compare with."
        out.say(f"{unknown} Give its size with --vram, as in --vram 16.")
        return
    verdict = "It fits" if fit.fits else "It does not fit" if fit.runs else "It does not run on"
    out.say(f"{verdict} the {card.name if card else 'card'}.", "bold green" if fit.fits else "bold red")
    out.say(f"Of its {_size(fit.vram)}, {_size(fit.room)} are left after the driver and the desktop.")
    if fit.fits_split:
        out.say(f"It fits split over {fit.cards_needed} of this machine's cards: see ai_rocm.device_map().")
    if ways := fit.alternatives:
        out.say("\nAny one of these lines makes it fit:" if len(ways) > 1 else "\nThis makes it fit:")
        out.fields((" ".join(_as_options(changes)), _size(peak)) for changes, peak in ways)
    elif not (fit.fits or fit.fits_split):
        out.say("No setting makes it fit: choose a smaller model.")


def _as_json(fit: Fit, shape: ModelShape) -> dict[str, object]:
    return {
        **fit.estimate._asdict(),
        "job": fit.estimate.job._asdict(),
        "model_type": shape.model_type,
        "card": fit.card.name if fit.card else None,
        "available_bytes": fit.room,
        "fits": fit.fits,
        "gpus_needed": fit.cards_needed,
        "alternatives": [
            {"options": _as_options(changes), "peak_bytes": peak} for changes, peak in fit.alternatives
        ],
        "warnings": [notice.to_json() for notice in fit.notices],
    }


def run(args: argparse.Namespace, out: Output) -> int:
    from ai_rocm.runtime.model_files import model_shape

    selection = select(overrides_from(args))
    shape = model_shape(args.model)
    asked = {name: value for name in Job._fields if (value := getattr(args, name, None)) is not None}
    fit = fit_on(selection, shape, asked, args.vram)
    out.notify(*fit.notices)
    if args.json:
        out.json(_as_json(fit, shape))
    else:
        _show(fit.estimate, args.model, shape, out)
        _show_verdict(fit, out)
    return 0
