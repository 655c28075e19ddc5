"""Describing the machine that we run on. Each system's probe is imported only on that system."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from ai_rocm.errors import AiRocmError
from ai_rocm.layout import PLATFORMS
from ai_rocm.log import log
from ai_rocm.machine.gpus import target_in_doubt
from ai_rocm.machine.model import APPLE, Gpu, Machine

_POWERSHELL = "WindowsPowerShell/v1.0/powershell.exe"


def platform_of(system: str, processor: str, kernel: str = "") -> str:
    """From `uname`'s system, machine and version."""
    # Under Rosetta the processor claims to be Intel's, and only the kernel's version tells.
    if system == "Darwin" and (processor == "arm64" or "ARM64" in kernel):
        return "osx-arm64"
    if system == "Linux" and processor in ("x86_64", "aarch64", "arm64"):
        return "linux-64" if processor == "x86_64" else "linux-aarch64"
    raise AiRocmError(
        f"ai-rocm has no locks for {system} on {processor}",
        evidence=[f"It has them for {', '.join(PLATFORMS)}."],
        hint="You can still prepare an install for another machine, with --platform or --machine.",
    )


def current_platform() -> str:
    if sys.platform == "win32":
        # Windows on Arm runs x64 programs too.
        return "win-64"
    system = os.uname()
    return platform_of(system.sysname, system.machine, system.version)


def _from_windows(platform: str, gpus: list[Gpu] | None, system32: Path, problems: list[str]) -> Machine:
    """Finish the list of a Windows or a WSL host. With no list, CIM is asked."""
    if gpus is None:
        from ai_rocm.machine import cim

        gpus = cim.list_gpus(system32 / _POWERSHELL)
    if gpus is None:
        gpus, problems = [], [*problems, "probe-failed"]
    if any(map(target_in_doubt, gpus)):
        from ai_rocm.machine.driver_query import settle_targets

        gpus = settle_targets(gpus, system32)
    return Machine(platform, tuple(gpus), platform != "win-64", tuple(problems))


def _host_system32(root: Path) -> Path:
    """WSL puts Windows' folders on PATH unless told not to, wherever it mounts them."""
    on_path = (Path(entry) for entry in os.get_exec_path() if entry.rstrip("/").lower().endswith("/system32"))
    return next(
        (folder for folder in on_path if os.path.isfile(folder / _POWERSHELL)),
        root / "mnt/c/Windows/System32",
    )


def probe_linux(platform: str, root: Path = Path("/")) -> Machine:
    from ai_rocm.machine import linux

    has_dxg = os.path.exists(root / "dev/dxg")
    if has_dxg or "microsoft" in linux.read(root / "proc/sys/kernel/osrelease").lower():
        # WSL's own PCI bus shows only Microsoft's virtual adapter.
        return _from_windows(platform, None, _host_system32(root), [] if has_dxg else ["wsl-no-gpu"])
    return Machine(platform, tuple(linux.list_gpus(root)))


def probe() -> Machine:
    platform = current_platform()
    if sys.platform == "win32":
        from ai_rocm.machine import windows

        try:
            gpus = windows.list_gpus()
        except OSError as error:
            log(f"SetupAPI failed: {error}")
            gpus = []
        system32 = Path(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32")
        problems = ["smart-app-control"] if windows.smart_app_control_is_on() else []
        return _from_windows(platform, gpus or None, system32, problems)
    if platform == "osx-arm64":
        return Machine(platform, (Gpu("Apple silicon", APPLE, None),))
    return probe_linux(platform)
