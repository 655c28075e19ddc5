"""Apart from the other checks, because Triton must be imported before a kernel is defined."""

import os
from typing import Any

import torch
import triton
import triton.language as tl

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
_BLOCK = 256


@triton.jit  # type: ignore[untyped-decorator]
def _kernel(left, right, result, count, block: tl.constexpr):  # type: ignore[no-untyped-def]
    places = tl.program_id(0) * block + tl.arange(0, block)
    inside = places < count
    product = tl.load(left + places, mask=inside) * tl.load(right + places, mask=inside)
    tl.store(result + places, product + 1, mask=inside)


def multiply_add(left: Any, right: Any) -> Any:
    # Zeros, since a known fault on RDNA1 is a kernel that silently writes nothing.
    result = torch.zeros_like(left)
    _kernel[(triton.cdiv(len(left), _BLOCK),)](left, right, result, len(left), block=_BLOCK)
    return result
