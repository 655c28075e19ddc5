"""How much memory a language model job takes, by counting the tensors that it holds."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from ai_rocm.errors import BadInput
from ai_rocm.runtime.architectures import LARGEST
from ai_rocm.runtime.blocks import Matrix
from ai_rocm.runtime.shapes import ModelShape

if TYPE_CHECKING:
    from ai_rocm.runtime.model_files import Model

Method = Literal["inference", "lora", "qlora", "full"]
Optimizer = Literal["adamw", "adamw8bit", "sgd"]
METHODS: tuple[Method, ...] = ("inference", "lora", "qlora", "full")
OPTIMIZERS: tuple[Optimizer, ...] = ("adamw", "adamw8bit", "sgd")

FLOAT32 = 4
# NF4 with double quantization: half a byte, a one-byte scale for 64 weights, a float for 256 scales.
WEIGHT_BYTES = {4: 0.5 + 1 / 64 + FLOAT32 / (64 * 256), 8: 1.0, 16: 2.0, 32: 4.0}
# torch reserves whole blocks and keeps freed ones. This is an allowance, the same for every model.
_ALLOCATOR_SLACK = 0.03


class Job(NamedTuple):
    """`length` is in tokens; for inference, those of the prompt and the answer together."""

    method: Method = "inference"
    batch: int = 1
    length: int = 2048
    rank: int = 16
    targets: Sequence[str] = ()  # the modules that LoRA adapts; by default all linear ones
    checkpointing: bool = True
    optimizer: Optimizer | None = None  # adamw8bit for qlora, else adamw
    bits: int | None = None  # of the weights: 4 for qlora, else as stored quantized, else 16
    fused_attention: bool = True


class Estimate(NamedTuple):
    """`peak_bytes` is what torch reserves, and the sum of `parts`. `job` has its defaults filled in."""

    job: Job
    parameters: int
    trainable_parameters: int
    peak_bytes: int
    per_gpu_bytes: int  # what every card needs for itself when the model is split over several
    parts: dict[str, int]


def _settled(shape: ModelShape, job: Job) -> Job:
    stored = shape.quantized_bits if job.method != "full" else None
    job = job._replace(
        optimizer=job.optimizer or ("adamw8bit" if job.method == "qlora" else "adamw"),
        bits=job.bits or (4 if job.method == "qlora" else stored or 16),
        targets=(job.targets,) if isinstance(job.targets, str) else tuple(job.targets),
    )
    for name in ("batch", "length", "rank"):
        if not isinstance(value := getattr(job, name), int) or not 0 < value < LARGEST:
            raise BadInput(f"The {name} must be a whole number from 1 to {LARGEST - 1}, not {value!r}")
    bits = {"qlora": (4, 8), "full": (16, 32)}.get(job.method, tuple(WEIGHT_BYTES))
    for name, allowed in (("method", METHODS), ("optimizer", OPTIMIZERS), ("bits", bits)):
        if getattr(job, name) not in allowed:
            message = f"This job cannot have {name} {getattr(job, name)!r}"
            raise BadInput(message, hint=f"Choose from {', '.join(map(str, allowed))}.")
    names = dict.fromkeys(matrix.name for matrix in shape.matrices)
    if missing := [target for target in job.targets if target not in names]:
        message = f"A {shape.model_type} model has no linear module {missing[0]!r}"
        raise BadInput(message, hint=f"Choose from {', '.join(names)}.")
    return job


def _adapted(shape: ModelShape, job: Job) -> list[Matrix]:
    if job.method not in ("lora", "qlora"):
        return []
    return [matrix for matrix in shape.matrices if not job.targets or matrix.name in job.targets]


def _weights(shape: ModelShape, bits: int) -> float:
    if bits >= 16:
        return shape.parameters * WEIGHT_BYTES[bits]
    # bitsandbytes quantizes only linear modules: not embeddings, nor the experts of transformers 5.
    quantized = sum(matrix.inputs * matrix.outputs * matrix.copies for matrix in shape.matrices)
    quantized += shape.expert_parameters if shape.quantized_bits else 0
    return quantized * WEIGHT_BYTES[bits] + (shape.parameters - quantized) * WEIGHT_BYTES[16]


def _layer(shape: ModelShape, job: Job, number: int) -> float:
    """Bytes that one layer holds for one token, where a computed number takes `number` bytes."""
    # Each of two norms holds its input in float32, that input scaled, and its output.
    norms = 2 * shape.hidden_size * (FLOAT32 + 2 * number)
    attention = 2 * shape.attention_size * number + shape.scan_size * FLOAT32
    # The gate, its activation, the up projection, and their product.
    feed_forward = 4 * shape.feed_forward_size * number
    # Unfused attention holds every pair's score, its float32 softmax, and that cast back.
    scores = 0 if job.fused_attention else shape.heads * job.length * (FLOAT32 + 2 * number)
    # peft gives each adapter a float32 copy of its input.
    adapters = sum(matrix.inputs * matrix.copies for matrix in _adapted(shape, job)) * FLOAT32 / shape.layers
    return norms + attention + feed_forward + scores + (adapters if number < FLOAT32 else 0)


def estimate_shape(shape: ModelShape, job: Job) -> Estimate:
    job = _settled(shape, job)
    bits, tokens = job.bits or 16, job.batch * job.length
    number = FLOAT32 if bits == 32 else 2
    adapters = sum(job.rank * (m.inputs + m.outputs) * m.copies for m in _adapted(shape, job))
    trainable = shape.parameters if job.method == "full" else adapters
    trained = number if job.method == "full" else FLOAT32  # peft keeps adapters in float32.
    state = {"adamw": 2 * trained, "adamw8bit": 2, "sgd": trained}[job.optimizer or "adamw"]
    layer = tokens * _layer(shape, job, number)
    if job.method == "inference":
        kept, cache = 0.0, tokens * shape.cached_size * number
        logits = job.batch * shape.vocab_size * (number + FLOAT32)
    else:
        # Checkpointing keeps each layer's input, and computes one layer at a time again.
        kept = (
            shape.layers * tokens * shape.hidden_size * number
            if job.checkpointing
            else (shape.layers - 1) * layer
        )
        # The logits; then in float32 their log-softmax, its gradient, and their own.
        cache, logits = 0, tokens * shape.vocab_size * (number + 3 * FLOAT32)
    # A quantized matrix is unpacked to be used.
    unpacked = max(matrix.inputs * matrix.outputs for matrix in shape.matrices) * number if bits < 16 else 0
    counted = {
        "weights": _weights(shape, bits),
        "adapters": adapters * FLOAT32,
        "gradients": trainable * trained,
        "optimizer": trainable * state,
        "activations": kept + layer,
        "logits": logits,
        "kv_cache": cache,
    }
    counted["workspace"] = unpacked + _ALLOCATOR_SLACK * sum(counted.values())
    parts = {name: round(amount) for name, amount in counted.items()}
    return Estimate(
        job, shape.parameters, trainable, sum(parts.values()), round(layer + unpacked + logits), parts
    )


def unknown_architecture(shape: ModelShape) -> str:
    return (
        f"ai-rocm does not know the architecture {shape.model_type!r}. It counted the text model as if it "
        "were built like Llama, so the figures can be far off."
    )


def estimate_memory(model: Model, job: Job | None = None) -> Estimate:
    """The memory that `job` takes. `model` is a hub name, a folder, a config.json or a loaded config."""
    from ai_rocm.runtime.model_files import model_shape  # It brings urllib and ssl.

    shape = model_shape(model)
    if not shape.known:
        warnings.warn(unknown_architecture(shape), stacklevel=2)
    return estimate_shape(shape, job or Job())
