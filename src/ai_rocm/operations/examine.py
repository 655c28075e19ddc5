"""Finding faults: in an environment and its machine, in a log, and behind a program's failure."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from ai_rocm.doctor.diagnosis import diagnose_output, line_for_status
from ai_rocm.doctor.examine import examine
from ai_rocm.doctor.findings import Finding, explained_by, merged
from ai_rocm.doctor.subject import Subject, read_subject
from ai_rocm.environment.receipt import Wishes
from ai_rocm.errors import STOPPED_BY_USER, BadInput
from ai_rocm.machine.model import Machine
from ai_rocm.machine.probe import probe
from ai_rocm.operations.choose import Overrides, select


def faults_in(subject: Subject | None, machine: Machine, *, deep: bool = False) -> list[Finding]:
    best = installed = select(Overrides(), machine)
    # The driver is judged by the installed release. One that we have no lock for is judged as the default.
    if subject and (subject.ours or subject.backend == "rocm"):
        with suppress(BadInput):
            installed = select(Overrides(Wishes(subject.backend, subject.gfx, subject.rocm)), machine)
    return examine(subject, machine, best.choice, installed.notices, deep=deep)


def causes_in(output: str, subject: Subject | None, machine: Machine) -> list[Finding]:
    return diagnose_output(output, subject, machine, select(Overrides(), machine).choice)


def causes_of_failure(prefix: Path, output: str, status: int) -> list[Finding]:
    """The faults behind a program's failure. The machine is asked only once a known error shows."""
    if status in STOPPED_BY_USER:
        return []
    output, subject = f"{output}\n{line_for_status(status)}", read_subject(prefix)
    if not any(found.severity == "fault" for found in diagnose_output(output, subject)):
        return []
    machine = probe()
    causes = causes_in(output, subject, machine)
    codes = {found.code for found in causes}
    # Of the doctor's own findings, those that say why: a mask that hides the card, say.
    reasons = [found for found in faults_in(subject, machine) if codes & set(explained_by(found))]
    return [found for found in merged([*causes, *reasons], locked=subject.ours) if found.severity == "fault"]
