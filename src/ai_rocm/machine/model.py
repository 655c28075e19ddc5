"""A machine's description, as a probe finds it and as a machine file holds it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ai_rocm.fields import Fields
from ai_rocm.files import check_format, read_json
from ai_rocm.layout import PLATFORMS

FORMAT = 1
AMD, NVIDIA, INTEL, APPLE, QUALCOMM = "1002", "10de", "8086", "106b", "5143"
TARGET = re.compile(r"gfx[0-9]{1,2}[0-9a-f]{2}")

# What can be wrong with a card or a machine. Each is also the code of its warning.
GPU_PROBLEMS = (
    "driver-missing",
    "driver-failed",
    "device-disabled",
    "restart-needed",
    "kfd-missing",
    "kfd-no-access",
    "not-passed-in",
    "reserved-for-vm",
)
MACHINE_PROBLEMS = ("probe-failed", "smart-app-control", "wsl-no-gpu")


class Gpu(NamedTuple):
    name: str
    vendor_id: str | None  # four lower-case hex digits; None for a virtual adapter
    device_id: str | None
    revision: str | None = None
    driver: str | None = None
    vram_bytes: int | None = None
    gfx: str | None = None  # only where the driver itself named the target
    bus: int | None = None  # the PCI bus, which tells equal cards apart
    problem: str | None = None

    def to_json(self) -> dict[str, Any]:
        fields = self._asdict().items()
        return {key: value for key, value in fields if value is not None or key not in self._field_defaults}


class Machine(NamedTuple):
    platform: str
    gpus: tuple[Gpu, ...] = ()
    wsl: bool = False
    problems: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "platform": self.platform,
            "wsl": self.wsl,
            "gpus": [gpu.to_json() for gpu in self.gpus],
            **({"problems": list(self.problems)} if self.problems else {}),
        }


def printable(text: str) -> str:
    """A name from a file or a driver, on one line and without the codes that steer a terminal."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


def _hex(fields: Fields, key: str, digits: int, *, required: bool = False) -> str | None:
    """A bare number is refused: 7550 could be hex without its quotes, or decimal."""
    wanted = f"{digits} hex digits in quotes, or null"
    if required and key not in fields:
        raise fields.wrong(key, wanted)
    found = fields.optional_match(key, rf"(?i)(0x)?[0-9a-f]{{1,{digits}}}", wanted)
    return found and found.lower().removeprefix("0x").zfill(digits)


def _parse_gpu(fields: Fields) -> Gpu:
    gfx = fields.optional_match("gfx", f"(?i){TARGET.pattern}", "a target such as gfx1100")
    return Gpu(
        name=printable(fields.text("name", "")) or "Unnamed GPU",
        vendor_id=_hex(fields, "vendor_id", 4, required=True),
        device_id=_hex(fields, "device_id", 4, required=True),
        revision=_hex(fields, "revision", 2),
        driver=printable(fields.text("driver", "")) or None,
        vram_bytes=fields.count("vram_bytes"),
        gfx=gfx and gfx.lower(),
        bus=fields.count("bus"),
        problem=fields.choice("problem", GPU_PROBLEMS, "") or None,
    )


def parse_machine(document: Mapping[str, Any], origin: str) -> Machine:
    """`origin` starts each error, as in "The machine file x.json". `detect --json` output also serves."""
    message = f"{origin} does not describe a machine"
    hint = "Correct that field, or write the file anew with `ai-rocm detect --save FILE`."
    fields = Fields(document, message, hint)
    if fields.get("gpus") is None and isinstance(fields.get("machine"), Mapping):
        fields = fields.table("machine")
    check_format({"format": fields.get("format")}, FORMAT, origin)
    platform = fields.choice("platform", PLATFORMS)
    if fields.get("gpus") is None:
        raise fields.wrong("gpus", "a list in square brackets")
    gpus = tuple(map(_parse_gpu, fields.tables("gpus", "GPU")))
    return Machine(platform, gpus, fields.flag("wsl"), fields.choices("problems", MACHINE_PROBLEMS))


def read_machine(path: Path) -> Machine:
    return parse_machine(read_json(path, "machine file"), f"The machine file {path}")
