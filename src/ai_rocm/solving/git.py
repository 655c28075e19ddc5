"""The user's own git, with their configuration and credentials. Where they have none, `builtin_git`."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from ai_rocm.files import remove_tree
from ai_rocm.processes import Completed, run
from ai_rocm.solving.git_addresses import unfetched
from ai_rocm.store.sources import Sources

_TIMEOUT = 3600
# A hook that starts us passes these on, and they would point our clone at its repository.
_AIMING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def without_repository(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in _AIMING}


def with_login(location: str, sources: Sources) -> str:
    return sources.with_login(location) if location.startswith("http") else location


def _git(folder: Path, *arguments: str | Path) -> Completed:
    env = without_repository(os.environ) | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
    return run(["git", "-c", "core.longpaths=true", *arguments], env=env, cwd=folder, timeout=_TIMEOUT)


def listed(folder: Path, *options: str) -> list[Path] | None:
    """None where there is no git, or it will not read this folder."""
    done = _git(folder, "ls-files", "-z", *options)
    return [folder / name for name in done.stdout.split("\0") if name] if done.status == 0 else None


def borrow_history(repository: Path, target: Path) -> None:
    """An empty clone that reads the repository's objects."""
    if not _has_git():
        from ai_rocm.solving import builtin_git

        builtin_git.borrow_history(repository, target)
    elif _git(target.parent, "clone", "--quiet", "--shared", "--no-checkout", repository, target).status == 0:
        _git(target, "reset", "--quiet")


def _has_git() -> bool:
    return shutil.which("git") is not None


def _asks_git_for_version(project: Path) -> bool:
    files = (project / name for name in ("pyproject.toml", "setup.py", "setup.cfg"))
    return any(re.search(rb"setuptools.scm|hatch.vcs", file.read_bytes()) for file in files if file.is_file())


def version_variables(project: Path) -> dict[str, str]:
    """For a build whose backend would run git to learn its version, where there is none to run."""
    if _has_git() or not _asks_git_for_version(project):
        return {}
    from ai_rocm.solving import builtin_git

    top = next((folder for folder in (project, *project.parents) if (folder / ".git").exists()), None)
    return {"SETUPTOOLS_SCM_PRETEND_VERSION": builtin_git.version_by_tags(top)} if top else {}


def _checked(location: str, revision: str, folder: Path, *arguments: str | Path) -> str:
    if (done := _git(folder, *arguments)).status != 0:
        raise unfetched(location, revision, done.last_lines(6))
    return done.stdout.strip()


def clone(location: str, revision: str, target: Path) -> str:
    """For a build: check out the revision, or else the default branch, and return its commit."""
    if not _has_git():
        from ai_rocm.solving import builtin_git

        commit = builtin_git.clone(location, revision, target, with_history=False)
        if any(_asks_git_for_version(folder) for folder in (target, *target.glob("*/"))):
            remove_tree(target)
            builtin_git.clone(location, commit, target, with_history=True)
        return commit
    checked = partial(_checked, location, revision)
    checked(target.parent, "clone", "-q", "--filter=blob:none", "--no-checkout", "--", location, target)
    revision = revision or "HEAD"
    for name in (f"origin/{revision}", revision):
        if (found := _git(target, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")).status == 0:
            commit = found.stdout.strip()
            break
    else:  # A clone lacks pull requests, and commits on no branch.
        checked(target, "fetch", "--quiet", "origin", revision)
        commit = checked(target, "rev-parse", "FETCH_HEAD")
    checked(target, "checkout", "--quiet", "--detach", commit)
    if (target / ".gitmodules").is_file():
        checked(target, "submodule", "update", "--quiet", "--init", "--recursive")
    return commit


def check_out(location: str, revision: str, target: Path) -> None:
    """A checkout for the user to keep, with its history and submodules. `revision` is a branch or a tag."""
    if not _has_git():
        from ai_rocm.solving import builtin_git

        builtin_git.clone(location, revision, target, with_history=True)
        return
    options = ["--quiet", "--recurse-submodules", *([f"--branch={revision}"] if revision else [])]
    _checked(location, revision, target.parent, "clone", *options, "--", location, target)


def fetch(checkout: Path, remote: str, location: str) -> None:
    """Learn what is new at the remote, whose address is `location`. No file of the checkout changes."""
    if not _has_git():
        from ai_rocm.solving import builtin_git

        builtin_git.fetch(checkout, remote, location)
        return
    _checked(location, "", checkout, "fetch", "--quiet", "--no-recurse-submodules", "--", remote)
