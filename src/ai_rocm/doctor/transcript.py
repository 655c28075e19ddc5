"""A program's output, searchable across the ends of its lines."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import cache
from itertools import accumulate

from ai_rocm.doctor.cleaning import plain_lines

_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_EVIDENCE_WIDTH = 240


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """There are more signs than re's own cache holds."""
    return re.compile(pattern)


class _View:
    """The lines in lower case as one line, with the way back to each."""

    def __init__(self, lines: list[str], joint: str) -> None:
        lowered = [line.lower().translate(_QUOTES) for line in lines]
        self.lines, self.joint = lines, joint
        self.text = joint.join(lowered)
        self.starts = [0, *accumulate(len(line) + len(joint) for line in lowered)]

    def line_at(self, position: int) -> int:
        return bisect_right(self.starts, position) - 1

    def excerpt(self, match: re.Match[str]) -> str:
        first, last = self.line_at(match.start()), self.line_at(match.end() - 1)
        passage = self.joint.join(self.lines[first : last + 1])
        start = max(match.start() - self.starts[first] - 100, 0)
        return "".join(filter(str.isprintable, passage[start : start + _EVIDENCE_WIDTH])).strip()


class Transcript:
    """Patterns are regular expressions in lower case, with one space wherever words part."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.lines = list(lines)
        # Loggers wrap between words, and consoles in the middle of one.
        self._views = (_View(self.lines, " "), _View(self.lines, ""))

    @classmethod
    def of(cls, text: str) -> Transcript:
        return cls(plain_lines(text))

    def search(self, pattern: str) -> re.Match[str] | None:
        return re.search(pattern, self._views[0].text)

    def line_with(self, patterns: Iterable[str]) -> str | None:
        """The first pattern's first place, as one short line for the user."""
        for pattern in patterns:
            for view in self._views:
                if match := _compiled(pattern).search(view.text):
                    return view.excerpt(match)
        return None

    def places(self, patterns: Iterable[str]) -> list[int]:
        """The numbers of the lines in which a pattern starts, in order."""
        numbers = {
            view.line_at(match.start())
            for pattern in patterns
            for view in self._views
            for match in _compiled(pattern).finditer(view.text)
        }
        return sorted(numbers)
