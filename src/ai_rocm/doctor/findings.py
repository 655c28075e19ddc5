"""Findings: what each code means and what mends it is in findings.toml, beside this file."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ai_rocm.redact import mask

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

SEVERITIES = ("fault", "warning", "note")
_SHOWN = 8


class Finding(NamedTuple):
    code: str
    severity: str  # Only a "fault" makes the exit status 1.
    title: str
    evidence: tuple[str, ...]
    remedy: str

    def to_json(self) -> dict[str, Any]:
        return {**self._asdict(), "evidence": [mask(line) for line in self.evidence]}


@cache
def catalogue() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("findings.toml").read_text(encoding="utf-8"))


def finding(code: str, *evidence: str) -> Finding:
    entry = catalogue()[code]
    return Finding(code, entry["severity"], entry["title"], evidence, entry["remedy"])


def shortened(lines: Iterable[str], limit: int = _SHOWN) -> list[str]:
    every = list(lines)
    return every if len(every) <= limit else [*every[: limit - 1], f"and {len(every) - limit + 1} more"]


def merged(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """One finding for each code, with all its evidence; the gravest first."""
    by_code: dict[str, Finding] = {}
    for found in findings:
        first = by_code.setdefault(found.code, found)
        by_code[found.code] = first._replace(evidence=tuple(dict.fromkeys(first.evidence + found.evidence)))
    ordered = sorted(by_code.values(), key=lambda found: SEVERITIES.index(found.severity))
    return tuple(found._replace(evidence=tuple(shortened(found.evidence))) for found in ordered)


def _line_at(text: str, position: int) -> str:
    start = max(text.rfind("\n", 0, position) + 1, position - 100)
    return "".join(filter(str.isprintable, text[start : start + 240].partition("\n")[0])).strip()


def recognise(text: str) -> list[Finding]:
    """The known errors in a program's output, each with the line that shows it."""
    text = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", text)
    lowered = text.lower()
    found = {}
    for code, entry in catalogue().items():
        matches = (re.search(sign, lowered) for sign in entry.get("signs", ()))
        if match := next(filter(None, matches), None):
            # Lower case is longer for a few letters, so lines are counted, not characters.
            line = text.split("\n")[lowered.count("\n", 0, match.start())]
            found[code] = finding(
                code, _line_at(line, match.start() - lowered.rfind("\n", 0, match.start()) - 1)
            )
    explained = {vague for code in found for vague in catalogue()[code].get("explains", ())}
    return [found[code] for code in found if code not in explained]
