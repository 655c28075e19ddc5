"""Display adapters faked in Wine's registry, where SetupAPI finds them. They last as long as that `Wine`."""

from typing import NamedTuple

_SET = r"SYSTEM\CurrentControlSet"
_DISPLAY_CLASS = "{4d36e968-e325-11ce-bfc1-08002be10318}"
# Wine sets its display up for the first program that asks, and sweeps away other adapters' keys as it does.
_START_DISPLAY = (
    "import ctypes; ctypes.windll.user32.GetDesktopWindow(); ctypes.windll.user32.GetSystemMetrics(0)"
)


class Adapter(NamedTuple):
    name: str
    ids: str  # as in the device's instance id
    memory: int | bytes = 0
    driver: str = "32.0.31041.1004"
    service: str | None = "amdwddmg"  # None: no driver, so no class and no driver key either
    disabled: bool = False
    # Wine counts every device under Enum as present, so a removed card keeps only its driver's key.
    removed: bool = False


RX_7900_XTX = Adapter("AMD Radeon RX 7900 XTX", r"PCI\VEN_1002&DEV_744C&SUBSYS_0E3B1002&REV_C8", 24 * 2**30)
INTEGRATED = Adapter("AMD Radeon(TM) Graphics", r"PCI\VEN_1002&DEV_164E&SUBSYS_88771043&REV_C1", 2**29)
REMOVED = Adapter(
    "AMD Radeon AI PRO R9700", r"PCI\VEN_1002&DEV_7551&SUBSYS_00001002&REV_C0", 32 * 2**30, removed=True
)


def _keys(adapter, number):
    driver_key = rf"{_DISPLAY_CLASS}\{number:04}"
    device = {"DeviceDesc": adapter.name, "HardwareID": [adapter.ids], "ConfigFlags": int(adapter.disabled)}
    if adapter.ids.startswith("PCI"):
        device["CompatibleIDs"] = [r"PCI\CC_030000", r"PCI\CC_0300"]
    if adapter.service:
        device |= {
            "Class": "Display",
            "ClassGUID": _DISPLAY_CLASS,
            "Driver": driver_key,
            "Service": adapter.service,
        }
        yield (
            rf"{_SET}\Control\Class\{driver_key}",
            {
                "DriverDesc": adapter.name,
                "DriverVersion": adapter.driver,
                "MatchingDeviceId": adapter.ids,
                "HardwareInformation.qwMemorySize": adapter.memory,
            },
        )
    else:
        device["ClassGUID"] = "{00000000-0000-0000-0000-000000000000}"
    if not adapter.removed:
        yield rf"{_SET}\Enum\{adapter.ids}\6&2A7F19C4&0&{number:08}", device


def plug_in(wine, *adapters):
    """Call it once for each `Wine`, with all its adapters."""
    wine.python("-c", _START_DISPLAY).ok()
    wine.set_registry(
        {key: values for n, adapter in enumerate(adapters, 10) for key, values in _keys(adapter, n)}
    )
