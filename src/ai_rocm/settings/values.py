"""What may be saved: the names, the values, and paths in a form that moves between machines."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ai_rocm.errors import BadInput
from ai_rocm.redact import mask
from ai_rocm.settings.bookkeeping import PLAIN_NAME
from ai_rocm.settings.facts import Facts
from ai_rocm.settings.known_variables import Variable, unread_names, variable_named, variables
from ai_rocm.settings.leftovers import REASONS, cannot_run, misfit, reason_to_remove

PROFILE, DTYPE, AMD_MIRROR, MODELS = "profile", "dtype", "amd-mirror", "models"
FOR_ALL = (AMD_MIRROR, MODELS)  # They are saved for all environments, unasked.
DEFAULT_PROFILE = "training"
PLACEHOLDER = "{PREFIX}"
CUSTOM = "custom"
# cmd cannot handle a line much longer.
_LONGEST_VALUE = 4000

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
    MODELS: Variable(
        MODELS, "ai-rocm", "path", "One folder for the models of all apps, and for Hugging Face's downloads."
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

# Set by a shell, by conda or by us. A saved value would break the shell or the next activation.
_RESERVED = (
    r"(?i:_*(CONDA|MAMBA|CE)_(?!.*(CHANNEL|PKGS|SOLVER|SSL)).*|_AI_ROCM_.*|AI_ROCM_(ACTIVE|HOME)|PATH|PATHEXT"
    r"|PYTHONHOME|VIRTUAL_ENV|HOME|USERPROFILE|COMSPEC|SYSTEMROOT|PSMODULEPATH|ERRORLEVEL|CD|RANDOM|IFS|ENV"
    r"|PROMPT(_COMMAND)?|R?PS[0-4]|(OLD)?PWD|SHLVL|SHELLOPTS|(BASH|ZSH|FISH).*|E?[UG]ID|PPID|_)"
    r"|status|version|history|hostname|argv|options|commands|functions|aliases|[cf]d?path|umask"
)
_SECRET_NAME = r"(?i)(^|_)(TOKEN|KEY|APIKEY|SECRET|PASSWORD|PASS|AUTH|CREDENTIALS?)(_|$)"


_ONCE_ONLY = "For a single run, set it in the shell after activating."


def setting_named(typed: str) -> Variable:
    """Letter case and stray spaces do not matter."""
    name = typed.strip().upper().replace("-", "_")
    if found := OWN_SETTINGS.get(name.lower().replace("_", "-")) or variable_named(name):
        return found
    if name in unread_names():
        instead = unread_names()[name]
        hint = f"The variable that works is {instead}." if instead else "Leave it out: it changes nothing."
        raise BadInput(f"No current library reads {name}", hint=hint)
    import difflib  # Slow to import, and only a mistake needs it.

    known = {key.upper(): key for key in (*OWN_SETTINGS, *variables())}
    endings = [key for key in known if key.endswith(f"_{name}")]
    nearest = endings or difflib.get_close_matches(name[:100], known, n=1, cutoff=0.7)
    hint = f"Did you mean {known[nearest[0]]}?" if nearest else "`ai-rocm config list --all` shows them all."
    raise BadInput(
        f"There is no setting {typed.strip()[:100]!r}",
        hint=f"{hint} To save a variable of your own, add --custom.",
        code="unknown-setting",
    )


def any_variable_named(typed: str) -> Variable:
    """One that we know keeps its checks. Any other is the user's own, in their letter case."""
    name = typed.strip()
    if known := variable_named(name.upper()):
        return known
    if len(name) > 100 or not PLAIN_NAME.fullmatch(name):
        raise BadInput(
            f"{name[:100]!r} cannot be the name of a variable",
            hint="Use the letters A to Z, digits and underscores, and no digit first.",
        )
    if re.fullmatch(_RESERVED, name) or name in OWN_SETTINGS:
        raise BadInput(
            f"{name} cannot be saved: it belongs to the shell, to conda or to ai-rocm", hint=_ONCE_ONLY
        )
    return Variable(name.upper() if os.name == "nt" else name, "you", CUSTOM, "A variable of your own.")


def slip_for(name: str) -> str | None:
    """The variable that an unknown name is all but spelt like. MIOpen's switches are too alike to tell."""
    import difflib

    distinct = [known for known in variables() if not known.startswith("MIOPEN_DEBUG_")]
    return next(iter(difflib.get_close_matches(name.upper(), distinct, n=1, cutoff=0.93)), None)


def refusal(variable: Variable, value: str, facts: Facts | None) -> str | None:
    """Why a well-formed value cannot be saved. Without `facts`, only what holds on every card."""
    if variable.rule in ("fp16", "tuning") or (variable.rule == "last-resort" and value == "0"):
        return REASONS[variable.rule]
    if len(value) > _LONGEST_VALUE:
        return f"it is longer than {_LONGEST_VALUE} characters"
    if facts is None or facts.backend != "rocm":
        # A CUDA environment may well want what harms ROCm, but only ROCm reads MIOpen's and HIP's variables.
        return variable.risk if variable.component in ("MIOpen", "HIP") and variable.is_risky(value) else None
    if variable.is_risky(value):
        return variable.risk
    if variable.is_solver and value == "1" and not variable.runs_on(facts):
        return cannot_run(facts)
    if variable.kind == CUSTOM:
        return reason_to_remove(variable.name, value, facts)
    return misfit(variable, value, facts)


def checked_value(variable: Variable, typed: str, facts: Facts | None = None) -> str:
    """The value to save, or BadInput."""
    value = variable.normalize(typed)
    if value is None and variable.rule not in ("fp16", "tuning"):
        # A mistyped address may hold a password that no pattern would recognise.
        quoted = "That" if is_secret(variable.name, typed) else repr(typed[:100])
        raise BadInput(
            f"{quoted} is not a value for {variable.name}",
            evidence=[f"{' or '.join(key.split())}: {meaning}" for key, meaning in variable.values.items()],
            hint=f"Allowed: {variable.allowed}.",
        )
    if reason := refusal(variable, value or "", facts):
        raise BadInput(
            f"{variable.name}={shown(variable.name, typed.strip())[:100]} cannot be saved: {reason}",
            hint=_ONCE_ONLY,
        )
    return value or ""


def is_secret(name: str, value: str) -> bool:
    return name == AMD_MIRROR or shown(name, value) != value


def shown(name: str, value: str) -> str:
    """Without a token, or the credentials of any address. Paths stay whole, whatever they look like."""
    if re.search(_SECRET_NAME, name):
        return "****"
    return re.sub(
        r"(?i)(?:https?|socks\w{0,2})://\S+", lambda url: mask(re.sub(r"//.*@", "//****@", url[0])), value
    )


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


def as_saved(variable: Variable, value: str, folder: Path, prefix: Path | None) -> str:
    """A relative path starts in `folder`, and so does a value of the user's own that begins with a dot."""
    if variable.kind == CUSTOM and re.match(r"\.\.?([\\/]|$)", value):
        return portable(os.path.join(folder, value.replace("\\", os.sep)), prefix)
    if variable.kind != "path":
        return value
    is_placed = value.upper().startswith((PLACEHOLDER, "~")) or value[1:2] == ":"
    return portable(value if is_placed else os.path.join(folder, value), prefix)


def filled_in(path: str, placeholder: str, folder: Path) -> str:
    """For a path that begins with the placeholder."""
    return os.path.normpath(str(folder) + path[len(placeholder) :].replace("\\", "/"))


def expanded(path: str, prefix: Path) -> str:
    if path.upper().startswith(PLACEHOLDER):
        return filled_in(path, PLACEHOLDER, prefix)
    return os.path.normpath(os.path.expanduser(path)) if path[:2] in ("~", "~/", "~\\") else path
