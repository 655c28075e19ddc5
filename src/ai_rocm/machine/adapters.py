"""From what Windows says of a display adapter, by whichever route, to a GPU."""

from __future__ import annotations

import re

from ai_rocm.machine.gpus import is_real, name_from_ids
from ai_rocm.machine.model import QUALCOMM, Gpu, printable

DISABLED = 22
# Device Manager's codes. Any other means that the driver is there and does not work.
_PROBLEMS = {
    0: None,
    1: "driver-missing",
    14: "restart-needed",
    DISABLED: "device-disabled",
    28: "driver-missing",
    29: "device-disabled",
}
# Windows' stand-in driver keeps the card's ids, under a name that is translated.
_BASIC_DRIVER = "basicdisplay"


def _part(pattern: str, instance_id: str) -> str | None:
    found = re.search(pattern, instance_id.lower())
    return found[1] if found else None


def describe(
    instance_id: str,
    name: str,
    *,
    service: str | None,
    code: int,
    driver: str | None,
    vram_bytes: int | None,
    bus: int | None = None,
) -> Gpu:
    """`service` is the driver's own name: empty if there is no driver, None if we could not ask."""
    vendor = _part(r"^pci\\ven_([0-9a-f]{4})", instance_id)
    if vendor is None:
        # Qualcomm's GPU hangs on ACPI. Anything else off the PCI bus is a virtual display.
        is_qualcomm = _part(r"^acpi\\(?:ven_)?(qcom)", instance_id)
        return Gpu(printable(name) or "Virtual display", QUALCOMM if is_qualcomm else None, None)
    device, revision = _part(r"&dev_([0-9a-f]{4})", instance_id), _part(r"&rev_([0-9a-f]{2})", instance_id)
    gpu = Gpu(
        printable(name) or "Display adapter", vendor, device, revision, driver, vram_bytes or None, bus=bus
    )
    if not is_real(gpu):
        return gpu
    problem = _PROBLEMS.get(code, "driver-failed")
    if problem == "driver-missing" or (service is not None and service.lower() in ("", _BASIC_DRIVER)):
        problem = problem if problem == "device-disabled" else "driver-missing"
        return gpu._replace(name=name_from_ids(gpu), driver=None, vram_bytes=None, problem=problem)
    return gpu._replace(problem=problem)
