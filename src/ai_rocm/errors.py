"""Failures that we expect, in the shape that the user reads them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

# The exit statuses after Ctrl-C and after a request to end, as POSIX and Windows report them.
STOPPED_BY_USER = (130, -2, 143, -15, 0xC000013A, 0xC000013A - 2**32)


class AiRocmError(Exception):
    """What failed, the evidence, and what to try."""

    exit_status = 1
    code = "failed"  # for programs, and stable

    def __init__(
        self, message: str, *, evidence: Iterable[str] = (), hint: str | None = None, code: str | None = None
    ) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.message = message
        self.evidence = tuple(evidence)
        self.hint = hint

    @property
    def summary(self) -> str:
        """One line for a warning or a record: the message and the end of the evidence, with no password."""
        from ai_rocm.redact import mask  # Every activation imports this module.

        return mask(" ".join([f"{self.message}.", *self.evidence[-3:]]))

    def __str__(self) -> str:
        return "\n".join([self.message, *self.evidence, *([self.hint] if self.hint else [])])


class BadInput(AiRocmError):
    """An argument or a file that the user can correct."""

    exit_status = 2
    code = "bad-input"


class NewerFormat(BadInput):
    """A file from a later release. It is not damaged, so nothing may replace it."""

    code = "newer-format"


class Notice(NamedTuple):
    """A warning that stops nothing. Its code is stable; its message includes the remedy."""

    code: str
    message: str

    def to_json(self) -> dict[str, str]:
        from ai_rocm.redact import mask

        return {"code": self.code, "message": mask(self.message)}


class Advice(Notice):
    """A notice whose two parts `doctor` shows apart."""

    problem: str
    remedy: str

    def __new__(cls, code: str, problem: str, remedy: str) -> Advice:
        notice = super().__new__(cls, code, f"{problem} {remedy}")
        notice.problem, notice.remedy = problem, remedy
        return notice
