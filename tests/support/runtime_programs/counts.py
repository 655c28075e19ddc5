"""Our parameter counts and memory estimates, each beside what transformers, peft and torch really do."""

import json
import sys
import weakref

import peft
import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import ai_rocm
from ai_rocm.runtime.architectures import architectures

# No two sizes are equal, nor is one a default, so that a mix-up shows.
SIZES = {"hidden_size": 384, "num_hidden_layers": 5, "num_attention_heads": 64, "vocab_size": 1009}
TOKENS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
BIASES = ("attention_bias", "mlp_bias", "qkv_bias", "use_bias")


def configs(model_type):
    """As a config.json could be: with all that may be left out missing, then with each switch both ways."""
    least = {"model_type": model_type, **SIZES, **TOKENS}
    least["n_inner" if model_type == "gpt2" else "intermediate_size"] = 344
    yield least
    usual = transformers.AutoConfig.for_model(model_type).to_dict()
    sizes = {"num_key_value_heads": 4, "head_dim": 20, "num_experts": 7, "num_local_experts": 7}
    sizes |= {"num_experts_per_tok": 3, "moe_intermediate_size": 56, "shared_expert_intermediate_size": 88}
    sizes |= {"decoder_sparse_step": 2, "mlp_only_layers": [1, 2]}
    for on in (True, False):
        switches = {**sizes, **dict.fromkeys(BIASES, on), "tie_word_embeddings": not on}
        yield {**least, **{name: value for name, value in switches.items() if name in usual}}


def built(fields, **options):
    config = transformers.AutoConfig.for_model(**json.loads(json.dumps(fields)))
    return transformers.AutoModelForCausalLM.from_config(config, **options)


def with_lora(model, targets):
    return peft.get_peft_model(model, peft.LoraConfig(r=16, target_modules=targets))


def parameters():
    families = {name: list(configs(name)) for name in architectures()}
    text = families["gemma3_text"][0]
    images = {"hidden_size": 48, "intermediate_size": 100, "num_hidden_layers": 2, "image_size": 56}
    families["gemma3"] = [
        {"model_type": "gemma3", "text_config": text, "vision_config": {**images, **more}}
        for more in ({}, {"vision_use_head": False, "patch_size": 14})
    ]
    for name, family in families.items():
        for fields in family:
            with torch.device("meta"):
                model = built(fields)
            real = sum(weight.numel() for weight in model.parameters())
            yield name, ai_rocm.model_shape(fields).parameters, real
            yield f"{name}, as saved", ai_rocm.model_shape(model.config).parameters, real


def adapters():
    cases = [(name, ()) for name in ("llama", "gemma2", "phi3", "gpt2", "gpt_neox")]
    cases += [("llama", ("q_proj", "v_proj")), ("gpt2", ("c_proj",)), ("qwen3_moe", ("q_proj", "k_proj"))]
    for name, targets in cases:
        fields = list(configs(name))[1]
        with torch.device("meta"):
            model = with_lora(built(fields), list(targets) or "all-linear")
        ours = ai_rocm.estimate_memory(fields, ai_rocm.Job("lora", targets=targets)).trainable_parameters
        yield f"{name} {targets}", ours, model.get_nb_trainable_parameters()[0]


class LiveTensors(TorchDispatchMode):
    """The most bytes that tensors held at one time."""

    def __init__(self, weights):
        super().__init__()
        self.sizes, self.peak = {}, 0
        self.note(weights)

    def note(self, results):
        for storage in (leaf.untyped_storage() for leaf in tree_leaves(results) if torch.is_tensor(leaf)):
            if id(storage) not in self.sizes:
                self.sizes[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.sizes.pop, id(storage))
        self.peak = max(self.peak, sum(self.sizes.values()))

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.note(results := func(*args, **(kwargs or {})))
        return results


def peak(fields, job):
    attention = "sdpa" if job.fused_attention else "eager"
    model = built(fields, dtype=torch.bfloat16, attn_implementation=attention)
    tokens = torch.randint(3, 1000, (job.batch, job.length))
    if job.method == "inference":
        with LiveTensors(list(model.parameters())) as live:
            model.eval().generate(tokens[:, :-2], max_new_tokens=2)
        return live.peak
    if job.checkpointing:
        model.gradient_checkpointing_enable({"use_reentrant": False})
    model = (with_lora(model, "all-linear") if job.method == "lora" else model).train()
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad])
    with LiveTensors(list(model.parameters())) as live:
        for _ in range(2):
            model(tokens, labels=tokens, use_cache=False).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
    return live.peak


def peaks():
    fields = {"model_type": "llama", "hidden_size": 128, "num_hidden_layers": 8, "vocab_size": 2000}
    fields |= {"intermediate_size": 448, "num_attention_heads": 4, "num_key_value_heads": 2}
    job = ai_rocm.Job(length=256)
    for name, changes in {
        "inference": {},
        "inference, unfused attention": {"fused_attention": False},
        "lora": {"method": "lora"},
        "lora, no checkpointing": {"method": "lora", "checkpointing": False},
        "full": {"method": "full"},
        "full, no checkpointing, unfused": {
            "method": "full",
            "checkpointing": False,
            "fused_attention": False,
        },
    }.items():
        case = job._replace(**changes)
        yield name, ai_rocm.estimate_memory(fields, case).peak_bytes, peak(fields, case)


json.dump({name: list(globals()[name]()) for name in sys.argv[1:]}, sys.stdout)
