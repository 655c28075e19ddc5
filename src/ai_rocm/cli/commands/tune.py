"""`ai-rocm tune`: time candidate settings on this machine, and save the winners."""

from __future__ import annotations

import argparse
import sys

from ai_rocm.cli.hardware_changes import follow_hardware
from ai_rocm.cli.in_project import aim_at_project
from ai_rocm.cli.options import add_environment_options, duration, required_environment, word
from ai_rocm.cli.output import Output
from ai_rocm.operations.tune import DEFAULT_MINUTES, Tuning, save, tune
from ai_rocm.tuning.candidates import groups
from ai_rocm.tuning.verdicts import FAILED, UNCONFIRMED, WON, Gain, Verdict

EXAMPLES = ("ai-rocm tune", "ai-rocm tune --only attention --minutes 2", "ai-rocm tune --yes --json")
_BAR_WIDTH = 20
_STYLES = {WON: "bold green", FAILED: "red"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    text = f"about how long it may take (default: {DEFAULT_MINUTES:g})"
    add("--minutes", type=duration("minutes", most=24 * 60), default=DEFAULT_MINUTES, help=text)
    add("--only", action="append", type=word, choices=list(groups()), help="measure this alone; repeatable")
    add_environment_options(parser)


def _bar(ratio: float, longest: float) -> str:
    block = "\u2588" if "\u2588".encode(sys.stdout.encoding or "ascii", "ignore") else "#"
    length = max(1, round(_BAR_WIDTH * ratio / longest))
    return (block * length).ljust(_BAR_WIDTH)


def _chart(tuning: Tuning, out: Output) -> None:
    width = max(len(title) for title in ["as it is", *(each.candidate.title for each in tuning.verdicts)])
    longest = max([1.0, *(each.steady.ratio for each in tuning.verdicts if each.steady)])
    for group in dict.fromkeys(each.candidate.group for each in tuning.verdicts):
        out.say()
        out.say(group.capitalize(), "bold")
        out.labelled(f"  {'as it is':<{width}}  {_bar(1, longest)}  ", "1.00 x", "dim")
        for verdict in (each for each in tuning.verdicts if each.candidate.group == group):
            label = f"  {verdict.candidate.title:<{width}}  "
            if verdict.steady and verdict.first:
                label += f"{_bar(verdict.steady.ratio, longest)}  "
                text = (
                    f"{verdict.steady.ratio:.2f} x, first call {verdict.first.ratio:.2f} x: {verdict.outcome}"
                )
                if verdict.outcome != WON and verdict.detail:
                    text += f" ({verdict.detail})"
            else:
                text = ": ".join(filter(None, [verdict.outcome, verdict.detail]))
            out.labelled(label, text, _STYLES.get(verdict.outcome))


def _render(tuning: Tuning, out: Output) -> None:
    conditions = tuning.conditions
    if conditions.device:
        work = "Training" if conditions.training else "Inference"
        out.say(f"{work} in {conditions.dtype} on {conditions.device}. A longer bar is faster.")
    _chart(tuning, out)
    out.say()
    if any(verdict.outcome == UNCONFIRMED for verdict in tuning.verdicts):
        out.say("The time ran out before all was measured. A larger --minutes allows more.", "yellow")
    for verdict in tuning.winners:
        values = ", ".join(f"{name}={value}" for name, value in verdict.candidate.values.items())
        out.say(f"With {values}, {verdict.detail}.")
    if not tuning.winners:
        out.say("Nothing was clearly faster than your settings without tuning.")


def _as_json(verdict: Verdict) -> dict[str, object]:
    def figures(gain: Gain | None) -> dict[str, float] | None:
        return {"gain": round(gain.ratio, 3), "noise": round(gain.noise, 3)} if gain else None

    candidate = verdict.candidate
    return {
        "title": candidate.title,
        "group": candidate.group,
        "values": candidate.values,
        "outcome": verdict.outcome,
        "detail": verdict.detail,
        "steady": figures(verdict.steady),
        "first_call": figures(verdict.first),
    }


def _offer_to_save(tuning: Tuning, out: Output) -> bool:
    dropped = ", ".join(name for name in tuning.earlier if name not in tuning.values)
    if not tuning.winners and tuning.values == tuning.earlier:
        return False
    question = "Save that for this environment?" if tuning.winners else "Forget what an earlier run saved?"
    if dropped:
        question += f" That unsets {dropped}."
    if not out.confirm(question, default=bool(tuning.winners), unattended=out.assume_yes):
        out.say("Nothing was saved." if out.interactive else "Nothing was saved. With --yes, it would be.")
        return False
    save(tuning)
    out.say("Saved. It takes effect when you next activate; `ai-rocm config` shows it.", "bold green")
    return True


def run(args: argparse.Namespace, out: Output) -> int:
    aim_at_project(args, out)
    prefix = required_environment(args)
    follow_hardware(prefix, out)
    with out.progress() as progress:
        progress.step(f"Measuring for up to about {args.minutes:g} min. Close other busy programs meanwhile.")
        tuning = tune(prefix, groups=args.only or (), minutes=args.minutes, progress=progress)
    if not args.json:
        _render(tuning, out)
    saved = _offer_to_save(tuning, out)
    if args.json:
        candidates = list(map(_as_json, tuning.verdicts))
        out.json(
            {**tuning.conditions._asdict(), "candidates": candidates, "values": tuning.values, "saved": saved}
        )
    return 0
