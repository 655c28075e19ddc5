"""Trying the remedies of remedies.toml on failed checks, and keeping the least change that passes."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ai_rocm.doctor.findings import read_data
from ai_rocm.doctor.miopen import folders_in_use
from ai_rocm.doctor.report import EXTRAS, Mend, failures
from ai_rocm.doctor.subject import Subject
from ai_rocm.doctor.trials import Trial
from ai_rocm.files import remove_tree
from ai_rocm.progress import Progress
from ai_rocm.settings import measured, miopen_files
from ai_rocm.settings.activation import environment_for
from ai_rocm.settings.torch_switches import together

# Runs these checks under these variables.
Runner = Callable[[Sequence[str], Mapping[str, str]], list[Trial]]


class Outcome(NamedTuple):
    trials: list[Trial]  # under the mends; with none, those that failed at first
    mends: tuple[Mend, ...] = ()
    tried: tuple[str, ...] = ()  # the titles of the remedies, where none helped


def remedies() -> dict[str, dict[str, Any]]:
    return read_data("remedies.toml")


def saved_remedies(subject: Subject) -> list[measured.Measured]:
    return [setting for setting in measured.read(subject.prefix) if setting.source == measured.MENDING]


def can_mend(subject: Subject) -> bool:
    writable = os.access(subject.environment.state_dir, os.W_OK)
    return subject.receipt is not None and subject.backend == "rocm" and writable


def _first_failure(trials: Iterable[Trial]) -> Trial | None:
    """No remedy is for Triton and the like, so they do not stand in the way of one."""
    failed = [trial for trial in failures(trials) if trial.check not in EXTRAS]
    # On another GPU, other failures say nothing of the card.
    return next((trial for trial in failed if trial.code == "wrong-card"), failed[0] if failed else None)


def _empties_databases(mends: Iterable[Mend]) -> bool:
    return any(remedies()[mend.name].get("fresh_databases") for mend in mends)


class _Search:
    def __init__(self, subject: Subject, names: Sequence[str], run: Runner, progress: Progress) -> None:
        self._subject, self._names, self._run, self._progress = subject, names, run, progress
        self._saved = [setting for setting in saved_remedies(subject) if not setting.stale]
        self._own_folders = miopen_files.miopen_paths(subject.prefix)
        # Beside the real ones, since MIOpen cannot open every path.
        self.scratch = self._own_folders.user_db.parent / f"trial-{os.getpid()}"
        self.tried: dict[str, None] = {}

    def _settings(self, mends: Sequence[Mend]) -> dict[str, str]:
        earlier = {setting.name: setting.value for setting in self._saved}
        return together([earlier, *(mend.settings for mend in mends)])

    def _variables(self, mends: Sequence[Mend]) -> dict[str, str]:
        trial = measured.Trial(measured.MENDING, self._settings(mends))
        variables = environment_for(self._subject.prefix, trial=trial)
        if _empties_databases(mends):
            variables |= miopen_files.redirected_to(self.scratch)
        return variables

    def _has_databases_to_empty(self) -> bool:
        """Folders that the user chose are theirs."""
        used = folders_in_use(self._subject, self._variables([]))
        own: tuple[Path, ...] = (self._own_folders.user_db, self._own_folders.kernel_cache)
        return (used.user_db, used.kernel_cache) == own and any(any(folder.glob("*")) for folder in own)

    def _would_change(self, kept: Sequence[Mend], mend: Mend) -> bool:
        """Not if it is so already, or if a setting of the user's wins over it."""
        if _empties_databases([mend]):
            return self._has_databases_to_empty()
        before, after = self._variables(kept), self._variables([*kept, mend])
        return any(before.get(name) != after.get(name) for name in mend.settings)

    def _candidates(self, kept: Sequence[Mend], failure: Trial) -> Iterator[Mend]:
        for name, remedy in remedies().items():
            if failure.check in remedy["checks"] and failure.code in remedy.get("codes", [failure.code]):
                for settings in remedy.get("tries", [{}]):
                    mend = Mend(name, remedy["title"], remedy["cost"], settings, (failure.name,))
                    used = any((each.name, each.settings) == (name, settings) for each in kept)
                    if not used and self._would_change(kept, mend):
                        yield mend

    def all_checks(self, mends: Sequence[Mend]) -> list[Trial]:
        return self._run(self._names, self._variables(mends))

    def remedy_for(self, kept: Sequence[Mend], failure: Trial) -> Mend | None:
        """The first under which that check passes, when it runs alone."""
        alone = [name for name in self._names if name == failure.name]
        for mend in self._candidates(kept, failure):
            self._progress.note(f"The {failure.name} check failed. Trying: {mend.title}")
            self.tried[mend.title] = None
            if not failures(self._run(alone, self._variables([*kept, mend]))):
                return mend
        return None

    def keep(self, mends: Sequence[Mend]) -> None:
        if _empties_databases(mends):
            miopen_files.clear(self._subject.prefix)
        reasons = {setting.name: setting.reason for setting in self._saved}
        for mend in mends:
            for name in mend.settings:
                reason = f"without it, {' and '.join(mend.checks)} failed. {mend.cost}"
                reasons[name] = f"{reasons[name]} Also, {reason}" if name in reasons else reason
        measured.save(self._subject.prefix, measured.MENDING, self._settings(mends), reasons)


def _least_change(search: _Search, first: list[Trial]) -> Outcome:
    kept: list[Mend] = []
    trials = first
    while failure := _first_failure(trials):
        if (mend := search.remedy_for(kept, failure)) is None:
            return Outcome(first, tried=tuple(search.tried))
        kept.append(mend)
        trials = search.all_checks(kept)
    # A later remedy can make an earlier one needless, and a failure that comes and goes needs none.
    for mend in list(kept):
        others = [each for each in kept if each is not mend]
        if not _first_failure(without := search.all_checks(others)):
            kept, trials = others, without
    if kept:
        search.keep(kept)
    # A first run can be merely slow. Any other failure counts, though it did not come again.
    elif any(trial.outcome != "hung" for trial in failures(first)):
        return Outcome(first)
    return Outcome(trials, tuple(kept))


def mend(
    subject: Subject, names: Sequence[str], first: list[Trial], run: Runner, progress: Progress
) -> Outcome:
    """`first` are the results of the checks `names`. Nothing is changed unless they then all pass."""
    if not _first_failure(first):
        if any(setting.stale for setting in saved_remedies(subject)):
            measured.clear(subject.prefix, measured.MENDING)
            progress.note(
                "The checks now pass without the remedies that they needed before, so those are gone"
            )
        return Outcome(first)
    search = _Search(subject, names, run, progress)
    try:
        return _least_change(search, first)
    finally:
        if search.scratch.exists():
            remove_tree(search.scratch)
