"""The device to compute on, and readings from it."""

from __future__ import annotations

import gc
import sys
from typing import TYPE_CHECKING

from ai_rocm.errors import BadInput
from ai_rocm.runtime.backends import BackendName, Gpu, Usage, active
from ai_rocm.version import __version__

if TYPE_CHECKING:
    import torch

GIB = 1024**3
_PACKAGES = (
    "torch-directml",
    "torchvision",
    "torchaudio",
    "rocm",
    "triton",
    "triton-windows",
    "transformers",
    "diffusers",
    "accelerate",
    "peft",
    "bitsandbytes",
    "unsloth",
)


def _position(position: int | None) -> int:
    if position is None:
        return active().current()
    count = active().count()
    if position not in range(max(count, 1)):
        raise BadInput(
            f"There is no GPU at position {position!r}: this process sees {count}",
            hint="Positions start at 0. ai_rocm.gpus() lists them.",
        )
    return position


def backend() -> BackendName:
    """How torch computes here: "rocm", "cuda", "directml", "mps", "xpu" or "cpu"."""
    return active().name


def device(position: int | None = None) -> torch.device:
    """The GPU, or the CPU where there is none. `position` picks another of `gpus()`."""
    return active().device(_position(position))


def best_dtype(*, training: bool = False) -> torch.dtype:
    """The fastest safe type for weights. Never float16 for training, whose small updates it loses."""
    name = active().dtype_name(active().current())
    return getattr(active().torch, "float32" if training and name == "float16" else name)


def can_train() -> bool:
    """Whether there is a GPU to train on."""
    return active().count() > 0


def is_apple_silicon() -> bool:
    """Whether this is an Arm Python on a Mac."""
    import platform

    return platform.system() == "Darwin" and platform.machine() == "arm64"


def versions() -> dict[str, str | None]:
    """Of Python, torch, its HIP or CUDA, and the usual packages. None for what is not installed."""
    import importlib.metadata
    import importlib.util

    def installed(package: str) -> str | None:
        try:
            return importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            return None

    torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None
    return {
        "python": sys.version.split()[0],
        "ai-rocm": __version__,
        "torch": str(torch.__version__) if torch else None,
        "hip": torch.version.hip if torch else None,
        "cuda": torch.version.cuda if torch else None,
        **{package: installed(package) for package in _PACKAGES},
    }


def gpus() -> list[Gpu]:
    """The cards that this process can use, in torch's order."""
    return [active().gpu(position) for position in range(active().count())]


def usage(position: int | None = None) -> Usage:
    """Memory and load of one card, now."""
    return active().usage(_position(position))


def log_memory(label: str = "") -> str:
    """Log the current card's memory at level INFO, on the logger "ai_rocm". Returns the line."""
    import logging

    reading = usage()
    amounts = {
        "allocated": reading.allocated_bytes,
        "reserved": reading.reserved_bytes,
        "free": reading.free_bytes,
        "total": reading.total_bytes,
    }
    figures = [f"{amount / GIB:.2f} GiB {name}" for name, amount in amounts.items() if amount is not None]
    line = ": ".join(filter(None, [label, ", ".join(figures) or f"{backend()} gives no memory figures"]))
    logging.getLogger("ai_rocm").info("%s", line)
    return line


def clear_cache() -> None:
    """Give the memory of tensors that are no longer used back to the driver."""
    gc.collect()
    active().clear_cache()
