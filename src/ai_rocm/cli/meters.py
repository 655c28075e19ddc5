"""Progress as bars for a terminal, as plain lines for a log, and as events for another program."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from ai_rocm.progress import Progress, human_size
from ai_rocm.redact import mask

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress as Display
    from rich.progress import TaskID

# Smaller files are done before anyone could read their line.
_WORTH_SHOWING = 5_000_000
_BESIDE_THE_BAR = 64
_SECONDS_BETWEEN_EVENTS = 0.1


class Lines(Progress):
    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._turn = threading.Lock()
        self._sizes: dict[str, int] = {}

    def step(self, text: str) -> None:
        with self._turn:
            self._write(text)

    def note(self, text: str) -> None:
        self.step(text)

    def transfer_started(self, filename: str, size: int | None, done: int = 0) -> None:
        self._sizes[filename] = done

    def transferred(self, filename: str, count: int) -> None:
        with self._turn:
            self._sizes[filename] = self._sizes.get(filename, 0) + count

    def transfer_finished(self, filename: str) -> None:
        if (size := self._sizes.pop(filename, 0)) >= _WORTH_SHOWING:
            self.step(f"  {filename} ({human_size(size)})")


class Events(Progress):
    def __init__(self, emit: Callable[..., None]) -> None:
        self._emit = emit
        self._turn = threading.Lock()
        self._transfers: dict[str, tuple[int, int | None]] = {}  # the bytes so far, and in all
        self._last = 0.0

    def step(self, text: str) -> None:
        self._emit("step", message=mask(text))

    def note(self, text: str) -> None:
        self._emit("note", message=mask(text))

    def _report(self, filename: str, *, finished: bool = False) -> None:
        done, size = self._transfers.get(filename, (0, None))
        self._last = time.monotonic()
        self._emit("download", file=filename, done=done, size=size, finished=finished)

    def transfer_started(self, filename: str, size: int | None, done: int = 0) -> None:
        with self._turn:
            self._transfers[filename] = (done, size)
            self._report(filename)

    def transferred(self, filename: str, count: int) -> None:
        with self._turn:
            done, size = self._transfers.get(filename, (0, None))
            self._transfers[filename] = (done + count, size)
            if time.monotonic() - self._last >= _SECONDS_BETWEEN_EVENTS:
                self._report(filename)

    def transfer_finished(self, filename: str) -> None:
        with self._turn:
            self._report(filename, finished=True)


class Bars(Progress):
    """A line for each step, and below it a bar for each large file under way.

    No bar is made before it is needed: that would be a good part of a run with nothing to do.
    """

    def __init__(self, console: Console, write: Callable[[str | None, str], None]) -> None:
        """`write` takes a style and a line, and prints on `console`."""
        self._console, self._write = console, write
        self._tasks: dict[str, TaskID] = {}
        self._turn = threading.Lock()
        self._live: Display | None = None
        self._has_ended = False

    @cached_property
    def _downloads(self) -> Display:
        from rich import progress, table

        name = table.Column(no_wrap=True, overflow="crop", width=24)
        return progress.Progress(
            progress.TextColumn("  {task.description}", markup=False, table_column=name),
            # Short of the edge, or the ^C that a terminal echoes would wrap and leave the line behind.
            progress.BarColumn(bar_width=max(5, min(40, self._console.width - _BESIDE_THE_BAR))),
            progress.DownloadColumn(),
            progress.TransferSpeedColumn(),
            progress.TimeRemainingColumn(compact=True),
            console=self._console,
            transient=True,
            redirect_stdout=False,
        )

    @cached_property
    def _portions(self) -> Display:
        from rich import progress

        display = progress.Progress(
            progress.BarColumn(bar_width=20),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            redirect_stdout=False,
        )
        display.add_task("", total=1)
        return display

    def _show(self, display: Display) -> None:
        """A terminal has room for one. After Ctrl-C, a late download must not hide the cursor again."""
        if display is not self._live and not self._has_ended:
            if self._live:
                self._live.stop()
            self._live = display
            display.start()

    def __enter__(self) -> Bars:
        return self

    def __exit__(self, *_: object) -> None:
        with self._turn:
            self._has_ended = True
            if self._live:
                self._live.stop()

    def portion(self, text: str, done: float) -> None:
        with self._turn:
            self._portions.update(self._portions.task_ids[0], description=text, completed=min(done, 0.99))
            self._show(self._portions)

    def step(self, text: str) -> None:
        self._write(None, text)

    def note(self, text: str) -> None:
        self._write("yellow", text)

    def transfer_started(self, filename: str, size: int | None, done: int = 0) -> None:
        self.transfer_finished(filename)
        if size is None or size >= _WORTH_SHOWING:
            with self._turn:
                self._tasks[filename] = self._downloads.add_task(filename, total=size, completed=done)
                self._show(self._downloads)

    def transferred(self, filename: str, count: int) -> None:
        with self._turn:
            if filename in self._tasks:
                self._downloads.advance(self._tasks[filename], count)

    def transfer_finished(self, filename: str) -> None:
        with self._turn:
            if filename in self._tasks:
                self._downloads.remove_task(self._tasks.pop(filename))
