"""A language model's dimensions and parameter count, from its config alone."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from ai_rocm.errors import BadInput
from ai_rocm.runtime.architectures import Architecture, Config, architectures, text_models
from ai_rocm.runtime.blocks import Blocks, Matrix

_QUANTIZED_BITS = {"fp8": 8, "fbgemm_fp8": 8, "mxfp4": 4}


# Fields that tell of experts, recurrent layers or tables beside the layers, which Llama's count would miss.
_UNLIKE_LLAMA = re.compile(
    r"expert|moe|ssm|mamba|linear_|lora_rank|conv_|block_types?|block_configs|hybrid|state_size|per_layer|lru_"
)
# Models with these activations have two matrices in a dense block, where Llama has three.
_UNGATED = ("relu", "relu2", "gelu", "gelu_new", "xielu")
_MIXERS = {
    **dict.fromkeys(
        ("full_attention", "sliding_attention", "chunked_attention", "attention", "*"), "attention"
    ),
    **dict.fromkeys(("linear_attention", "mamba", "m"), "recurrent"),
}
_FEED_FORWARDS = {
    **dict.fromkeys(("moe", "sparse", "e"), "experts"),
    **dict.fromkeys(("mlp", "dense", "-"), "dense"),
}


class ModelShape(NamedTuple):
    """Where `known` is false, the model was counted as if it were built like Llama."""

    model_type: str
    known: bool
    parameters: int
    hidden_size: int
    layers: int
    heads: int
    key_value_heads: int
    head_dim: int
    vocab_size: int
    feed_forward_size: int  # the width that one token passes through, over all its experts
    expert_parameters: int
    quantized_bits: int | None  # where the files are stored quantized
    matrices: tuple[Matrix, ...]  # the layers' linear modules, which can be quantized and adapted
    attention_size: int  # the numbers that the widest attention block computes for a token
    cached_size: int  # the numbers that all layers together keep of a token
    scan_size: int  # see Block.scan


def _listed(config: Config, name: str, kinds: Mapping[str, str]) -> Counter[str]:
    words = config.words(name)
    if not set(words) <= kinds.keys():
        raise config.wrong(name, "only kinds of layer that ai-rocm knows")
    return Counter(kinds[word] for word in words)


def _expert_layers(config: Config, layers: int) -> int:
    if not config.number("num_experts", 0):
        return 0
    if listed := _listed(config, "mlp_layer_types", _FEED_FORWARDS):
        return listed["experts"]
    step = config.number("decoder_sparse_step", 1)
    dense = [n for n in config.numbers("mlp_only_layers") if 0 <= n < layers and (n + 1) % step == 0]
    return max(layers // step - len(dense) - config.number("first_k_dense_replace", 0), 0)


def _layout(family: Architecture, config: Config) -> tuple[int, Counter[str]]:
    """The number of layers, and of each kind of block in them."""
    if family.one_block_a_layer:
        if not (kinds := _listed(config, "layers_block_type", _MIXERS | _FEED_FORWARDS)):
            raise config.wrong("layers_block_type", "the kind of each layer")
        return kinds.total(), kinds
    layers = attending = config.number("num_hidden_layers")
    if family.delta_net:
        listed = _listed(config, "layer_types", _MIXERS)
        attending = listed["attention"] if listed else layers // config.number("full_attention_interval", 4)
    experts = _expert_layers(config, layers)
    kinds = Counter(
        attention=attending, recurrent=layers - attending, experts=experts, dense=layers - experts
    )
    return layers, +kinds  # Without the kinds that no layer has.


def _refuse_the_unlike(model_type: str, config: Config, origin: str) -> None:
    """A model that we do not know is counted like Llama, unless its config shows that to be far off."""
    if config.flag("is_encoder_decoder"):
        raise BadInput(
            f"{origin} is of an encoder-decoder model", hint="Estimates are for decoders like Llama."
        )
    signs = [name for name in config.names_in_use() if _UNLIKE_LLAMA.search(name)]
    signs += {f"{word} layers" for word in config.words("layer_types") if _MIXERS.get(word) != "attention"}
    if signs:
        raise BadInput(
            f"ai-rocm cannot count the architecture {model_type or 'unnamed'!r}",
            evidence=[f"it is not built like Llama: its config has {', '.join(sorted(signs)[:4])}"],
            hint="The size of its weight files is the least memory that it needs.",
        )


def _decoder(model_type: str, fields: Mapping[str, Any], origin: str) -> ModelShape:
    family = architectures().get(model_type, Architecture())
    config = Config(fields, family.defaults, origin)
    if not (known := model_type in architectures()):
        _refuse_the_unlike(model_type, config, origin)
        if config.text("hidden_act") in _UNGATED:
            family = Architecture(up=("up_proj",), gated=False)
    parts = Blocks(family, config)
    layers, counts = _layout(family, config)
    makers = {
        "attention": parts.attention,
        "recurrent": parts.delta_net if family.delta_net else parts.mamba,
        "dense": parts.feed_forward,
        "experts": parts.experts,
    }
    blocks = {kind: makers[kind]() for kind in makers if kind in counts}

    def widest(*kinds: str) -> int:
        return max((blocks[kind].width for kind in kinds if kind in blocks), default=0)

    hidden, vocab = parts.hidden, config.number("vocab_size")
    tied = family.can_tie and config.flag("tie_word_embeddings")
    embeddings = vocab * (hidden * (1 if tied else 2) + parts.biased("head"))
    if family.learned_positions:
        embeddings += config.number("max_position_embeddings") * hidden
    norms = (layers * family.norms + 1) * hidden * (1 + parts.biased("norm"))
    in_blocks = sum(block.parameters * counts[kind] for kind, block in blocks.items())
    return ModelShape(
        model_type=model_type,
        known=known,
        parameters=embeddings + norms + in_blocks,
        hidden_size=hidden,
        layers=layers,
        heads=parts.heads,
        key_value_heads=parts.key_value_heads,
        head_dim=parts.head_dim,
        vocab_size=vocab,
        feed_forward_size=widest("experts") or widest("dense"),
        expert_parameters=sum(block.experts * counts[kind] for kind, block in blocks.items()),
        quantized_bits=None,
        matrices=tuple(
            matrix._replace(copies=counts[kind])
            for kind, block in blocks.items()
            for matrix in block.matrices
        ),
        attention_size=widest("attention", "recurrent"),
        cached_size=sum(block.cached * counts[kind] for kind, block in blocks.items()),
        scan_size=max(block.scan for block in blocks.values()),
    )


def _siglip_parameters(fields: Mapping[str, Any], text_size: int, origin: str) -> int:
    """Gemma 3's image encoder and its projector, which are loaded with the text model."""
    config = Config(fields, {"vision_use_head": True}, origin)
    hidden, width = config.number("hidden_size", 768), config.number("intermediate_size", 3072)
    patch = config.number("patch_size", 16)
    patches = (config.number("image_size", 224) // patch) ** 2
    embeddings = (config.number("num_channels", 3) * patch**2 + 1 + patches) * hidden
    norm = 2 * hidden
    layer = 4 * (hidden + 1) * hidden + (hidden + 1) * width + (width + 1) * hidden + 2 * norm
    pooling = config.flag("vision_use_head") * (layer - norm + hidden)
    projector = hidden * (text_size + 1)
    return embeddings + config.number("num_hidden_layers", 12) * layer + norm + pooling + projector


def _quantized_bits(quantization: Config) -> int | None:
    if quantization.flag("load_in_4bit") or quantization.flag("load_in_8bit"):
        return 4 if quantization.flag("load_in_4bit") else 8
    if bits := quantization.number("bits", 0):
        return 4 if bits <= 4 else 8
    return _QUANTIZED_BITS.get(quantization.text("quant_method"))


def shape_from_config(fields: Mapping[str, Any], origin: str) -> ModelShape:
    """`origin` starts the errors, as in "The config of gpt2"."""
    config = Config(fields, {}, origin)
    model_type = config.text("model_type")
    if model_type == "gemma3":
        shape = _decoder("gemma3_text", config.section("text_config"), origin)
        images = _siglip_parameters(config.section("vision_config"), shape.hidden_size, origin)
        shape = shape._replace(parameters=shape.parameters + images)
    elif model_type in text_models():
        shape = _decoder(text_models()[model_type], config.section("text_config") or fields, origin)
    elif text := config.section("text_config"):
        shape = _decoder(Config(text, {}, origin).text("model_type"), text, origin)._replace(known=False)
    else:
        shape = _decoder(model_type, fields, origin)
    bits = _quantized_bits(Config(config.section("quantization_config"), {}, origin))
    return shape._replace(model_type=model_type or "unnamed", quantized_bits=bits)
