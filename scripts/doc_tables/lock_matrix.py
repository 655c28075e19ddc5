"""The locks on offer, a row for each backend or release."""

from __future__ import annotations

from itertools import groupby

from ai_rocm.locks.matrix import Entry, entries


def _row(group: list[Entry]) -> str:
    first = group[0]
    backend = f"ROCm {first.rocm}" if first.rocm else first.backend
    by_size = sorted(group, key=lambda entry: entry.download_bytes or 0)
    download = " to ".join(dict.fromkeys([by_size[0].download, by_size[-1].download]))
    whole = [entry.gfx or "" for entry in group if entry.hashed == entry.files]
    hashed = ("all" if first.rocm else "yes") if len(whole) == len(group) else ", ".join(whole) or "none"
    cells = [first.platform, backend, first.torch.partition("+")[0], len(group) if first.rocm else ""]
    return "| " + " | ".join(map(str, [*cells, download, hashed])) + " |"


def table() -> str:
    groups = groupby(entries(), key=lambda entry: (entry.platform, entry.backend, entry.rocm))
    header = ["| Platform | Backend | torch | GPU targets | Download | Fully hashed |", "|---" * 6 + "|"]
    return "\n".join([*header, *(_row(list(group)) for _, group in groups)])
