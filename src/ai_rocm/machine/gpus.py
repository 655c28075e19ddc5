"""What we know about GPUs: AMD's by id and revision, the others by vendor."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from ai_rocm.machine.model import AMD, APPLE, INTEL, NVIDIA, QUALCOMM, Gpu
from ai_rocm.machine.tables import read_rows

# Any other adapter is emulated, remote, or a server's management chip, and cannot compute.
VENDORS = {
    AMD: "AMD",
    NVIDIA: "NVIDIA",
    INTEL: "Intel",
    APPLE: "Apple",
    "1d17": "Zhaoxin",
    "1ed5": "Moore Threads",
    QUALCOMM: "Qualcomm",
}
# How the ids of Intel's cards begin: Iris Xe MAX, Arc A and Arc B. Its other GPUs are in the processor.
_INTEL_CARDS = ("490", "56", "e2")
# In the others the largest chip has the lowest number: gfx1100 is the RX 7900, and gfx1102 the RX 7600.
_LARGEST_CHIP_LAST = ("CDNA1", "CDNA2", "RDNA4")


class Chip(NamedTuple):
    device_id: str
    revision: str
    gfx: str
    architecture: str
    flags: tuple[str, ...]
    names: tuple[str, ...]


@cache
def chips() -> dict[tuple[str, str], Chip]:
    """By device id and revision."""
    return {
        (device, revision): Chip(
            device, revision, gfx, architecture, tuple(flags.split()), tuple(filter(None, names.split("; ")))
        )
        for device, revision, gfx, architecture, flags, names in read_rows("amd_gpus.csv")
    }


def chip_of(gpu: Gpu) -> Chip | None:
    if gpu.vendor_id != AMD or gpu.device_id is None:
        return None
    return chips().get((gpu.device_id, gpu.revision or "")) or chips().get((gpu.device_id, ""))


def target_of(gpu: Gpu) -> str | None:
    """What the driver says, else the table. Never a guess: the wrong target's code can freeze a machine."""
    if gpu.vendor_id != AMD:
        return None
    chip = chip_of(gpu)
    return gpu.gfx or (chip.gfx if chip else None)


def target_in_doubt(gpu: Gpu) -> bool:
    """Whether this is an AMD GPU whose target only its driver can settle."""
    if gpu.vendor_id != AMD or gpu.gfx:
        return False
    chip = chip_of(gpu)
    return chip is None or "disputed" in chip.flags


def is_real(gpu: Gpu) -> bool:
    return gpu.vendor_id in VENDORS


def is_integrated(gpu: Gpu) -> bool | None:
    """None where we cannot tell."""
    if gpu.vendor_id == AMD:
        chip = chip_of(gpu) or next((chip for chip in chips().values() if chip.gfx == gpu.gfx), None)
        return "integrated" in chip.flags if chip else None
    if gpu.vendor_id == INTEL:
        return not (gpu.device_id or "").startswith(_INTEL_CARDS)
    return {NVIDIA: False, APPLE: True}.get(gpu.vendor_id or "")


def architecture_of(gfx: str) -> str | None:
    """Such as "RDNA3", "RDNA3.5", "CDNA2" or "Vega"."""
    return next((chip.architecture for chip in chips().values() if chip.gfx == gfx), None)


def standing_of(gfx: str) -> tuple[int, int]:
    """Greater for a newer generation, and within one for a larger chip."""
    generation, chip = int(gfx[3:-1], 16), int(gfx[-1], 16)
    return generation, chip if architecture_of(gfx) in _LARGEST_CHIP_LAST else -chip


def is_before_vega(gfx: str | None) -> bool:
    return gfx is not None and gfx.startswith(("gfx7", "gfx8"))


def has_wrong_gradients(gfx: str | None) -> bool:
    return any(chip.gfx == gfx and "wrong-gradients" in chip.flags for chip in chips().values())


def memory_size(count: int) -> str:
    """A card's memory, in the binary units in which it is sold."""
    return f"{round(count / 2**30, 1):g} GiB"


def card_names(gfx: str) -> tuple[str, ...]:
    """The products that have this target, those for the home first."""
    names = {name for chip in chips().values() if chip.gfx == gfx for name in chip.names}
    return tuple(sorted(names, key=lambda name: (not re.match(r"Radeon (RX|\d)", name), name.lower())))


def name_from_ids(gpu: Gpu) -> str:
    """For a GPU that no driver names. Several products can share one id."""
    chip = chip_of(gpu)
    if chip and 0 < len(chip.names) <= 4:
        return "AMD " + " / ".join(
            [chip.names[0], *(name.removeprefix("Radeon ") for name in chip.names[1:])]
        )
    return f"{VENDORS[gpu.vendor_id]} GPU {gpu.device_id}" if gpu.vendor_id in VENDORS else "Display adapter"


def _plain(name: str) -> str:
    return re.sub(r"\((tm|r)\)|amd|radeon|graphics|rx|[\s_-]", "", name.lower())


def target_by_name(name: str) -> str | None:
    """The one target that is sold under this name. Fit for a suggestion, not for a choice."""
    wanted = _plain(name)
    targets = {chip.gfx for chip in chips().values() if wanted and wanted in map(_plain, chip.names)}
    return targets.pop() if len(targets) == 1 else None
