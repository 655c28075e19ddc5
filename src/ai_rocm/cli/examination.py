"""What `doctor` and `info` share: the environment, if there is one, and the machine."""

from __future__ import annotations

import argparse

from ai_rocm.cli.options import add_environment_options, add_machine_option, required_environment
from ai_rocm.doctor.subject import Subject, read_subject
from ai_rocm.environment.registry import find_environment
from ai_rocm.machine.model import Machine
from ai_rocm.operations.choose import described_machine


def add_examination_options(parser: argparse.ArgumentParser) -> None:
    add_machine_option(parser.add_argument)
    add_environment_options(parser)


def subject_and_machine(args: argparse.Namespace) -> tuple[Subject | None, Machine]:
    """An environment that was named must exist; the default one need not."""
    prefix = required_environment(args) if args.name or args.prefix else find_environment()
    return read_subject(prefix) if prefix else None, described_machine(args.machine)
