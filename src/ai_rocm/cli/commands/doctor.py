"""`ai-rocm doctor`: find faults, with their remedies. It changes nothing."""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ai_rocm.cli.examination import add_examination_options, subject_and_machine
from ai_rocm.cli.in_project import aim_at_project
from ai_rocm.cli.options import user_path
from ai_rocm.cli.output import Output
from ai_rocm.cli.views.findings import render_findings
from ai_rocm.doctor.findings import Finding, finding, merged
from ai_rocm.doctor.subject import Subject
from ai_rocm.errors import BadInput
from ai_rocm.files import MIB, decode_text, read_text
from ai_rocm.layout import WINDOWS
from ai_rocm.operations.examine import causes_in, faults_in
from ai_rocm.progress import counted

EXAMPLES = (
    "ai-rocm doctor",
    "ai-rocm doctor --deep",
    "ai-rocm doctor --log comfyui.log",
    "ai-rocm doctor --log -",
    "ai-rocm doctor --prefix ComfyUI/venv",
)
_LOG_LIMIT = 64 * MIB


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--deep", action="store_true", help="also compare every installed file with its hash")
    add(
        "--log",
        type=user_path,
        metavar="FILE",
        help="also explain a program's output; - reads what you paste",
    )
    add_examination_options(parser)


def _read_log(path: Path, out: Output) -> str:
    if os.fspath(path) != "-":
        return read_text(path, "log", _LOG_LIMIT)
    if sys.stdin is None:
        raise BadInput("There is no standard input to read the log from", hint="Name a file with --log.")
    if sys.stdin.isatty():
        out.status(f"Paste the output, then press Enter, {'Ctrl-Z and Enter' if WINDOWS else 'and Ctrl-D'}.")
    raw = sys.stdin.buffer.read(_LOG_LIMIT + 1)
    if len(raw) > _LOG_LIMIT:
        raise BadInput(
            f"The log is larger than the limit of {_LOG_LIMIT // MIB} MiB", hint="Give its end only."
        )
    return decode_text(raw)


def _conclude(findings: Sequence[Finding], subject: Subject | None, out: Output) -> None:
    counts = Counter(found.severity for found in findings)
    out.say()
    if counts["fault"]:
        out.say(
            f"Found {counted(counts['fault'], 'fault')} and {counted(counts['warning'], 'warning')}.",
            "bold red",
        )
    elif counts["warning"]:
        out.say(f"Found no faults, and {counted(counts['warning'], 'warning')}.", "bold yellow")
    else:
        out.say("Found no faults.", "bold green")
    if subject and not counts["fault"]:
        out.say("Nothing was computed: `ai-rocm verify` tests the device itself.")


def run(args: argparse.Namespace, out: Output) -> int:
    aim_at_project(args, out)
    text = _read_log(args.log, out) if args.log else None
    subject, machine = subject_and_machine(args)
    out.status(f"Examining this machine{f' and {subject.prefix}' if subject else ''}")
    in_log = []
    if text is not None:
        in_log = causes_in(text, subject, machine)
        in_log = in_log or [finding("log-not-recognised", os.fspath(args.log))]
    examined = faults_in(subject, machine, deep=args.deep)
    findings = merged([*in_log, *examined], locked=not subject or subject.ours)
    faulty = any(found.severity == "fault" for found in findings)
    if args.json:
        prefix = str(subject.prefix) if subject else None
        out.json(
            {"passed": not faulty, "prefix": prefix, "findings": [found.to_json() for found in findings]}
        )
    else:
        render_findings(findings, out)
        _conclude(findings, subject, out)
    return int(faulty)
