"""Windows' GPUs: the devices that SetupAPI says are present, each joined to its own registry key.

The registry alone would also list every card that was ever in the machine.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterator

from ai_rocm.machine.adapters import DISABLED, describe
from ai_rocm.machine.model import Gpu

assert sys.platform == "win32"

import winreg  # noqa: E402
from ctypes import wintypes  # noqa: E402

# {4d36e968-e325-11ce-bfc1-08002be10318}, as it lies in memory.
_DISPLAY_CLASS = bytes.fromhex("68e9364d25e3ce11bfc108002be10318")
_CONTROL = r"SYSTEM\CurrentControlSet\Control"
_PRESENT, _ALL_CLASSES = 0x2, 0x4
_DESCRIPTION, _HARDWARE_IDS, _COMPATIBLE_IDS, _SERVICE = 0x0, 0x1, 0x2, 0x4
_DRIVER_KEY, _CONFIG_FLAGS, _FRIENDLY_NAME, _BUS_NUMBER = 0x9, 0xA, 0xC, 0x15
_HAS_PROBLEM, _FLAG_DISABLED = 0x400, 0x1
_SEARCH_SYSTEM32 = 0x800
_BUFFER_BYTES = 8192


class _DeviceInfo(ctypes.Structure):
    _fields_ = (
        ("size", wintypes.DWORD),
        ("class_guid", ctypes.c_ubyte * 16),
        ("node", wintypes.DWORD),
        ("reserved", ctypes.c_void_p),
    )


def _library(name: str) -> ctypes.WinDLL:
    return ctypes.WinDLL(name, use_last_error=True, winmode=_SEARCH_SYSTEM32)


class _Device:
    def __init__(self, api: ctypes.WinDLL, devices: wintypes.HANDLE, info: _DeviceInfo) -> None:
        self._api, self._devices, self._info = api, devices, info

    def _property(self, which: int) -> bytes:
        buffer, size = ctypes.create_string_buffer(_BUFFER_BYTES), wintypes.DWORD()
        found = self._api.SetupDiGetDeviceRegistryPropertyW(
            self._devices, ctypes.byref(self._info), which, None, buffer, len(buffer), ctypes.byref(size)
        )
        return buffer.raw[: size.value] if found else b""

    def text(self, which: int) -> str:
        return self._property(which).decode("utf-16-le", "replace").replace("\0", " ").strip()

    def number(self, which: int) -> int | None:
        raw = self._property(which)
        return int.from_bytes(raw, "little") if raw else None

    def instance_id(self) -> str:
        buffer = ctypes.create_unicode_buffer(512)
        self._api.SetupDiGetDeviceInstanceIdW(
            self._devices, ctypes.byref(self._info), buffer, len(buffer), None
        )
        return buffer.value

    def problem_code(self) -> int:
        status, code = wintypes.ULONG(), wintypes.ULONG()
        _library("cfgmgr32.dll").CM_Get_DevNode_Status(
            ctypes.byref(status), ctypes.byref(code), self._info.node, 0
        )
        if status.value & _HAS_PROBLEM:
            return code.value
        # A card that is in use when it is disabled runs on until the next restart.
        return DISABLED if (self.number(_CONFIG_FLAGS) or 0) & _FLAG_DISABLED else 0


def _present(api: ctypes.WinDLL, guid: bytes | None, enumerator: str | None) -> Iterator[_Device]:
    api.SetupDiGetClassDevsW.restype = wintypes.HANDLE
    flags = _PRESENT if guid else _PRESENT | _ALL_CLASSES
    devices = wintypes.HANDLE(api.SetupDiGetClassDevsW(guid, enumerator, None, flags))
    if devices.value in (None, wintypes.HANDLE(-1).value):
        raise ctypes.WinError(ctypes.get_last_error())
    try:
        index = 0
        while api.SetupDiEnumDeviceInfo(
            devices, index, ctypes.byref(info := _DeviceInfo(ctypes.sizeof(_DeviceInfo)))
        ):
            yield _Device(api, devices, info)
            index += 1
    finally:
        api.SetupDiDestroyDeviceInfoList(devices)


def _registry(path: str, name: str) -> object:
    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, rf"{_CONTROL}\{path}") as key:
            return winreg.QueryValueEx(key, name)[0]
    except OSError:
        return None


def _memory(key: str) -> int | None:
    # The second value has 32 bits, so it ends at 4 GiB. Drivers write either as a number or as bytes.
    for name in ("HardwareInformation.qwMemorySize", "HardwareInformation.MemorySize"):
        value = _registry(key, name)
        if size := int.from_bytes(value[:8], "little") if isinstance(value, bytes) else value:
            return size if isinstance(size, int) else None
    return None


def _gpu(device: _Device) -> Gpu:
    key = rf"Class\{device.text(_DRIVER_KEY)}"
    version = _registry(key, "DriverVersion")
    return describe(
        device.instance_id(),
        device.text(_FRIENDLY_NAME) or device.text(_DESCRIPTION),
        service=device.text(_SERVICE),
        code=device.problem_code(),
        driver=version if isinstance(version, str) else None,
        vram_bytes=_memory(key),
        bus=device.number(_BUS_NUMBER),
    )


def list_gpus() -> list[Gpu]:
    """Raises OSError where SetupAPI fails."""
    api = _library("setupapi.dll")
    gpus = {device.instance_id().lower(): _gpu(device) for device in _present(api, _DISPLAY_CLASS, None)}
    # A card with no driver may have no class yet. Its PCI class code still says "display".
    for device in _present(api, None, "PCI"):
        if "CC_03" in f"{device.text(_HARDWARE_IDS)} {device.text(_COMPATIBLE_IDS)}".upper():
            gpus.setdefault(device.instance_id().lower(), _gpu(device))
    return list(gpus.values())


def smart_app_control_is_on() -> bool:
    return _registry(r"CI\Policy", "VerifiedAndReputablePolicyState") == 1
