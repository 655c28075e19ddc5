"""Reading the `$env:NAME = ...` lines of a PowerShell script."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ai_rocm.settings.config_import.script import COMPUTED, INNERMOST, Script

# PowerShell takes the curly quotes of a web page for straight ones.
_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_VARIABLE = r"\$\{[^{}\n]{1,200}\}|\$(?:\w+:(?=\w))?\w+"
_TOKEN = re.compile(
    r"""<#.*?(?:#>|\Z)|#[^\n]*|`\n|@(["'])\n.*?(?:\n\1@|\Z)|'(?:[^']|'')*'|"(?:[^"`]|`.|"")*"|"""
    rf"""{_VARIABLE}|\+?=|[\n;{{}}(),+]|[^\s;{{}}(),=+"']+""",
    re.DOTALL,
)
_IN_STRING = re.compile(rf'`(.)|(")"|\$\(({_VARIABLE}|[^()]{{0,200}})\)|({_VARIABLE})', re.DOTALL)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# Its own variables are apart from the environment's, so they get a name that no other has.
_OWN = "$"


def _name_of(variable: str) -> str:
    scope, _, name = variable.strip("${}").rpartition(":")
    return name if scope.lower() == "env" else _OWN + name


class _Reader:
    def __init__(self, script: Script) -> None:
        self._script = script
        self._blocks: list[str] = []  # for each open brace, the statement before it

    def _value_of(self, variable: str) -> str:
        name, script = _name_of(variable), self._script
        built_in = {"$psscriptroot": script.folder, "$pwd": script.folder, "$home": script.home}
        built_in |= {"$null": "", "$true": "True", "$false": "False"}
        return built_in.get(name.lower(), script.value_of(name))

    def _in_string(self, found: re.Match[str]) -> str:
        if sign := found[1] or found[2]:
            return _ESCAPES.get(sign, sign)
        variable = found[3] or found[4] or ""
        return self._value_of(variable) if re.fullmatch(_VARIABLE, variable) else COMPUTED

    def _term(self, token: str) -> str:
        if len(token) > 1 and token[0] == "'":
            return token[1:-1].replace("''", "'")
        if len(token) > 1 and token[0] == '"':
            return _IN_STRING.sub(self._in_string, token[1:-1])
        if re.fullmatch(_VARIABLE, token):
            return self._value_of(token)
        return token if re.fullmatch(r"-?[\d.]+", token) else COMPUTED

    def _argument(self, token: str) -> str:
        """A command's, where a bare word is text."""
        return self._term(token if token[0] in "'\"" else f'"{token}"')

    def _expression(self, tokens: list[str]) -> str:
        if tokens[:1] == ["("] and tokens[-1] == ")":
            tokens = tokens[1:-1]
        if tokens and tokens[0].lower() == "join-path" and not {"(", "+", ","}.intersection(tokens):
            parts = [self._argument(token) for token in tokens[1:] if not token.startswith("-")]
            return "\\".join(part.rstrip("\\/") for part in parts)
        terms = tokens[::2]
        is_sum_of_numbers = len(terms) > 1 and terms[0][0].isdigit()
        if len(tokens) % 2 and set(tokens[1::2]) <= {"+"} and not is_sum_of_numbers:
            return "".join(map(self._term, terms))
        return COMPUTED

    def _assignment_in(self, tokens: list[str]) -> tuple[str, str] | None:
        first = tokens[0].lower()
        if len(tokens) > 2 and tokens[1] in ("=", "+=") and re.fullmatch(_VARIABLE, first):
            before = self._value_of(tokens[0]) if tokens[1] == "+=" else ""
            return _name_of(tokens[0]), before + self._expression(tokens[2:])
        if first.endswith("environment]::setenvironmentvariable") and len(tokens) > 5 and tokens[3] == ",":
            end = tokens.index(",", 4) if "," in tokens[4:] else -1
            return self._term(tokens[2]), self._expression(tokens[4:end])
        arguments = [self._argument(token) for token in tokens[1:] if not re.match(r"-[A-Za-z]", token)]
        if first == "setx" and len(arguments) > 1:
            return arguments[0], arguments[1]
        if first in ("set-item", "remove-item") and arguments and arguments[0].lower().startswith("env:"):
            value = COMPUTED if "(" in tokens else "".join(arguments[1:2])
            return arguments[0][4:].lstrip("\\"), value if first == "set-item" else ""
        return None

    def _statement(self, tokens: list[str]) -> None:
        if not (found := self._assignment_in(tokens)):
            self._script.note_command(" ".join(tokens))
            return
        name, value = found
        if_unset = f"if(-not$env:{name})".lower(), f"if(!$env:{name})".lower()
        blocks = self._blocks[-INNERMOST:]
        if self._script.has(name) and set(if_unset).intersection(blocks):
            return
        conditional = any(block not in ("try", *if_unset) for block in blocks)
        self._script.assign(name, value, conditional=conditional)

    def _statements(self, text: str) -> Iterator[list[str]]:
        """With the blocks opened and closed as they come."""
        tokens: list[str] = []
        last: list[str] = []  # A brace may stand on the line after its `if`.
        for found in _TOKEN.finditer(text + "\n"):
            token = found[0]
            if token in ("\n", ";", "{", "}"):
                if tokens:
                    yield tokens
                    last, tokens = tokens, []
                if token == "{":
                    self._blocks.append("".join(last).lower())
                elif token == "}":
                    del self._blocks[-1:]
            elif not token.startswith(("#", "<#", "`\n")):
                tokens.append(token)

    def read(self, text: str) -> None:
        for tokens in self._statements(text):
            self._statement(tokens)


def read(text: str, script: Script) -> None:
    _Reader(script).read(text.translate(_STRAIGHT))
