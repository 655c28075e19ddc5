"""The blocks that a language model's layers are made of, each counted from the config."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ai_rocm.runtime.architectures import Architecture, Config

# transformers scans in chunks of tokens, and holds about so many copies of a chunk's inputs and scores.
_SCAN_COPIES = 4
_DELTA_CHUNK = 64


class Matrix(NamedTuple):
    name: str
    inputs: int
    outputs: int
    copies: int = 1


class Block(NamedTuple):
    """One of its kind. The widths are numbers for each token."""

    matrices: Sequence[Matrix]  # its linear modules
    others: int = 0  # the parameters outside them: biases, norms, routers
    experts: int = 0  # the parameters of routed experts, which are not linear modules
    cached: int = 0  # what generating keeps of a token
    width: int = 0  # what it computes with
    scan: int = 0  # the float32 numbers of a recurrent block's scan, as transformers runs it in plain torch

    @property
    def parameters(self) -> int:
        return sum(matrix.inputs * matrix.outputs for matrix in self.matrices) + self.others + self.experts


class Blocks:
    """Those of one model."""

    def __init__(self, family: Architecture, config: Config) -> None:
        self._family, self._config = family, config
        self.hidden = config.number("hidden_size")
        self.heads = config.number("num_attention_heads")
        self.key_value_heads = config.number("num_key_value_heads", self.heads)
        self.head_dim = config.number("head_dim", max(self.hidden // self.heads, 1))

    def has(self, rule: bool | str) -> bool:
        return self._config.flag(rule) if isinstance(rule, str) else rule

    def biased(self, part: str) -> bool:
        return self.has(self._family.biases.get(part, False))

    def _biases(self, part: str, matrices: Sequence[Matrix]) -> int:
        return sum(matrix.outputs for matrix in matrices) if self.biased(part) else 0

    def _side_by_side(self, names: Sequence[str], widths: Sequence[int]) -> list[Matrix]:
        outputs = widths if len(names) > 1 else [sum(widths)]
        return [Matrix(name, self.hidden, width) for name, width in zip(names, outputs, strict=True)]

    def attention(self) -> Block:
        family = self._family
        if family.latent_attention:
            return self._latent_attention()
        queries, keys = self.heads * self.head_dim, self.key_value_heads * self.head_dim
        gates = queries if family.gated_attention else 0
        qkv = self._side_by_side(family.qkv, [queries + gates, keys, keys])
        out = [Matrix(family.out, queries, self.hidden)]
        norms = {"head": 2 * self.head_dim, "whole": queries + keys, None: 0}[family.query_key_norm]
        others = self._biases("qkv", qkv) + self._biases("out", out) + self.heads * family.attention_sinks
        others += norms if self.has(family.query_key_norm_if) else 0
        return Block([*qkv, *out], others, cached=2 * keys, width=queries + gates + keys)

    def _latent_attention(self) -> Block:
        """DeepSeek's: keys and values are unfolded from one short vector."""
        number, hidden, heads = self._config.number, self.hidden, self.heads
        rotated, plain, value = number("qk_rope_head_dim"), number("qk_nope_head_dim"), number("v_head_dim")
        rank, query_rank = number("kv_lora_rank"), number("q_lora_rank", 0)
        queries = heads * (rotated + plain)
        biased = [
            Matrix("kv_a_proj_with_mqa", hidden, rank + rotated),
            Matrix("o_proj", heads * value, hidden),
        ]
        unbiased = [Matrix("kv_b_proj", rank, heads * (plain + value))]
        if query_rank:
            biased.append(Matrix("q_a_proj", hidden, query_rank))
            unbiased.append(Matrix("q_b_proj", query_rank, queries))
        else:
            unbiased.append(Matrix("q_proj", hidden, queries))
        others = rank + query_rank + self._biases("qkv", biased)
        width = 2 * queries + heads * (plain + 2 * value)
        return Block([*biased, *unbiased], others, cached=rank + rotated, width=width)

    def delta_net(self) -> Block:
        """Qwen's linear attention."""
        number = self._config.number
        heads, key_dim = number("linear_num_value_heads"), number("linear_key_head_dim")
        value_dim = number("linear_value_head_dim")
        values = heads * value_dim
        mixed = 2 * number("linear_num_key_heads") * key_dim + values
        names = self._family.delta_net
        widths = [mixed, values, heads, heads] if len(names) == 4 else [mixed + values, 2 * heads]
        matrices = [*self._side_by_side(names, widths), Matrix("out_proj", values, self.hidden)]
        others = mixed * number("linear_conv_kernel_dim") + 2 * heads + value_dim
        scan = _SCAN_COPIES * heads * (_DELTA_CHUNK + key_dim + value_dim)
        return Block(matrices, others, width=mixed + values, scan=scan)

    def mamba(self) -> Block:
        number = self._config.number
        heads, head_dim, state = number("mamba_num_heads"), number("mamba_head_dim"), number("ssm_state_size")
        inner = heads * head_dim
        mixed = inner + 2 * number("n_groups") * state
        matrices = [
            Matrix("in_proj", self.hidden, inner + mixed + heads),
            Matrix("out_proj", inner, self.hidden),
        ]
        convolution = mixed * (number("conv_kernel") + self._config.flag("use_conv_bias"))
        others = convolution + 3 * heads + inner + self._biases("mamba", matrices)
        scan = _SCAN_COPIES * heads * (number("chunk_size") + state + head_dim)
        return Block(matrices, others, width=inner + mixed, scan=scan)

    def _mlp(self, width: int, hidden: int) -> list[Matrix]:
        family = self._family
        up = self._side_by_side(family.up, [width] * (1 + family.gated))
        return [*(matrix._replace(inputs=hidden) for matrix in up), Matrix(family.down, width, hidden)]

    def _dense_width(self) -> int:
        return self._config.number("intermediate_size", None if self._family.gated else 4 * self.hidden)

    def feed_forward(self) -> Block:
        matrices = self._mlp(width := self._dense_width(), self.hidden)
        return Block(matrices, self._biases("mlp", matrices), width=width)

    def experts(self) -> Block:
        number, hidden = self._config.number, self.hidden
        count, width = number("num_experts"), number("moe_intermediate_size", 0) or self._dense_width()
        shared = number("shared_expert_intermediate_size", 0) or number("n_shared_experts", 0) * width
        matrices = self._mlp(shared, hidden) if shared else []
        if latent := number("moe_latent_size", 0):
            matrices += [Matrix("fc1_latent_proj", hidden, latent), Matrix("fc2_latent_proj", latent, hidden)]
        others = self._biases("mlp", matrices) + count * (hidden + self.biased("experts"))
        if shared and self._family.shared_expert_gate:
            matrices.append(Matrix("shared_expert_gate", hidden, 1))
        one = self._mlp(width, latent or hidden)
        experts = count * Block(one, self._biases("experts", one)).parameters
        return Block(matrices, others, experts, width=number("num_experts_per_tok", 1) * width + shared)
