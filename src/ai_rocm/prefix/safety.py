"""Checks of an environment's place and packages, made before anything is downloaded."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath

from ai_rocm.errors import Advice, AiRocmError, BadInput, Notice
from ai_rocm.locks.model import Package
from ai_rocm.progress import human_size

# Windows' limit of 260 characters, less Lib\site-packages and the deepest file in ROCm's wheels.
LONGEST_PREFIX = 75


def path_problems(prefix: PurePath | str, platform: str, backend: str) -> list[Notice]:
    """Why ROCm would break in this folder. Only Windows' ROCm is so fussy."""
    if platform != "win-64" or backend != "rocm":
        return []
    path = str(prefix)
    faults = (
        (
            "path-too-long",
            len(path) > LONGEST_PREFIX,
            f"is {len(path)} characters long, and ROCm loses its deepest files beyond {LONGEST_PREFIX}",
        ),
        ("path-not-ascii", not path.isascii(), "has letters beyond A to Z, so MIOpen cannot open its files"),
        ("path-has-spaces", " " in path, "has a space, which breaks ROCm's own tools"),
    )
    remedy = r"Use a short, plain folder, as in `--prefix C:\ai-rocm\envs\ai-rocm`."
    return [Advice(code, f"The path {path} {fault}.", remedy) for code, found, fault in faults if found]


def refuse_hookless(prefix: PurePath | str) -> None:
    """conda puts each hook's path between double quotes, and the environment's into PATH, unescaped."""
    path = str(prefix)
    if bad := next((letter for letter in path if letter in f'$"`{os.pathsep}' or letter < " "), None):
        raise BadInput(
            f"conda cannot activate an environment properly when its path holds {bad!r}",
            evidence=[path, "It would skip the hooks that set ROCm's variables, or miss the programs."],
            hint="Pick a folder without that character, with --prefix or --name.",
        )


def check_disk(needs: Mapping[Path, int]) -> None:
    """`needs` gives the bytes that will go under each folder, which need not exist yet."""
    disks: dict[int, tuple[Path, dict[Path, int]]] = {}
    for folder, size in needs.items():
        absolute = Path(os.path.abspath(folder))
        existing = next((path for path in (absolute, *absolute.parents) if os.path.exists(path)), None)
        if existing is None:
            raise BadInput(
                f"The drive of {folder} does not exist", hint="Connect it, or pick another folder."
            )
        disks.setdefault(existing.stat().st_dev, (existing, {}))[1][folder] = size
    for existing, sizes in disks.values():
        needed, free = sum(sizes.values()), shutil.disk_usage(existing).free
        if needed > free:
            raise AiRocmError(
                f"This needs about {human_size(needed)}, and the disk has {human_size(free)} free",
                evidence=[f"{human_size(size)} for {folder}" for folder, size in sizes.items() if size],
                hint=f"Free {human_size(needed - free)} (`ai-rocm cache prune` may help), or use another "
                "disk: --prefix moves the environment, and AI_ROCM_HOME the cache.",
                code="disk-full",
            )


def refuse_unfit_wheels(packages: Sequence[Package], python_version: str) -> None:
    """A lock can be made by hand, or for a newer C library than this system's."""
    wheels = [package.filename for package in packages if package.filename.endswith(".whl")]
    if not wheels:
        return
    from packaging import tags, utils  # Slow to import.

    version = tuple(map(int, python_version.split(".")))
    short = f"cp{python_version.replace('.', '')}"
    supported = {*tags.cpython_tags(version, [short]), *tags.compatible_tags(version, short)}

    def fits(filename: str) -> bool:
        try:
            return not supported.isdisjoint(utils.parse_wheel_filename(filename)[3])
        except utils.InvalidWheelFilename:
            return False

    if unfit := [filename for filename in wheels if not fits(filename)]:
        raise AiRocmError(
            f"These files are not made for Python {python_version} on this system, and nothing was changed",
            evidence=[*unfit, f"The newest that this system takes is {next(iter(tags.platform_tags()))}."],
            hint="Update the system, or use a lock that was made for it.",
            code="unfit-wheel",
        )
