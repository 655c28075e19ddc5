"""Children that end when we are ended, as by Task Manager or `kill -9`."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

if sys.platform == "win32":
    from ctypes import wintypes

    _SUSPENDED, _EXTENDED_LIMITS, _CLOSING_THE_WINDOW = 0x4, 9, 2
    _MAY_LEAVE, _END_ON_CLOSE = 0x800, 0x2000
    _JOIN_AND_RESUME = 0x1 | 0x100 | 0x800  # PROCESS_TERMINATE, _SET_QUOTA and _SUSPEND_RESUME

    class _Job:
        """Windows ends its processes when the last handle to it closes, as ours does when we end."""

        def __init__(self) -> None:
            self._kernel = ctypes.WinDLL("kernel32")
            self._kernel.CreateJobObjectW.restype = self._kernel.OpenProcess.restype = wintypes.HANDLE
            self._handle = wintypes.HANDLE(self._kernel.CreateJobObjectW(None, None))
            self._limit(_MAY_LEAVE | _END_ON_CLOSE)
            self._handler = ctypes.WINFUNCTYPE(wintypes.BOOL, wintypes.DWORD)(self._on_console_event)
            self._kernel.SetConsoleCtrlHandler(self._handler, True)

        def _limit(self, flags: int) -> None:
            # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, which is all zeros but for LimitFlags.
            limits = (wintypes.DWORD * 36)(0, 0, 0, 0, flags)
            self._kernel.SetInformationJobObject(
                self._handle, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits)
            )

        def _on_console_event(self, event: int) -> bool:
            # Windows itself ends all that runs in that window. A browser that the app opened should stay.
            if event == _CLOSING_THE_WINDOW:
                self._limit(_MAY_LEAVE)
            return False

        def adopt_and_resume(self, number: int) -> None:
            process = wintypes.HANDLE(self._kernel.OpenProcess(_JOIN_AND_RESUME, False, number))
            self._kernel.AssignProcessToJobObject(self._handle, process)
            ctypes.WinDLL("ntdll").NtResumeProcess(process)
            self._kernel.CloseHandle(process)

        def release(self) -> None:
            self._limit(_MAY_LEAVE)
            self._kernel.SetConsoleCtrlHandler(self._handler, False)
            self._kernel.CloseHandle(self._handle)

    @contextmanager
    def tied_child(command: str | Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
        """Wait for it inside the block. What it leaves running after that is its own affair."""
        job = _Job()
        try:
            # Suspended, so that it starts nothing before it is in the job.
            child = subprocess.Popen(command, creationflags=_SUSPENDED, **options)
            job.adopt_and_resume(child.pid)
            yield child
        finally:
            job.release()

else:
    _SET_PARENT_DEATH_SIGNAL = 1

    @contextmanager
    def tied_child(
        command: str | Sequence[str], *, own_group: bool = False, **options: Any
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Wait for it inside the block. macOS has no such tie, so there it outlives `kill -9`."""
        prctl = getattr(ctypes.CDLL(None), "prctl", None)

        def before_it_starts() -> None:
            if own_group:
                os.setpgid(0, 0)
            if prctl:
                prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))

        # A shell's own descriptors, as in `<(sort list)`, are the program's too.
        yield subprocess.Popen(command, preexec_fn=before_it_starts, close_fds=False, **options)
