"""Reading the `export` lines of a shell script, and the lines of a .env file."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ai_rocm.settings.config_import.script import COMPUTED, Script, unknown

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
# Three levels of parentheses hold the usual ways to find the script's folder.
_COMMAND = r"\$\((?:[^()]|\((?:[^()]|\([^()]{0,500}\)){0,500}\)){0,500}\)|`[^`]{0,500}`"
_REFERENCE = rf"{_COMMAND}|\$\{{(?:[^{{}}]|\{{[^{{}}]{{0,500}}\}}){{0,500}}\}}|\$(?:{_NAME}|[0-9@*#?$!])"
# A quote may stay open, or a search for its end would try every way to read the commands inside.
_PIECE = rf"""'[^']*'?|"(?:{_COMMAND}|[^"\\]|\\.)*"?|\\.|{_REFERENCE}|[^\s;&|()<>]"""
_TOKEN = re.compile(rf"#[^\n]*|\\\n|&&|\|\||;;|<<-?|[\n;&|()<>]|(?:{_PIECE})+", re.DOTALL)
_ASSIGNMENT = re.compile(rf"({_NAME})(\+?)=(.*)", re.DOTALL)
_OWN_FOLDER = re.compile(r"\W*pwd\W*|.*dirname\b.*(\$0|\$\{0\}|BASH_SOURCE)(?!.*\.\.).*", re.DOTALL)
_OPENING = {"if", "case", "for", "while", "until", "{", "("}
_CLOSING = {"fi", "esac", "done", "}", ")"}
_TESTS = {"[", "[[", "test", "command", "grep", "which", "type"}
_DOTENV_LINE = re.compile(
    r"""^[ \t]*(?:(?:export|set)[ \t]+)?([\w.-]+)[ \t]*=[ \t]*("(?:[^"\\]|\\.)*"(?=\s|#|$)|'[^']*'|.*)""",
    re.MULTILINE | re.IGNORECASE,
)


def _referred_to(text: str, script: Script) -> str:
    if text.startswith(("$(", "`")):
        return script.folder if _OWN_FOLDER.fullmatch(text) else COMPUTED
    if not (found := re.fullmatch(rf"\$\{{?({_NAME})(?::?[-=](.*))?\}}|\$({_NAME})", text, re.DOTALL)):
        return unknown("its value depends on the script's arguments, or is computed")
    name, default = found[1] or found[3], found[2]
    return script.value_of(name) if default is None or script.has(name) else _word(default, script)


def _in_double_quotes(text: str, script: Script, escapable: str) -> str:
    def replaced(found: re.Match[str]) -> str:
        return found[1].strip("\n") if found[1] else _referred_to(found[0], script)

    return re.sub(rf"\\([{escapable}])|{_REFERENCE}", replaced, text)


def _word(text: str, script: Script) -> str:
    """What the shell would make of it on the right of an equals sign."""

    def replaced(found: re.Match[str]) -> str:
        piece = found[0]
        if piece[0] in "'\"" and not piece[1:].endswith(piece[0]):
            return unknown("a quote in its value is never closed")
        if len(piece) == 1:
            return script.home if piece == "~" and found.start() == 0 and text[1:2] in ("", "/") else piece
        if piece[0] == '"':
            return _in_double_quotes(piece[1:-1], script, r'"\\$`\n')
        if piece[0] in "'\\":
            return piece[1:-1] if piece[0] == "'" else piece[1:].strip("\n")
        return _referred_to(piece, script)

    if text.startswith("$'"):
        return unknown("its value is written with escapes, which are not read")
    return re.sub(_PIECE, replaced, text, flags=re.DOTALL)


def _commands(text: str) -> Iterator[tuple[list[str], str]]:
    """The words of each command, and the operator that ends it. Here-documents are left out."""
    words: list[str] = []
    position, document_end, previous = 0, None, ""
    while found := _TOKEN.search(text, position):
        token, position = found[0], found.end()
        if previous.startswith("<<"):
            document_end = None if token == "<" else token.strip("'\"\\")
        elif token in ("\n", ";", ";;", "&", "&&", "|", "||", "(", ")"):
            yield words, token
            words = []
        elif previous not in ("<", ">") and not token.startswith(("#", "<", ">", "\\\n")):
            words.append(token)
        if token == "\n" and document_end:
            end = re.compile(rf"^\s*{re.escape(document_end)}\s*?$", re.MULTILINE).search(text, position)
            position, document_end = end.end() if end else len(text), None
        previous = token
    yield words, "\n"


class _Reader:
    def __init__(self, script: Script) -> None:
        self._script = script
        self._blocks: list[str] = []
        self._exports_all = False

    def _without_keywords(self, words: list[str]) -> list[str]:
        for position, word in enumerate(words):
            if word in _OPENING:
                self._blocks.append(word)
            elif word in _CLOSING:
                del self._blocks[-1:]
            elif word not in ("then", "else", "elif", "do", "exec", "nohup", "time"):
                return words[position:]
        return []

    def _assign(self, word: str, *, conditional: bool, exported: bool) -> None:
        if found := _ASSIGNMENT.fullmatch(word) or _ASSIGNMENT.fullmatch(word.strip("\"'")):
            value = (self._script.value_of(found[1]) if found[2] else "") + _word(found[3], self._script)
            self._script.assign(
                found[1], value, conditional=conditional, exported=exported or self._exports_all
            )
        elif exported:
            self._script.export(word, conditional=conditional)

    def _command(self, words: list[str], *, conditional: bool) -> None:
        first, options = words[0], "".join(word for word in words if word.startswith("-"))
        if first in ("export", "declare", "typeset", "readonly"):
            for word in words[1:]:
                self._assign(word, conditional=conditional, exported=first == "export" or "x" in options)
        elif first == "unset":
            for name in filter(self._script.has, words[1:]):
                self._script.assign(name, "", conditional=conditional, exported=False)
        elif first == "set":
            self._exports_all = "a" in options or (self._exports_all and "+a" not in words)
        else:
            words = words[1:] if first == "env" else words
            count = next((n for n, word in enumerate(words) if not _ASSIGNMENT.fullmatch(word)), len(words))
            for word in words[:count]:  # Before a program's name, they are for that program.
                self._assign(word, conditional=conditional, exported=count < len(words))
            self._script.note_command(" ".join(words[count:]))

    def read(self, text: str) -> None:
        governed = False  # by what stands before && or ||
        for written, operator in _commands(text):
            if written[:1] == ["function"]:
                written = written[2:]
            if words := self._without_keywords(written):
                self._command(words, conditional=governed or bool(self._blocks))
            if operator in ("&&", "||"):
                governed = governed or operator == "||" or bool(_TESTS.intersection(words[:1]))
            elif words:
                governed = False
            if operator == "(":
                self._blocks.append(operator)
            elif operator == ")" and self._blocks[-1:] == ["("]:  # Else it ends a pattern of `case`.
                self._blocks.pop()


def read(text: str, script: Script) -> None:
    _Reader(script).read(text)


def read_dotenv(text: str, script: Script) -> None:
    """A backslash stays, except before a quote or another one: these files hold Windows paths too."""
    for name, written in _DOTENV_LINE.findall(text):
        if len(written) > 1 and written[0] == written[-1] == "'":
            value = written[1:-1]
        elif len(written) > 1 and written[0] == written[-1] == '"':
            value = _in_double_quotes(written[1:-1], script, r'"\\$')
        else:
            bare = re.split(r"(?:^|[ \t])#", written)[0].strip()
            is_quoted = len(bare) > 1 and bare[0] == bare[-1] == '"'  # and ends in a backslash
            value = _in_double_quotes(bare[1:-1] if is_quoted else bare, script, "$")
        script.assign(name, value, conditional=False)
