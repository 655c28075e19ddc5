"""HIP's device list, simulated from the JSON in STAND_IN_HIP_DEVICES."""

import functools
import json
import os
from pathlib import Path
from types import SimpleNamespace


@functools.cache
def _devices():
    """As in HIP on Windows: read once, masked without reordering, before unusable adapters are dropped."""
    mask = os.environ.get("HIP_VISIBLE_DEVICES") or os.environ.get("CUDA_VISIBLE_DEVICES")
    return [
        SimpleNamespace(
            gcnArchName=device["gfx"],
            name=device.get("name", f"Stand-in {device['gfx']}"),
            total_memory=device.get("total_memory", 16 * 2**30),
            pci_bus_id=device.get("pci_bus_id", position + 1),
        )
        for position, device in enumerate(json.loads(os.environ.get("STAND_IN_HIP_DEVICES", "[]")))
        if (not mask or str(position) in mask.split(",")) and device.get("usable", True)
    ]


def _load_kernels(index):
    target = get_device_properties(index).gcnArchName.partition(":")[0]
    if not (Path(__file__).with_name(".kpack") / f"torch_{target}.kpack").is_file():
        raise RuntimeError("HIP error: device kernel image is invalid (hipErrorInvalidImage)")


def device_count():
    return len(_devices())


def is_available():
    return device_count() > 0


def get_device_properties(device=0):
    if not is_available():
        raise RuntimeError("No HIP GPUs are available")
    if not 0 <= device < device_count():
        raise AssertionError("Invalid device id")
    return _devices()[device]


def get_device_name(device=0):
    return get_device_properties(device).name


def synchronize(device=0):
    get_device_properties(device)
