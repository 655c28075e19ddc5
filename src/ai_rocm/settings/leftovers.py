"""Which inherited variables would harm a ROCm environment, and why."""

from __future__ import annotations

import ntpath
import os
import re

from ai_rocm.settings.facts import Facts, serves
from ai_rocm.settings.known_variables import Variable, variable_named

_OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
# The name of a ROCm install, then only its own subfolders: a user's ~/rocm/tools is none of it.
_IN_AN_SDK = (
    r"(?i)(^|[\\/])(rocm(-[\d.]+)?|_rocm_sdk_\w+|zluda)"
    r"([\\/]+([\d.]+|core[-\d.]*|hip|llvm|lib|lib64|bin))*"
    r"([\\/]+(\w*(clang|hipcc)[^\\/]*|lib[^\\/]*\.so[\d.]*))?[\\/]*$"
)

REASONS = {
    "foreign": "it points at another ROCm or HIP SDK, whose files do not match this environment's",
    "fp16": "it alters FP16 results",
    "tuning": "fixed tuning parameters belong to one card, shape and release",
    "last-resort": (
        'it turns off a solver of last resort, so some shapes would fail with "No suitable algorithm" '
        "(for a quicker first run, use `ai-rocm config profile inference`)"
    ),
}


def cannot_run(facts: Facts) -> str:
    return f"{' and '.join(facts.gfx)} cannot run this solver"


def _is_inside(path: str, facts: Facts) -> bool:
    paths = ntpath if facts.windows else os.path
    folder, prefix = (paths.normcase(paths.normpath(each)) + paths.sep for each in (path, str(facts.prefix)))
    return bool(folder.startswith(prefix))


def is_of_another_sdk(path: str, facts: Facts) -> bool:
    """For a folder, library or compiler that could as well be anything else of the user's."""
    path = path.strip().strip("\"'")
    return bool(re.search(_IN_AN_SDK, path)) and not _is_inside(path, facts)


def without_other_sdks(paths: str, facts: Facts) -> str:
    """For a list that Linux's loader reads. Under WSL it stays: the way to the GPU may be in /opt/rocm."""
    if facts.windows or facts.wsl:
        return paths
    entries = paths.split(":")
    kept = [entry for entry in entries if not is_of_another_sdk(entry, facts)]
    # An empty entry means the working folder, and is what `new:$LD_LIBRARY_PATH` leaves of an unset one.
    return paths if kept == entries else ":".join(filter(None, kept))


def _stale_override(variable: Variable, value: str, facts: Facts) -> str | None:
    if facts.windows:
        return "it has no effect on Windows"
    if not (version := variable.normalize(value)) or version != value:
        return "it is not a version such as 10.3.0"
    major, minor, stepping = map(int, version.split("."))
    posed = f"gfx{major}{minor:x}{stepping:x}"
    # A numbered one can be meant for a second GPU, which has no kernels of its own.
    if facts.detected and facts.gfx and variable.name == _OVERRIDE:
        return f"this environment has kernels for the card itself ({facts.main})"
    return None if serves(facts.gfx, posed) else f"this environment has no kernels for {posed}"


def misfit(variable: Variable, value: str, facts: Facts) -> str | None:
    """Why a value, saved or inherited, belongs to another card or ROCm than this environment's."""
    if variable.name.startswith(_OVERRIDE):
        return _stale_override(variable, value, facts)
    if variable.name == "TRITON_OVERRIDE_ARCH" and not serves(facts.gfx, value):
        return f"it makes Triton compile for another card than {' or '.join(facts.gfx)}"
    if variable.rule == "foreign-program" and is_of_another_sdk(value, facts):
        return "it names the compiler of another ROCm or HIP SDK, which Triton would then use"
    if variable.rule == "foreign-entries" and without_other_sdks(value, facts) != value:
        return "it loads the libraries of another ROCm in place of this environment's"
    return None


def _absent_family(value: str, facts: Facts) -> str | None:
    # Releases from before the device wheels have one family for all cards.
    installed = ("custom",) if facts.rocm_is_before("7.9") else facts.gfx
    if facts.gfx and value not in installed:
        return "it names a family that is not installed, on which AMD's SDK raises"
    return None


def reason_to_remove(name: str, value: str, facts: Facts) -> str | None:
    variable = variable_named(name)
    if variable and (reason := misfit(variable, value, facts)):
        return reason
    if variable and variable.rule == "foreign":
        return None if _is_inside(value, facts) else REASONS["foreign"]
    if name.startswith("MIOPEN_") and name.endswith("_PERF_VALS"):
        return REASONS["tuning"]
    if name.startswith("MIOPEN_") and not value.strip():
        return "it is empty, and MIOpen aborts on an empty switch"
    if variable is None:
        return _absent_family(value, facts) if name == "ROCM_SDK_TARGET_FAMILY" else None
    if variable.rule == "fp16":
        return REASONS["fp16"]
    if not variable.accepts(value):
        return f"{variable.component} does not accept {value[:40]!r}"
    if variable.rule == "last-resort" and variable.normalize(value) == "0":
        return REASONS["last-resort"]
    if variable.is_plain_solver and variable.normalize(value) == "1" and not variable.runs_on(facts):
        return cannot_run(facts)
    return None
