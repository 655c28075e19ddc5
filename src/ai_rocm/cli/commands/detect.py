"""`ai-rocm detect`: the GPUs here, and what would be installed for them."""

from __future__ import annotations

import argparse

from ai_rocm.cli.options import add_choice_options, overrides_from, user_path
from ai_rocm.cli.output import Output
from ai_rocm.machine.choice import BACKEND_NAMES, chosen_cards
from ai_rocm.machine.gpus import architecture_of, is_integrated, is_real, memory_size, target_of
from ai_rocm.machine.model import Gpu
from ai_rocm.operations.choose import Selection, other_cards
from ai_rocm.operations.detect import detect

EXAMPLES = (
    "ai-rocm detect",
    "ai-rocm detect --save studio.json",
    "ai-rocm detect --machine studio.json --json",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--save", type=user_path, metavar="FILE", help="write a machine file; it holds nothing personal"
    )
    add_choice_options(parser)


def _details(gpu: Gpu) -> str:
    if not is_real(gpu):
        return "only shows a picture; cannot compute"
    target = target_of(gpu)
    architecture = architecture_of(target or "")
    parts = (
        f"{target} ({architecture})" if architecture else target,
        "integrated" if is_integrated(gpu) else None,
        memory_size(gpu.vram_bytes) if gpu.vram_bytes else None,
        f"id {gpu.vendor_id}:{gpu.device_id}" if gpu.device_id else None,
        f"driver {gpu.driver}" if gpu.driver else None,
        gpu.problem and gpu.problem.replace("-", " "),
    )
    return ", ".join(filter(None, parts))


def _show(selection: Selection, out: Output) -> None:
    machine, choice, notices = selection
    chosen = chosen_cards(machine, choice)
    out.say(f"GPUs on {machine.platform}{' (WSL)' if machine.wsl else ''}", "bold")
    for gpu in machine.gpus:
        out.labelled("  * " if gpu in chosen else "    ", gpu.name, "bold green" if gpu in chosen else None)
        if details := _details(gpu):
            out.say(details, "dim", indent=6)
    if not machine.gpus:
        out.say("none", indent=4)
    rocm = f" {choice.rocm} for {' and '.join(choice.targets)}" if choice.rocm else ""
    out.say()
    out.say(f"Choice: {BACKEND_NAMES[choice.backend]}{rocm}", "bold")
    out.say(choice.reason, indent=2)
    for purpose, options in other_cards(choice):
        out.say()
        out.say(purpose)
        out.command(f"ai-rocm install {options}")
    out.notify(*notices)


def run(args: argparse.Namespace, out: Output) -> int:
    selection = detect(overrides_from(args), args.save)
    if args.json:
        warnings = [notice.to_json() for notice in selection.notices]
        out.json(
            {
                "machine": selection.machine.to_json(),
                "choice": selection.choice.to_json(),
                "warnings": warnings,
            }
        )
    else:
        _show(selection, out)
    if args.save:
        out.status(f"Saved to {args.save}. On any machine, --machine reads it.")
    return 0
