"""Reading the `set` lines of a batch file."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ai_rocm.settings.config_import.script import COMPUTED, INNERMOST, Script, starts_a_program, unknown

_LONGEST_LINE = 8191  # that cmd reads
_TOKEN = re.compile(r'"[^"]*"?|\^.?|&&?|\|\|?|[()<>]|[^"^&|()<>]+')
_COMMENT = re.compile(r"(?i)[@\s]*(rem(\s|$)|::)")
_SET = re.compile(r"(?i)[@\s]*set(?:\s+|(?=[\"/]))(/[ap]\s*)?(.*)")
_SETX = re.compile(r'(?i)[@\s]*setx(?:\.exe)?\s+(?:/m\s+)?"?(\w+)"?\s+("[^"]*"|\S+)')
_IF_UNSET = re.compile(r'(?i)[@\s]*if\s+(?:not\s+defined\s+(\w+)|"%(\w+)%"\s*==\s*"")\s')
_CONTROL = re.compile(r"(?i)[@\s]*(if|else|for|do)\b")
_GOVERNED = re.compile(r"(?i)\s@?(?=(setx?|goto|exit)\b)")
_JUMP = re.compile(r"(?i)[@\s]*(?:goto\b[\s:]*(\S*)|exit\b)")
_REFERENCE = re.compile(r"%%~?\w?|%~\w*\d|%[\d*]|%([^%\s]{1,200})%|!([\w:~,=-]{1,200})!")


def _without_quotes(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


class _Reader:
    def __init__(self, script: Script, *, delayed_expansion: bool) -> None:
        self._script = script
        self._delayed_expansion = delayed_expansion
        self._blocks: list[str] = []  # for each open parenthesis, the statement before it
        self._jumps: set[str] = set()  # labels ahead that a condition may jump to
        self._skipping_to: str | None = None
        self._only_by_jump = False

    def _reference(self, found: re.Match[str]) -> str:
        text, name = found[0], found[1] or found[2]
        if text.startswith("%%"):
            return COMPUTED if self._blocks else text[1:]
        if text.lower() in ("%~dp0", "%~d0"):
            return self._script.folder + "\\" if "p" in text.lower() else self._script.folder[:2]
        if not name:
            return unknown("its value depends on the script's arguments")
        if found[2] and not self._delayed_expansion:
            return text
        return self._script.value_of(name)

    def _expanded(self, text: str) -> str:
        # %~dp0 ends in a backslash, and people write another after it.
        return _REFERENCE.sub(self._reference, re.sub(r"(?i)(%~dp0)\\", r"\1", text))

    def _statements(self, line: str) -> Iterator[str]:
        """With the blocks opened and closed as they come."""
        text, redirected = "", False
        for token in _TOKEN.findall(line):
            opens = token == "(" and (not text.strip("@ \t") or self._expects_a_block(text))
            if token[0] in "&|" or opens or (token == ")" and self._blocks):
                if opens:
                    self._blocks.append(text)
                else:
                    yield text
                if token == ")":
                    self._blocks.pop()
                # What follows an `if` on its line, or a failure, is under that condition too.
                governed = token == "||" or (token[0] == "&" and _CONTROL.match(text))
                text, redirected = "else " if governed else "", False
            elif token in "<>":
                text, redirected = re.sub(r"\s\d$", "", text), True
            elif not redirected:
                text += token.removeprefix("^")
                if _COMMENT.match(text):
                    return
        yield text

    @staticmethod
    def _expects_a_block(text: str) -> bool:
        return bool(_CONTROL.match(text)) and not _GOVERNED.search(text)

    def _set(self, option: str | None, text: str, conditions: list[str]) -> None:
        if text.startswith('"'):
            text = text[1:].rpartition('"')[0] or text[1:]
        name, equals, value = text.partition("=")
        if not equals:
            return
        if option and not (option.lower().startswith("/a") and value.strip().isdigit()):
            value = unknown("the script asks for it or computes it")
        defaults = [found for found in map(_IF_UNSET.match, conditions) if found]
        is_default = [(found[1] or found[2]).upper() for found in defaults] == [name.strip().upper()]
        if is_default and self._script.has(name):
            return
        # "If it is not set yet" is no condition: in our reading it always holds.
        real_conditions = len(conditions) - (1 if is_default else 0)
        conditional = real_conditions > 0 or self._only_by_jump or bool(self._jumps)
        self._script.assign(name, self._expanded(_without_quotes(value.strip())), conditional=conditional)

    def _jump(self, label: str, conditions: list[str], ahead: set[str]) -> None:
        if conditions:
            if label in ahead:
                self._jumps.add(label)
        elif label in ahead and not self._jumps and not self._only_by_jump:
            self._skipping_to = label
        else:
            self._only_by_jump = True

    def _statement(self, text: str, ahead: set[str]) -> None:
        conditions = [block for block in self._blocks[-INNERMOST:] if block.strip("@ \t")]
        if _CONTROL.match(text) and (governed := _GOVERNED.search(text)):
            conditions.append(text[: governed.end()])
            text = text[governed.end() :]
        if found := _SETX.match(text):
            self._set(None, f"{found[1]}={found[2]}", conditions)
        elif found := _SET.match(text):
            self._set(found[1], found[2], conditions)
        elif found := _JUMP.match(text):
            self._jump((found[1] or "").lower(), conditions, ahead)
        else:
            self._script.note_command(text)

    def read(self, lines: list[str]) -> None:
        labels = [_label_in(line) for line in lines]
        ahead = _rejoining(lines, labels)
        for line, label in zip(lines, labels, strict=True):
            if label:
                ahead.discard(label)
                self._jumps.discard(label)
                if label == self._skipping_to:
                    self._skipping_to = None
            elif self._skipping_to is None and not _COMMENT.match(line):
                for statement in self._statements(line):
                    self._statement(statement, ahead)


def _label_in(line: str) -> str | None:
    found = re.match(r"\s*:([^:\s]+)", line)
    return found[1].lower() if found else None


def _rejoining(lines: list[str], labels: list[str | None]) -> set[str]:
    """The labels after which the script goes on to a program. A jump to any other only gives up."""
    found, goes_on = set(), False
    for line, label in zip(reversed(lines), reversed(labels), strict=True):
        if label and goes_on:
            found.add(label)
        elif jump := _JUMP.match(line):
            goes_on = (jump[1] or "").lower() in found
        elif starts_a_program(line) and not re.match(r"(?i)[@\s]*(echo|rem|::)", line):
            goes_on = True
    return found


def read(text: str, script: Script) -> None:
    joined = re.sub(r"(?<!\^)\^\n", "", text)
    lines = [line[:_LONGEST_LINE] for line in joined.split("\n") if line.strip()]
    _Reader(script, delayed_expansion="enabledelayedexpansion" in text.lower()).read(lines)
