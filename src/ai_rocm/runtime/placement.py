"""Where transformers puts a model's modules, and noticing those that missed the GPU."""

from __future__ import annotations

from typing import Any

from ai_rocm.errors import AiRocmError
from ai_rocm.runtime.backends import active

_OFF_THE_GPU = {"cpu": "cpu", "disk": "disk", "meta": "disk"}


def device_map() -> str | dict[str, Any]:
    """For `from_pretrained(device_map=...)`: "sequential" for one card, "balanced" for several."""
    backend = active()
    if backend.name in ("cpu", "directml"):
        # accelerate cannot measure DirectML's cards, and would put everything on the CPU.
        return {"": backend.device(backend.current())}
    return "balanced" if backend.count() > 1 else "sequential"


def offloaded_modules(model: Any) -> dict[str, str]:
    """Names of the modules that are on "cpu" or "disk". Empty where there is no GPU to be on."""
    places = getattr(model, "hf_device_map", None) or {
        name.rpartition(".")[0]: weight.device for name, weight in model.named_parameters()
    }
    kinds = {name: _OFF_THE_GPU.get(str(place).partition(":")[0]) for name, place in places.items()}
    return {name: kind for name, kind in kinds.items() if kind and kind != active().name}


def raise_if_offloaded(model: Any) -> None:
    """AiRocmError if any module missed the GPU, which makes a model slow and usually untrainable."""
    if offloaded := offloaded_modules(model):
        lines = [f"{name or 'the whole model'}: on {place}" for name, place in offloaded.items()]
        raise AiRocmError(
            "The model is not wholly on the GPU",
            evidence=lines if len(lines) <= 6 else [*lines[:5], f"and {len(lines) - 5} more"],
            hint="Close other programs, or ask `ai-rocm estimate` what to change.",
        )
