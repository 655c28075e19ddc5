"""A machine's description, as a probe finds it and as a machine file holds it."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ai_rocm.errors import BadInput
from ai_rocm.files import check_format, read_json
from ai_rocm.layout import PLATFORMS

FORMAT = 1
AMD, NVIDIA, INTEL, APPLE = "1002", "10de", "8086", "106b"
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


class _Fields:
    """One JSON object of a machine file, whose errors say where they are."""

    def __init__(self, entry: object, origin: str, place: str = "") -> None:
        self._origin, self._place = origin, place
        if not isinstance(entry, Mapping):
            raise self.bad(f"expected an object in braces, not {entry!r:.60}")
        self._values = {str(key).strip().lower(): value for key, value in entry.items()}

    def bad(self, problem: str) -> BadInput:
        return BadInput(
            f"{self._origin} does not describe a machine",
            evidence=[self._place + problem],
            hint="Correct that field, or write the file anew with `ai-rocm detect --save FILE`.",
        )

    def wrong(self, key: str, wanted: str) -> BadInput:
        found = f"not {self._values[key]!r:.60}" if key in self._values else "but it is missing"
        return self.bad(f'"{key}" must be {wanted}, {found}')

    def get(self, key: str) -> Any:
        value = self._values.get(key)
        return value.strip() or None if isinstance(value, str) else value

    def text(self, key: str) -> str | None:
        value = self.get(key)
        if value is not None and not isinstance(value, str):
            raise self.wrong(key, "text in quotes")
        return value and printable(value)

    def one_of(self, key: str, allowed: Collection[str]) -> str:
        value = (self.text(key) or "").lower()
        if value not in allowed:
            raise self.wrong(key, f"one of {', '.join(allowed)}")
        return value

    def hex(self, key: str, digits: int, *, required: bool = False) -> str | None:
        value = self.get(key)
        if value is None and (key in self._values or not required):
            return None
        # A bare number is refused: 7550 could be hex without its quotes, or decimal.
        found = isinstance(value, str) and re.fullmatch(rf"(?:0x)?([0-9a-f]{{1,{digits}}})", value.lower())
        if not found:
            raise self.wrong(key, f"{digits} hex digits in quotes, or null")
        return found[1].zfill(digits)

    def count(self, key: str) -> int | None:
        if (value := self.get(key)) is None:
            return None
        if not re.fullmatch(r"[0-9]{1,16}", digits := str(value).removesuffix(".0")):
            raise self.wrong(key, "a whole number")
        return int(digits)

    def flag(self, key: str) -> bool:
        value = str(self.get(key)).lower()
        if value not in ("true", "false", "none"):
            raise self.wrong(key, "true or false")
        return value == "true"


def printable(text: str) -> str:
    """A name from a file or a driver, on one line and without the codes that steer a terminal."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


def _parse_gpu(fields: _Fields) -> Gpu:
    gfx = fields.text("gfx")
    if gfx and not TARGET.fullmatch(gfx.lower()):
        raise fields.wrong("gfx", "a target such as gfx1100")
    return Gpu(
        name=fields.text("name") or "Unnamed GPU",
        vendor_id=fields.hex("vendor_id", 4, required=True),
        device_id=fields.hex("device_id", 4, required=True),
        revision=fields.hex("revision", 2),
        driver=fields.text("driver") or None,
        vram_bytes=fields.count("vram_bytes"),
        gfx=gfx.lower() if gfx else None,
        bus=fields.count("bus"),
        problem=fields.one_of("problem", GPU_PROBLEMS) if fields.get("problem") else None,
    )


def parse_machine(document: Mapping[str, Any], origin: str) -> Machine:
    """`origin` starts each error, as in "The machine file x.json". `detect --json` output also serves."""
    fields = _Fields(document, origin)
    if fields.get("gpus") is None and isinstance(fields.get("machine"), Mapping):
        fields = _Fields(fields.get("machine"), origin)
    check_format({"format": fields.get("format")}, FORMAT, origin)
    platform = fields.one_of("platform", PLATFORMS)
    if not isinstance(entries := fields.get("gpus"), list):
        raise fields.wrong("gpus", "a list in square brackets")
    if not isinstance(listed := fields.get("problems") or [], list):
        raise fields.wrong("problems", "a list in square brackets")
    problems = tuple(str(problem).strip().lower() for problem in listed)
    if not set(problems) <= set(MACHINE_PROBLEMS):
        raise fields.wrong("problems", f"some of {', '.join(MACHINE_PROBLEMS)}")
    gpus = (_parse_gpu(_Fields(entry, origin, f"GPU {number}: ")) for number, entry in enumerate(entries, 1))
    return Machine(platform, tuple(gpus), fields.flag("wsl"), problems)


def read_machine(path: Path) -> Machine:
    return parse_machine(read_json(path, "machine file"), f"The machine file {path}")
