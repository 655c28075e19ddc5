"""`ai-rocm demo`: see the environment compute, train and write text."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ai_rocm.cli.hardware_changes import follow_hardware
from ai_rocm.cli.in_project import aim_at_project
from ai_rocm.cli.options import add_environment_options, required_environment, word
from ai_rocm.cli.output import Output
from ai_rocm.environment.model import Environment
from ai_rocm.environment.receipt import read_receipt, receipt_path
from ai_rocm.errors import AiRocmError, BadInput
from ai_rocm.layout import site_packages_in
from ai_rocm.settings.activation import environment_for

EXAMPLES = (
    "ai-rocm demo",
    "ai-rocm demo generate",
    'ai-rocm demo generate --model Qwen/Qwen3-0.6B --prompt "Name three colours."',
)

_DEMOS = ("tensor", "train", "generate")
_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_PROMPT = "In two sentences, what does a graphics card do?"
_TOKENS = 80
_BAR = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "demo",
        nargs="?",
        type=word,
        choices=_DEMOS,
        metavar="DEMO",
        help="tensor, train or generate (default: the first two)",
    )
    add = parser.add_argument_group("For generate").add_argument
    add("--model", metavar="NAME", help=f"a hub name or a folder (default: {_MODEL})")
    add("--prompt", metavar="TEXT", help="what to ask")
    add("--tokens", type=int, metavar="N", help=f"the most to write (default: {_TOKENS})")
    add_environment_options(parser)


def _request(args: argparse.Namespace) -> dict[str, Any]:
    given = {
        name: value for name in ("model", "prompt", "tokens") if (value := getattr(args, name)) is not None
    }
    if given and args.demo not in (None, "generate"):
        raise BadInput(f"--{next(iter(given))} is only for generate", hint="Run `ai-rocm demo generate`.")
    for name, value in given.items():
        if value < 1 if name == "tokens" else not value.strip():
            raise BadInput(f"--{name} cannot be {value!r}", hint="Leave it out to get the default.")
    demos = [args.demo] if args.demo else ["generate"] if given else ["tensor", "train"]
    return {"demos": demos, "model": _MODEL, "prompt": _PROMPT, "tokens": _TOKENS, **given}


def _require_our_package(prefix: Path) -> None:
    if not (receipt_path(prefix).exists() or any(site_packages_in(prefix).glob("*ai_rocm*"))):
        raise BadInput(
            f"The demos run from ai-rocm's package, which {prefix} does not have",
            hint="`ai-rocm verify` tests any environment.",
        )


def _require_transformers(prefix: Path) -> None:
    # A user's own install can be editable, and then only its record is in site-packages.
    if not any(site_packages_in(prefix).glob("transformers*")):
        receipt = read_receipt(prefix)
        stacks = ",".join(dict.fromkeys([*(receipt.stacks if receipt else ()), "llm"]))
        raise AiRocmError(
            "Writing text needs transformers, which this environment does not have",
            hint=f"Add it with `ai-rocm install --with {stacks}`.",
        )


def _events(prefix: Path, request: dict[str, Any], *, bars: bool) -> Iterator[dict[str, Any]]:
    from ai_rocm.children import Child, calling
    from ai_rocm.processes import NOT_STARTED

    env = {"TRANSFORMERS_VERBOSITY": "error", **environment_for(prefix)}
    if not bars:
        env["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    command = calling(Environment.at(prefix).python, "ai_rocm.runtime.demos", json.dumps(request))
    with Child(command, env=env, shares_errors=True) as child:
        for reply in child.replies():
            if reply.value is not None:
                yield reply.value
    if reply.status == NOT_STARTED:
        message = f"The Python of {prefix} does not start"
        raise AiRocmError(message, evidence=reply.last_lines(), hint="Run `ai-rocm repair`.")
    if reply.status:
        raise AiRocmError(f"The demo stopped with status {reply.status}", hint="Run `ai-rocm doctor`.")


def _show(kind: str, event: dict[str, Any], out: Output) -> None:
    if kind == "device":
        backend = "" if event["backend"] == "cpu" else f" through {event['backend']}"
        out.say(f"Running on the {event['name']}{backend}, with torch {event['torch']}.", "bold")
    elif kind == "tensor":
        size, milliseconds = event["size"], event["seconds"] * 1000
        out.say(f"\nMultiplied two {size} x {size} matrices in {milliseconds:.1f} ms.", "bold")
        out.say(f"The largest error, against the CPU in double precision, is {event['error']:.0e}.")
    elif kind == "loss":
        if event["step"] == 0:
            out.say("\nTraining a small network to tell two spirals apart.", "bold")
        bar = "#" * round(_BAR * min(event["loss"], 1))
        out.verbatim(f"  step {event['step']:>3}  loss {event['loss']:.3f}  {bar}".rstrip())
    elif kind == "train":
        out.say(f"It now gets {event['accuracy']:.0%} of new points right.")
    elif kind == "loading":
        out.status(f"Loading {event['model']}. A hub model is downloaded the first time.")
    elif kind == "generate":
        out.say(f"\n{event['prompt']}", "bold")
        out.say(event["text"].strip())
        out.say(f"\n{event['tokens']} tokens in {event['seconds']:.1f} s.", "dim")


def run(args: argparse.Namespace, out: Output) -> int:
    aim_at_project(args, out)
    request = _request(args)
    prefix = required_environment(args)
    _require_our_package(prefix)
    follow_hardware(prefix, out)
    receipt = read_receipt(prefix)
    if "generate" in request["demos"]:
        _require_transformers(prefix)
    results = {}
    for event in _events(prefix, request, bars=sys.stderr.isatty() and not args.quiet):
        kind = event.pop("event")
        if kind == "error":
            raise AiRocmError(**event)
        if kind == "device" and event["backend"] == "cpu" and receipt and receipt.backend != "cpu":
            message = f"This environment is for {receipt.backend}, but torch finds no GPU"
            raise AiRocmError(message, hint="Run `ai-rocm doctor`.")
        if kind in ("device", *_DEMOS):
            results[kind] = event
        if not args.json:
            _show(kind, event, out)
    if args.json:
        out.json(results)
    elif len(request["demos"]) > 1:
        out.say("\nTo see it write text too:")
        out.command("ai-rocm demo generate")
    return 0
