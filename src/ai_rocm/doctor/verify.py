"""The proof that an environment computes on its device, and the diagnosis where it does not."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ai_rocm.doctor.findings import Finding, finding, merged, recognise
from ai_rocm.doctor.subject import Subject, read_subject
from ai_rocm.doctor.trials import Trial, run_trials
from ai_rocm.progress import SILENT, Progress
from ai_rocm.settings.activation import environment_for
from ai_rocm.settings.facts import serves

# A matmul alone never reaches MIOpen.
QUICK = ("matmul float32", "convolution float32", "batch-norm float32")
FULL = (
    *(
        f"{check} {kind}"
        for check in ("matmul", "convolution")
        for kind in ("float32", "float16", "bfloat16")
    ),
    "batch-norm float32",
    "gru float32",
    *(f"attention {kind}" for kind in ("float32", "float16", "bfloat16")),
    "training",
    "triton",
    "bitsandbytes float16",
    "distributed",
    "speed",
)
# Libraries beside torch's own operations, which most programs do without.
EXTRAS = ("triton", "bitsandbytes", "distributed")
# For each check. A first import reads gigabytes past a virus scanner, and MIOpen compiles for minutes.
TIMEOUT = 600.0


def _check_of(trial: Trial) -> str:
    return trial.name.partition(" ")[0]


class Report(NamedTuple):
    backend: str
    quick: bool
    trials: tuple[Trial, ...]
    findings: tuple[Finding, ...]
    fallback: str | None  # the command that installs the next best backend, after a failure

    @property
    def passed(self) -> bool:
        return not any(trial.code for trial in self.trials)

    @property
    def failed_extras(self) -> list[str]:
        """Empty unless nothing else failed."""
        failed = [_check_of(trial) for trial in self.trials if trial.code]
        return failed if set(failed) <= set(EXTRAS) else []

    @property
    def facts(self) -> dict[str, Any]:
        return {key: value for trial in self.trials for key, value in trial.facts.items()}

    @property
    def device(self) -> str | None:
        """Its name; None if it could not be opened."""
        return self.facts.get("name")

    def to_json(self) -> dict[str, Any]:
        known = ("torch", "hip", "gfx", "memory_bytes", "free_bytes", "teraflops")
        shown = ("name", "outcome", "detail", "seconds")
        return {
            "passed": self.passed,
            "backend": self.backend,
            "device": self.device,
            **{key: self.facts.get(key) for key in known},
            "checks": [{key: getattr(trial, key) for key in shown} for trial in self.trials],
            "findings": [found.to_json() for found in self.findings],
            "fallback": self.fallback,
        }


def _diagnose(trial: Trial) -> Iterator[Finding]:
    known = recognise(f"{trial.detail}\n{trial.output}") if trial.code or trial.output else []
    if trial.code is None:
        yield from (found for found in known if found.severity == "warning")
        return
    # A known error says more than that the check raised one.
    # This is the environment's own Python, so no other can be to blame.
    yield from (
        finding("torch-missing", *found.evidence) if found.code == "other-python" else found
        for found in known
    )
    summary = f"{trial.name}: {trial.detail.strip().splitlines()[0]}"
    if trial.outcome == "failed" and known and trial.code in ("check-raised", "torch-import-failed"):
        return
    printed = (
        [] if trial.outcome == "failed" else [line for line in trial.output.splitlines() if line.strip()]
    )
    code = "extra-failed" if _check_of(trial) in EXTRAS else trial.code
    yield finding(code, summary, *(line.strip()[:200] for line in printed[:3]))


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
    backend = "directml" if os.name == "nt" and subject.backend == "rocm" else "cpu"
    # Beside the failed environment, which may work once the cause is mended.
    return f"ai-rocm install --backend {backend} --name ai-rocm-{backend}"


def verify(
    prefix: Path, *, quick: bool = False, progress: Progress = SILENT, timeout: float = TIMEOUT
) -> Report:
    """The quick form is one process. The full form goes on in a new one after a crash or a hang."""
    subject = read_subject(prefix)
    progress.step("Checking that torch computes")
    trials = run_trials(
        subject.python,
        environment_for(prefix),
        subject.backend,
        QUICK if quick else FULL,
        timeout=timeout,
        resume=not quick,
        progress=progress,
    )
    trials += _other_card(subject, trials[0].facts)
    findings = [found for trial in trials for found in _diagnose(trial)]
    report = Report(subject.backend, quick, tuple(trials), merged(findings, locked=subject.ours), None)
    return report if report.passed or report.failed_extras else report._replace(fallback=_fallback(subject))
