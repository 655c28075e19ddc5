"""The result of a check on the device, as `verify` and the end of an install show it."""

from __future__ import annotations

from ai_rocm.cli.output import Output
from ai_rocm.cli.views.findings import render_findings
from ai_rocm.doctor.report import Report
from ai_rocm.machine.gpus import memory_size

_STYLES = {"passed": "green", "skipped": "dim"}


def _figures(report: Report) -> list[tuple[str, str]]:
    facts = report.facts
    rows = []
    if "memory_bytes" in facts:
        free = f", {memory_size(facts['free_bytes'])} free" if "free_bytes" in facts else ""
        rows.append(("Memory", memory_size(facts["memory_bytes"]) + free))
    if "teraflops" in facts:
        speeds = (f"{speed:g} TFLOP/s in {kind}" for kind, speed in facts["teraflops"].items())
        rows.append(("Speed", ", ".join(speeds)))
    return rows


def _render_mends(report: Report, out: Output) -> None:
    for mend in report.mends:
        out.say()
        out.labelled("mended: ", f"{mend.title} [{mend.name}]", "bold yellow")
        out.say(f"The {' and '.join(mend.checks)} check failed without this.", indent=2)
        if mend.settings:
            settings = ", ".join(map("=".join, mend.settings.items()))
            out.say(f"Saved until the next driver or release: {settings}", indent=2)
        out.labelled("  cost: ", mend.cost, "bold")
    if any(mend.settings for mend in report.mends):
        out.say("If the environment is active in a window, activate it there again.")
    if report.tried:
        out.say()
        out.labelled("These did not help: ", "; ".join(report.tried) + ".")


def _conclude(report: Report, out: Output) -> None:
    device = "the CPU" if report.backend == "cpu" else report.device
    if report.passed:
        out.say(f"torch {report.facts['torch']} computes correctly on {device}.", "bold green")
    elif extras := report.failed_extras:
        out.say(f"Otherwise, torch {report.facts['torch']} computes correctly on {device}.", "bold green")
        out.say(f"Only programs that use {' or '.join(extras)} will fail.", "bold yellow")
    else:
        out.say("Verification failed. `ai-rocm doctor` looks for causes outside torch.", "bold red")
    if report.other_release:
        out.say("The card has another ROCm release, which this installs beside the first:")
        out.command(report.other_release)
    if report.fallback:
        opening = "If that fails too" if report.other_release else "To work meanwhile"
        out.say(f"{opening}, this makes a slower environment beside it:")
        out.command(report.fallback)


def show_report(report: Report, out: Output) -> None:
    """A quick check that passed takes one line; anything else lists every check."""
    if not (report.quick and report.passed):
        width = max(len(trial.name) for trial in report.trials)
        for trial in report.trials:
            detail = "" if trial.code else trial.detail
            text = f"{trial.name:<{width}}  {detail}".rstrip()
            out.labelled(f"  {trial.outcome:<7}  ", text, _STYLES.get(trial.outcome, "bold red"))
        if figures := _figures(report):
            out.say()
            out.fields(figures)
    render_findings(report.findings, out)
    _render_mends(report, out)
    if report.findings or report.mends or not report.quick:
        out.say()
    _conclude(report, out)
