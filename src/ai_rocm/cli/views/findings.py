"""How findings are printed."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from ai_rocm.cli.output import Output
from ai_rocm.doctor.findings import Finding
from ai_rocm.log import log

_STYLES = {"fault": "bold red", "warning": "bold yellow", "note": "bold"}


def render_findings(findings: Iterable[Finding], out: Output) -> None:
    for found in findings:
        out.say()
        out.labelled(f"{found.severity}: ", f"{found.title} [{found.code}]", _STYLES[found.severity])
        out.evidence(found.evidence)
        if found.remedy:
            out.labelled("  remedy: ", found.remedy, "bold cyan")
        if found.doubt:
            out.labelled("  unsure: ", found.doubt, "bold")


def explain_failure(prefix: Path, output: str, status: int, out: Output) -> None:
    """After a program failed: the known causes, on standard error. Its own status and message stand."""
    try:
        from ai_rocm.operations.examine import causes_of_failure

        findings = causes_of_failure(prefix, output, status)
    except Exception as error:
        log(f"the failure was not diagnosed: {error!r}")
        return
    if findings:
        with out.as_commentary():
            out.say("\nThe program failed. ai-rocm knows this error:", "bold")
            render_findings(findings, out)
