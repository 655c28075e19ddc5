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


def _with_targets(gpus: list[Gpu], system32: Path) -> tuple[Gpu, ...]:
    if not any(map(target_in_doubt, gpus)):
        return tuple(gpus)
    from ai_rocm.machine.driver_query import settle_targets

    return tuple(settle_targets(gpus, system32))


def _problems(found: dict[str, bool]) -> tuple[str, ...]:
    return tuple(code for code, is_present in found.items() if is_present)


def _host_system32(root: Path) -> Path:
    """WSL puts Windows' folders on PATH unless told not to, wherever it mounts them."""
    on_path = (Path(entry) for entry in os.get_exec_path() if entry.rstrip("/").lower().endswith("/system32"))
    return next(
        (folder for folder in on_path if os.path.isfile(folder / _POWERSHELL)),
        root / "mnt/c/Windows/System32",
    )


def _probe_wsl(platform: str, root: Path) -> Machine:
    """WSL's own PCI bus shows only Microsoft's virtual adapter."""
    from ai_rocm.machine.host_query import ask_cim, ask_dxcore

    system32, dxcore = _host_system32(root), root / "usr/lib/wsl/lib/libdxcore.so"
    gpus = ask_cim(system32 / _POWERSHELL)
    if gpus is None:
        # Containers are told to mount the library in /usr/lib.
        gpus = ask_dxcore(dxcore if os.path.exists(dxcore) else root / "usr/lib/libdxcore.so")
    problems = _problems({"probe-failed": gpus is None, "wsl-no-gpu": not os.path.exists(root / "dev/dxg")})
    return Machine(platform, _with_targets(gpus or [], system32), wsl=True, problems=problems)


def probe_linux(platform: str, root: Path = Path("/")) -> Machine:
    from ai_rocm.machine import linux

    if (
        os.path.exists(root / "dev/dxg")
        or "microsoft" in linux.read(root / "proc/sys/kernel/osrelease").lower()
    ):
        return _probe_wsl(platform, root)
    return Machine(platform, tuple(linux.list_gpus(root)))


if sys.platform == "win32":

    def probe() -> Machine:
        from ai_rocm.machine import windows

        system32 = Path(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32")
        gpus: list[Gpu] | None = None
        try:
            gpus = windows.list_gpus()
        except OSError as error:
            log(f"SetupAPI failed: {error}")
        if not gpus:
            from ai_rocm.machine.host_query import ask_cim

            gpus = ask_cim(system32 / _POWERSHELL) or gpus
        found = {"probe-failed": gpus is None, "smart-app-control": windows.smart_app_control_is_on()}
        return Machine("win-64", _with_targets(gpus or [], system32), problems=_problems(found))

else:

    def probe() -> Machine:
        platform = current_platform()
        if platform == "osx-arm64":
            return Machine(platform, (Gpu("Apple silicon", APPLE, None),))
        return probe_linux(platform)
