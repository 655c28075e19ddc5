"""Who is timed when, so that the time goes to the candidates that may win."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from ai_rocm.errors import AiRocmError
from ai_rocm.progress import Progress
from ai_rocm.tuning.candidates import Candidate, all_workloads, combined
from ai_rocm.tuning.timing import Timing
from ai_rocm.tuning.verdicts import BEATEN, FAILED, ROUNDS, UNCONFIRMED, WON, Verdict, judge

# Takes the values, the workloads and a timeout.
TimeIt = Callable[[Mapping[str, str], Sequence[str], float], Timing]
# A candidate counts as hung after this many times the default's time, or this share of the budget.
_PATIENCE, _PATIENCE_SHARE = 3, 0.2
# For the default, without which nothing can be judged. Its first process reads gigabytes past a scanner.
_LONG_TIMEOUT = 600.0


def _speed(verdict: Verdict) -> float:
    return verdict.steady.ratio if verdict.steady else 0


class Contest:
    """`settled` are winners of an earlier contest, which stay in force throughout."""

    def __init__(
        self,
        time_it: TimeIt,
        settled: Sequence[Candidate],
        budget: float,
        progress: Progress,
        *,
        training: bool,
    ) -> None:
        self._time_it, self._settled, self._progress = time_it, settled, progress
        self._budget, self._training = budget, training
        self._spent = 0.0
        self._default: list[Timing] = []
        self._rounds: dict[str, list[Timing]] = {}

    def _time(self, title: str, entrants: Sequence[Candidate], workloads: Sequence[str]) -> Timing:
        timeout = _LONG_TIMEOUT
        if entrants:
            timeout = max(_PATIENCE * self._default[0].took, _PATIENCE_SHARE * self._budget)
        self._progress.portion(f"Timing: {title}", min(self._spent / self._budget, 1))
        timing = self._time_it(combined([*self._settled, *entrants]), workloads, timeout)
        self._spent += timing.took
        return timing

    def time_the_default(self, candidates: Sequence[Candidate]) -> None:
        workloads = [name for name in all_workloads() if any(name in each.workloads for each in candidates)]
        timing = self._time("the present settings", [], workloads)
        if timing.failure:
            raise AiRocmError(
                "torch fails with the present settings, so there is nothing to compare with",
                evidence=[timing.failure],
                hint="Run `ai-rocm verify`, which looks for the cause.",
            )
        self._default.append(timing)

    def _verdict(self, candidate: Candidate) -> Verdict:
        if not (rounds := self._rounds.get(candidate.title)):
            return Verdict(candidate, UNCONFIRMED)
        # Later rounds of the default leave out the workloads of those who have lost.
        default = [each for each in self._default if set(candidate.workloads) <= set(each.by_workload)]
        return judge(candidate, rounds, default, training=self._training)

    def _time_each(self, candidates: Sequence[Candidate]) -> None:
        for candidate in candidates:
            if self._spent < self._budget:
                timing = self._time(candidate.title, [candidate], candidate.workloads)
                self._rounds.setdefault(candidate.title, []).append(timing)

    def _confirm(self, candidates: Sequence[Candidate]) -> None:
        """In turn with the default, so that a machine which warms up or gets busy favours neither."""
        for _ in range(ROUNDS - 1):
            undecided = [each for each in candidates if self._verdict(each).outcome == UNCONFIRMED]
            if undecided and self._spent < self._budget:
                self.time_the_default(undecided)
                self._time_each(undecided)

    def _winners_together(self, verdicts: list[Verdict]) -> list[Verdict]:
        """The best of each group, if all work still comes out right with it and the others in force."""
        chosen: list[Candidate] = []
        final = {verdict.candidate.title: verdict for verdict in verdicts}
        for verdict in sorted(verdicts, key=_speed, reverse=True):
            candidate = verdict.candidate
            if verdict.outcome != WON:
                continue
            if any(candidate.group == each.group for each in chosen):
                final[candidate.title] = verdict._replace(outcome=BEATEN)
                continue
            is_checked = not chosen and candidate.workloads == all_workloads()
            if not is_checked and (failure := self._check([*chosen, candidate])):
                final[candidate.title] = verdict._replace(outcome=FAILED, detail=f"at other work, {failure}")
            else:
                chosen.append(candidate)
        return list(final.values())

    def _check(self, entrants: Sequence[Candidate]) -> str | None:
        self._progress.portion("Checking the winners together", min(self._spent / self._budget, 1))
        return self._time_it(combined([*self._settled, *entrants]), all_workloads(), _LONG_TIMEOUT).failure

    def run(self, candidates: Sequence[Candidate]) -> list[Verdict]:
        """After `time_the_default`. No process starts once the budget is spent, but to check a winner."""
        self._time_each(candidates)
        # One group at a time and the most promising first, so that a short budget still decides something.
        ranked = sorted(map(self._verdict, candidates), key=_speed, reverse=True)
        for group in dict.fromkeys(verdict.candidate.group for verdict in ranked):
            self._confirm([each for each in candidates if each.group == group and each.title in self._rounds])
        return self._winners_together([self._verdict(candidate) for candidate in candidates])
