"""Made-up machines: as records, as sysfs trees, and as the programs and libraries that a probe asks."""

import shlex

from ai_rocm.machine.model import Gpu
from support.results import run

GIB = 2**30
RX_7900_XTX = Gpu("AMD Radeon RX 7900 XTX", "1002", "744c", vram_bytes=24 * GIB)
RX_9070_XT = Gpu("AMD Radeon RX 9070 XT", "1002", "7550", vram_bytes=16 * GIB)
RX_6600 = Gpu("AMD Radeon RX 6600", "1002", "73ff", "c7", vram_bytes=8 * GIB)
RX_580 = Gpu("Radeon RX 580 Series", "1002", "67df", vram_bytes=8 * GIB)
VEGA_VII = Gpu("AMD Radeon VII", "1002", "66af", vram_bytes=16 * GIB)
RAPHAEL = Gpu("AMD Radeon(TM) Graphics", "1002", "164e", vram_bytes=GIB // 2)
STRIX_HALO = Gpu("AMD Radeon(TM) 8060S Graphics", "1002", "1586", vram_bytes=96 * GIB)
UNKNOWN = Gpu("AMD Radeon RX 9999", "1002", "7fff", vram_bytes=32 * GIB)
RTX_4090 = Gpu("NVIDIA GeForce RTX 4090", "10de", "2684", vram_bytes=24 * GIB)
IRIS = Gpu("Intel(R) Iris(R) Xe Graphics", "8086", "9a49", vram_bytes=64 * GIB)
ARC = Gpu("Intel(R) Arc(TM) A770 Graphics", "8086", "56a0", vram_bytes=16 * GIB)
REMOTE = Gpu("Microsoft Remote Display Adapter", None, None)


class LinuxRoot:
    """A folder laid out as the kernel lays out /sys, /proc and /dev."""

    def __init__(self, folder, kernel="6.14.0-33-generic"):
        self.folder = folder
        self._nodes = 0
        self.write("proc/sys/kernel/osrelease", kernel)
        self.node(simd_count=0, cpu_cores_count=16, vendor_id=0)

    def write(self, name, text=""):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
        return path

    def program(self, name, script):
        self.write(name, f"#!/bin/sh\n{script}").chmod(0o755)

    def node(self, **properties):
        lines = "\n".join(f"{key} {value}" for key, value in properties.items())
        self._nodes += 1
        return self.write(f"sys/class/kfd/kfd/topology/nodes/{self._nodes - 1}/properties", lines).parent

    def pci(self, bus, vendor, device, *, kind="030000", revision="c8", driver=None, memory=None):
        folder = f"sys/bus/pci/devices/0000:{bus:02x}:00.0"
        for name, value in {"class": kind, "vendor": vendor, "device": device, "revision": revision}.items():
            self.write(f"{folder}/{name}", f"0x{value}")
        if memory:
            self.write(f"{folder}/mem_info_vram_total", memory)
        if driver:
            (self.folder / folder / "driver").symlink_to(f"../../../bus/pci/drivers/{driver}")

    def kfd(self, bus, device, version, *, passed_in=True):
        minor = 127 + self._nodes
        if passed_in:
            self.write("dev/kfd")
            self.write(f"dev/dri/renderD{minor}")
        ids = {"vendor_id": 4098, "device_id": int(device, 16), "location_id": bus << 8, "domain": 0}
        return self.node(simd_count=192, gfx_target_version=version, drm_render_minor=minor, **ids)

    def card(self, bus, device, version, **pci):
        """An AMD card in working order."""
        self.pci(bus, "1002", device, driver="amdgpu", **pci)
        return self.kfd(bus, device, version)


def prints(text):
    """A shell script's line."""
    return f"printf '%s' {shlex.quote(text)}"


def compile_library(compiler, source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    run(compiler, "-shared", "-fPIC", "-x", "c", "-o", path, "-", input=source).ok()
