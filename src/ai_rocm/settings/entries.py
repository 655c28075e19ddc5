"""What may be saved: the names, the values, and paths in a form that moves between machines."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ai_rocm.errors import BadInput
from ai_rocm.redact import mask
from ai_rocm.settings.facts import Facts, serves
from ai_rocm.settings.registry import Variable, unread_names, variables

PROFILE, DTYPE, AMD_MIRROR = "profile", "dtype", "amd-mirror"
DEFAULT_PROFILE = "training"
PLACEHOLDER = "{PREFIX}"
_OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"

OWN_SETTINGS = {
    PROFILE: Variable(
        PROFILE,
        "ai-rocm",
        "choice",
        "Which defaults the card gets.",
        values={
            "training": "MIOpen measures kernels once per shape, then runs the fastest (the default)",
            "inference": "MIOpen skips that search, so the first image comes sooner",
        },
    ),
    DTYPE: Variable(
        DTYPE,
        "ai-rocm",
        "choice",
        "The data type that you compute in; fp16 and bf16 turn FP32-only solvers off.",
        values={
            "auto": "any (the default)",
            "fp32 float32": "single precision",
            "fp16 float16": "half precision",
            "bf16 bfloat16": "brain floating point",
        },
    ),
    AMD_MIRROR: Variable(
        AMD_MIRROR,
        "ai-rocm",
        "text",
        "A server that stands in for AMD's when wheels are downloaded.",
        pattern=r"(?i:https?://[^/]\S*|file:/\S+)",
        expects="an address that starts with https://, http:// or file:",
    ),
}

REASONS = {
    "fp16": "it alters FP16 results",
    "tuning": "fixed tuning parameters belong to one card, shape and release",
    "last-resort": (
        'it turns off a solver of last resort, so some shapes would fail with "No suitable algorithm" '
        "(for a quicker first run, use `ai-rocm config profile inference`)"
    ),
}


def setting_named(typed: str) -> Variable:
    """Letter case and stray spaces do not matter."""
    name = typed.strip().upper().replace("-", "_")
    if found := OWN_SETTINGS.get(name.lower().replace("_", "-")) or variables().get(name):
        return found
    if name in unread_names():
        instead = unread_names()[name]
        hint = f"The variable that works is {instead}." if instead else "Leave it out: it changes nothing."
        raise BadInput(f"No current library reads {name}", hint=hint)
    import difflib  # Slow to import, and only a mistake needs it.

    known = {key.upper(): key for key in (*OWN_SETTINGS, *variables())}
    endings = [key for key in known if key.endswith(f"_{name}")]
    nearest = endings or difflib.get_close_matches(name[:100], known, n=1)
    hint = f"Did you mean {known[nearest[0]]}?" if nearest else "`ai-rocm config list --all` shows them all."
    raise BadInput(f"There is no setting {typed.strip()[:100]!r}", hint=hint)


def _stale_override(value: str, facts: Facts) -> str | None:
    if facts.windows:
        return "it has no effect on Windows"
    if not (version := variables()[_OVERRIDE].normalize(value)):
        return "it is not a version such as 10.3.0"
    major, minor, stepping = map(int, version.split("."))
    posed = f"gfx{major}{minor:x}{stepping:x}"
    if facts.detected and facts.gfx:
        return f"this environment has kernels for the card itself ({facts.main})"
    return None if serves(facts.gfx, posed) else f"this environment has no kernels for {posed}"


def misfit(name: str, value: str, facts: Facts) -> str | None:
    """Why a value that names a target, saved or inherited, does not suit this ROCm environment."""
    if name == _OVERRIDE:
        return _stale_override(value, facts)
    if name == "ROCM_SDK_TARGET_FAMILY" and facts.gfx:
        # Releases from before the device wheels have one family for all cards.
        known = value in (("custom",) if facts.rocm_is_before("7.9") else facts.gfx)
        return None if known else "it names a family that is not installed, on which AMD's SDK raises"
    return None


def refusal(variable: Variable, value: str, facts: Facts | None) -> str | None:
    """Why a well-formed value cannot be saved. Without `facts`, only what holds on every card."""
    if variable.rule in ("fp16", "tuning") or (variable.rule == "last-resort" and value == "0"):
        return REASONS[variable.rule]
    if facts is None or facts.backend != "rocm":
        # A CUDA environment may well want what harms ROCm, but only ROCm reads MIOpen's variables.
        return variable.risk if variable.component == "MIOpen" and variable.is_risky(value) else None
    if variable.is_risky(value):
        return variable.risk
    if variable.is_solver and value == "1" and not variable.runs_on(facts):
        return f"{' and '.join(facts.gfx)} cannot run this solver"
    return misfit(variable.name, value, facts)


def checked_value(variable: Variable, typed: str, facts: Facts | None = None) -> str:
    """The value to save, or BadInput."""
    value = variable.normalize(typed)
    if value is None and variable.rule not in ("fp16", "tuning"):
        # A mistyped address may hold a password that no pattern would recognise.
        quoted = "That" if variable.name == AMD_MIRROR else repr(typed[:100])
        raise BadInput(
            f"{quoted} is not a value for {variable.name}",
            evidence=[f"{' or '.join(key.split())}: {meaning}" for key, meaning in variable.values.items()],
            hint=f"Allowed: {variable.allowed}.",
        )
    if reason := refusal(variable, value or "", facts):
        raise BadInput(
            f"{variable.name}={typed.strip()[:100]} cannot be saved: {reason}",
            hint="For a single run, set it in the shell after activating.",
        )
    return value or ""


def shown(value: str) -> str:
    """Without the credentials of any address in it. Paths stay whole, whatever they look like."""
    return re.sub(r"(?i)https?://\S+", lambda url: mask(re.sub(r"//.*@", "//****@", url[0])), value)


def portable(path: str, prefix: Path | None) -> str:
    """A path with a placeholder in place of the environment's folder, or ~ in place of the user's."""
    if path.upper().startswith(PLACEHOLDER):
        return PLACEHOLDER + path[len(PLACEHOLDER) :].replace("\\", "/")
    if path[1:3] in (":\\", ":/") and os.name != "nt":
        return path  # Settings for a Windows machine, prepared on another.
    absolute = Path(os.path.abspath(os.path.expanduser(path)))
    for mark, folder in ((PLACEHOLDER, prefix), ("~", Path.home())):
        if folder and absolute.is_relative_to(folder):
            return "/".join((mark, *absolute.relative_to(folder).parts))
    return str(absolute)


def expanded(path: str, prefix: Path) -> str:
    if path.upper().startswith(PLACEHOLDER):
        return os.path.normpath(str(prefix) + path[len(PLACEHOLDER) :].replace("\\", "/"))
    return os.path.normpath(os.path.expanduser(path)) if path.startswith("~") else path
