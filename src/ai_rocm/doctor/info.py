"""The facts that a bug report needs, read from files alone."""

from __future__ import annotations

import getpass
import os
import platform
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ai_rocm.doctor.last_check import last_check
from ai_rocm.doctor.miopen import Database, folders_in_use, system_databases, user_databases
from ai_rocm.doctor.packages import torch_versions
from ai_rocm.doctor.subject import Subject
from ai_rocm.locks.families import is_guarded
from ai_rocm.machine.drivers import adrenalin_of
from ai_rocm.machine.gpus import target_of
from ai_rocm.machine.model import Machine
from ai_rocm.redact import mask
from ai_rocm.settings import measured
from ai_rocm.settings.known_variables import variables as registry
from ai_rocm.version import __version__

_NOTABLE = ("numpy", "transformers", "diffusers", "accelerate", "peft", "bitsandbytes", "unsloth", "xformers")
_RELEVANT = (
    "AI_ROCM_TORCH",
    "AI_ROCM_DIRECTML",
    "HIP",
    "HSA_",
    "MIOPEN_",
    "ROCBLAS_",
    "ROCM_",
    "ROCR_",
    "PYTORCH_",
    "TORCH_",
    "TRITON_",
    "KMP_",
)
_SECRET = re.compile("TOKEN|KEY|SECRET|PASSW|CREDENTIAL|AUTH", re.IGNORECASE)


def _hip_version(site: Path) -> str | None:
    for path in sorted(site.glob("_rocm_sdk_*/bin/.hipVersion")):
        text = path.read_text(encoding="utf-8", errors="replace")
        parts = dict(re.findall(r"^HIP_VERSION_(\w+)=(\S+)", text, re.MULTILINE))
        if number := ".".join(parts[key] for key in ("MAJOR", "MINOR", "PATCH") if key in parts):
            return "-".join(filter(None, [number, parts.get("GITHASH")]))
    return None


def _folder(path: Path | None, databases: Iterable[Database]) -> dict[str, Any]:
    files = [
        {"name": os.path.relpath(found.path, path), "bytes": found.size, "entries": found.entries}
        for found in databases
    ]
    return {"path": str(path) if path else None, "files": files}


def _miopen(subject: Subject) -> dict[str, Any]:
    system_db, user_db, kernel_cache = folders_in_use(subject, subject.variables())
    return {
        "system_db": _folder(system_db, system_databases(system_db)),
        "user_db": _folder(user_db, user_databases(user_db)),
        "kernel_cache": _folder(kernel_cache, user_databases(kernel_cache)),
    }


def _state(subject: Subject) -> str:
    if subject.damage:
        return "damaged"
    if subject.receipt is None:
        return "not made by ai-rocm"
    if not subject.receipt.complete:
        return "unfinished"
    if subject.receipt.failed:
        return "failed its check"
    return "verified" if subject.receipt.verified else "not verified"


def _environment(subject: Subject) -> dict[str, Any]:
    receipt, torch = subject.receipt, torch_versions(subject)
    return {
        "prefix": str(subject.prefix),
        "state": _state(subject),
        "backend": subject.backend,
        "gfx": list(subject.gfx),
        "python": subject.python_release,
        "torch": torch.get("__version__"),
        "torch_hip": torch.get("hip"),
        "torch_cuda": torch.get("cuda"),
        "rocm": subject.rocm,
        "hip": _hip_version(subject.site),
        "guard": bool(receipt and receipt.guard),
        "last_check": check.to_json() if (check := last_check(subject)) else None,
        "measured": [
            {key: getattr(setting, key) for key in ("name", "value", "source", "reason", "stale")}
            for setting in measured.read(subject.prefix)
        ],
        "packages": {
            name: found.version
            for name, found in sorted(subject.wheels.items())
            if is_guarded(name) or name in _NOTABLE
        },
        "miopen": _miopen(subject) if subject.backend == "rocm" else None,
    }


def collect(subject: Subject | None, machine: Machine) -> dict[str, Any]:
    variables = subject.variables() if subject else os.environ
    return {
        "ai_rocm": __version__,
        "system": platform.platform(),
        "platform": machine.platform,
        "wsl": machine.wsl,
        "gpus": [
            {**gpu.to_json(), "gfx": target_of(gpu), "adrenalin": gpu.driver and adrenalin_of(gpu.driver)}
            for gpu in machine.gpus
        ],
        "environment": _environment(subject) if subject else None,
        "variables": {
            name: "****" if _SECRET.search(name) else mask(value)
            for name, value in sorted(variables.items())
            if name in registry() or name.startswith(_RELEVANT)
        },
    }


def anonymous(text: str) -> str:
    """Without the user's name: in the home folder, in any other path, and in Windows' short names."""
    home = Path.home()
    for spelling in (str(home), home.as_posix()) if home.name else ():
        text = re.sub(re.escape(spelling) + r"(?![\w.-])", "~", text, flags=re.IGNORECASE)
    text = re.sub(r"(?i)([\\/](?:users|home)[\\/]+)[^\\/\n;:]+", r"\1USER", text)
    names = {home.name}
    with suppress(OSError, KeyError, ImportError):  # A container's user may have no name.
        names.add(getpass.getuser())
    for name in filter(None, names):
        in_a_path = rf"(?i)([\\/](?:[^\\/\s]*[-_.])?){re.escape(name)}(?![^\W_])"
        text = re.sub(in_a_path, r"\1USER", text)
    return text
