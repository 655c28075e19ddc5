"""Whether a candidate is really faster than the default. Pure."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from ai_rocm.tuning.candidates import Candidate
from ai_rocm.tuning.timing import Timing

# Timings differ more between processes than within one, so each contender gets this many processes.
ROUNDS = 3
LEAST_GAIN = 1.10
# Worth the later rounds.
_PROMISING = 1.05
# To count, a first call must be this much quicker, and the later ones must keep this share of their speed.
_FIRST_CALL_SECONDS = 1.0
_AS_FAST = 0.97

WON, NO_GAIN, NOISE, MIXED = "won", "no gain", "within the noise", "slower at some work"
UNCONFIRMED, FAILED, BEATEN, SKIPPED = "out of time", "failed", "beaten by another", "skipped"


class Gain(NamedTuple):
    ratio: float  # the default's time over the candidate's: 2 is twice as fast
    noise: float  # the larger spread between the rounds of either: 0.05 is 5%
    apart: bool  # whether every round of the candidate beat every round of the default

    @property
    def is_clear(self) -> bool:
        return self.ratio > LEAST_GAIN and self.ratio - 1 > self.noise and self.apart


class Verdict(NamedTuple):
    candidate: Candidate
    outcome: str
    steady: Gain | None = None
    first: Gain | None = None
    detail: str = ""


def _gain(default: Sequence[float], candidate: Sequence[float]) -> Gain:
    noise = max(max(times) / min(times) for times in (default, candidate)) - 1
    return Gain(
        statistics.median(default) / statistics.median(candidate), noise, max(candidate) < min(default)
    )


def _steady(rounds: Sequence[Timing], workloads: Sequence[str]) -> list[float]:
    """A geometric mean, so that each workload counts alike however long it takes."""
    return [statistics.geometric_mean(each.by_workload[name].steady for name in workloads) for each in rounds]


def _first(rounds: Sequence[Timing], workloads: Sequence[str]) -> list[float]:
    return [sum(each.by_workload[name].first for name in workloads) for each in rounds]


def _named(workloads: Sequence[str]) -> str:
    return " and ".join(workloads) if len(workloads) < 3 else "the workloads"


def judge(
    candidate: Candidate, rounds: Sequence[Timing], default: Sequence[Timing], *, training: bool
) -> Verdict:
    """UNCONFIRMED asks for another round. In training only the steady state counts."""
    if failure := next((each.failure for each in rounds if each.failure), None):
        return Verdict(candidate, FAILED, detail=failure)
    workloads = candidate.workloads
    steady = _gain(_steady(default, workloads), _steady(rounds, workloads))
    first_calls = _first(default, workloads), _first(rounds, workloads)
    first = _gain(*first_calls)
    saved = statistics.median(first_calls[0]) - statistics.median(first_calls[1])
    starts_sooner = not training and saved >= _FIRST_CALL_SECONDS and first.ratio > LEAST_GAIN
    verdict = Verdict(candidate, NO_GAIN, steady, first)
    if len(rounds) < ROUNDS:
        promising = steady.ratio > _PROMISING or (starts_sooner and steady.ratio > 1 / LEAST_GAIN)
        return verdict._replace(outcome=UNCONFIRMED) if promising else verdict
    starts_sooner = starts_sooner and steady.ratio >= _AS_FAST
    if steady.ratio <= LEAST_GAIN and not starts_sooner:
        return verdict
    for name in workloads:
        if _gain(_steady(default, [name]), _steady(rounds, [name])).ratio < 1 / LEAST_GAIN:
            return verdict._replace(outcome=MIXED, detail=f"{name} is slower")
    if steady.is_clear:
        return verdict._replace(
            outcome=WON, detail=f"{_named(workloads)} ran {steady.ratio:.2f} times as fast"
        )
    if starts_sooner and first.is_clear:
        return verdict._replace(
            outcome=WON, detail=f"the first call of {_named(workloads)} took {saved:.1f} s less"
        )
    noise = steady.noise if steady.ratio > LEAST_GAIN else first.noise
    return verdict._replace(outcome=NOISE, detail=f"its rounds or the default's differ by {noise:.0%}")
