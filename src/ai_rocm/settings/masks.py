"""The variables that hide cards from a process, read as each runtime reads them.

HIP's rules are those of ROCm/clr (rocdevice.cpp on Linux, paldevice.cpp on Windows).
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ai_rocm.layout import WINDOWS

HIP, ROCR = "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"
# For each backend, the first variable that is set counts.
_VARIABLES = {
    "rocm": (HIP, "CUDA_VISIBLE_DEVICES"),
    "cuda": ("CUDA_VISIBLE_DEVICES",),
    "xpu": ("ZE_AFFINITY_MASK",),
    "directml": ("AI_ROCM_DIRECTML_DEVICES",),
}
# Set to nothing, these hide every card. The others then count as unset (ROCm/hip#3001).
_EMPTY_HIDES = (ROCR, "CUDA_VISIBLE_DEVICES")
NAMES = frozenset({ROCR}.union(*_VARIABLES.values()))


def _entries(mask: str) -> list[int | str]:
    """Numbers, and as text UUIDs and tiles. Nothing counts after the first invalid entry."""
    entries: list[int | str] = []
    for entry in map(str.strip, mask.split(",")):
        if entry.isascii() and entry.isdigit() and len(entry) < 10:
            entries.append(int(entry))
        elif entry.startswith(("GPU-", "MIG-")) or entry.replace(".", "", 1).isdigit():
            entries.append(entry)
        else:
            break
    return list(dict.fromkeys(entries))


def in_force(backend: str, env: Mapping[str, str], *, windows: bool) -> dict[str, str]:
    """The masks that count: on Linux ROCr's, which filters first, and one of the backend's own."""
    given = [name for name in NAMES if name in env and (env[name] or name in _EMPTY_HIDES)]
    own = [name for name in _VARIABLES.get(backend, ()) if name in given]
    below = [ROCR] if backend == "rocm" and not windows and ROCR in given else []
    return {name: env[name] for name in (*below, *own[:1])}


def _below_hip(masks: Mapping[str, str]) -> list[int | str] | None:
    """What ROCr leaves, which HIP numbers from zero."""
    return _entries(masks[ROCR]) if ROCR in masks else None


def listed_ids(
    backend: str, env: Mapping[str, str], *, windows: bool | None = None
) -> list[int | str] | None:
    """The cards that the masks name, in torch's order, whether or not they exist. None: no mask."""
    windows = WINDOWS if windows is None else windows
    masks = in_force(backend, env, windows=windows)
    below = _below_hip(masks)
    mask = next((value for name, value in masks.items() if name != ROCR), None)
    if mask is None:
        return below
    entries = _entries(mask)
    if below is not None:
        return [
            below[n] if isinstance(n, int) else n for n in entries if isinstance(n, str) or n < len(below)
        ]
    if backend == "rocm" and windows:
        # There the mask filters and does not reorder.
        return sorted(entries, key=lambda entry: entry if isinstance(entry, int) else -1)
    return entries


def visible_ids(backend: str, env: Mapping[str, str], count: int) -> tuple[int, ...] | None:
    """The ids of the `count` cards that torch sees, or None where the masks do not give them."""
    listed = listed_ids(backend, env)
    if listed is None:
        return tuple(range(count))
    # An id with no card ends the list, so the cards that torch sees are the first ones.
    ids = tuple(entry for entry in listed[:count] if isinstance(entry, int))
    return ids if len(ids) == count else None


def variables_for(backend: str, env: Mapping[str, str], ids: Sequence[int]) -> dict[str, str]:
    """What to set so that only `ids` stay. ROCr's mask is kept, since a job scheduler may own it."""
    below = _below_hip(in_force(backend, env, windows=WINDOWS))
    mask = ",".join(str(n if below is None else below.index(n)) for n in ids)
    return dict.fromkeys(_VARIABLES.get(backend, ()), mask)
