"""Loading a Hugging Face language model onto whichever device there is."""

from __future__ import annotations

import importlib.util
import os
from typing import TYPE_CHECKING, Any

from ai_rocm.errors import BadInput
from ai_rocm.runtime.architectures import OVERFLOW_FLOAT16
from ai_rocm.runtime.backends import active, require
from ai_rocm.runtime.devices import best_dtype, device

if TYPE_CHECKING:
    import torch
    from transformers import PreTrainedTokenizerBase

_HUB_OPTIONS = ("revision", "token", "cache_dir", "local_files_only", "trust_remote_code", "subfolder")


def _for_directml(options: dict[str, Any], config: Any, dtype: Any) -> None:
    if dtype not in (active().torch.float16, active().torch.float32):
        raise BadInput(f"DirectML cannot compute in {dtype}", hint="Use torch.float16 or torch.float32.")
    if options.get("quantization_config") or getattr(config, "quantization_config", None):
        raise BadInput("DirectML cannot run quantized models", hint="Choose a smaller 16-bit model.")
    # The weights are converted on the CPU, and attention is spelled out where the workarounds see it.
    options.pop("device_map", None)
    options.setdefault("attn_implementation", "eager")


def load_causal_lm(
    name: str | os.PathLike[str], *, dtype: torch.dtype | None = None, **options: Any
) -> tuple[Any, PreTrainedTokenizerBase]:
    """The model, on `device()` and ready to generate, and its tokenizer.

    `name` is a hub name or a folder. `options` go to transformers' `from_pretrained`.
    """
    backend = active()
    transformers = require("transformers", "Add it with `ai-rocm install --with llm`.")
    name = os.path.expanduser(name)
    hub = {key: options[key] for key in _HUB_OPTIONS if key in options}
    config = options.get("config") or transformers.AutoConfig.from_pretrained(name, **hub)
    if dtype is None:
        dtype = best_dtype()
        if dtype == backend.torch.float16 and config.model_type in OVERFLOW_FLOAT16:
            dtype = backend.torch.float32
    if backend.name == "directml":
        _for_directml(options, config, dtype)
    elif backend.name != "cpu" and importlib.util.find_spec("accelerate"):
        # Straight to the card, with no whole copy in RAM.
        options.setdefault("device_map", {"": device()})
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **hub)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype, **options)
    if not options.get("device_map"):
        model.to(device())
    # A batch of prompts needs padding, and on the left, so that each one continues from its own end.
    tokenizer.padding_side = "left"
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    if model.generation_config.pad_token_id is None:
        model.generation_config.pad_token_id = tokenizer.pad_token_id
    if backend.name == "directml":
        from ai_rocm.runtime import directml

        directml.prepare(model)
    return model, tokenizer
