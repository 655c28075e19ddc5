"""The contest and its verdicts, on made-up timings. tests/tuning/test_tune.py runs torch."""

import random

import pytest

from ai_rocm.errors import AiRocmError
from ai_rocm.progress import SILENT
from ai_rocm.settings.known_variables import variables
from ai_rocm.tuning.candidates import Candidate, _data, combined
from ai_rocm.tuning.contest import Contest
from ai_rocm.tuning.timing import Seconds, Timing

A, B = (Candidate("convolutions", title, {title: "1"}) for title in "AB")
C = Candidate("attention", "C", {"C": "1"})


def outcomes(seconds, candidates=(A,), *, training=True, budget=300, fails=lambda values, workloads: False):
    """`seconds(values, workload)` gives the steady time, or the first and the steady one."""
    calls = []

    def time_it(values, workloads, timeout):
        calls.append("".join(values))
        if fails(values, workloads):
            return Timing({}, 10, "it crashed")
        times = {name: seconds(values, name) for name in workloads}
        return Timing(
            {name: Seconds(*t) if isinstance(t, tuple) else Seconds(1, t) for name, t in times.items()}, 10
        )

    contest = Contest(time_it, [], budget, SILENT, training=training)
    contest.time_the_default(candidates)
    return [verdict.outcome for verdict in contest.run(candidates)], calls


@pytest.mark.parametrize(("gain", "outcome"), [(0.5, "no gain"), (1.09, "no gain"), (1.12, "won")])
def test_a_gain_must_be_over_a_tenth(gain, outcome):
    assert outcomes(lambda values, _: 1 / gain if values else 1)[0] == [outcome]


def rate_of_wins(gain, spread):
    chance = random.Random(0)

    def seconds(values, workload):
        return chance.lognormvariate(0, spread) / (gain if values else 1)

    return sum(outcomes(seconds, [C])[0] == ["won"] for _ in range(1000)) / 1000


@pytest.mark.parametrize("spread", [0.02, 0.1, 0.4])
def test_noise_alone_seldom_wins(spread):
    assert rate_of_wins(1, spread) < 0.03


def test_a_real_gain_is_found_in_mild_noise():
    assert rate_of_wins(1.3, 0.03) > 0.97


def test_a_gain_at_one_workload_does_not_pay_for_a_loss_at_another():
    times = {"diffusion block": 1.3, "VAE decode": 0.2}
    assert outcomes(lambda values, name: times[name] if values else 1)[0] == ["slower at some work"]


@pytest.mark.parametrize(
    ("training", "times", "outcome"),
    [
        (False, (2, 1), "won"),
        (True, (2, 1), "no gain"),
        (False, (2, 1.06), "no gain"),
        (False, (19.8, 1), "no gain"),
    ],
)
def test_a_quicker_first_call_counts_for_inference_if_it_costs_nothing_later(training, times, outcome):
    assert outcomes(lambda values, _: times if values else (20, 1), training=training)[0] == [outcome]


def faster(values, workload):
    return min([1, *({"A": 0.5, "B": 0.7, "C": 0.8}[name] for name in values)])


def test_each_group_has_one_winner_and_a_loser_is_timed_once():
    assert outcomes(faster, [A, B, C])[0] == ["won", "beaten by another", "won"]
    assert outcomes(lambda values, _: 1, [A, C])[1] == ["", "A", "C"]


def test_a_failure_loses_that_candidate_only():
    found, _ = outcomes(faster, [A, B, C], fails=lambda values, _: "A" in values)
    assert found == ["failed", "won", "won"]


def test_a_winner_must_not_break_other_work_or_another_winner():
    assert outcomes(faster, [A, B], fails=lambda values, names: "A" in values and "attention" in names)[
        0
    ] == ["failed", "won"]
    assert outcomes(faster, [A, C], fails=lambda values, _: len(values) == 2)[0] == ["won", "failed"]


def test_a_short_budget_goes_to_the_most_promising_and_nothing_wins_unconfirmed():
    found, calls = outcomes(faster, [C, A], budget=70)
    assert (found, calls) == (["out of time", "won"], ["", "C", "A", "", "A", "", "A", "A"])
    assert outcomes(faster, [C, A], budget=5) == (["out of time"] * 2, [""])


def test_with_a_default_that_fails_there_is_no_contest():
    with pytest.raises(AiRocmError, match="ai-rocm verify"):
        outcomes(faster, fails=lambda values, _: not values)


def test_the_candidates_are_settings_that_can_be_saved_together():
    candidates = [Candidate(**entry) for entry in _data()["candidates"]]
    assert len({each.title for each in candidates}) == len(candidates)
    for values in (combined(candidates), *(each.values for each in candidates if each.workloads)):
        assert {name: variables()[name].normalize(value) for name, value in values.items()} == values
    assert combined(candidates)["AI_ROCM_TORCH_OFF"] == "miopen,fused-attention"
