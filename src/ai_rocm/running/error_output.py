"""Seeing what a program prints as errors, while the user sees it just as before.

A Windows console is read back afterwards. Anything else is passed through: a terminal by a terminal
of our own, so that colours and progress bars stay, and a file or a pipe by a pipe.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Sequence

from ai_rocm.files import decode_text

_KEPT = 256 * 1024
_STDOUT, _STDERR = 1, 2


class Watcher:
    """This one sees nothing, and leaves the program our own streams."""

    def streams(self) -> dict[str, int]:
        """Arguments for Popen."""
        return {}

    def started(self) -> None:
        pass

    def resized(self) -> None:
        pass

    def finish(self) -> None:
        """Once the program has ended, or has failed to start."""

    def text(self) -> str:
        return ""


class _Relay(Watcher):
    def __init__(self, reading: int, writing: int, *, with_stdout: bool) -> None:
        self._reading, self._writing, self._with_stdout = reading, writing, with_stdout
        self._tail = bytearray()
        self._busy = False
        self._thread = threading.Thread(target=self._copy, daemon=True)

    def streams(self) -> dict[str, int]:
        return dict.fromkeys(("stdout", "stderr") if self._with_stdout else ("stderr",), self._writing)

    def started(self) -> None:
        os.close(self._writing)
        self._thread.start()

    def _next(self) -> bytes:
        return os.read(self._reading, 65536)

    def _copy(self) -> None:
        # A terminal ends with an error. So does a reader that has gone, which the program then meets too.
        with contextlib.suppress(OSError):
            while chunk := self._next():
                self._busy = True
                self._tail += chunk
                del self._tail[:-_KEPT]
                while chunk:
                    chunk = chunk[os.write(_STDERR, chunk) :]
                self._busy = False
        os.close(self._reading)

    def finish(self) -> None:
        if self._thread.ident is None:
            os.close(self._reading)
            os.close(self._writing)
        # Something that the program has left running may hold the pipe for days.
        while self._thread.is_alive():
            self._thread.join(2)
            if not self._busy:
                break

    def text(self) -> str:
        return self._tail.decode(errors="replace") if os.name != "nt" else decode_text(bytes(self._tail))


def added_rows(before: Sequence[str], after: Sequence[str]) -> Sequence[str]:
    """Of a console, whose earlier rows may have scrolled partly away."""
    counts = range(min(len(before), len(after)), 0, -1)
    overlap = next((count for count in counts if before[-count:] == after[:count]), 0)
    return after[overlap:]


if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes

    _MOST_ROWS = 1000

    def _console_rows() -> list[str] | None:
        """Those above the cursor. None where errors do not go to a console."""
        kernel, console = ctypes.WinDLL("kernel32"), wintypes.HANDLE(msvcrt.get_osfhandle(_STDERR))
        state = (wintypes.SHORT * 11)()  # CONSOLE_SCREEN_BUFFER_INFO
        if not kernel.GetConsoleScreenBufferInfo(console, state):
            return None
        width, cursor = state[0], state[3]
        row, count, rows = ctypes.create_unicode_buffer(width), wintypes.DWORD(), []
        for number in range(max(0, cursor - _MOST_ROWS), cursor):
            place = wintypes.DWORD(number << 16)  # A COORD, at the row's start.
            kernel.ReadConsoleOutputCharacterW(console, row, width, place, ctypes.byref(count))
            rows.append(ctypes.wstring_at(row, count.value))
        return rows

    class _Console(Watcher):
        def __init__(self, before: list[str]) -> None:
            self._before = before

        def text(self) -> str:
            rows = added_rows(self._before, _console_rows() or [])
            # A row that is full to its end goes on in the next.
            return "".join(f"{row.rstrip()}\n" if row.endswith("  ") else row for row in rows)

    def watcher(*, may_be_interactive: bool) -> Watcher:
        if (rows := _console_rows()) is not None:
            return _Console(rows)
        # Pipes cannot be told apart here, so standard output is left alone.
        same_file = os.fstat(_STDERR).st_ino != 0 and os.path.sameopenfile(_STDOUT, _STDERR)
        return _Relay(*os.pipe(), with_stdout=same_file)

else:
    import fcntl
    import select
    import subprocess
    import termios
    import tty

    class _UnixRelay(_Relay):
        def __init__(self, reading: int, writing: int, *, with_stdout: bool) -> None:
            super().__init__(reading, writing, with_stdout=with_stdout)
            self._ended, self._ending = os.pipe()
            self._reads_left = 64  # After the program's end: more than a pipe or a terminal holds.

        def _next(self) -> bytes:
            ready, _, _ = select.select([self._reading, self._ended], [], [])
            if self._ended in ready:
                self._reads_left -= 1
            if self._reading in ready and self._reads_left:
                return super()._next()
            # Something that the program has left running must be able to go on writing.
            subprocess.Popen(["cat"], stdin=self._reading, stdout=_STDERR, stderr=subprocess.DEVNULL)
            return b""

        def resized(self) -> None:
            with contextlib.suppress(OSError):
                size = fcntl.ioctl(_STDERR, termios.TIOCGWINSZ, bytes(8))
                fcntl.ioctl(self._reading, termios.TIOCSWINSZ, size)

        def finish(self) -> None:
            os.close(self._ending)
            if self._thread.ident is not None:
                self._thread.join()
            super().finish()
            os.close(self._ended)

    def watcher(*, may_be_interactive: bool) -> Watcher:
        """Shells and pagers read their keys through the stream for errors, so theirs must be the real one."""
        if not os.isatty(_STDERR):
            # Streams that share a file share our pipe too, which keeps their order.
            return _UnixRelay(*os.pipe(), with_stdout=os.path.sameopenfile(_STDOUT, _STDERR))
        if may_be_interactive:
            return Watcher()
        reading, writing = os.openpty()
        tty.setraw(writing)  # The real terminal turns line feeds into new lines.
        relay = _UnixRelay(reading, writing, with_stdout=False)
        relay.resized()
        return relay
