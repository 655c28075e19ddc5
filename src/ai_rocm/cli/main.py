"""The entry point, and the one place where failures become messages."""

from __future__ import annotations

import errno
import io
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from ai_rocm import log
from ai_rocm.bare_layout import running_in_manager
from ai_rocm.cli.output import Output
from ai_rocm.cli.parser import answer_at_once, parse
from ai_rocm.errors import AiRocmError, BadInput
from ai_rocm.operations.recover import interrupted_environments, recover
from ai_rocm.redact import mask
from ai_rocm.version import __version__

INTERRUPTED = 130


def _explain(error: Exception) -> AiRocmError:
    if isinstance(error, AiRocmError):
        return error
    if isinstance(error, ImportError) and running_in_manager():
        hint = "Run `python bootstrap.py` again, which restores them. A virus scanner may have taken one."
        return AiRocmError(
            "ai-rocm's own tools are damaged", evidence=[str(error)], hint=hint, code="tools-damaged"
        )
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        hint = "Free some space (`ai-rocm cache prune` may help), then run the same command again."
        return AiRocmError("The disk is full", evidence=[str(error)], hint=hint, code="disk-full")
    if isinstance(error, OSError):
        hint = "Check that the path exists and that you may write there, then run the same command again."
        return AiRocmError(
            "The system refused a file operation", evidence=[str(error)], hint=hint, code="file-refused"
        )
    return AiRocmError(
        "ai-rocm met a fault of its own",
        evidence=[f"{type(error).__name__}: {error}"],
        hint="Please report it, with the log.",
        code="own-fault",
    )


def _report_json(error: AiRocmError, out: Output) -> None:
    if out.as_json and not out.wrote_json:
        evidence = [mask(line) for line in error.evidence]
        hint = error.hint and mask(error.hint)
        described = {"code": error.code, "message": mask(error.message), "evidence": evidence, "hint": hint}
        out.json({"error": described}, "error")


def _report(error: Exception, out: Output) -> int:
    import traceback

    explained = _explain(error)
    out.error(explained)
    if not isinstance(explained, BadInput):
        log.log("".join(traceback.format_exception(error)))
        if path := log.save():
            print(f"log: {path}", file=sys.stderr)
    _report_json(explained, out)
    return explained.exit_status


def guarded(work: Callable[[], int], out: Output, on_fault: Callable[[], None] | None = None) -> int:
    """The exit status of `work`, whatever goes wrong. `on_fault` hears first of what we did not expect."""
    for stream in (sys.stdout, sys.stderr):
        # A legacy Windows code page cannot show every name in a path.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        return work()
    except KeyboardInterrupt:
        print("\nInterrupted. Run the same command again to carry on.", file=sys.stderr)
        _report_json(AiRocmError("Interrupted", code="interrupted"), out)
        return INTERRUPTED
    except BrokenPipeError:
        # The reader (`| head`) has seen enough; Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        if on_fault and not isinstance(error, AiRocmError):
            on_fault()
        return _report(error, out)


def _finish_interrupted_changes(given: Path | None, out: Output) -> None:
    for environment in interrupted_environments(given and Path(os.path.abspath(given))):
        with out.progress() as progress:
            notices = recover(environment, progress)
        out.notify(*notices)


def _run(arguments: Sequence[str], out: Output) -> int:
    if answer_at_once(arguments):
        return 0
    command, args = parse(arguments)
    out.as_json = args.json = args.json or args.events
    out.as_events, out.verbosity, out.assume_yes = args.events, args.verbose - args.quiet, args.yes
    out.commands.about(args)
    log.begin((lambda line: out.status(line, "dim")) if args.verbose else None)
    log.log(f"ai-rocm {__version__} on {sys.platform}: {' '.join(arguments)}")
    _finish_interrupted_changes(getattr(args, "prefix", None), out)
    status: int = command.run(args, out)
    return status


def main(
    argv: Sequence[str] | None = None, *, plain: bool = False, on_fault: Callable[[], None] | None = None
) -> int:
    arguments = sys.argv[1:] if argv is None else list(argv)
    out = Output.for_arguments(arguments, plain=plain)
    return guarded(lambda: _run(arguments, out), out, on_fault)
