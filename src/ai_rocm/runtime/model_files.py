"""Finding what a model is, from a hub name, a folder, a config.json or a loaded config."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from ai_rocm.errors import BadInput
from ai_rocm.files import MIB, parse_json, read_json
from ai_rocm.runtime import hub
from ai_rocm.runtime.shapes import ModelShape, shape_from_config

_HEADER_LIMIT = 100 * MIB


class LoadedConfig(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


Model = str | os.PathLike[str] | Mapping[str, Any] | LoadedConfig | ModelShape


def _located(model: str | os.PathLike[str]) -> Path | str:
    """A path, or a name on the hub. What exists here wins, as in transformers."""
    text = os.fspath(model).strip().strip('"')
    if not text:
        raise BadInput("The model's name is empty", hint="Give a hub name, a folder or a config.json.")
    path = Path(os.path.expanduser(text))
    name = text.removeprefix("https://huggingface.co/").rstrip("/")
    return name if isinstance(model, str) and not os.path.exists(path) and hub.is_name(name) else path


def model_shape(model: Model) -> ModelShape:
    """Dimensions and parameter count. Only the config is read: no weights are downloaded."""
    if isinstance(model, ModelShape):
        return model
    if not isinstance(model, (str, os.PathLike)):
        return shape_from_config(model if isinstance(model, Mapping) else model.to_dict(), "The config")
    place = _located(model)
    if isinstance(place, str):
        return shape_from_config(hub.read_config(place), f"The config of {place}")
    path = place / "config.json" if place.is_dir() else place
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
    if place.suffix == ".safetensors" and place.is_file():
        return _stored_parameters(place)
    folder = place.parent if place.is_file() else place
    # Some folders hold the weights twice, the second time under another name.
    files = sorted(folder.glob("model*.safetensors")) or sorted(folder.glob("*.safetensors"))
    return sum(map(_stored_parameters, files)) or None


def model_size(model: Model) -> int:
    """Bytes of the weights at 16 bits: from a known config, else safetensors files or the hub's count."""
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
    if isinstance(model, (str, os.PathLike)) and (counted := _counted_parameters(_located(model))):
        return 2 * counted
    raise failure
