"""Steps as a batch file that is pure ASCII, and that works with delayed expansion on or off.

cmd reads scripts by the console's code page, but file names as Unicode. So each run of non-ASCII
text travels as the name of an empty file beside the script.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ai_rocm.settings.bookkeeping import Step

# Plain text ends at a % before a letter: Wine's cmd would put in a loop variable of conda's script.
_PIECE = re.compile(r'["!]|[^\x00-\x7f]{1,40}|(?:[^"!%\x80-\U0010ffff]|%(?![A-Za-z]))+%?|%')


def _assign(name: str, sources: Sequence[str]) -> Iterator[str]:
    """Only delayed expansion and FOR variables move text without cmd parsing it again."""
    joined = "".join(f"!{source}!" for source in sources)
    yield f'if "!!"=="" (set "{name}={joined}") else ('
    yield "setlocal EnableDelayedExpansion"
    yield f'for /f "tokens=1* delims=|" %%x in ("-|{joined}") do @(endlocal & set "{name}=%%y")'
    yield ")"


class _Folder(NamedTuple):
    """Where the script lies."""

    path: Path
    parent: str  # the variable by which the script finds the folder that it is in


def _set_piece(name: str, piece: str, folder: _Folder) -> list[str]:
    if piece == '"':
        return [f'set {name}="']
    if piece.isascii() and piece != "!":
        return [f'set "{name}={piece.replace("%", "%%")}"']
    carrier = folder.path / str(len(os.listdir(folder.path)))
    spelt = f'"%{folder.parent}%\\{folder.path.name}\\{carrier.name}"'
    if piece == "!":  # Delayed expansion would eat it, but SET /P does not parse what it reads.
        carrier.write_bytes(b"!\r\n")
        return [f'if "!!"=="" (set /p {name}=<{spelt})', f'if not "!!"=="" set "{name}=!"']
    carrier.mkdir()
    (carrier / piece).touch()
    return [f'for /r {spelt} %%F in (*) do @set "{name}=%%~nxF"']


def _set_text(name: str, text: str, folder: _Folder) -> Iterator[str]:
    pieces = _PIECE.findall(re.sub(r"[\x00-\x1f]", " ", text)) or [""]
    if len(pieces) == 1:
        yield from _set_piece(name, pieces[0], folder)
        return
    holders = [f"_AI_ROCM_{number}" for number in range(len(pieces))]
    for holder, piece in zip(holders, pieces, strict=True):
        yield from _set_piece(holder, piece, folder)
    yield from _assign(name, holders)
    yield from (f'set "{holder}="' for holder in holders)


def _lines(steps: Sequence[Step], warnings: Sequence[str], path: Path) -> Iterator[str]:
    moves_temp = any(step.name == "TEMP" for step in steps)
    folder = _Folder(path, "_AI_ROCM_TEMP" if moves_temp else "temp")
    if moves_temp:
        yield from _assign(folder.parent, ["TEMP"])
    for name, value, source in steps:
        yield from _assign(name, [source]) if source else _set_text(name, value or "", folder)
    for warning in warnings:
        yield from _set_text("_AI_ROCM_TEXT", warning, folder)
        yield from ("setlocal EnableDelayedExpansion", ">&2 echo !_AI_ROCM_TEXT!", "endlocal")
        yield 'set "_AI_ROCM_TEXT="'
    if moves_temp:
        yield f'set "{folder.parent}="'


def write_script(temp: Path, steps: Sequence[Step], warnings: Sequence[str]) -> int:
    """Write <temp>/ai-rocm-N/apply.bat and return N, which reaches the hook as the exit status.

    cmd's own %RANDOM% is the same in shells that start in the same second.
    """
    number = 1000 + int.from_bytes(os.urandom(4), "big") % 10**9
    folder = temp / f"ai-rocm-{number}"
    folder.mkdir()
    script = "".join(f"{'' if line == ')' else '@'}{line}\r\n" for line in _lines(steps, warnings, folder))
    (folder / "apply.bat").write_bytes(script.encode("ascii"))
    return number
