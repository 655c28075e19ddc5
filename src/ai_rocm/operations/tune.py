"""Measuring settings in an environment, and saving the winners."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ai_rocm.errors import BadInput
from ai_rocm.files import remove_tree
from ai_rocm.progress import SILENT, Progress
from ai_rocm.settings import measured
from ai_rocm.settings.activation import environment_for, plan_for
from ai_rocm.settings.facts import Facts, facts_for
from ai_rocm.settings.measured import TUNE, Trial
from ai_rocm.settings.miopen_files import paths_for
from ai_rocm.settings.torch_switches import TORCH_OFF
from ai_rocm.settings.values import DEFAULT_PROFILE, DTYPE, PROFILE
from ai_rocm.store.cache import locked
from ai_rocm.tuning.candidates import THREADS, Candidate, candidates_for, combined
from ai_rocm.tuning.contest import Contest
from ai_rocm.tuning.timing import Conditions, Timer
from ai_rocm.tuning.verdicts import SKIPPED, WON, Verdict

DEFAULT_MINUTES = 5.0
_DTYPES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}


class Tuning(NamedTuple):
    """What was measured. Nothing is saved before `save`."""

    prefix: Path
    conditions: Conditions
    verdicts: Sequence[Verdict]
    values: Mapping[str, str]  # all that `save` would leave in force
    reasons: Mapping[str, str]
    earlier: Mapping[str, str]  # what it would replace, stale or not

    @property
    def winners(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.outcome == WON]


def _entrants(facts: Facts, groups: Collection[str]) -> list[Candidate]:
    if facts.receipt is None:
        raise BadInput(
            f"{facts.prefix} is not an environment that ai-rocm installed",
            hint="Only there do saved settings apply by themselves. `ai-rocm install` makes one.",
        )
    known = candidates_for(facts)
    entrants = [each for each in known if not groups or each.group in groups]
    if not entrants:
        present = ", ".join(dict.fromkeys(each.group for each in known))
        raise BadInput(
            f"There is nothing of that kind to tune in this {facts.backend} environment",
            hint=f"It has: {present}." if known else "ai-rocm tunes ROCm and CPU environments.",
        )
    return entrants


def _why_not_tried(candidate: Candidate, settled: Sequence[Candidate], facts: Facts) -> str | None:
    default = environment_for(facts.prefix, trial=Trial(TUNE, combined(settled)))
    trial = Trial(TUNE, combined([*settled, candidate]))
    if candidate.holds_in(default) or (candidate.undoes and not set(candidate.values) <= set(default)):
        return "it is in force already"
    if not candidate.holds_in(environment_for(facts.prefix, trial=trial)):
        return "a setting of yours, or a workaround, decides this"
    notes = plan_for(facts, trial=trial).notes
    if TORCH_OFF in candidate.values and any(note.code == "switches-unapplied" for note in notes):
        return "it needs the import hook, which is off"
    return None


def _conditions(facts: Facts) -> Conditions:
    settings = {name: entry.value for name, entry in plan_for(facts).settings.items()}
    return Conditions(
        settings.get(PROFILE, DEFAULT_PROFILE) == "training", _DTYPES.get(settings.get(DTYPE, ""))
    )


def _hold_contest(
    timer: Timer, contest: Contest, entrants: Sequence[Candidate], skipped: dict[str, str]
) -> list[Verdict]:
    verdicts = []
    if running := [each for each in entrants if each.title not in skipped]:
        contest.time_the_default(running)
        for each in running:  # Only torch can tell how many threads it takes by itself.
            if each.group == THREADS and str(timer.conditions.threads) in each.values.values():
                skipped[each.title] = "it is in force already"
        verdicts = contest.run([each for each in running if each.title not in skipped])
    return verdicts + [
        Verdict(each, SKIPPED, detail=skipped[each.title]) for each in entrants if each.title in skipped
    ]


def tune(
    prefix: Path,
    *,
    groups: Collection[str] = (),
    minutes: float = DEFAULT_MINUTES,
    progress: Progress = SILENT,
) -> Tuning:
    """With `groups`, only those are measured, and the earlier winners of the others stay."""
    facts = facts_for(prefix)
    entrants = _entrants(facts, groups)
    earlier = [setting for setting in measured.read(prefix) if setting.source == TUNE]
    in_force = {setting.name: setting.value for setting in earlier if not setting.stale}
    settled = [each for each in candidates_for(facts) if each not in entrants and each.holds_in(in_force)]
    skipped = {each.title: why for each in entrants if (why := _why_not_tried(each, settled, facts))}

    folder = paths_for(facts).user_db.with_name("tune")
    timer = Timer(facts, _conditions(facts), folder)
    contest = Contest(timer, settled, 60 * minutes, progress, training=timer.conditions.training)
    # Two at once would only measure each other.
    with locked(facts.home / "tune.lock", lambda: progress.note("Waiting for another `ai-rocm tune` to end")):
        remove_tree(folder)
        try:
            verdicts = _hold_contest(timer, contest, entrants, skipped)
        finally:
            remove_tree(folder)

    won = [verdict for verdict in verdicts if verdict.outcome == WON]
    kept = combined(settled)
    reasons = {setting.name: [setting.reason] for setting in earlier if setting.name in kept}
    for verdict in won:
        for name in verdict.candidate.values:
            reasons.setdefault(name, []).append(verdict.detail)
    return Tuning(
        prefix,
        timer.conditions,
        verdicts,
        combined([*settled, *(verdict.candidate for verdict in won)]),
        {name: "; ".join(each) for name, each in reasons.items()},
        {setting.name: setting.value for setting in earlier},
    )


def save(tuning: Tuning) -> None:
    measured.save(tuning.prefix, TUNE, tuning.values, tuning.reasons)
