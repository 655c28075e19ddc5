"""What AMD's GPU targets can do, by the start of their names."""

from __future__ import annotations

# CDNA, RDNA3 and later have bfloat16 instructions. torch claims it for every AMD card, and emulates it.
_BFLOAT16 = ("gfx908", "gfx90a", "gfx94", "gfx95", "gfx11", "gfx12")
# AMD's TheRock builds no AOTriton, which is torch's fused attention, for RDNA1, RDNA2 and older cards.
_FUSED_ATTENTION = ("gfx90a", "gfx94", "gfx95", "gfx11", "gfx12")
# On these it is experimental, and settings/defaults.json leaves it off.
_UNFUSED = ("gfx1152", "gfx1153")


def has_bfloat16(gfx: str) -> bool:
    return gfx.startswith(_BFLOAT16)


def has_fused_attention(gfx: str) -> bool:
    return gfx.startswith(_FUSED_ATTENTION) and gfx not in _UNFUSED
