"""What the policy knows about one environment: from its receipt, else from the wheels in it."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ai_rocm import layout
from ai_rocm.environment.installed import installed_wheels
from ai_rocm.environment.model import Environment
from ai_rocm.environment.receipt import Receipt, read_receipt
from ai_rocm.errors import AiRocmError


class Facts(NamedTuple):
    platform: str
    backend: str
    environment: Environment
    home: Path
    rocm: str | None = None
    gfx: tuple[str, ...] = ()  # the installed targets; empty where the wheels do not name them
    main: str | None = None  # the main card's target, where that is known
    detected: bool = False  # the targets were chosen for the card, not by the user
    card: str | None = None
    wsl: bool = False
    device_mask: str | None = None
    receipt: Receipt | None = None
    problem: str | None = None  # why a receipt that exists was not used

    @property
    def prefix(self) -> Path:
        return self.environment.prefix

    @property
    def windows(self) -> bool:
        return self.platform.startswith("win")

    def rocm_is_before(self, version: str) -> bool:
        """An unknown release counts as a new one."""
        return self.rocm is not None and _numbers(self.rocm) < _numbers(version)


def serves(installed: Sequence[str], target: str) -> bool:
    """Older releases have a wheel for each family, such as gfx110x, or one that names no target."""
    return not installed or target.startswith(tuple(gfx.rstrip("x") for gfx in installed))


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _home(recorded: str, inherited: Mapping[str, str]) -> Path:
    chosen = layout.folder_named_by("AI_ROCM_HOME", inherited)
    return chosen or (Path(recorded) if recorded else layout.home())


def _this_platform() -> str:
    """Unlike `machine.probe.current_platform`, it never fails and imports nothing."""
    if sys.platform == "win32":
        return "win-64"
    if sys.platform == "darwin":
        return "osx-arm64"
    return "linux-aarch64" if os.uname().machine == "aarch64" else "linux-64"


def _from_wheels(environment: Environment, home: Path) -> Facts:
    wheels = {name: wheel.version.lower() for name, wheel in installed_wheels(environment.prefix).items()}
    local = wheels.get("torch", "").partition("+")[2]
    sdk = wheels.get("rocm-sdk-core")
    if not local.startswith("rocm") and not (sdk and not local.startswith(("cpu", "cu"))):
        other = "directml" if "torch-directml" in wheels else "cuda" if local.startswith("cu") else "cpu"
        return Facts(_this_platform(), other, environment, home)
    release = re.search(r"\d+(\.\d+)+", sdk or local)
    # Older releases have a wheel per family, such as rocm-sdk-libraries-gfx110X-all.
    named = (re.match(r"rocm-sdk-(?:device|libraries)-(gfx[0-9a-fx]+)", name) for name in wheels)
    gfx = tuple(sorted({match[1] for match in named if match}))
    return Facts(
        _this_platform(),
        "rocm",
        environment,
        home,
        release[0] if release else None,
        gfx,
        main=gfx[0] if len(gfx) == 1 else None,
        wsl=os.path.exists("/dev/dxg"),
    )


def facts_for(prefix: Path, inherited: Mapping[str, str] = os.environ) -> Facts:
    """Never fails: with no receipt, or a damaged one, the installed wheels are asked."""
    environment = Environment.at(prefix)
    try:
        receipt = read_receipt(prefix)
    except AiRocmError as error:
        return _from_wheels(environment, _home("", inherited))._replace(problem=error.message)
    if receipt is None:
        return _from_wheels(environment, _home("", inherited))
    return Facts(
        receipt.platform,
        receipt.backend,
        environment,
        _home(receipt.home, inherited),
        receipt.rocm,
        receipt.gfx,
        main=next(iter(receipt.gfx), None),
        detected=not (receipt.wishes.gfx or receipt.wishes.keep_lock),
        card=receipt.card,
        wsl=receipt.wsl,
        device_mask=receipt.device_mask,
        receipt=receipt,
    )
