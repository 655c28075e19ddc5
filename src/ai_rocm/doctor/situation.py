"""Where an error happened: the system, the card and the build. What the output itself says comes first."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from ai_rocm.doctor.subject import Subject
from ai_rocm.doctor.transcript import Transcript
from ai_rocm.locks import catalog
from ai_rocm.machine.choice import Choice
from ai_rocm.machine.gpus import architecture_of, is_integrated, target_of
from ai_rocm.machine.model import AMD, Gpu, Machine

_TORCH = r"torch(?:[ _]version)?[ :=|*`'\"-]{1,6}(\d+\.\d+[\w.]*\+(?:rocm|cu|cpu)[\w.]*)"
_TARGET = r"(?:amd arch|for gpu arch|using agent|gcnarchname) ?[:=]? ?'?(gfx[0-9a-f]{3,4})\b"
# Linux calls every card "AMD Radeon Graphics" where its table of names is missing.
_NAMELESS_GPU = r"cuda:0 amd radeon(?:\(tm\)(?: \d{3}m)?| \d{3}m) graphics"
_ZLUDA = r"\[zluda\]|using zluda|via zluda|zluda load: path|cuda device detected: none"
# An app's folder keeps this name after a change to ROCm.
_ZLUDA_FOLDER = r"zluda[\\/]"
# AMD's own Windows installers, up to 7.2.1. Nightly and third-party builds have other dates.
_BEFORE_RDNA2 = re.compile(r"sdk(20251116|20260116)|6\.4\.\d|7\.[0-2](\.\d)?")


class Situation(NamedTuple):
    """What is not known is None or empty."""

    system: str  # "windows", "linux" or "wsl"
    machine: Machine | None = None
    best: Choice | None = None  # for that machine, with no overrides
    backend: str | None = None  # of the torch that ran
    rocm: str | None = None  # its release
    used: str | None = None  # the target that it computed on
    masked: bool = False  # a mask that was found by trying was in force
    check: str | None = None  # the one of `verify` that failed

    @property
    def card(self) -> Gpu | None:
        """The AMD GPU that should do the work."""
        amd = [gpu for gpu in self.machine.gpus if gpu.vendor_id == AMD] if self.machine else []
        return self.best.card if self.best and self.best.card in amd else next(iter(amd), None)

    @property
    def gfx(self) -> str | None:
        return target_of(self.card) if self.card else self.used

    @property
    def integrated(self) -> Gpu | None:
        """The processor's own Radeon, where there is a card beside it."""
        if self.machine is None or self.card is None or is_integrated(self.card):
            return None
        return next((gpu for gpu in self.machine.gpus if gpu.vendor_id == AMD and is_integrated(gpu)), None)


def _system(platform: str, wsl: bool) -> str:
    return "wsl" if wsl else "windows" if platform == "win-64" else "linux"


def situation_in(
    subject: Subject | None, machine: Machine | None = None, best: Choice | None = None
) -> Situation:
    if subject is None:
        assert machine is not None
        return Situation(_system(machine.platform, machine.wsl), machine, best)
    receipt, torch = subject.receipt, subject.wheels.get("torch")
    # AMD's first Windows wheels have their release in no other version.
    release = torch.version.partition("+rocm")[2] if torch and not subject.ours else None
    system = _system(machine.platform, machine.wsl) if machine else None
    return Situation(
        system or _system(subject.platform, bool(receipt and receipt.wsl)),
        machine,
        best,
        subject.backend,
        release or subject.rocm,
        masked=bool(receipt and receipt.fingerprint),
    )


def ran_elsewhere(output: Transcript, subject: Subject) -> bool:
    """Whether the output shows the packages of another Python only, such as an app's own."""
    own = re.escape(str(subject.prefix).lower())
    return bool(output.search("site-packages")) and not output.search(own)


def as_told_by(output: Transcript, situation: Situation) -> Situation:
    if found := output.search(_TORCH):
        build = found[1].partition("+")[2].rstrip(".")
        rocm = build.removeprefix("rocm") if build.startswith("rocm") else None
        backend = "rocm" if rocm else "cpu" if build == "cpu" else "cuda"
        if rocm != situation.rocm:
            situation = situation._replace(backend=backend, rocm=rocm, masked=False)
        situation = situation._replace(backend=situation.backend or backend)
    may_be_zluda = situation.backend in (None, "cuda") and not output.search("rocm_sdk|hiperror")
    if output.search(_ZLUDA) or (may_be_zluda and output.search(_ZLUDA_FOLDER)):
        situation = situation._replace(backend="zluda")
    if found := output.search(_TARGET):
        situation = situation._replace(used=found[1])
    elif situation.integrated and output.search(_NAMELESS_GPU):
        situation = situation._replace(used=target_of(situation.integrated))
    if output.search(r"\*\* platform: windows|windows fatal exception"):
        situation = situation._replace(system="windows")
    elif situation.system == "windows" and output.search(r"\*\* platform: linux"):
        situation = situation._replace(system="linux")
    return situation


def _described(situation: Situation) -> str:
    name = situation.card.name if situation.card else "The GPU"
    architecture = architecture_of(situation.gfx or "")
    return f"{name} is {situation.gfx}" + (f" ({architecture})" if architecture else "")


def _rocm_cannot_drive_it(situation: Situation) -> str | None:
    best = situation.best
    if best is None or best.backend not in ("directml", "cpu") or not (situation.card and situation.gfx):
        return None
    return best.reason


def _is_before_rdna3_on_windows(situation: Situation) -> bool:
    return situation.system == "windows" and (situation.gfx or "").startswith("gfx10")


def _build_lacks_it(situation: Situation) -> str | None:
    if not (situation.rocm and situation.gfx):
        return None
    release = catalog.releases().get(situation.rocm)
    built = release.targets.get("win-64" if situation.system == "windows" else "linux-64") if release else ()
    early = _is_before_rdna3_on_windows(situation) and _BEFORE_RDNA2.fullmatch(situation.rocm)
    if early or (built and situation.gfx not in built):
        return f"{_described(situation)}, which the build rocm{situation.rocm} does not serve"
    return None


def _build_may_lack_it(situation: Situation) -> str | None:
    if situation.backend is None and _is_before_rdna3_on_windows(situation):
        return f"{_described(situation)}, which AMD's Windows builds up to ROCm 7.2.1 do not serve"
    return None


def _integrated_gpu_in_use(situation: Situation) -> str | None:
    integrated, card = situation.integrated, situation.card
    if integrated and card and situation.used and situation.used == target_of(integrated):
        return f"the program used the integrated {situation.used}, and {_described(situation)}"
    return None


def _integrated_gpu_may_be_in_use(situation: Situation) -> str | None:
    if situation.integrated and not (situation.used or situation.masked):
        return f"this machine also has the integrated {situation.integrated.name}"
    return None


def _target_overridden(situation: Situation) -> str | None:
    present = [target_of(gpu) for gpu in situation.machine.gpus] if situation.machine else []
    if situation.card and situation.gfx and situation.used and situation.used not in present:
        return f"the program took the GPU for {situation.used}, and {_described(situation)}"
    return None


def _not_a_rocm_build(situation: Situation) -> str | None:
    if situation.backend in ("cpu", "cuda") and situation.best and situation.best.backend == "rocm":
        return f"this torch is a {situation.backend.upper()} build, and {_described(situation)}"
    return None


def _card_is_amds(situation: Situation) -> str | None:
    if situation.best and situation.best.backend == "cuda":
        return None
    return "" if situation.card or situation.backend in ("rocm", "directml") else None


# What a rule of errors/ can ask of a situation. Each gives its evidence, or None where it does not hold.
CIRCUMSTANCES: dict[str, Callable[[Situation], str | None]] = {
    "amd-card": _card_is_amds,
    "rocm-cannot-drive-it": _rocm_cannot_drive_it,
    "build-lacks-it": _build_lacks_it,
    "build-may-lack-it": _build_may_lack_it,
    "integrated-gpu-in-use": _integrated_gpu_in_use,
    "integrated-gpu-may-be-in-use": _integrated_gpu_may_be_in_use,
    "target-overridden": _target_overridden,
    "not-a-rocm-build": _not_a_rocm_build,
}
