"""The proof that an environment computes on its device, and the diagnosis where it does not."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ai_rocm.doctor import mending
from ai_rocm.doctor.diagnosis import diagnose
from ai_rocm.doctor.findings import Finding, finding, merged, recognise
from ai_rocm.doctor.last_check import remember, stored_check
from ai_rocm.doctor.report import EXTRAS, FULL, QUICK, Report
from ai_rocm.doctor.situation import situation_in
from ai_rocm.doctor.subject import Subject, read_subject
from ai_rocm.doctor.transcript import Transcript
from ai_rocm.doctor.trials import Trial, run_trials
from ai_rocm.environment.model import STAGE_FOLDER
from ai_rocm.locks import catalog
from ai_rocm.progress import SILENT, Progress
from ai_rocm.settings import measured
from ai_rocm.settings.facts import serves

# For each check. A first import reads gigabytes past a virus scanner, and MIOpen compiles for minutes.
TIMEOUT = 600.0
# By then the files have been read once, and several remedies may each hang.
_RETRY_TIMEOUT = 240.0
# These say only that something was raised, so any known error says more.
_VAGUE = ("check-raised", "torch-import-failed")


def _symptom(trial: Trial) -> Finding:
    assert trial.code
    printed = [] if trial.outcome == "failed" else [line.strip()[:200] for line in trial.output.splitlines()]
    summary = f"{trial.name}: {trial.detail.strip().splitlines()[0]}"
    code = "extra-failed" if trial.check in EXTRAS else trial.code
    return finding(code, summary, *list(filter(None, printed))[:3])


def _findings_of(trial: Trial, subject: Subject) -> list[Finding]:
    if trial.code is None:
        known = recognise(trial.output) if trial.output else []
        return [found for found in known if found.severity == "warning"]
    symptom = _symptom(trial)
    situation = situation_in(subject)._replace(check=trial.check)
    found = diagnose(Transcript.of(f"{trial.detail}\n{trial.output}"), situation, [symptom])
    if trial.code in _VAGUE and any(each.severity == "fault" and each != symptom for each in found):
        found = [each for each in found if each != symptom]
    # This is the environment's own Python, so no other can be to blame.
    return [
        finding("torch-missing", *each.evidence) if each.code == "other-python" else each for each in found
    ]


def _other_card(subject: Subject, facts: Mapping[str, Any]) -> Iterator[Trial]:
    """Right results prove nothing where they come from another GPU than the chosen one."""
    chosen = subject.receipt.card if subject.receipt else None
    # A lock can serve several machines, and one that lacks its first target has no main card.
    wanted = subject.gfx[:1] if chosen else subject.gfx
    if "gfx" in facts and not serves(wanted, facts["gfx"]):
        detail = f"torch uses {facts['name']} ({facts['gfx']}), not {' or '.join(wanted)}"
        yield Trial("chosen card", "failed", detail, code="wrong-card")
    # A name that DirectML does not list may only be spelt otherwise there.
    elif chosen in facts.get("adapters", ()) and facts.get("name") not in (None, chosen):
        detail = f"DirectML uses {facts['name']}; {chosen} is number {facts['adapters'].index(chosen)}"
        yield Trial("chosen card", "failed", detail, code="wrong-directml-card")


def _fallback(subject: Subject) -> str | None:
    if subject.backend == "cpu":
        return None
    backend = "directml" if subject.platform == "win-64" and subject.backend == "rocm" else "cpu"
    # Beside the failed environment, which may work once the cause is mended.
    return f"ai-rocm install --backend {backend} --name ai-rocm-{backend}"


def _other_release(subject: Subject) -> str | None:
    if subject.backend != "rocm" or not subject.gfx:
        return None
    for version, release in catalog.releases().items():
        if version != subject.rocm and set(subject.gfx) <= set(release.targets.get(subject.platform, ())):
            return f"ai-rocm install --rocm {version} --name ai-rocm-{version}"
    return None


def _with_advice(report: Report, subject: Subject) -> Report:
    """Only what can help with this failure."""
    causes = {found.code for found in report.findings if found.severity == "fault"}
    if report.passed or causes <= {"wrong-card", "wrong-directml-card", "gpu-hidden"}:
        return report
    reached_gpu = "gfx" in report.facts or report.trials[0].outcome == "crashed"
    if reached_gpu and not (report.failed_extras and set(report.failed_extras) <= set(EXTRAS)):
        report = report._replace(other_release=_other_release(subject))
    return report if report.failed_extras else report._replace(fallback=_fallback(subject))


def _checks(quick: bool, mended: Sequence[str]) -> list[str]:
    """Those that needed a remedy run in the quick form too, so that an update cannot drop it unseen."""
    return [name for name in FULL if not quick or name in QUICK or name in mended]


def verify(
    prefix: Path,
    *,
    quick: bool = False,
    progress: Progress = SILENT,
    timeout: float = TIMEOUT,
    mend: bool = True,
) -> Report:
    """The quick form is one process. The full form goes on in a new one after a crash or a hang.

    In an environment of ours the result is recorded, and with `mend` so is a remedy that made it pass.
    """
    subject = read_subject(prefix)

    def run(names: Sequence[str], variables: Mapping[str, str], limit: float = timeout) -> list[Trial]:
        python, backend = subject.python, subject.backend
        trials = run_trials(
            python, variables, backend, names, timeout=limit, resume=not quick, progress=progress
        )
        return [*trials, *_other_card(subject, trials[0].facts)]

    # New packages are tried in a folder of the environment, which knows what the old ones needed.
    former = read_subject(prefix.parent) if prefix.name == STAGE_FOLDER else subject
    earlier = stored_check(former) if mending.saved_remedies(former) else None
    mended = list(earlier.mended) if earlier else []
    names = _checks(quick, mended)
    progress.step("Checking that torch computes")
    outcome = mending.Outcome(run(names, subject.variables()))
    if mend and mending.can_mend(subject):
        retry = partial(run, limit=min(timeout, _RETRY_TIMEOUT))
        outcome = mending.mend(subject, names, outcome.trials, retry, progress)
    by_check = {trial.name: _findings_of(trial, subject) for trial in outcome.trials}
    findings = merged((found for each in by_check.values() for found in each), locked=subject.ours)
    report = Report(subject.backend, quick, tuple(outcome.trials), findings)
    report = _with_advice(report._replace(mends=outcome.mends, tried=outcome.tried), subject)
    if former is not subject and report.passed:
        measured.clear(former.prefix, measured.MENDING)
    mended += [name for each in outcome.mends for name in each.checks]
    remember(subject, report, by_check, sorted(set(mended)) if mending.saved_remedies(subject) else ())
    return report
