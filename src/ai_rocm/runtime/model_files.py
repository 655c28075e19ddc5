"""Finding what a model is, from a hub name, a folder, a config.json or a loaded config."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from ai_rocm.errors import BadInput
from ai_rocm.files import MIB, parse_json, read_json
from ai_rocm.runtime import hub
from ai_rocm.runtime.shapes import ModelShape, shape_from_config

_HEADER_LIMIT = 100 * MIB
_WEIGHTS = (".safetensors", ".gguf", ".ggml", ".bin", ".pt", ".pth", ".ckpt", ".onnx")
_HUB_PAGE = re.compile(r"(?:https?://)?(?:www\.)?(?:huggingface|hf)\.co/([^?#]+).*", re.IGNORECASE)
_WHAT_TO_GIVE = (
    "Only language models can be estimated: give the hub name, or the folder with its config.json."
)


class LoadedConfig(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


Model = str | os.PathLike[str] | Mapping[str, Any] | LoadedConfig | ModelShape


def _located(model: str | os.PathLike[str]) -> Path | str:
    """A path, or a name on the hub. What exists here wins, as in transformers."""
    text = os.fspath(model).strip().strip('"')
    if not text:
        raise BadInput("The model's name is empty", hint="Give a hub name, a folder or a config.json.")
    path = Path(os.path.expanduser(text))
    if not isinstance(model, str) or os.path.exists(path):
        return path
    name = text.rstrip("/")
    if page := _HUB_PAGE.fullmatch(name):
        name = "/".join(re.split(r"/(?:tree|blob|resolve)/", page[1])[0].rstrip("/").split("/")[:2])
    if hub.is_name(name):
        return name
    if "://" in text:
        raise BadInput("That address is not a model's page on Hugging Face", hint=_WHAT_TO_GIVE)
    return path


def _is_weights(path: Path) -> bool:
    """By its suffix, or by a size that no config has."""
    return path.suffix.lower() in _WEIGHTS or path.stat().st_size > hub.CONFIG_LIMIT


def _config_of(place: Path) -> Path:
    """Weights are never read as text, since the advice for broken JSON would ruin them."""
    if not (place.is_dir() or (place.is_file() and _is_weights(place))):
        return place
    folder = place if place.is_dir() else place.parent
    if (folder / "config.json").is_file():
        return folder / "config.json"
    if (folder / "model_index.json").is_file():
        raise BadInput(f"{folder} holds a diffusion model", hint=_WHAT_TO_GIVE)
    raise BadInput(
        f"There is no config.json {'in' if place == folder else 'beside'} {place}", hint=_WHAT_TO_GIVE
    )


def model_shape(model: Model) -> ModelShape:
    """Dimensions and parameter count. Only the config is read: no weights are downloaded."""
    if isinstance(model, ModelShape):
        return model
    if not isinstance(model, (str, os.PathLike)):
        return shape_from_config(model if isinstance(model, Mapping) else model.to_dict(), "The config")
    place = _located(model)
    if isinstance(place, str):
        return shape_from_config(hub.read_config(place), f"The config of {place}")
    path = _config_of(place)
    return shape_from_config(read_json(path, "model config", hub.CONFIG_LIMIT), f"The model config {path}")


def _stored_parameters(path: Path) -> int:
    """A safetensors file starts with the length of a JSON header that has every tensor's shape."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = file.read(min(length, _HEADER_LIMIT)).decode(errors="replace")
    try:
        tensors = parse_json(header, str(path))
        return sum(int(math.prod(tensors[name]["shape"])) for name in tensors.keys() - {"__metadata__"})
    except (BadInput, KeyError, TypeError, ValueError):
        raise BadInput(f"{path} is not a safetensors file", hint="Download the model again.") from None


def _counted_parameters(place: Path | str) -> int | None:
    if isinstance(place, str):
        return hub.parameter_count(place)
    folder = place.parent if place.is_file() else place
    # Some folders hold the weights twice, the second time under another name.
    files = sorted(folder.glob("model*.safetensors")) or sorted(folder.glob("*.safetensors"))
    return sum(map(_stored_parameters, files)) or None


def model_size(model: Model) -> int:
    """Bytes of the weights at 16 bits: from a known config, else safetensors files or the hub's count."""
    place = _located(model) if isinstance(model, (str, os.PathLike)) else None
    # One file's own count, though a config may lie beside it.
    if isinstance(place, Path) and place.suffix == ".safetensors" and place.is_file():
        return 2 * _stored_parameters(place)
    try:
        shape = model_shape(model)
        if shape.known:
            return 2 * shape.parameters
        failure = BadInput(
            f"The size of a {shape.model_type} model cannot be told from its config",
            hint="Give a hub name or a folder that has its safetensors files.",
        )
    except BadInput as error:
        failure = error
    if place and (counted := _counted_parameters(place)):
        return 2 * counted
    raise failure
