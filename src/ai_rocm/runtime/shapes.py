"""A language model's dimensions and parameter count, from its config alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ai_rocm.errors import BadInput
from ai_rocm.runtime.architectures import Architecture, Config, architectures

_QUANTIZED_BITS = {"fp8": 8, "fbgemm_fp8": 8, "mxfp4": 4}


class Matrix(NamedTuple):
    name: str
    inputs: int
    outputs: int
    copies: int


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


def _side_by_side(names: Sequence[str], inputs: int, widths: Sequence[int], copies: int) -> list[Matrix]:
    outputs = widths if len(names) > 1 else [sum(widths)]
    return [Matrix(name, inputs, width, copies) for name, width in zip(names, outputs, strict=True)]


def _feed_forward(family: Architecture, hidden: int, width: int, copies: int) -> list[Matrix]:
    if not (width and copies):
        return []
    up = _side_by_side(family.up, hidden, [width] * (1 + family.gated), copies)
    return [*up, Matrix(family.down, width, hidden, copies)]


def _count(matrices: Sequence[Matrix], bias: bool) -> int:
    return sum((matrix.inputs + bias) * matrix.outputs * matrix.copies for matrix in matrices)


def _expert_layers(config: Config, layers: int) -> int:
    if not config.number("num_experts", 0):
        return 0
    step = config.number("decoder_sparse_step", 1)
    dense = [n for n in config.numbers("mlp_only_layers") if 0 <= n < layers and (n + 1) % step == 0]
    return layers // step - len(dense)


def _decoder(model_type: str, fields: Mapping[str, Any], origin: str) -> ModelShape:
    family = architectures().get(model_type, Architecture())
    config = Config(fields, family.defaults, origin)

    def biased(part: str) -> bool:
        rule = family.biases.get(part, False)
        return config.flag(rule) if isinstance(rule, str) else rule

    known = model_type in architectures()
    if not known and config.flag("is_encoder_decoder"):
        raise BadInput(
            f"{origin} is of an encoder-decoder model", hint="Estimates are for decoders like Llama."
        )
    hidden, layers = config.number("hidden_size"), config.number("num_hidden_layers")
    heads, vocab = config.number("num_attention_heads"), config.number("vocab_size")
    key_value_heads = config.number("num_key_value_heads", heads)
    head_dim = config.number("head_dim", max(hidden // heads, 1))
    width = config.number("intermediate_size", None if family.gated else 4 * hidden)

    queries, keys = heads * head_dim, key_value_heads * head_dim
    qkv = _side_by_side(family.qkv, hidden, [queries, keys, keys], layers)
    out = [Matrix(family.out, queries, hidden, layers)]

    expert_layers, experts_each = _expert_layers(config, layers), config.number("num_experts", 0)
    expert_width = config.number("moe_intermediate_size", width)
    shared_width = config.number("shared_expert_intermediate_size", 0)
    dense = _feed_forward(family, hidden, width, layers - expert_layers)
    dense += _feed_forward(family, hidden, shared_width, expert_layers)
    if shared_width and expert_layers:
        dense.append(Matrix("shared_expert_gate", hidden, 1, expert_layers))
    experts = _count(
        _feed_forward(family, hidden, expert_width, expert_layers * experts_each), biased("experts")
    )
    routers = expert_layers * experts_each * (hidden + biased("experts"))
    if expert_layers:
        width = config.number("num_experts_per_tok", 1) * expert_width + shared_width

    embeddings = vocab * (hidden * (1 if config.flag("tie_word_embeddings") else 2) + biased("head"))
    if family.learned_positions:
        embeddings += config.number("max_position_embeddings") * hidden
    norms = (layers * family.norms + 1) * hidden * (1 + biased("norm"))
    norms += layers * {"head": 2 * head_dim, "whole": queries + keys, None: 0}[family.query_key_norm]
    sinks = layers * heads * family.attention_sinks
    linear = _count(qkv, biased("qkv")) + _count(out, biased("out")) + _count(dense, biased("mlp"))
    return ModelShape(
        model_type=model_type,
        known=known,
        parameters=embeddings + norms + sinks + linear + experts + routers,
        hidden_size=hidden,
        layers=layers,
        heads=heads,
        key_value_heads=key_value_heads,
        head_dim=head_dim,
        vocab_size=vocab,
        feed_forward_size=width,
        expert_parameters=experts,
        quantized_bits=None,
        matrices=(*qkv, *out, *dense),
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
    elif text := config.section("text_config"):
        shape = _decoder(Config(text, {}, origin).text("model_type"), text, origin)._replace(known=False)
    else:
        shape = _decoder(model_type, fields, origin)
    bits = _quantized_bits(Config(config.section("quantization_config"), {}, origin))
    return shape._replace(model_type=model_type or "unnamed", quantized_bits=bits)
