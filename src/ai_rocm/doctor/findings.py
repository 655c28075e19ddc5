"""Findings: what each code means and what mends it is in findings.toml and errors/, beside this file."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ai_rocm import toml
from ai_rocm.doctor.transcript import Transcript
from ai_rocm.errors import Advice, Notice
from ai_rocm.redact import mask

SEVERITIES = ("fault", "warning", "note")
# The files of errors/. Of two findings that fit the earlier wins, so the more telling subjects come first.
_SUBJECTS = (
    *("card", "gpu", "kernels", "miopen", "triton", "libraries", "nvidia", "directml"),
    *("installing", "models", "computer", "program", "packages", "crashes"),
)
_SHOWN = 8
_WITHOUT_LOCK = (
    "Install the right build with the tool that made this environment (for ROCm, from AMD's index), "
    "or run `ai-rocm install` for a locked one beside it."
)


class Finding(NamedTuple):
    code: str
    severity: str  # Only a "fault" makes the exit status 1.
    title: str
    evidence: tuple[str, ...]
    remedy: str
    doubt: str | None = None  # why the cause or the remedy is not certain

    def to_json(self) -> dict[str, Any]:
        return {**self._asdict(), "evidence": [mask(line) for line in self.evidence]}


def read_data(name: str) -> dict[str, dict[str, Any]]:
    return toml.loads((Path(__file__).parent / name).read_text(encoding="utf-8"))


@cache
def known_errors() -> dict[str, dict[str, Any]]:
    files = (read_data(f"errors/{subject}.toml") for subject in _SUBJECTS)
    return {code: entry for file in files for code, entry in file.items()}


@cache
def catalogue() -> dict[str, dict[str, Any]]:
    return known_errors() | read_data("findings.toml")


def finding(code: str, *evidence: str) -> Finding:
    entry = catalogue()[code]
    return Finding(code, entry["severity"], entry["title"], evidence, entry["remedy"], entry.get("doubt"))


def from_notice(notice: Notice) -> Finding:
    if isinstance(notice, Advice):  # Its own remedy knows more of the case than the catalogue's.
        return finding(notice.code, notice.problem)._replace(remedy=notice.remedy)
    return finding(notice.code, notice.message)


def explained_by(found: Finding) -> list[str]:
    """The codes of the vaguer findings that this one makes needless."""
    return list(catalogue()[found.code].get("explains", ()))


def without_explained(findings: Iterable[Finding]) -> list[Finding]:
    every = list(findings)
    explained = {vague for found in every for vague in explained_by(found)}
    return [found for found in every if found.code not in explained]


def _shortened(lines: Iterable[str], limit: int = _SHOWN) -> list[str]:
    every = list(lines)
    return every if len(every) <= limit else [*every[: limit - 1], f"and {len(every) - limit + 1} more"]


def merged(findings: Iterable[Finding], *, locked: bool = True) -> tuple[Finding, ...]:
    """One finding for each code, the gravest first. Only a `locked` environment can be repaired."""
    by_code: dict[str, Finding] = {}
    for found in without_explained(findings):
        if not locked and catalogue()[found.code].get("needs_lock"):
            found = found._replace(remedy=_WITHOUT_LOCK)
        first = by_code.setdefault(found.code, found)
        by_code[found.code] = first._replace(
            evidence=tuple(dict.fromkeys(first.evidence + found.evidence)), doubt=found.doubt and first.doubt
        )
    ordered = sorted(by_code.values(), key=lambda found: SEVERITIES.index(found.severity))
    return tuple(found._replace(evidence=tuple(_shortened(found.evidence))) for found in ordered)


def by_signs(**texts: Transcript) -> dict[str, Finding]:
    """Each keyword is a kind of sign, with the text in which that kind counts."""
    return {
        code: finding(code, line)
        for code, entry in known_errors().items()
        for kind, text in texts.items()
        if (line := text.line_with(entry.get(kind, ()))) is not None
    }


def recognise(text: str) -> list[Finding]:
    """The known errors in a program's output, whatever the machine. diagnosis.py goes on to their causes."""
    return without_explained(by_signs(signs=Transcript.of(text)).values())
