"""load_causal_lm on the CPU, and on a CPU that has the faults reported for DirectML."""

import copy
import importlib.machinery
import json
import sys
import tempfile
import types
import warnings

import torch
import transformers
from torch.overrides import TorchFunctionMode

import ai_rocm
from ai_rocm.runtime import backends, directml


class ReportedFaults(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        name = getattr(func, "__name__", "")
        tensors = [argument for argument in args if torch.is_tensor(argument)]
        if name in ("linear", "addmm") and tensors[0].dtype == torch.bfloat16:
            raise RuntimeError("bfloat16")
        if name in ("linear", "addmm") and torch.is_inference_mode_enabled():
            raise RuntimeError("inference_mode")
        if name in ("masked_fill", "masked_fill_", "repeat_interleave"):
            raise RuntimeError(name)
        if name == "cat" and not all(tensor.numel() for tensor in args[0]):
            raise RuntimeError("cat")
        if name in ("mul", "mul_") and torch.bool in {t.dtype for t in tensors} != {torch.bool}:
            raise RuntimeError("mul")
        return func(*args, **(kwargs or {}))


def pretend_directml():
    module = sys.modules["torch_directml"] = types.ModuleType("torch_directml")
    module.__spec__ = importlib.machinery.ModuleSpec("torch_directml", None)
    module.device_count, module.default_device = lambda: 1, lambda: 0
    module.device = lambda index: torch.device("cpu")
    backends.active.cache_clear()


def outcome(action, *args, **options):
    try:
        return action(*args, **options)
    except (RuntimeError, ai_rocm.BadInput) as error:
        return f"failed: {error}"


def written(model, tokenizer, **options):
    inputs = tokenizer(["One, two, three, four,", "Paris is"], padding=True, return_tensors="pt")
    torch.manual_seed(0)
    output = model.generate(**inputs.to(model.device), max_new_tokens=4, **options)
    return tokenizer.batch_decode(output, skip_special_tokens=True)


def operations():
    """For each: whether it fails as it is, and whether the workaround gives exactly the CPU's result."""
    numbers, lowest = torch.randn(2, 3), torch.finfo(torch.float32).min
    mask = torch.tensor([True, False, True])
    cases = {
        "masked_fill": lambda: numbers.masked_fill(mask, lowest),
        "masked_fill_": lambda: numbers.clone().masked_fill_(mask, -torch.inf),
        "masked_fill of integers": lambda: torch.masked_fill(torch.arange(3), mask, value=7),
        "times": lambda: mask * numbers.half(),
        "times in place": lambda: numbers.clone().__imul__(mask),
        "cat": lambda: torch.cat([torch.tensor([]), numbers.half()], dim=-2),
        "repeat_interleave": lambda: numbers.repeat_interleave(3, dim=-1),
        "repeat_interleave, flat": lambda: torch.repeat_interleave(numbers, 2),
    }
    for name, case in cases.items():
        with ReportedFaults():
            bare = outcome(case)
            with directml.Workarounds():
                mended = case()
        yield name, [isinstance(bare, str), mended.dtype == case().dtype and torch.equal(mended, case())]


def tiny_llama(folder, tokenizer):
    """Random weights, saved in bfloat16 as most models are."""
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "vocab_size": len(tokenizer)}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=4, num_key_value_heads=2)
    transformers.LlamaForCausalLM(config).bfloat16().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def without_a_working_cache(folder):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)

    def refuse(module, args, options):
        if options.get("use_cache"):
            raise RuntimeError("The parameter is incorrect")

    model.model.register_forward_pre_hook(refuse, with_kwargs=True)
    with warnings.catch_warnings(record=True) as caught:
        directml.prepare(model)
    return model, [str(warning.message) for warning in caught]


def main(name, folder):
    model, tokenizer = ai_rocm.load_causal_lm(name)
    plain, _ = ai_rocm.load_causal_lm(tiny_llama(folder, tokenizer))
    sampling = {"do_sample": True, "num_return_sequences": 2}
    found = {
        "versions": ai_rocm.versions(),
        "device": [ai_rocm.backend(), str(model.device), str(model.dtype), ai_rocm.can_train()],
        "offloaded": ai_rocm.offloaded_modules(model),
        "size": [ai_rocm.model_size(name), 2 * model.num_parameters()],
        "text": written(model, tokenizer),
        "llama": [written(plain, tokenizer), written(plain, tokenizer, **sampling)],
        "operations": dict(operations()),
    }
    pretend_directml()
    model, _ = ai_rocm.load_causal_lm(name, dtype=torch.float32)
    llama, _ = ai_rocm.load_causal_lm(folder, dtype=torch.float32)
    half, _ = ai_rocm.load_causal_lm(folder)
    cacheless, warned = without_a_working_cache(folder)
    tokens = torch.arange(5)[None]
    with ReportedFaults():
        llama(tokens, labels=tokens).loss.backward()
        found["unmended"] = outcome(written, plain, tokenizer)
        with torch.inference_mode():
            found["directml"] = {
                "backend": ai_rocm.backend(),
                "text": written(model, tokenizer),
                "llama": [written(llama, tokenizer), written(llama, tokenizer, **sampling)],
                "half": [str(half.dtype), half.generation_config.use_cache, len(written(half, tokenizer))],
                "cacheless": [written(cacheless, tokenizer), warned],
                "gradient": float(llama.lm_head.weight.grad.abs().sum()),
                "bfloat16": outcome(ai_rocm.load_causal_lm, folder, dtype=torch.bfloat16),
            }
    llama.zero_grad()
    twin = copy.deepcopy(llama)
    twin.lm_head.weight.data.zero_()
    found["copy_is_separate"] = not twin(tokens).logits.any() and bool(llama(tokens).logits.any())
    return found


with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
    json.dump(main(sys.argv[1], scratch), sys.stdout)
