"""A line in the shell's start-up file, and the menu on Linux or the Applications folder on macOS."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import sys
from pathlib import Path

from ai_rocm.files import write_atomic
from ai_rocm.operations.shortcuts.record import Entry, PathEdit

_MACOS = sys.platform == "darwin"
_REMARK = "# `ai-rocm shortcuts off` removes this line"


def _folder(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / usual)


def _startup_file(shell: str) -> Path:
    if shell == "fish":
        return _folder("XDG_CONFIG_HOME", ".config") / "fish" / "conf.d" / "ai-rocm.fish"
    if shell == "zsh":
        return _folder("ZDOTDIR", "") / ".zshrc"
    if shell == "bash" and not _MACOS:
        return Path.home() / ".bashrc"
    # A new .bash_profile would hide the user's .profile.
    has_own = shell == "bash" and (Path.home() / ".bash_profile").exists()
    return Path.home() / (".bash_profile" if has_own else ".profile")


def path_edit(folder: Path, shell: str) -> PathEdit | None:
    if shell == "fish":
        quoted = "'" + re.sub(r"(['\\])", r"\\\1", str(folder)) + "'"
        line = f"set -gx PATH $PATH {quoted} {_REMARK}"
    else:
        line = f'export PATH="$PATH":{shlex.quote(str(folder))} {_REMARK}'
    file = _startup_file(shell)
    return PathEdit(str(file), line, created=not os.path.lexists(file))


def add_to_path(edit: PathEdit) -> None:
    file, line = Path(edit.place), os.fsencode(edit.text)
    before = file.read_bytes() if file.exists() else b""
    if line not in before.splitlines():
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("ab") as end:
            end.write((b"" if before[-1:] in (b"", b"\n") else b"\n") + line + b"\n")


def take_from_path(edit: PathEdit) -> None:
    file = Path(os.path.realpath(edit.place))  # It is often a link into a repository of such files.
    with contextlib.suppress(FileNotFoundError):
        lines = file.read_bytes().splitlines(keepends=True)
        kept = [line for line in lines if line.rstrip() != os.fsencode(edit.text)]
        if edit.created and not kept:
            file.unlink()
        elif kept != lines:
            write_atomic(file, b"".join(kept), durable=True)


def entry_path(title: str) -> Path:
    if _MACOS:
        return Path.home() / "Applications" / f"{title}.command"
    name = "-".join(re.findall(r"\w+", title.lower()))
    return _folder("XDG_DATA_HOME", ".local/share") / "applications" / f"{name}.desktop"


def _desktop_word(text: str) -> str:
    """Quoted for the Exec key, then escaped as every value is: see the Desktop Entry Specification."""
    quoted = '"' + re.sub(r'(["`$\\])', r"\\\1", text.replace("%", "%%")) + '"'
    return quoted.replace("\\", "\\\\").replace("\n", "\\n")


def write_entry(path: Path, entry: Entry) -> None:
    if _MACOS:
        text = f"#!/bin/sh\nexec {shlex.join(entry.command)}\n"
    else:
        fields = {
            "Type": "Application",
            "Name": entry.title,
            "Exec": " ".join(map(_desktop_word, entry.command)),
            "Terminal": "true",
            "Icon": "utilities-terminal",
            "Categories": "Graphics;",
        }
        text = "[Desktop Entry]\n" + "".join(f"{key}={value}\n" for key, value in fields.items())
    write_atomic(path, os.fsencode(text), executable=True)
