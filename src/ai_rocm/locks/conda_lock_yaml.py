"""Parsing a conda-lock.yml, which can be megabytes of packages.

Entries in the plain form that conda-lock writes are read here, many times faster than by the YAML
parser. That gets all the rest, with a number in each one's place.
"""

from __future__ import annotations

import re
from typing import Any

from ai_rocm.yaml_text import NULLS, load_yaml

_MOST_ENTRIES = 40_000  # more real ones than fit the size limit
_KEY = r"\w[\w.-]{0,99}"
_SCALAR = r"'[ -&(-~]{0,999}'|\{\}|\w(?:[!-9;-~]|:(?=[!-~])| (?=[!\"$-9;-~])){0,999}"
_FIELD = rf"{_KEY}:(?: (?:{_SCALAR})\n|\n(?:\1    {_KEY}: (?:{_SCALAR})\n){{1,999}})"
_ENTRY = re.compile(rf"^( {{0,8}})- (?=name: ){_FIELD}(?:\1  {_FIELD}){{1,20}}(?=\1- |\w|\Z)", re.M | re.A)


def _value(text: str) -> Any:
    if text.startswith("'"):
        return text[1:-1]
    if text in NULLS:
        return None
    return {} if text == "{}" else text


def _entry(match: re.Match[str]) -> dict[str, Any]:
    entry: dict[str, Any] = {}
    inner = entry
    for line in match[0].splitlines():
        key, _, value = line[len(match[1]) + 2 :].partition(":")
        if key.startswith(" "):
            inner[key.strip()] = _value(value[1:])
        elif value:
            entry[key] = _value(value[1:])
        else:
            inner = entry[key] = {}
    return entry


def load_conda_lock(text: str, origin: str, hint: str) -> Any:
    plain: dict[str, dict[str, Any]] = {}

    def set_aside(match: re.Match[str]) -> str:
        number = f"entry{len(plain)}"
        plain[number] = _entry(match)
        return f"{match[1]}- {number}" + "\n" * match[0].count("\n")  # Errors keep their line numbers.

    head, heading, packages = text.partition("\npackage:\n")
    document = load_yaml(head + heading + _ENTRY.sub(set_aside, packages, _MOST_ENTRIES), origin, hint)
    if isinstance(document, dict) and isinstance(entries := document.get("package"), list):
        document["package"] = [
            plain.get(entry, entry) if isinstance(entry, str) else entry for entry in entries
        ]
    return document
