"""Steering a model around the operations that are reported to fail on DirectML.

Each is replaced by plainer ones with the same result, and only while that model runs.
"""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

Operation = Callable[..., Any]


def _masked_fill(_: Operation, input: Any, mask: Any, value: Any) -> Any:
    """The most negative float overflows a uint8: microsoft/DirectML#702."""
    filler = torch.as_tensor(value, dtype=input.dtype).to(input.device)
    return torch.where(mask.to(torch.bool), filler, input)


def _masked_fill_in_place(original: Operation, input: Any, mask: Any, value: Any) -> Any:
    return input.copy_(_masked_fill(original, input, mask, value))


def _multiply(original: Operation, input: Any, other: Any, **options: Any) -> Any:
    """A number times a boolean silently gives a boolean: microsoft/DirectML#686."""
    if torch.is_tensor(input) and torch.is_tensor(other) and torch.bool in (input.dtype, other.dtype):
        common = torch.promote_types(input.dtype, other.dtype)
        input, other = input.to(common), other.to(common)
    return original(input, other, **options)


def _concatenate(original: Operation, tensors: Any, *rest: Any, **options: Any) -> Any:
    """An empty tensor, which a new cache holds, is a "bad parameter": microsoft/VibeVoice#49."""
    filled = [tensor for tensor in tensors if tensor.numel()]
    if filled and len(filled) < len(tensors):
        common = functools.reduce(torch.promote_types, (tensor.dtype for tensor in tensors))
        tensors = [tensor.to(common) for tensor in filled]
    return original(tensors, *rest, **options)


def _repeat_interleave(
    original: Operation, input: Any, repeats: Any = None, dim: Any = None, **options: Any
) -> Any:
    """Its fall-back to the CPU has crashed: microsoft/DirectML#449."""
    if not isinstance(repeats, int):
        return original(input, *([] if repeats is None else [repeats, dim]), **options)
    input, dim = (input.flatten(), 0) if dim is None else (input, dim % input.ndim)
    return (
        torch.stack([input] * repeats, dim + 1).flatten(dim, dim + 1) if repeats else input.narrow(dim, 0, 0)
    )


def _multinomial(original: Operation, input: Any, *rest: Any, **options: Any) -> Any:
    """torch.Generator rejects the device, so sampling is done where seeds work."""
    return original(input.cpu().float(), *rest, **options).to(input.device)


_REPLACEMENTS: dict[str, Operation] = {
    "masked_fill": _masked_fill,
    "masked_fill_": _masked_fill_in_place,
    "mul": _multiply,
    "mul_": _multiply,
    "cat": _concatenate,
    "concat": _concatenate,
    "repeat_interleave": _repeat_interleave,
    "multinomial": _multinomial,
}


class Workarounds(TorchFunctionMode):  # type: ignore[misc, unused-ignore]
    def __torch_function__(self, func: Operation, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        replacement = _REPLACEMENTS.get(getattr(func, "__name__", ""))
        return (functools.partial(replacement, func) if replacement else func)(*args, **(kwargs or {}))


def _ordinary(value: Any) -> Any:
    return value.clone() if torch.is_tensor(value) and value.is_inference() else value


def _run(method: Operation, /, *args: Any, **options: Any) -> Any:
    # Inference mode raises a version-counter error (microsoft/DirectML#602), so it becomes no_grad.
    gradients = torch.is_grad_enabled()
    with torch.inference_mode(False), torch.set_grad_enabled(gradients), Workarounds():
        return method(*map(_ordinary, args), **{name: _ordinary(value) for name, value in options.items()})


def prepare(model: Any) -> None:
    """Make a model that is already on the device run with the workarounds."""
    # Moving to this device copies each weight, which separates those that were shared.
    model.tie_weights()
    for name in ("forward", "generate"):
        method = getattr(model, name)
        setattr(model, name, functools.update_wrapper(functools.partial(_run, method), method))
    prompt = torch.ones(1, 2, dtype=torch.long).to(model.device)
    trial = {"attention_mask": prompt, "min_new_tokens": 2, "max_new_tokens": 2, "do_sample": False}
    try:
        model.generate(prompt, **trial)
    except (RuntimeError, UnicodeDecodeError) as error:  # Windows words its errors in its own code page.
        model.config.use_cache = model.generation_config.use_cache = False
        model.generate(prompt, **trial)
        warnings.warn(f"DirectML failed with the attention cache, so it is off: {error}", stacklevel=3)
