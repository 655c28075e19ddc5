"""A project in the user's folders. It is built from a copy, because a build writes beside its sources."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from ai_rocm.errors import BadInput
from ai_rocm.files import MIB
from ai_rocm.locks.model import Package
from ai_rocm.solving import git
from ai_rocm.solving.builds.backend import project_file
from ai_rocm.solving.wheels.small_wheels import small_wheel

_CODE = ("*.py", "*.pyx", "*.c", "*.cc", "*.cpp", "*.h", "*.rs", "pyproject.toml", "setup.cfg", "MANIFEST.in")
_LEFTOVERS = (".*", "__pycache__", "*.egg-info", "node_modules")
# Models lie among the sources, and a copy of them would fill the disk.
_MODELS = (".safetensors", ".ckpt", ".gguf", ".pt", ".pth", ".bin", ".onnx")
_LARGEST_UNTRACKED = 16 * MIB


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def source_files(top: Path) -> Iterator[Path]:
    """All but leftovers, environments and models."""
    for parent, folders, names in os.walk(top):
        here = Path(parent)
        folders[:] = [
            name
            for name in folders
            if not _matches(name, _LEFTOVERS)
            and not (name in ("build", "dist") and here == top)
            and not any((here / name / sign).exists() for sign in ("pyvenv.cfg", "conda-meta"))
        ]
        for path in (here / name for name in names):
            if path.suffix not in _MODELS and path.is_file() and path.stat().st_size <= _LARGEST_UNTRACKED:
                yield path


def _repository(project: Path, root: Path) -> Path | None:
    folders = (project, *(folder for folder in project.parents if folder.is_relative_to(root)))
    return next((folder for folder in folders if (folder / ".git").exists()), None)


def _files(top: Path, in_git: bool) -> list[Path]:
    """What git tracks, and code that it does not track yet. Without git, all but leftovers and models."""
    tracked = git.listed(top, "--recurse-submodules") if in_git else None
    if not tracked:
        return list(source_files(top))
    added = [path for path in git.listed(top, "--others", "--exclude-standard") or () if path.suffix == ".py"]
    return [path for path in (*tracked, *added) if path.is_file()]


def digest(path: Path, root: Path) -> str:
    """Of a file, or of a project's code. Line endings do not count, since git changes them on Windows."""
    hasher = hashlib.sha256()
    if path.is_file():
        with path.open("rb") as file:
            while chunk := file.read(MIB):
                hasher.update(chunk)
    elif path.is_dir():
        # A build may read these lists. The top folder's own are followed line by line already.
        patterns = _CODE if path == root else (*_CODE, "requirements*.txt")
        files = _files(path, _repository(path, root) is not None)
        code = {file.relative_to(path).as_posix(): file for file in files if _matches(file.name, patterns)}
        for name, source in sorted(code.items()):
            hasher.update(os.fsencode(name) + b"\0" + source.read_bytes().replace(b"\r\n", b"\n") + b"\0")
    else:
        hint = "If it is a submodule, run `git submodule update --init` in the checkout."
        raise BadInput(f"The requirements name {path}, which does not exist", hint=hint)
    return hasher.hexdigest()[:16]


def copy_project(project: Path, root: Path, target: Path) -> Path:
    """Returns the project's folder in the copy, which has the git history that gives it its version."""
    repository = _repository(project, root)
    top = repository or project
    if repository:
        git.borrow_history(repository, target)
    for path in _files(top, repository is not None):
        copy = target / path.relative_to(top)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    return target / project.relative_to(top)


def link_wheel(project: Path, package: Package, folder: Path) -> Path:
    """The editable wheel of a project with no build backend: its code imports, and its scripts run."""
    code = project / "src" if (project / "src").is_dir() else project
    # Python reads such a file in the system's code page, so the path is spelt in ASCII.
    files = {
        f"_{package.name.replace('-', '_')}_editable.pth": f"import sys; sys.path.append({str(code)!a})\n"
    }
    table, sections = project_file(project).table("project"), []
    for section, key in (("console_scripts", "scripts"), ("gui_scripts", "gui-scripts")):
        sections += [f"[{section}]", *(f"{name} = {target}" for name, target in table.table(key).items())]
    files["{info}/entry_points.txt"] = "\n".join([*sections, ""])
    filename, contents = small_wheel(package.name, package.version, (), files)
    (folder / filename).write_bytes(contents)
    return folder / filename
