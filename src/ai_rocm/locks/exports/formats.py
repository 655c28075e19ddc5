"""The formats: what each holds, which tools install it, and what they need of its name."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from ai_rocm.errors import BadInput
from ai_rocm.files import decode_text
from ai_rocm.locks.exports.conda_formats import conda_lock_text, explicit_text
from ai_rocm.locks.exports.uv_project import uv_project_text
from ai_rocm.locks.exports.wheel_formats import pylock_text, requirements_text
from ai_rocm.locks.model import Lock, Package
from ai_rocm.overwriting import FileKind
from ai_rocm.redact import strip_credentials

MARK = "# Exported by ai-rocm. The next export replaces this file."


class Installer(NamedTuple):
    command: str  # the file's name follows it
    name_pattern: str = ".*"
    misnamed: str = ""  # what it does with a file of another name
    takes_unhashed: bool = False


class Format(NamedTuple):
    name: str
    default_filename: str
    managers: tuple[str, ...]
    write: Callable[[Lock, Mapping[str, str]], str]
    installers: tuple[Installer, ...]

    def packages(self, lock: Lock) -> list[Package]:
        return [package for package in lock.packages if package.manager in self.managers]


_PYLOCK = (
    r"pylock\.([^.]+\.)?toml",
    "refuses a name other than pylock.toml or pylock.NAME.toml, with no dot in NAME",
)
FORMATS = {
    each.name: each
    for each in (
        Format(
            "conda-lock",
            "conda-lock.yml",
            ("conda", "pip"),
            conda_lock_text,
            (
                Installer("conda-lock install --name NAME", takes_unhashed=True),
                Installer(
                    "micromamba create --name NAME --file",
                    r".*-lock\.ya?ml",
                    "installs nothing unless the name ends in -lock.yml, and may still report success",
                ),
            ),
        ),
        Format(
            "explicit",
            "explicit.txt",
            ("conda",),
            explicit_text,
            (
                Installer("conda create --name NAME --file"),
                Installer(
                    "micromamba create --name NAME --file",
                    r".*(?<!\.yml)(?<!\.yaml)(?<!\.json)",
                    "takes a name with that ending for another format",
                ),
            ),
        ),
        Format(
            "pylock",
            "pylock.toml",
            ("pip",),
            pylock_text,
            (Installer("uv pip install -r", *_PYLOCK), Installer("pip install -r", *_PYLOCK)),
        ),
        Format(
            "requirements",
            "requirements.txt",
            ("pip",),
            requirements_text,
            (
                Installer(
                    "pip install --require-hashes --no-deps -r",
                    r"(?!pylock\.([^.]+\.)?toml$).*",
                    "takes a file of that name for a pylock",
                ),
            ),
        ),
        Format(
            "uv",
            "pyproject.toml",
            ("pip",),
            uv_project_text,
            (Installer("uv sync --project", r"pyproject\.toml", "reads no other name", takes_unhashed=True),),
        ),
    )
}


def format_named_by(path: Path) -> Format:
    patterns = {
        r"\.ya?ml$": "conda-lock",
        r"^pyproject\.toml$": "uv",
        r"\.toml$": "pylock",
        "explicit": "explicit",
        "requirements": "requirements",
    }
    for pattern, name in patterns.items():
        if re.search(pattern, path.name.lower()):
            return FORMATS[name]
    raise BadInput(
        f"The name {path.name} does not tell which format you want",
        hint=f"Add --format with one of {', '.join(FORMATS)}.",
    )


def describe(lock: Lock) -> str:
    backend = f"ROCm {lock.rocm or ''}" if lock.backend == "rocm" else lock.backend
    stacks = lock.stacks and f"with {' and '.join(lock.stacks)}"
    parts = (lock.platform, backend.strip(), *lock.gfx, stacks, lock.app and f"for {lock.app}")
    # A lock is a user's file, and its words go into a comment: they must stay on one line.
    return re.sub(r"[^\w .,+-]", "?", ", ".join(part for part in parts if part), flags=re.ASCII)


def render(format: Format, lock: Lock, urls: Mapping[str, str]) -> str:
    """`urls` has the address of each of the format's packages, by file name."""
    # Installers expand $NAME, and end an address at a space, # or semicolon.
    literal = {name: quote(strip_credentials(url), safe="%/:@+,=!~[]") for name, url in urls.items()}
    holds = "Packages" if len(format.managers) > 1 else f"Only the {format.managers[0]} packages"
    header = [
        MARK,
        f"# {holds} for {describe(lock)}",
        *(f"# Install: {installer.command} {format.default_filename}" for installer in format.installers),
    ]
    return "\n".join([*header, format.write(lock.without_credentials(), literal)])


def _is_export(path: Path) -> bool:
    with path.open("rb") as file:
        return decode_text(file.read(1024)).startswith(MARK)


EXPORT_FILE = FileKind("an export of ai-rocm", _is_export)
