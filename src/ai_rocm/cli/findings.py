"""How findings are printed."""

from __future__ import annotations

from collections.abc import Iterable

from ai_rocm.cli.output import Output
from ai_rocm.doctor.findings import Finding

_STYLES = {"fault": "bold red", "warning": "bold yellow", "note": "bold"}


def render_findings(findings: Iterable[Finding], out: Output) -> None:
    for found in findings:
        out.say()
        out.labelled(f"{found.severity}: ", f"{found.title} [{found.code}]", _STYLES[found.severity])
        for line in found.evidence:
            out.say(line, indent=2)
        if found.remedy:
            out.labelled("  remedy: ", found.remedy, "bold cyan")
