"""From a machine, the locks that exist and the user's wishes, to one backend. Nothing here looks outside."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ai_rocm.errors import BadInput
from ai_rocm.machine.gpus import (
    architecture_of,
    is_integrated,
    is_real,
    standing_of,
    target_by_name,
    target_of,
)
from ai_rocm.machine.model import AMD, NVIDIA, Gpu, Machine

BACKEND_NAMES = {"rocm": "ROCm", "directml": "DirectML", "cuda": "CUDA", "cpu": "the CPU"}
# Someone gave these cards to another system on purpose. A card that is merely broken keeps its place.
OUT_OF_REACH = ("not-passed-in", "reserved-for-vm")


class Offer(NamedTuple):
    """What has a lock on one platform."""

    backends: tuple[str, ...]
    releases: Mapping[str, tuple[str, ...]]  # each ROCm release's targets, the preferred release first

    def release_for(self, targets: Iterable[str | None]) -> str | None:
        wanted = set(targets)
        return next((version for version, built in self.releases.items() if wanted <= set(built)), None)


class Choice(NamedTuple):
    platform: str
    backend: str
    gfx: str | None  # the main card's target, on ROCm
    reason: str
    rocm: str | None = None
    targets: tuple[str, ...] = ()  # the main one first
    card: Gpu | None = None
    others: tuple[Gpu, ...] = ()  # usable cards that this choice leaves idle, the best first

    def to_json(self) -> dict[str, Any]:
        named = {key: getattr(self, key) for key in ("platform", "backend", "gfx", "reason", "rocm")}
        return {**named, "targets": list(self.targets)}


def _vega_on_windows(gpu: Gpu, platform: str) -> bool:
    # Even where wheels exist, HIP finds no such device there (ROCm/TheRock issues 5003 and 7985).
    return platform == "win-64" and architecture_of(target_of(gpu) or "") == "Vega"


def backends_for(gpu: Gpu, platform: str, offer: Offer) -> list[str]:
    """The GPU backends that can drive this card, the best first."""
    able = {
        "rocm": offer.release_for([target_of(gpu)]) and not _vega_on_windows(gpu, platform),
        "cuda": gpu.vendor_id == NVIDIA,
        "directml": is_real(gpu) and platform == "win-64",
    }
    return [backend for backend, works in able.items() if works and backend in offer.backends]


def _gibibytes(gpu: Gpu) -> int:
    """As it is sold: each driver keeps back a little of a card's memory, and not the same on each."""
    return round((gpu.vram_bytes or 0) / 2**30)


def _ranked(machine: Machine, offer: Offer) -> list[Gpu]:
    def merits(gpu: Gpu) -> tuple[object, ...]:
        rocm = "rocm" in backends_for(gpu, machine.platform, offer)
        # A GPU of unknown kind is a card if the processor's own is known, and loses to a known card.
        kind = {False: 2, None: 1, True: 0}[is_integrated(gpu)]
        standing = standing_of(str(target_of(gpu))) if rocm else ()
        return gpu.problem not in OUT_OF_REACH, kind, rocm, _gibibytes(gpu), not gpu.problem, standing

    return sorted(filter(is_real, machine.gpus), key=merits, reverse=True)


def chosen_cards(machine: Machine, choice: Choice) -> list[Gpu]:
    """The cards that the environment computes on, the main one first."""
    cards = [gpu for gpu in machine.gpus if gpu == choice.card or target_of(gpu) in choice.targets]
    return sorted(cards, key=lambda gpu: gpu != choice.card)


def _why_not_rocm(gpu: Gpu, platform: str) -> str:
    if gpu.vendor_id != AMD:
        return f"{gpu.name} is not an AMD GPU"
    if (target := target_of(gpu)) is None:
        return f"{gpu.name} has an id ({AMD}:{gpu.device_id or 'none'}) whose target we do not know"
    if _vega_on_windows(gpu, platform):
        return f"{gpu.name} is a Vega GPU ({target}), which ROCm cannot drive on Windows"
    return f"{gpu.name} has the chip {target}, for which there is no ROCm on {platform}"


def _why_cpu(machine: Machine, cards: Sequence[Gpu]) -> str:
    if machine.platform == "osx-arm64":
        return (
            'ROCm does not exist for Apple silicon. The standard PyTorch reaches its GPU as the device "mps".'
        )
    if not cards:
        found = "The GPUs could not be listed" if "probe-failed" in machine.problems else "No GPU was found"
        return f"{found}, so PyTorch will compute on the CPU."
    card = next((gpu for gpu in cards if gpu.vendor_id == AMD), cards[0])
    if card.vendor_id == NVIDIA:
        return (
            f"{card.name} needs CUDA, which ai-rocm lacks on {machine.platform}, so PyTorch will use the CPU."
        )
    return f"{_why_not_rocm(card, machine.platform)}, so PyTorch will compute on the CPU."


def _why_this_card(card: Gpu, cards: Sequence[Gpu], platform: str, offer: Offer) -> str:
    """How it beat its best rival. A card of the same target is no rival: one lock serves both."""
    target = target_of(card)
    rival = next((gpu for gpu in cards if gpu != card and (target is None or target_of(gpu) != target)), None)
    if rival is None:
        return ""
    if not (backends := backends_for(rival, platform, offer)):
        return f" {_why_not_rocm(rival, platform)}." if rival.vendor_id == AMD else ""
    if rival.problem in OUT_OF_REACH and card.problem not in OUT_OF_REACH:
        return f" {rival.name} is out of this system's reach."
    if is_integrated(rival) and not is_integrated(card):
        return f" It goes before the integrated {rival.name}."
    if "rocm" in backends_for(card, platform, offer) and "rocm" not in backends:
        return f" It goes before {rival.name}, which ROCm does not drive."
    if _gibibytes(card) > _gibibytes(rival) > 0:
        return f" It has more memory than {rival.name}."
    if "rocm" in backends and _gibibytes(card) == _gibibytes(rival) > 0 and not rival.problem:
        return f" It has as much memory as {rival.name}, and a newer or larger chip."
    return ""


def _reason(card: Gpu, backend: str, rocm: str | None, platform: str) -> str:
    if backend == "rocm":
        return f"{card.name} has the chip {target_of(card)}, which ROCm {rocm} runs on."
    if backend == "cuda":
        return f"{card.name} is an NVIDIA GPU, so it gets CUDA instead of ROCm."
    return f"{_why_not_rocm(card, platform)}, so it gets DirectML."


def _existing(offer: Offer) -> list[str]:
    return [f"ROCm {version}: {' '.join(targets)}" for version, targets in offer.releases.items() if targets]


def _meant(typed: str, built: Sequence[str]) -> str | None:
    """The target behind a card's name or a target's bare number."""
    spelt = f"gfx{typed.removeprefix('gfx').lstrip('-_')}"
    return spelt if spelt in built else target_by_name(typed)


def _no_lock(targets: Sequence[str], rocm: str | None, platform: str, offer: Offer) -> BadInput:
    built = offer.releases[rocm] if rocm else [gfx for listed in offer.releases.values() for gfx in listed]
    lacking = [target for target in targets if target not in built]
    what = ", ".join(lacking) if lacking else f"{' and '.join(targets)} together"
    if other := offer.release_for(targets):
        hint = f"Use --rocm {other}, or leave --rocm out."
    elif meant := _meant("".join(lacking), built):
        hint = f"Did you mean --gfx {meant}?"
    else:
        hint = (
            "Name one of these with --gfx; `ai-rocm list` shows the cards of each. "
            "If AMD has added yours since, `ai-rocm lock --discover` can lock it."
        )
    message = f"There is no ROCm {f'{rocm} ' if rocm else ''}lock for {what} on {platform}"
    return BadInput(message, evidence=_existing(offer), hint=hint)


def _check_wishes(platform: str, offer: Offer, backend: str, gfx: Sequence[str], rocm: str | None) -> None:
    if backend != "rocm" and (gfx or rocm):
        option = "--gfx" if gfx else "--rocm"
        raise BadInput(f"{option} is for ROCm, not for --backend {backend}", hint="Leave one of them out.")
    if backend not in offer.backends:
        raise BadInput(
            f"There is no {backend} lock for {platform}",
            evidence=[f"backends on {platform}: {', '.join(offer.backends)}"],
            hint="Name one of these with --backend, or another system with --platform.",
        )
    if rocm and not offer.releases.get(rocm):
        raise BadInput(
            f"There is no ROCm {rocm} lock for {platform}",
            evidence=_existing(offer),
            hint="Name one of these releases with --rocm, or leave it out.",
        )


def _on_rocm(
    machine: Machine, offer: Offer, cards: Sequence[Gpu], gfx: Sequence[str], rocm: str | None
) -> Choice:
    """ROCm was asked for: on the named targets, else on the best card that has it."""
    if gfx:
        targets = tuple(dict.fromkeys(gfx))
        unknown = [gpu for gpu in cards if gpu.vendor_id == AMD and target_of(gpu) is None]
        fitting = [gpu for gpu in cards if target_of(gpu) == targets[0]]
        card = next(iter(fitting or unknown), None)
        reason = f"You asked for {' and '.join(targets)}."
    else:
        card = next((gpu for gpu in cards if "rocm" in backends_for(gpu, machine.platform, offer)), None)
        if card is None:
            raise BadInput(
                "No GPU here tells us which ROCm target to install",
                evidence=[*(_why_not_rocm(gpu, machine.platform) for gpu in cards), *_existing(offer)],
                hint="Name the target with --gfx, or describe another machine with --machine.",
            )
        targets = (str(target_of(card)),)
        reason = f"You asked for ROCm{f' {rocm}' if rocm else ''}, and {card.name} has the chip {targets[0]}."
    release = rocm or offer.release_for(targets)
    if release is None or not set(targets) <= set(offer.releases[release]):
        raise _no_lock(targets, rocm, machine.platform, offer)
    return Choice(machine.platform, "rocm", targets[0], reason, release, targets, card)


def choose(
    machine: Machine,
    offer: Offer,
    *,
    backend: str | None = None,
    gfx: Sequence[str] = (),
    rocm: str | None = None,
) -> Choice:
    """The keywords are the user's overrides. Naming a target or a release asks for ROCm."""
    platform = machine.platform
    cards = _ranked(machine, offer)
    usable = [gpu for gpu in cards if backends_for(gpu, platform, offer)]
    if backend := backend or ("rocm" if gfx or rocm else None):
        _check_wishes(platform, offer, backend, gfx, rocm)
    if backend == "rocm":
        choice = _on_rocm(machine, offer, cards, gfx, rocm)
    elif backend:
        card = next((gpu for gpu in usable if backend in backends_for(gpu, platform, offer)), None)
        choice = Choice(platform, backend, None, f"You asked for {BACKEND_NAMES[backend]}.", card=card)
    elif usable:
        card = usable[0]
        best = backends_for(card, platform, offer)[0]
        target = target_of(card) if best == "rocm" else None
        release = offer.release_for([target])
        reason = _reason(card, best, release, platform) + _why_this_card(card, cards, platform, offer)
        choice = Choice(platform, best, target, reason, release, (target,) if target else (), card)
    else:
        choice = Choice(platform, "cpu", None, _why_cpu(machine, cards))
    busy = chosen_cards(machine, choice)
    return choice._replace(others=tuple(gpu for gpu in usable if gpu not in busy))
