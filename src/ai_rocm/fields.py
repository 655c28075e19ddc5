"""Checked access to the fields of a parsed JSON, TOML or YAML document."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from ai_rocm.errors import BadInput

_COUNT = re.compile(r"[0-9]{1,16}")
_FLAGS = {"true": True, "1": True, "false": False, "0": False}
# Much quicker than re's own cache.
_compiled = lru_cache(maxsize=64)(re.compile)


@lru_cache(maxsize=256, typed=True)  # A lock repeats a few keys thousands of times.
def _folded(key: Hashable) -> str:
    return str(key).strip().lower().replace("-", "_")


def _shown(value: object) -> str:
    try:
        return f"{value!r:.60}"
    except (ValueError, RecursionError):  # Python refuses to print the longest numbers.
        return "something that long"


class Fields:
    """One table of a document. Its errors have `message` and `hint`, and say which field is wrong and how.

    Keys are found whatever their letter case, stray spaces, and `-` for `_`. Null counts as missing,
    and so does text that is blank.
    """

    def __init__(self, values: object, message: str, hint: str, place: str = "") -> None:
        self._message, self._hint, self._place = message, hint, place
        if not isinstance(values, Mapping):
            raise self.bad(f"expected a table of names and values, not {_shown(values)}")
        self._given = values
        self._values = {_folded(key): value for key, value in values.items()}

    def __contains__(self, key: str) -> bool:
        """Whether the key is written, even as null."""
        return _folded(key) in self._values

    def items(self) -> list[tuple[str, Any]]:
        """With each key in the user's letter case, for a table whose keys are data."""
        return [(str(key).strip(), value) for key, value in self._given.items()]

    def bad(self, problem: str) -> BadInput:
        return BadInput(self._message, evidence=[self._place + problem], hint=self._hint)

    def wrong(self, key: str, wanted: str) -> BadInput:
        found = f"not {_shown(self._values[_folded(key)])}" if key in self else "but it is missing"
        return self.bad(f'"{key}" must be {wanted}, {found}')

    def allow(self, *keys: str) -> None:
        """Refuses any other key: in a file that people write, it is a slip of the hand."""
        allowed = set(map(_folded, keys))
        for key, _ in self.items():
            if _folded(key) not in allowed:
                raise self.bad(f'"{key:.60}" is not a key here; the keys are {", ".join(keys)}')

    def get(self, key: str) -> Any:
        """Unchecked."""
        value = self._values.get(_folded(key))
        return (value.strip() or None) if isinstance(value, str) else value

    def optional_text(self, key: str, wanted: str = "text in quotes") -> str | None:
        value = self.get(key)
        if value is None or (isinstance(value, str) and "\0" not in value):
            return value
        raise self.wrong(key, wanted)

    def text(self, key: str, default: str | None = None) -> str:
        """Required, unless there is a default. So it is with `choice`."""
        value = self.optional_text(key) or default
        if value is None:
            raise self.wrong(key, "text in quotes")
        return value

    def optional_match(self, key: str, pattern: str | re.Pattern[str], wanted: str) -> str | None:
        """`wanted` puts the pattern in words, as in "64 hex digits"."""
        value = self.optional_text(key, wanted)
        if value is not None and not _compiled(pattern).fullmatch(value):
            raise self.wrong(key, wanted)
        return value

    def match(self, key: str, pattern: str | re.Pattern[str], wanted: str) -> str:
        if (value := self.optional_match(key, pattern, wanted)) is None:
            raise self.wrong(key, wanted)
        return value

    def choice(self, key: str, allowed: Collection[str], default: str | None = None) -> str:
        """In lower case."""
        value = self.get(key)
        if value is None and default is not None:
            return default
        if isinstance(value, str) and value.lower() in allowed:
            return value.lower()
        raise self.wrong(key, f"one of {', '.join(allowed)}")

    def sequence(self, key: str, *, lone: bool = False) -> list[Any]:
        """Its items are unchecked. With `lone`, one value may stand for a list of one."""
        value = self.get(key)
        if value is None:
            return []
        if isinstance(value, (list, tuple)):
            return list(value)
        if lone:
            return [value]
        raise self.wrong(key, "a list in square brackets")

    def texts(self, key: str, *, lone: bool = False) -> tuple[str, ...]:
        """Without the blank ones."""
        values = self.sequence(key, lone=lone)
        if not all(isinstance(value, str) and "\0" not in value for value in values):
            raise self.wrong(key, "a list of texts in quotes")
        return tuple(filter(None, map(str.strip, values)))

    def choices(self, key: str, allowed: Collection[str], *, lone: bool = False) -> tuple[str, ...]:
        values = tuple(map(str.lower, self.texts(key, lone=lone)))
        if not set(values) <= set(allowed):
            raise self.wrong(key, f"some of {', '.join(allowed)}")
        return values

    def count(self, key: str) -> int | None:
        """From zero up, and small enough to compute with. 8.0 and "8" are 8."""
        value = self.get(key)
        if value is None:
            return None
        digits = _shown(value).strip("'").removesuffix(".0")
        if not _COUNT.fullmatch(digits):
            raise self.wrong(key, "a whole number")
        return int(digits)

    def flag(self, key: str, default: bool = False) -> bool:
        value = self.get(key)
        if value is None:
            return default
        if (word := _shown(value).strip("'").lower()) not in _FLAGS:
            raise self.wrong(key, "true or false")
        return _FLAGS[word]

    def table(self, key: str) -> Fields:
        """Empty if it is missing."""
        value = self.get(key)
        if value is not None and not isinstance(value, Mapping):
            raise self.wrong(key, "a table of names and values")
        return Fields(value or {}, self._message, self._hint, f"{self._place}{key}: ")

    def tables(self, key: str, label: str | None = None, *, lone: bool = False) -> Iterator[Fields]:
        """A list of tables. Errors call each by `label` and its number, as in "GPU 2"."""
        for number, entry in enumerate(self.sequence(key, lone=lone), 1):
            place = f"{self._place}{label or f'{key}, entry'} {number}: "
            yield Fields(entry, self._message, self._hint, place)
