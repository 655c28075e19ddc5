"""The one policy. It is pure: it touches neither the disk nor the real environment."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ai_rocm.errors import Advice, Notice
from ai_rocm.settings import masks
from ai_rocm.settings.bookkeeping import PLAIN_NAME
from ai_rocm.settings.facts import Facts
from ai_rocm.settings.known_variables import Variable, defaults, variable_named, variables
from ai_rocm.settings.leftovers import is_of_another_sdk, reason_to_remove, without_other_sdks
from ai_rocm.settings.mask_mending import mends
from ai_rocm.settings.measured import COMMANDS, Measured
from ai_rocm.settings.miopen_files import MiopenPaths
from ai_rocm.settings.saved import Entry
from ai_rocm.settings.toolchain import COMPILE_OPTIONS, SEARCH_LAST
from ai_rocm.settings.torch_switches import TORCH_OFF, parts_in
from ai_rocm.settings.values import DEFAULT_PROFILE, DTYPE, MODELS, PROFILE, expanded

_HUB = ("HF_HOME", "HUGGINGFACE_HUB_CACHE")
ORIGINS = {
    "global": "saved for all environments",
    "project": "set by the project",
    "environment": "saved for this environment",
}


class Change(NamedTuple):
    name: str
    value: str | None  # None removes the variable
    reason: str


class Layers(NamedTuple):
    """The values that compete, from the weakest to the strongest. Our defaults are below them all."""

    measured: Sequence[Measured] = ()
    inherited: Mapping[str, str] = {}  # the user's own variables
    saved: Mapping[str, Entry] = {}
    pinned: Collection[str] = ()  # names in `inherited` that the running program has set itself


class OnDisk(NamedTuple):
    """What was looked up for the policy."""

    miopen: MiopenPaths | None = None
    headers: Path | None = None
    tinycc: Path | None = None  # only where the import hook cannot hand it to Triton alone
    c_compiler: bool = True
    guard_url: str | None = None


class _Outcome:
    """The variables as they stand after the changes so far."""

    def __init__(self, layers: Layers) -> None:
        self.variables = dict(layers.inherited)
        self.changes: dict[str, Change] = {}
        self._pinned = layers.pinned

    def _apply(self, change: Change) -> None:
        self.changes[change.name] = change
        if change.value is None:
            self.variables.pop(change.name, None)
        else:
            self.variables[change.name] = change.value

    def override(self, changes: Iterable[Change]) -> None:
        for change in list(changes):
            if change.name not in self._pinned:
                self._apply(change)

    def fill_in(self, changes: Iterable[Change]) -> None:
        """Only where there is no value yet."""
        self.override(change for change in changes if change.name not in self.variables)

    def add_word(self, name: str, word: str, reason: str) -> None:
        """After whatever is there, which all stays."""
        present = self.variables.get(name, "").strip()
        if word not in present.split():
            self._apply(Change(name, f"{present} {word}".strip(), reason))


def _mended_masks(facts: Facts, present: Mapping[str, str]) -> list[Change]:
    return [Change(mend.name, mend.value, mend.reason) for mend in mends(present, windows=facts.windows)]


def _cleaned(facts: Facts, inherited: Mapping[str, str]) -> Iterator[Change]:
    for name, value in inherited.items():
        if PLAIN_NAME.fullmatch(name) and (reason := reason_to_remove(name, value, facts)):
            is_list = name in variables() and variables()[name].rule == "foreign-entries"
            yield Change(name, (without_other_sdks(value, facts) or None) if is_list else None, reason)


def _exported(variable: Variable, value: str, facts: Facts) -> str | None:
    """For a solver, on is MIOpen's own default: an explicit 1 would also lift AMD's safety blocks."""
    if variable.kind == "solver":
        return None if value == "1" else "0"
    if variable.kind == "inverted solver":
        return None if value == "1" else "1"
    return expanded(value, facts.prefix) if variable.kind == "path" else value


def _measured(facts: Facts, settings: Sequence[Measured]) -> dict[str, Change]:
    changes: dict[str, Change] = {}
    for setting in settings:
        if setting.stale or not (variable := variable_named(setting.name)):
            continue
        value = _exported(variable, setting.value, facts)
        if setting.name == TORCH_OFF and TORCH_OFF in changes:  # What either source turned off stays off.
            value = ",".join(sorted({*parts_in(f"{changes[TORCH_OFF].value},{value}")})) or value
        reason = f"`{COMMANDS[setting.source]}` found it on this machine: {setting.reason}"
        changes[setting.name] = Change(setting.name, value, reason)
    return changes


def _defaults(facts: Facts, paths: MiopenPaths, profile: str) -> Iterator[Change]:
    for default in defaults():
        if default.applies(facts, profile):
            whose = f"the {profile} profile's default" if default.profile else "the default here"
            yield Change(default.name, default.value, f"{whose}: {default.reason}")
    if facts.windows and paths.system_db:
        reason = "on Windows, MIOpen otherwise looks for AMD's tunings in the working folder"
        yield Change("MIOPEN_SYSTEM_DB_PATH", str(paths.system_db), reason)
    apart = "are kept apart for each environment and release, on an ASCII path"
    yield Change("MIOPEN_USER_DB_PATH", str(paths.user_db), f"search results {apart}")
    yield Change("MIOPEN_CUSTOM_CACHE_DIR", str(paths.kernel_cache), f"compiled kernels {apart}")
    yield Change("AMD_COMGR_CACHE_DIR", str(paths.compiler_cache), f"the compiler's results {apart}")


def _saved(facts: Facts, saved: Mapping[str, Entry]) -> Iterator[Change]:
    for name, entry in saved.items():
        reason = ORIGINS[entry.origin]
        if entry.custom:
            yield Change(name, expanded(entry.value, facts.prefix), reason)
        elif variable := variable_named(name):
            value = _exported(variable, entry.value, facts)
            yield Change(name, value, reason if value else f"{reason} as on, which for a solver means unset")


def _shared_models(facts: Facts, layers: Layers) -> Iterator[Change]:
    """Not HF_HOME, which also holds the user's login. A place that they chose for the cache stays."""
    has_own_place = any(name in layers.saved or layers.inherited.get(name) for name in _HUB)
    if MODELS in layers.saved and not has_own_place:
        folder = os.path.join(expanded(layers.saved[MODELS].value, facts.prefix), "huggingface")
        yield Change("HF_HUB_CACHE", folder, "Hugging Face's downloads go into your models folder")


def _half_precision(dtype: str, present: Mapping[str, str]) -> Iterator[Change]:
    for name, variable in variables().items():
        may_be_on = variable.kind == "solver" or (variable.is_solver and name in present)
        if may_be_on and list(variable.dtypes) == ["fp32"]:
            yield Change(name, "0", f"this solver takes only FP32, and dtype is {dtype}")


def _card(facts: Facts, layers: Layers, present: Mapping[str, str], found: Change | None) -> Iterator[Change]:
    """`found` is a mask that mending has put in place of the receipt's."""
    reason = f"it makes {facts.card or 'the chosen card'} the GPU that programs use"
    if facts.backend == "directml" and facts.device_mask and not present.get(masks.DIRECTML):
        yield Change(masks.DIRECTML, facts.device_mask, reason)
    ours = found or Change(masks.HIP, facts.device_mask, reason)
    if facts.backend != "rocm" or not ours.value:
        return
    chosen = masks.in_force("rocm", present, windows=facts.windows)
    if not chosen:
        yield ours
    elif chosen == {masks.CUDA: "0"} and masks.CUDA in layers.pinned:
        # Scripts say this for "one GPU, the first". HIP's first can be the integrated one.
        yield ours._replace(value=ours.value.partition(",")[0])


def _for_triton(on_disk: OnDisk, present: Mapping[str, str]) -> Iterator[Change]:
    if present.get("CC"):
        return
    if on_disk.tinycc:
        yield Change("CC", str(on_disk.tinycc), "there is no Visual Studio, so Triton gets its own compiler")
    if not on_disk.c_compiler:
        reason = "there is no C compiler, and torch would send some of its own operations to Triton"
        yield Change("TORCH_DISABLE_NATIVE_JIT", "1", reason)


def decide(facts: Facts, layers: Layers, on_disk: OnDisk) -> list[Change]:
    """What to change in the inherited variables."""
    outcome, saved = _Outcome(layers), layers.saved
    rocm = facts.backend == "rocm"
    if rocm:
        outcome.override(_mended_masks(facts, layers.inherited))
        outcome.override(_cleaned(facts, outcome.variables))
    measured = _measured(facts, layers.measured)
    measured_mask = measured.pop(masks.HIP, None)
    outcome.fill_in(measured.values())
    if rocm and on_disk.miopen:
        profile = saved[PROFILE].value if PROFILE in saved else DEFAULT_PROFILE
        outcome.fill_in(_defaults(facts, on_disk.miopen, profile))
    outcome.fill_in(_shared_models(facts, layers))
    outcome.override(_saved(facts, saved))
    if rocm:
        saved_values = {name: entry.value for name, entry in saved.items()}
        outcome.override(_mended_masks(facts, saved_values))
    if rocm and DTYPE in saved and saved[DTYPE].value in ("fp16", "bf16"):
        outcome.override(_half_precision(saved[DTYPE].value, outcome.variables))
    outcome.override(_card(facts, layers, outcome.variables, measured_mask))
    outcome.fill_in(_for_triton(on_disk, outcome.variables))
    if rocm and on_disk.headers:
        reason = "MIOpen needs a few C++ headers, and takes ai-rocm's where the machine has none"
        outcome.add_word(COMPILE_OPTIONS, f"{SEARCH_LAST}{on_disk.headers}", reason)
    if on_disk.guard_url:
        outcome.add_word("UV_CONSTRAINT", on_disk.guard_url, "it keeps uv from replacing torch")
        # pip has the guard in its configuration file, which only a PIP_CONSTRAINT would hide.
        if outcome.variables.get("PIP_CONSTRAINT", "").strip():
            outcome.add_word("PIP_CONSTRAINT", on_disk.guard_url, "it keeps pip from replacing torch")
    changes = sorted(outcome.changes.values())
    return [change for change in changes if change.value != layers.inherited.get(change.name)]


def _risk(variable: Variable, value: str, facts: Facts) -> str | None:
    entries = value.split(":") if variable.rule == "foreign-entries" else []
    if any(is_of_another_sdk(entry, facts) for entry in entries):
        return "it may load the libraries of another ROCm in place of this environment's"
    return variable.risk if variable.is_risky(value) else None


def cautions(facts: Facts, present: Mapping[str, str]) -> list[Notice]:
    """Values that are the user's to choose, but are more often left over than meant."""
    if facts.backend != "rocm":
        return []
    return [
        Advice("risky-variable", f"{name}={value} is kept, but {risk}.", "Unset it unless you mean it.")
        for name, value in sorted(present.items())
        if (variable := variables().get(name)) and (risk := _risk(variable, value, facts))
    ]
