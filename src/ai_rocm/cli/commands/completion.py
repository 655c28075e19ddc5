"""`ai-rocm completion`: print the script that gives a shell tab completion."""

from __future__ import annotations

import argparse

from ai_rocm.cli.completions import WRITERS, completion_script
from ai_rocm.cli.options import word
from ai_rocm.cli.output import Output

EXAMPLES = (
    'eval "$(ai-rocm completion bash)"',
    "ai-rocm completion fish | source",
    "ai-rocm completion powershell | Out-String | Invoke-Expression",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", type=word, choices=WRITERS, metavar="SHELL", help=", ".join(WRITERS))


def run(args: argparse.Namespace, out: Output) -> int:
    script = completion_script(args.shell)
    if args.json:
        out.json({"shell": args.shell, "script": script})
    else:
        out.verbatim(script)
    return 0
