"""Everything that we print. rich is imported only for a terminal, because it is slow to load."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, TextIO

from ai_rocm.cli.command_lines import CommandLines
from ai_rocm.errors import AiRocmError, Notice
from ai_rocm.progress import Progress
from ai_rocm.redact import mask

if TYPE_CHECKING:
    from rich.console import Console


class Output:
    """Results go to standard output and commentary to standard error.

    With `--json`, standard output holds one document and all text joins the commentary.
    With `--events` it holds a line of JSON for each step, and the document last.
    Styles are rich's ("bold", "green", "dim"); text is never read as markup.
    A command between backquotes is shown as it must be typed in this window.
    """

    def __init__(
        self, *, as_json: bool = False, verbosity: int = 0, assume_yes: bool = False, plain: bool = False
    ) -> None:
        self.plain = plain  # where rich is not installed
        self.as_json = as_json
        self.as_events = False  # then `as_json` is true too
        self.verbosity = verbosity
        self.assume_yes = assume_yes
        self.wrote_json = False
        self.commands = CommandLines()
        self._all_commentary = False
        self._consoles: dict[TextIO, Console] = {}

    @classmethod
    def for_arguments(cls, arguments: Sequence[str], *, verbosity: int = 0, plain: bool = False) -> Output:
        """For what happens before they are parsed."""
        out = cls(as_json="--json" in arguments or "--events" in arguments, verbosity=verbosity, plain=plain)
        out.as_events = "--events" in arguments
        return out

    @property
    def _results(self) -> TextIO:
        return sys.stderr if self.as_json or self._all_commentary else sys.stdout

    @contextmanager
    def as_commentary(self) -> Iterator[None]:
        """For work that comes before another's results, such as a program's output."""
        before, self._all_commentary = self._all_commentary, True
        try:
            yield
        finally:
            self._all_commentary = before

    @property
    def interactive(self) -> bool:
        """Whether a question may be asked."""
        if self.assume_yes or self.as_events:
            return False
        return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()

    def _console(self, stream: TextIO) -> Console:
        from rich.console import Console

        if stream not in self._consoles:
            self._consoles[stream] = Console(file=stream, markup=False, highlight=False, emoji=False)
        return self._consoles[stream]

    def _line(
        self, stream: TextIO, label: str, style: str | None, text: str, *, wrap: bool = True, hanging: int = 0
    ) -> None:
        """A styled label, then text that wraps between words and stays clear of the label."""
        text = mask(self.commands.within(text))
        if self.plain or not stream.isatty():
            print(label + text, file=stream, flush=True)
            return
        from rich.text import Text

        from ai_rocm.cli.wrapping import wrapped

        console = self._console(stream)
        if wrap:
            width = max(console.width - len(label) - 1, 20)
            text = ("\n" + " " * len(label)).join(wrapped(text, width, hanging=hanging))
        parts = [(label, style or ""), (text, "" if label.strip() else style or "")]
        console.print(Text.assemble(*parts), soft_wrap=True)

    def say(self, text: str = "", style: str | None = None, *, indent: int = 0) -> None:
        """A result, printed even with --quiet."""
        self._line(self._results, " " * indent, style, text)

    def evidence(self, lines: Iterable[str]) -> None:
        """What was seen, below the line that it bears out."""
        for line in lines:
            self._line(self._results, "  ", None, line, hanging=2)

    def verbatim(self, text: str) -> None:
        """A result to copy, such as a report or a script: never wrapped or styled."""
        print(mask(text), file=self._results, flush=True)

    def command(self, text: str) -> None:
        """A line for the user to type."""
        self._line(self._results, "    ", "bold cyan", self.commands.typed(text), wrap=False)

    def labelled(self, label: str, text: str, style: str | None = "bold") -> None:
        self._line(self._results, label, style, text)

    def fields(self, rows: Iterable[tuple[str, str]], *, indent: int = 2) -> None:
        """Aligned pairs of label and value."""
        pairs = list(rows)
        width = max((len(label) for label, _ in pairs), default=0)
        for label, value in pairs:
            self.labelled(f"{' ' * indent}{label:<{width}}  ", value)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """Aligned columns; only the last one wraps, so put the long text there."""
        lines = [header, *rows]
        widths = [max(len(line[column]) for line in lines) for column in range(len(header) - 1)]
        for line in lines:
            start = "".join(f"{mask(cell):<{width}}  " for cell, width in zip(line, widths, strict=False))
            if line is header:
                self._line(self._results, "", "bold", start + line[-1], wrap=False)
            else:
                self._line(self._results, start, None, line[-1])

    def json(self, document: object, event: str = "result") -> None:
        if self.as_events:
            self._write_event(
                {"event": event, **(document if isinstance(document, dict) else {event: document})}
            )
        else:
            print(json.dumps(document, indent=2), flush=True)
        self.wrote_json = True

    def _write_event(self, event: dict[str, object]) -> None:
        sys.stdout.write(json.dumps(event) + "\n")  # One write, as downloads report from many threads.
        sys.stdout.flush()

    def event(self, kind: str, **fields: object) -> None:
        """A line of progress for the program that started us with --events."""
        if self.as_events:
            self._write_event({"event": "progress", "kind": kind, **fields})

    def status(self, text: str, style: str | None = None) -> None:
        """Commentary, which --quiet drops."""
        if self.verbosity >= 0:
            self._line(sys.stderr, "", style, text)

    def warn(self, text: str) -> None:
        self.event("warning", message=mask(text))
        self._line(sys.stderr, "warning: ", "bold yellow", text)

    def notify(self, *notices: Notice) -> None:
        for notice in notices:
            self.warn(notice.message)

    def error(self, error: AiRocmError) -> None:
        self._line(sys.stderr, "error: ", "bold red", error.message)
        with self.as_commentary():
            self.evidence(error.evidence)
        if error.hint:
            self._line(sys.stderr, "hint: ", "bold cyan", error.hint)

    def confirm(self, question: str, *, default: bool, unattended: bool) -> bool:
        """Ask on a terminal, where Enter means `default`. Elsewhere, or with --yes, answer `unattended`."""
        if not self.interactive:
            return unattended
        self._line(sys.stderr, "", "bold", question)
        while True:
            print("[Y/n] " if default else "[y/N] ", end="", file=sys.stderr, flush=True)
            typed = sys.stdin.readline()
            answer = typed.strip().lower()
            if not typed or answer in ("", "y", "yes", "n", "no"):
                return bool(typed) and (answer.startswith("y") if answer else default)

    def ask(self, question: str) -> str:
        """A line of the user's, on a terminal. The end of input counts as Ctrl-C."""
        print(f"{question} ", end="", file=sys.stderr, flush=True)
        if not (typed := sys.stdin.readline()):
            raise KeyboardInterrupt
        return typed.strip()

    @contextmanager
    def progress(self) -> Iterator[Progress]:
        """Bars on a terminal, plain lines elsewhere."""
        from ai_rocm.cli.meters import Bars, Events, Lines

        if self.as_events:
            yield Events(self.event)
        elif self.verbosity < 0:
            yield Progress()
        elif not self.plain and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            with Bars(self._console(sys.stderr), partial(self._line, sys.stderr, "")) as bars:
                yield bars
        else:
            yield Lines(self.status)
