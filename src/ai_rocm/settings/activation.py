"""The policy applied to a real environment: for the hooks, for a child process, or for this one."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ai_rocm.errors import Notice
from ai_rocm.layout import WINDOWS, path_entries, scripts_in, state_dir
from ai_rocm.settings import saved
from ai_rocm.settings.databases import paths_for
from ai_rocm.settings.facts import Facts, facts_for, wheel_versions
from ai_rocm.settings.journal import ACTIVE, NAMES, Journal, users_own
from ai_rocm.settings.policy import Change as Change
from ai_rocm.settings.policy import cautions, decide


class Plan(NamedTuple):
    changes: list[Change]  # to the user's own variables, whether or not an environment is active
    problems: list[Notice]  # with the settings files or the receipt
    cautions: list[Notice]  # about values that were kept
    settings: dict[str, saved.Entry]


def _upper(inherited: Mapping[str, str]) -> dict[str, str]:
    return {name.upper() if WINDOWS else name: value for name, value in inherited.items()}


def _after(environment: Mapping[str, str], changes: list[Change]) -> dict[str, str]:
    merged = {**environment, **{change.name: change.value for change in changes}}
    return {name: value for name, value in merged.items() if value is not None}


def plan_for(facts: Facts, inherited: Mapping[str, str] = os.environ) -> Plan:
    inherited = _upper(inherited)
    own = users_own(inherited)
    settings, problems = saved.load(facts)
    if facts.problem:
        problems.append(Notice("receipt-broken", f"{facts.problem}. Run `ai-rocm repair`."))
    constraints = state_dir(facts.prefix) / "constraints.txt"
    # pip and uv split these variables at spaces, even inside quotes; a URL has none.
    guard_url = constraints.absolute().as_uri() if constraints.is_file() else None
    changes = decide(facts, settings, own, paths_for(facts) if facts.backend == "rocm" else None, guard_url)
    result = _after(own, changes)
    covered = {change.name for change in changes}
    changes += [
        Change(name, result.get(name), "an earlier activation changed it, for a reason that no longer holds")
        for name in sorted({*inherited, *result} - covered)
        if inherited.get(name) != result.get(name) and not name.lstrip("_").startswith("AI_ROCM_")
    ]
    return Plan(changes, problems, cautions(facts, result), settings)


def activate(prefix: Path, inherited: Mapping[str, str]) -> tuple[Journal, list[Notice]]:
    """Apply the policy to a copy of `inherited`, in such a way that deactivation can undo it."""
    journal = Journal(_upper(inherited))
    plan = plan_for(facts_for(prefix, journal.environment), journal.environment)
    # conda runs the hook again, with no deactivation, when it returns from a stacked environment.
    if NAMES in journal.environment and Path(journal.environment.get(ACTIVE, "")) == prefix:
        journal.undo()
    due = {name: value for name, value, _ in plan.changes if journal.environment.get(name) != value}
    journal.record(str(prefix), due)
    return journal, plan.problems


def _search_path(first: list[Path], path: str) -> str:
    ours = [str(folder) for folder in first]
    known = set(map(os.path.normcase, ours))
    others = [entry for entry in path.split(os.pathsep) if entry and os.path.normcase(entry) not in known]
    return os.pathsep.join([*ours, *others])


def environment_for(prefix: Path, inherited: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The whole environment for a program that runs in `prefix`."""
    environment = activate(prefix, inherited)[0].environment
    environment["PATH"] = _search_path(path_entries(prefix), environment.get("PATH", os.defpath))
    environment["CONDA_PREFIX"] = str(prefix)
    environment["CONDA_DEFAULT_ENV"] = prefix.name if prefix.parent.name == "envs" else str(prefix)
    return environment


def _running_prefix() -> Path:
    """A venv with no torch of its own uses that of the environment that it was made from."""
    own, base = Path(sys.prefix), Path(sys.base_prefix)
    return own if own == base or "torch" in wheel_versions(own) or not state_dir(base).is_dir() else base


def apply_env() -> dict[str, str | None]:
    """Give this process the variables that activation would, as an IDE or a notebook needs.

    Call it before importing torch. Returns what changed: a value, or None for a removed variable.
    """
    import warnings

    prefix = _running_prefix()
    before = dict(os.environ)
    journal, problems = activate(prefix, before)
    after = journal.environment
    # Triton and bitsandbytes start the SDK's tools by name.
    if os.path.normcase(scripts_in(prefix)) not in os.path.normcase(after.get("PATH", "")).split(os.pathsep):
        first = path_entries(Path(sys.prefix)) + path_entries(prefix)
        after["PATH"] = _search_path(list(dict.fromkeys(first)), after.get("PATH", os.defpath))
    changed = {
        name: after.get(name) for name in sorted({*before, *after}) if before.get(name) != after.get(name)
    }
    for name, value in changed.items():
        if value is None:
            del os.environ[name]
        else:
            os.environ[name] = value
    for problem in problems:
        warnings.warn(problem.message, RuntimeWarning, stacklevel=2)
    cuda = sys.modules.get("torch.cuda") or getattr(sys.modules.get("torch"), "cuda", None)
    if changed and cuda is not None and cuda.is_initialized():
        warnings.warn(
            "torch has already started HIP, which reads its variables only once. "
            "Restart Python (or the kernel), and call ai_rocm.apply_env() before importing torch.",
            RuntimeWarning,
            stacklevel=2,
        )
    return {name: value for name, value in changed.items() if not name.lstrip("_").startswith("AI_ROCM_")}
