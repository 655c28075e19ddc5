"""Breaking text into lines for a terminal, and never inside a command or a path that someone may copy."""

from __future__ import annotations

import re
import textwrap

_COMMAND = r"`[^`\n]+`"
_PATH_START = r"""(?:[A-Za-z]:[\\/]|~?/|\\\\)"""
# A path goes on where one of the next three words has a slash too, as in C:\Users\Ann Lee\models.
_PAST_A_SPACE = r"""(?<![,:;'"])(?: [^\s\\/,:;]+){0,2} [^\s\\/:'"`~]+[\\/]\S*"""
_PATH = rf"""(?<![^\s'"(]){_PATH_START}\S*(?:{_PAST_A_SPACE})*"""
_WHOLE = re.compile(f"{_COMMAND}|{_PATH}")
_GLUE = "\0"  # stands for their spaces meanwhile


def wrapped(text: str, width: int, *, hanging: int = 0) -> list[str]:
    """What runs over keeps its line's indent, plus `hanging`. A line that fits stays as it is."""
    lines = []
    for line in text.split("\n"):
        if len(line) <= width or line.isspace():
            lines.append(line)
            continue
        indent = " " * (len(line) - len(line.lstrip(" ")) + hanging)
        glued = _WHOLE.sub(lambda found: found[0].replace(" ", _GLUE), line)
        parts = textwrap.wrap(
            glued, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
        )
        lines += (part.replace(_GLUE, " ") for part in parts)
    return lines
