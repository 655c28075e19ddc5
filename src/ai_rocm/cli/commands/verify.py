"""`ai-rocm verify`: compute on the device, and compare with the CPU."""

from __future__ import annotations

import argparse

from ai_rocm.cli.hardware_changes import follow_hardware
from ai_rocm.cli.in_project import aim_at_project
from ai_rocm.cli.options import add_environment_options, duration, required_environment
from ai_rocm.cli.output import Output
from ai_rocm.cli.views.check import show_report
from ai_rocm.doctor.verify import TIMEOUT, verify

EXAMPLES = ("ai-rocm verify", "ai-rocm verify --quick", "ai-rocm verify --prefix my-venv --json")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--quick", action="store_true", help="only the four checks that end an install")
    add("--no-mend", action="store_true", help="after a failure, do not try the known remedies")
    text = f"for each check (default: {TIMEOUT:g})"
    add("--timeout", type=duration("seconds"), default=TIMEOUT, metavar="SECONDS", help=text)
    add_environment_options(parser)


def run(args: argparse.Namespace, out: Output) -> int:
    aim_at_project(args, out)
    prefix = required_environment(args)
    follow_hardware(prefix, out)
    with out.progress() as progress:
        report = verify(
            prefix, quick=args.quick, progress=progress, timeout=args.timeout, mend=not args.no_mend
        )
    if args.json:
        out.json(report.to_json())
    else:
        show_report(report, out)
    return 0 if report.passed else 1
