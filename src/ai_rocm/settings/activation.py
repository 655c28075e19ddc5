"""The policy applied to a real environment: for the hooks, for a child process, or for this one."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from ai_rocm.environment.installed import installed_wheels
from ai_rocm.errors import Advice, BadInput, Notice
from ai_rocm.layout import WINDOWS, path_entries, scripts_in, state_dir
from ai_rocm.settings import measured, saved, toolchain
from ai_rocm.settings.bookkeeping import ACTIVE, NAMES, Bookkeeper, is_bookkeeping, users_own
from ai_rocm.settings.facts import Facts, facts_for
from ai_rocm.settings.import_hook import AUTO_APPLY, PTH_NAME
from ai_rocm.settings.miopen_files import paths_for
from ai_rocm.settings.policy import Change, Layers, OnDisk, cautions, decide
from ai_rocm.settings.torch_switches import TORCH_OFF, parts_in


class VariablePlan(NamedTuple):
    changes: list[Change]  # to the user's own variables, whether or not an environment is active
    problems: list[Notice]  # with the settings files or the receipt
    cautions: list[Notice]  # about values that were kept
    notes: list[Notice]  # about what we would apply, and cannot
    settings: dict[str, saved.Entry]
    measured: list[measured.Measured]


def _upper(inherited: Mapping[str, str]) -> dict[str, str]:
    return {name.upper() if WINDOWS else name: value for name, value in inherited.items()}


def _after(variables: Mapping[str, str], changes: list[Change]) -> dict[str, str]:
    merged = {**variables, **{change.name: change.value for change in changes}}
    return {name: value for name, value in merged.items() if value is not None}


def auto_apply_is_on(settings: Mapping[str, saved.Entry], variables: Mapping[str, str]) -> bool:
    return (settings[AUTO_APPLY].value if AUTO_APPLY in settings else variables.get(AUTO_APPLY)) != "0"


def _import_hook_acts(facts: Facts, layers: Layers) -> bool:
    return auto_apply_is_on(layers.saved, layers.inherited) and (facts.environment.site / PTH_NAME).is_file()


def _on_disk(facts: Facts, layers: Layers) -> OnDisk:
    constraints = facts.environment.state_dir / "constraints.txt"
    # pip and uv split these variables at spaces, even inside quotes; a URL has none.
    found = OnDisk(guard_url=constraints.absolute().as_uri() if constraints.is_file() else None)
    if facts.backend in ("rocm", "cuda") and not facts.windows:
        found = found._replace(c_compiler=toolchain.finds_c_compiler(facts.prefix, layers.inherited))
    if facts.backend != "rocm":
        return found
    if facts.windows and not _import_hook_acts(facts, layers):
        # Whether the user's CC stays is for the policy to say.
        found = found._replace(tinycc=toolchain.tinycc_for(facts.prefix, {**layers.inherited, "CC": ""}))
    return found._replace(miopen=paths_for(facts), headers=toolchain.headers_for(facts))


def _notes(facts: Facts, layers: Layers, on_disk: OnDisk, result: Mapping[str, str]) -> list[Notice]:
    notes: list[Notice] = []
    for setting in layers.measured:
        if setting.stale:
            problem = f"{setting.name}={setting.value} is no longer set: {setting.stale}."
            notes.append(
                Advice("measured-stale", problem, f"Run `{measured.COMMANDS[setting.source]}` again.")
            )
    if facts.backend == "rocm" and not on_disk.headers:
        problem = (
            "MIOpen cannot be given ai-rocm's C++ headers, for want of a folder with no space in its name."
        )
        notes.append(
            Advice("headers-unreachable", problem, "If batch norm fails, set AI_ROCM_HOME to such a folder.")
        )
    if parts_in(result.get(TORCH_OFF, "")) and facts.receipt and not _import_hook_acts(facts, layers):
        if auto_apply_is_on(layers.saved, layers.inherited):
            cause, remedy = f"{PTH_NAME} is missing", "Run `ai-rocm repair`."
        else:
            cause, remedy = f"{AUTO_APPLY} is off", f"Run `ai-rocm config set {AUTO_APPLY} on`."
        notes.append(Advice("switches-unapplied", f"{TORCH_OFF} has no effect while {cause}.", remedy))
    return notes


def plan_for(
    facts: Facts,
    inherited: Mapping[str, str] = os.environ,
    *,
    trial: measured.Trial | None = None,
    pinned: Collection[str] = (),
) -> VariablePlan:
    """Never fails. `pinned` names the variables that a running program has set itself."""
    inherited = _upper(inherited)
    settings, problems = saved.load(facts)
    if facts.problem:
        problems.append(Notice("receipt-broken", f"{facts.problem}. Run `ai-rocm repair`."))
    try:
        found = measured.load(facts, trial)
    except BadInput as error:
        found = measured.on_trial(trial)
        problems.append(
            Advice("settings-broken", f"{error.message}, so it is ignored.", error.hint or "Delete it.")
        )
    layers = Layers(found, users_own(inherited), settings, pinned)
    on_disk = _on_disk(facts, layers)
    changes = decide(facts, layers, on_disk)
    result = _after(layers.inherited, changes)
    covered = {change.name for change in changes}
    changes += [
        Change(name, result.get(name), "an earlier activation changed it, for a reason that no longer holds")
        for name in sorted({*inherited, *result} - covered)
        if inherited.get(name) != result.get(name) and not is_bookkeeping(name)
    ]
    notes = _notes(facts, layers, on_disk, result)
    return VariablePlan(changes, problems, cautions(facts, result), notes, settings, found)


def activate(facts: Facts, plan: VariablePlan, inherited: Mapping[str, str]) -> Bookkeeper:
    """Apply the plan to a copy of `inherited`, in such a way that deactivation can undo it."""
    keeper = Bookkeeper(_upper(inherited))
    # conda runs the hook again, with no deactivation, when it returns from a stacked environment.
    if NAMES in keeper.environment and Path(keeper.environment.get(ACTIVE, "")) == facts.prefix:
        keeper.undo()
    due = {name: value for name, value, _ in plan.changes if keeper.environment.get(name) != value}
    keeper.record(str(facts.prefix), due)
    return keeper


def warnings_for(facts: Facts, plan: VariablePlan) -> list[str]:
    """What cannot wait until the user asks: said at activation, or when torch is imported without one."""
    if facts.environment.interrupted:
        return ["A change to this environment was interrupted. Run `ai-rocm repair`, which finishes it."]
    if plan.problems:
        return [problem.message for problem in plan.problems]
    if facts.receipt and not facts.receipt.complete:
        return ["This environment is half-made, or was moved. `ai-rocm repair` finishes it."]
    if facts.device_mask:
        from ai_rocm.machine.fingerprint import changed_machine

        # Searching anew imports torch several times, which no activation can wait for.
        if changed_machine(facts.receipt):
            return ["A GPU or its driver has changed. Run `ai-rocm verify`, which finds your card again."]
    if any(setting.stale and setting.source == measured.MENDING for setting in plan.measured):
        return ["A workaround for an earlier driver or release is now off. Run `ai-rocm verify`."]
    return []


def _search_path(first: list[Path], path: str) -> str:
    ours = [str(folder) for folder in first]
    known = set(map(os.path.normcase, ours))
    others = [entry for entry in path.split(os.pathsep) if entry and os.path.normcase(entry) not in known]
    return os.pathsep.join([*ours, *others])


def environment_for(
    prefix: Path, inherited: Mapping[str, str] = os.environ, *, trial: measured.Trial | None = None
) -> dict[str, str]:
    """The whole environment for a program that runs in `prefix`."""
    facts = facts_for(prefix, _upper(inherited))
    variables = activate(facts, plan_for(facts, inherited, trial=trial), inherited).environment
    variables["PATH"] = _search_path(path_entries(prefix), variables.get("PATH", os.defpath))
    variables["CONDA_PREFIX"] = str(prefix)
    variables["CONDA_DEFAULT_ENV"] = prefix.name if prefix.parent.name == "envs" else str(prefix)
    return variables


def running_prefix() -> Path:
    """A venv with no torch of its own uses that of the environment that it was made from."""
    own, base = Path(sys.prefix), Path(sys.base_prefix)
    return own if own == base or "torch" in installed_wheels(own) or not state_dir(base).is_dir() else base


def apply_to_process(prefix: Path, pinned: Collection[str] = ()) -> tuple[dict[str, str | None], list[str]]:
    """Returns what changed, and the warnings."""
    before = dict(os.environ)
    facts = facts_for(prefix)
    plan = plan_for(facts, before, pinned=pinned)
    after = activate(facts, plan, before).environment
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
    visible = {name: value for name, value in changed.items() if not is_bookkeeping(name)}
    return visible, warnings_for(facts, plan)


def apply_env() -> dict[str, str | None]:
    """Give this process the variables that activation would. Our own environments do so unasked.

    Call it before importing torch. Returns what changed: a value, or None for a removed variable.
    """
    import warnings

    changed, problems = apply_to_process(running_prefix())
    for problem in problems:
        warnings.warn(problem, RuntimeWarning, stacklevel=2)
    cuda = sys.modules.get("torch.cuda") or getattr(sys.modules.get("torch"), "cuda", None)
    if changed and cuda is not None and cuda.is_initialized():
        warnings.warn(
            "torch has already started HIP, which reads its variables only once. "
            "Restart Python (or the kernel), and call ai_rocm.apply_env() before importing torch.",
            RuntimeWarning,
            stacklevel=2,
        )
    return changed
