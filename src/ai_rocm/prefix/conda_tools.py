"""Finding the user's conda, mamba or micromamba, and asking it where it looks for environments."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ai_rocm.errors import AiRocmError
from ai_rocm.layout import CONDA_FOLDER, WINDOWS, home, scripts_in

# Installers on Windows leave conda off PATH, so only its own prompt would find it there.
_INSTALLATIONS = ("miniforge3", "mambaforge", "miniconda3", "anaconda3")
_ANSWER_SECONDS = 120


class CondaTool(NamedTuple):
    program: Path

    @property
    def name(self) -> str:
        """The word that the user types."""
        stem = self.program.stem.lower()
        return stem if stem in ("mamba", "micromamba") else "conda"

    @property
    def is_ours(self) -> bool:
        return self == own_conda()

    @property
    def is_enabled(self) -> bool:
        """Whether the calling shell has run its hook, which exports this variable."""
        hooked = os.environ.get("CONDA_EXE" if self.name == "conda" else "MAMBA_EXE")
        return bool(hooked) and "CONDA_SHLVL" in os.environ


def _conda_in(root: Path) -> Path:
    return scripts_in(root) / ("conda.exe" if WINDOWS else "conda")


def own_conda_root() -> Path:
    return home() / CONDA_FOLDER


def own_conda() -> CondaTool:
    return CondaTool(_conda_in(own_conda_root()))


def _candidates() -> Iterator[str | Path | None]:
    yield os.environ.get("CONDA_EXE")
    yield os.environ.get("MAMBA_EXE")
    for name in ("conda", "mamba", "micromamba"):
        found = shutil.which(name)
        if found and found.lower().endswith(".bat"):
            root = Path(found).parents[1]
            yield from (root / "Scripts" / f"{name}.exe", root / "Library" / "bin" / f"{name}.exe")
        else:
            yield found
    bases = [Path.home()]
    bases += [
        Path(os.environ[name]) for name in ("LOCALAPPDATA", "PROGRAMDATA") if WINDOWS and name in os.environ
    ]
    yield from (_conda_in(base / folder) for base in bases for folder in _INSTALLATIONS)


def find_tool() -> CondaTool:
    """The one that the shell uses, else any that the user has, else our own, installed or not."""
    program = next((path for path in _candidates() if path and os.path.isfile(path)), None)
    return CondaTool(Path(os.path.abspath(program))) if program else own_conda()


def environment_folders(tool: CondaTool) -> list[Path]:
    """Where `activate NAME` looks, in order."""
    if tool.is_ours:
        return [own_conda_root() / "envs"]
    from ai_rocm.processes import run

    question = ["config", "--show", "envs_dirs"] if tool.name == "conda" else ["info"]
    answer = run([tool.program, *question, "--json"], timeout=_ANSWER_SECONDS)
    try:
        document = json.loads(answer.stdout[answer.stdout.find("{") :])
        # mamba 1 answers as conda does, and micromamba 1 names only its root.
        folders = document.get("envs_dirs") or document.get("envs directories")
        return [Path(folder) for folder in folders or [Path(document["base environment"]) / "envs"]]
    except (ValueError, KeyError):
        raise AiRocmError(
            f"{tool.program} did not say where it keeps environments",
            evidence=answer.last_lines(),
            hint=f"Check that `{tool.name} info` works, or name a folder with --prefix.",
        ) from None


def add_environment_folder(tool: CondaTool, folder: Path) -> None:
    """Changes the user's configuration, so only on their word."""
    from ai_rocm.processes import run_checked

    command: list[str | Path] = [
        tool.program,
        "config",
        "--append" if tool.name == "conda" else "append",
        "envs_dirs",
        folder,
    ]
    run_checked(command, f"Adding {folder} to envs_dirs", timeout=_ANSWER_SECONDS)
