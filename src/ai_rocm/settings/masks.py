"""The variables that hide cards from a process, read as each runtime reads them.

HIP's rules are those of ROCm/clr (rocdevice.cpp on Linux, paldevice.cpp on Windows). Those of ROCr, the
runtime below HIP on Linux, are in its amd_filter_device.cpp. `make test-rocm` holds the ones for Linux
against the real libraries.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile

from ai_rocm.layout import WINDOWS

HIP, CUDA, ROCR = "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"
DIRECTML = "AI_ROCM_DIRECTML_DEVICES"  # ours, since DirectML has none
# For each backend, the first variable that is set counts.
_VARIABLES = {
    "rocm": (HIP, CUDA),
    "cuda": (CUDA,),
    "xpu": ("ZE_AFFINITY_MASK",),
    "directml": (DIRECTML,),
}
NAMES = frozenset({ROCR}.union(*_VARIABLES.values()))
# A card's number, or as text a UUID or a tile.
Entry = int | str
# The start of one will do.
AMD_UUID = "GPU-[0-9a-f]{1,16}"


def name_of_ours(backend: str) -> str:
    """The variable that carries the device mask of a receipt."""
    return DIRECTML if backend == "directml" else HIP


def _unquoted(mask: str) -> str:
    """HIP takes off the double quotes that cmd leaves in a value."""
    quoted = re.fullmatch(' *"(.*)" *', mask)
    return quoted[1] if quoted else mask


def _leading(words: Iterable[str], pattern: str) -> list[Entry]:
    """Nothing counts after the first invalid word."""
    valid = takewhile(re.compile(pattern).fullmatch, words)
    return list(dict.fromkeys(int(word) if word.isdigit() else word for word in valid))


def _rocr_entry(word: str) -> Entry | None:
    if re.fullmatch(AMD_UUID, word, re.IGNORECASE):
        return f"GPU{word[3:].lower()}"
    # As C reads a number.
    for pattern, base in (
        (r"\+?0[xX][0-9a-fA-F]{1,7}", 16),
        (r"\+?0[0-7]{0,9}|-0+", 8),
        (r"\+?[1-9][0-9]{0,8}", 10),
    ):
        if re.fullmatch(pattern, word):
            return int(word, base)
    return None


def _read_by_rocr(mask: str) -> list[Entry]:
    entries: list[Entry] = []
    for word in map(str.strip, mask.removesuffix(",").split(",")):
        if not word:
            return []  # The process aborts.
        if (entry := _rocr_entry(word)) is None or entry in entries:
            break
        entries.append(entry)
    return entries


def read_by_hip(name: str, mask: str, *, windows: bool) -> list[Entry]:
    """What one of ROCm's three variables names. HIP itself trims no spaces."""
    if name == ROCR:
        return _read_by_rocr(mask)
    words = _unquoted(mask).split(",")
    if windows:
        return _leading(filter(None, words), f"[0-9]{{1,9}}|{AMD_UUID}")
    return _leading(words, f"0|[1-9][0-9]{{0,8}}|{AMD_UUID}")


def _read_by_others(mask: str) -> list[Entry]:
    return _leading(map(str.strip, mask.split(",")), r"[0-9]{1,9}|[0-9]+\.[0-9]+|(GPU|MIG)-.*")


def _is_set(backend: str, mask: str) -> bool:
    """Set to nothing, CUDA's and HIP's variables hide every card. For HIP, two bare quotes unset them."""
    if backend == "rocm":
        return not mask or bool(_unquoted(mask))
    return bool(mask) or backend == "cuda"


def in_force(backend: str, env: Mapping[str, str], *, windows: bool) -> dict[str, str]:
    """The masks that count: on Linux ROCr's, which filters first, and one of the backend's own."""
    own = [name for name in _VARIABLES.get(backend, ()) if name in env and _is_set(backend, env[name])]
    below = [ROCR] if backend == "rocm" and not windows and ROCR in env else []
    return {name: env[name] for name in (*below, *own[:1])}


def _below_hip(masks: Mapping[str, str]) -> list[Entry] | None:
    """What ROCr leaves, which HIP numbers from zero."""
    return _read_by_rocr(masks[ROCR]) if ROCR in masks else None


def listed_ids(backend: str, env: Mapping[str, str], *, windows: bool | None = None) -> list[Entry] | None:
    """The cards that the masks name, in torch's order, whether or not they exist. None: no mask."""
    windows = WINDOWS if windows is None else windows
    masks = in_force(backend, env, windows=windows)
    below = _below_hip(masks)
    name = next((name for name in masks if name != ROCR), None)
    if name is None:
        return below
    if backend != "rocm":
        return _read_by_others(masks[name])
    entries = read_by_hip(name, masks[name], windows=windows)
    if below is not None:
        present = takewhile(lambda entry: isinstance(entry, str) or entry < len(below), entries)
        return [below[entry] if isinstance(entry, int) else entry for entry in present]
    if windows:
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
