"""Linux's GPUs: the PCI bus in sysfs, joined to what the compute driver (KFD) says of each."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from ai_rocm.machine.gpus import name_from_ids
from ai_rocm.machine.model import AMD, NVIDIA, Gpu, printable

_DISPLAY_CLASS, _ACCELERATOR_CLASS = "0x03", "0x12"
_VM_DRIVERS = ("vfio-pci", "pci-stub", "pciback")
_ADDRESS = re.compile(r"([0-9a-f]+):([0-9a-f]{2}):([0-9a-f]{2})\.[0-7]")

Slot = tuple[int, int, int]  # PCI domain, bus and device


class _Node(NamedTuple):
    """A GPU in KFD's topology."""

    device_id: str
    gfx: str | None
    render_minor: int
    vram_bytes: int | None


def read(path: Path) -> str:
    """Empty where the file is absent, or barred as in a container."""
    try:
        return path.read_bytes().decode(errors="replace").strip()
    except OSError:
        return ""


def _entries(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder), key=lambda name: (len(name), name))
    except OSError:
        return []


def _properties(folder: Path) -> dict[str, int]:
    return {
        key: int(value) for key, value in re.findall(r"(?m)^(\w+) ([0-9]+)$", read(folder / "properties"))
    }


def _target(version: int) -> str | None:
    """90010 is gfx90a: the last two of its three decimal parts are printed in hex."""
    return f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}" if version else None


def _kfd_nodes(root: Path) -> dict[Slot, _Node]:
    folder = root / "sys/class/kfd/kfd/topology/nodes"
    nodes: dict[Slot, _Node] = {}
    for name in _entries(folder):
        facts = _properties(folder / name)
        if facts.get("simd_count") and facts.get("vendor_id") == int(AMD, 16):
            location = facts.get("location_id", 0)
            node = _Node(
                f"{facts.get('device_id', 0):04x}",
                _target(facts.get("gfx_target_version", 0)),
                facts.get("drm_render_minor", 0),
                _properties(folder / name / "mem_banks/0").get("size_in_bytes"),
            )
            # A partitioned card has several nodes in one slot.
            nodes.setdefault((facts.get("domain", 0), location >> 8, location >> 3 & 0x1F), node)
    return nodes


def _in_container(root: Path) -> bool:
    marks = (
        ".dockerenv",
        "run/.containerenv",
        "run/systemd/container",
        ".singularity.d",
        "run/secrets/kubernetes.io",
    )
    return any(os.path.exists(root / mark) for mark in marks)


def _amd_problem(root: Path, node: _Node | None) -> str | None:
    devices = [root / "dev/kfd", root / f"dev/dri/renderD{node.render_minor}"] if node else []
    if not devices or not all(map(os.path.exists, devices)):
        return "not-passed-in" if _in_container(root) else "kfd-missing"
    # Access, not group names: in a container only the group's number counts.
    return None if all(os.access(device, os.R_OK | os.W_OK) for device in devices) else "kfd-no-access"


def _problem(root: Path, vendor: str, module: str, node: _Node | None) -> str | None:
    if module in _VM_DRIVERS:
        return "reserved-for-vm"
    if vendor == AMD:
        return _amd_problem(root, node) if module == "amdgpu" or node else "driver-missing"
    if vendor == NVIDIA and module != "nvidia":
        return "driver-missing"
    if vendor == NVIDIA and _in_container(root) and not os.path.exists(root / "dev/nvidiactl"):
        return "not-passed-in"
    return None


def _driver_version(root: Path, module: str) -> str | None:
    """A driver that came with the kernel has the kernel's version, less any suffix that its builder chose."""
    version = read(root / "sys/module" / module / "version") or read(root / "proc/sys/kernel/osrelease")
    found = re.match(r"[0-9]+(\.[0-9]+)*", version)
    return found[0] if found and module and module not in _VM_DRIVERS else None


def _name(root: Path, gpu: Gpu, address: str) -> str:
    if gpu.vendor_id == AMD:
        listed = rf"(?im)^{gpu.device_id},\s*{gpu.revision},\s*(.+)$"
        if found := re.search(listed, read(root / "usr/share/libdrm/amdgpu.ids")):
            return printable(found[1])
    if found := re.search(r"Model:\s*(.+)", read(root / "proc/driver/nvidia/gpus" / address / "information")):
        return printable(found[1])
    return name_from_ids(gpu)


def _hex(path: Path) -> str | None:
    found = re.fullmatch(r"0x([0-9a-f]{2,4})", read(path))
    return found[1] if found else None


def _pci_gpu(root: Path, folder: Path, bus: int, node: _Node | None) -> Gpu:
    vendor = _hex(folder / "vendor")
    module = os.path.basename(os.readlink(folder / "driver")) if os.path.islink(folder / "driver") else ""
    memory = read(folder / "mem_info_vram_total")
    vram_from_kfd = node.vram_bytes if node else None
    gpu = Gpu(
        name="",
        vendor_id=vendor,
        device_id=_hex(folder / "device"),
        revision=_hex(folder / "revision"),
        driver=_driver_version(root, module),
        vram_bytes=int(memory) if memory.isdecimal() else vram_from_kfd,
        gfx=node.gfx if node else None,
        bus=bus,
        problem=_problem(root, vendor or "", module, node),
    )
    return gpu._replace(name=_name(root, gpu, folder.name))


def list_gpus(root: Path) -> list[Gpu]:
    nodes = _kfd_nodes(root)
    devices = root / "sys/bus/pci/devices"
    gpus = []
    for name in _entries(devices):
        kind = read(devices / name / "class")[:4]
        wanted = kind == _DISPLAY_CLASS or (
            kind == _ACCELERATOR_CLASS and _hex(devices / name / "vendor") == AMD
        )
        if wanted and (address := _ADDRESS.fullmatch(name)):
            domain, bus, device = (int(part, 16) for part in address.groups())
            gpus.append(_pci_gpu(root, devices / name, bus, nodes.pop((domain, bus, device), None)))
    # Some sandboxes show KFD and hide the PCI bus.
    for (_, bus, _), node in nodes.items():
        gpu = Gpu(
            "", AMD, node.device_id, None, _driver_version(root, "amdgpu"), node.vram_bytes, node.gfx, bus
        )
        gpus.append(gpu._replace(name=_name(root, gpu, ""), problem=_amd_problem(root, node)))
    return gpus
