"""The model types whose parameters are counted exactly."""

from __future__ import annotations

import textwrap

from ai_rocm.runtime.architectures import architectures


def table() -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in sorted([*architectures(), "gemma3"])) + ".", 110)
