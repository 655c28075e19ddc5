"""What someone must know before relying on an export."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ai_rocm.errors import Notice
from ai_rocm.locks.exports.formats import Format, Installer
from ai_rocm.locks.exports.wheel_formats import needed_from_conda
from ai_rocm.locks.model import Lock, Package
from ai_rocm.progress import counted

SEAL = "Add --seal, which downloads them once and records their hashes."
_NEVER_EXPORTED = "The variables that ai-rocm sets on activation, its choice of GPU, and its guard on torch."


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:5]) + (f" and {len(listed) - 5} more" if len(listed) > 5 else "")


def unhashed(format: Format, lock: Lock) -> list[Package]:
    """The files that lack a hash which this format would hold."""
    needs_md5 = format.name == "conda-lock"
    return [
        package
        for package in format.packages(lock)
        if not package.sha256 or (needs_md5 and package.manager == "conda" and not package.md5)
    ]


def cannot_write(format: Format, package: Package) -> bool:
    """Whether the format has no way to hold this unhashed file."""
    if package.manager == "conda":
        return not package.md5
    return format.name != "conda-lock"


def _takes_name(installer: Installer, filename: str) -> bool:
    return re.fullmatch(installer.name_pattern, filename, re.DOTALL) is not None


def usable_installers(format: Format, lock: Lock, filename: str) -> list[Installer]:
    hashed = all(package.sha256 for package in format.packages(lock) if package.manager == "pip")
    return [
        installer
        for installer in format.installers
        if _takes_name(installer, filename) and (hashed or installer.takes_unhashed)
    ]


def misnaming(format: Format, filename: str) -> Iterator[Notice]:
    for installer in format.installers:
        if not _takes_name(installer, filename):
            tool = installer.command.split()[0]
            yield Notice("file-name", f"{tool} {installer.misnamed}. Call it {format.default_filename}.")


def warnings(format: Format, lock: Lock, filename: str) -> Iterator[Notice]:
    yield from misnaming(format, filename)
    if wheels := [package.name for package in unhashed(format, lock) if package.manager == "pip"]:
        yield Notice(
            "unhashed",
            f"No hash is recorded for {_some(wheels)}. conda-lock installs such files unchecked, "
            f"and micromamba refuses the whole lock. {SEAL}",
        )
    if "conda" not in format.managers and (missing := needed_from_conda(lock)):
        yield Notice(
            "needs-conda",
            f"This lock takes {_some(missing)} from conda, so the file is not enough for a plain Python. "
            "Install it into an environment made from `--format explicit`, or use `--format conda-lock`.",
        )


def left_out(format: Format, lock: Lock, *, installed: bool) -> Iterator[str]:
    conda, wheels = lock.managed_by("conda"), lock.managed_by("pip")
    if "pip" not in format.managers and wheels:
        torch = ", torch among them" if any(wheel.name == "torch" for wheel in wheels) else ""
        yield f"{counted(len(wheels), 'wheel')}{torch}. Export those with --format pylock or requirements."
    if "conda" not in format.managers:
        yield (
            f"{counted(len(conda), 'conda package')}, with Python {lock.python_version} and the system's "
            "runtime libraries. Bring your own, or export them with --format explicit."
        )
    if sdists := [package.name for package in format.packages(lock) if package.is_sdist]:
        tools = _some(package.name for package in lock.build_packages) or "what it needs"
        yield f"The tools that build {_some(sdists)} from source. The installer fetches {tools}, unpinned."
    if "pip" in format.managers and "devel" in lock.stacks:
        yield "The unpacked SDK. Run `rocm-sdk init` after installing."
    if installed:
        yield "Any package that you added yourself, with pip or conda."
    if lock.app:
        yield f"The code of {lock.app}."
    yield _NEVER_EXPORTED


def left_out_of_uv_project(lock: Lock) -> Iterator[str]:
    yield "All but torch and what is tied to it. Add your packages with `uv add`."
    yield "The recorded hashes: uv takes the files that the index has now."
    if "devel" in lock.stacks:
        yield "The unpacked SDK. Run `uv run rocm-sdk init` after installing."
    yield _NEVER_EXPORTED
