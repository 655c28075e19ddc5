"""Sound and video from the FFmpeg inside PyAV's wheel, for libraries that expect the system to have one."""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
import shutil
import sys
import zlib
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from ai_rocm.layout import state_dir

# The wheel's maker adds a hash to each name, as in avcodec-63-251c7aad.dll.
_RENAMED = re.compile(r"((?:av|sw)[a-z]+-\d+)-[0-9a-f]+\.dll")


def _link(source: Path, target: Path) -> None:
    """Several workers may be here at once, so a copy gets its name only when it is whole."""
    try:
        os.link(source, target)
    except FileExistsError:
        pass
    except OSError:
        partial = target.with_suffix(f".{os.getpid()}")
        shutil.copyfile(source, partial)
        with suppress(PermissionError):  # Another has put its copy there, and loaded it.
            os.replace(partial, target)
        partial.unlink(missing_ok=True)


def lend_ffmpeg(prefix: Path) -> None:
    """Lets torchcodec find PyAV's DLLs under FFmpeg's own names."""
    spec = importlib.util.find_spec("av")
    if sys.platform != "win32" or spec is None or spec.origin is None:
        return
    libraries = Path(spec.origin).parents[1] / "av.libs"
    names = {path: f"{m[1]}.dll" for path in libraries.glob("*.dll") if (m := _RENAMED.fullmatch(path.name))}
    if not names:
        return
    release = zlib.crc32(" ".join(sorted(path.name for path in names)).encode())
    folder = state_dir(prefix) / "ffmpeg" / f"{release:08x}"
    folder.mkdir(parents=True, exist_ok=True)
    for other in set(folder.parent.iterdir()) - {folder}:
        shutil.rmtree(other, ignore_errors=True)
    for path, name in names.items():
        if not (folder / name).exists():
            _link(path, folder / name)
    os.add_dll_directory(str(libraries))
    os.add_dll_directory(str(folder))


def _opened(uri: Any, mode: str, format: str | None) -> Any:
    where = os.fspath(uri) if isinstance(uri, os.PathLike) else uri
    return importlib.import_module("av").open(where, mode, format=format)


def _sound_in(file: Any, uri: Any) -> Any:
    if not file.streams.audio:
        raise RuntimeError(f"{uri} holds no sound")
    return file.streams.audio[0]


def load_audio(
    uri: Any,
    frame_offset: int = 0,
    num_frames: int = -1,
    normalize: bool = True,
    channels_first: bool = True,
    *ignored: Any,
    **also_ignored: Any,
) -> tuple[Any, int]:
    """As torchaudio.load since 2.9: always float32 between -1 and 1, with the file's own rate."""
    av, torch = map(importlib.import_module, ("av", "torch"))
    pieces, count = [], 0
    with _opened(uri, "r", None) as file:
        stream, planar = _sound_in(file, uri), av.AudioResampler(format="fltp")
        rate, channels = stream.rate, stream.channels
        for decoded in file.decode(stream):
            for frame in planar.resample(decoded):
                pieces.append(torch.from_numpy(frame.to_ndarray()))
                count += frame.samples
            if 0 <= num_frames <= count - frame_offset:
                break
    samples = torch.cat(pieces, dim=1) if pieces else torch.zeros(channels, 0)
    samples = samples[:, frame_offset : None if num_frames < 0 else frame_offset + num_frames]
    return (samples if channels_first else samples.T), rate


def save_audio(
    uri: Any,
    src: Any,
    sample_rate: int,
    channels_first: bool = True,
    format: str | None = None,
    encoding: str | None = None,
    bits_per_sample: int | None = None,
    buffer_size: int = 4096,
    backend: str | None = None,
    compression: float | None = None,
) -> None:
    """As torchaudio.save since 2.9: the format's usual codec, with `compression` as its bit rate."""
    av = importlib.import_module("av")
    samples = src.detach().cpu().float()
    if samples.ndim == 1:
        samples = samples[None]
    elif samples.ndim != 2:
        raise ValueError(f"Sound has one or two dimensions, not {samples.ndim}")
    elif not channels_first:
        samples = samples.T
    layout = f"{len(samples)}c"  # FFmpeg's name for the usual layout of so many channels
    with _opened(uri, "w", format) as file:
        stream = file.add_stream(file.default_audio_codec, rate=sample_rate, layout=layout)
        if isinstance(compression, (int, float)):
            stream.bit_rate = int(compression)
        frame = av.AudioFrame.from_ndarray(samples.contiguous().numpy(), format="fltp", layout=layout)
        frame.sample_rate, frame.pts = sample_rate, 0
        file.mux(stream.encode(frame))
        file.mux(stream.encode(None))


class AudioInfo(NamedTuple):
    sample_rate: int
    num_frames: int
    num_channels: int


def audio_info(uri: Any, format: str | None = None, *ignored: Any, **also_ignored: Any) -> AudioInfo:
    """As torchaudio.info was, without the encoding. The frames are counted, since a header may only guess."""
    with _opened(uri, "r", format) as file:
        stream = _sound_in(file, uri)
        return AudioInfo(stream.rate, sum(frame.samples for frame in file.decode(stream)), stream.channels)


def serve_torchaudio(torchaudio: ModuleType) -> None:
    """Since 2.9 it has no `info`, and its load and save only call torchcodec. PyAV does what is missing."""
    has_own_backends = hasattr(torchaudio, "list_audio_backends")
    if has_own_backends or not hasattr(torchaudio, "load_with_torchcodec"):
        return
    if not importlib.util.find_spec("av"):
        return
    vars(torchaudio).setdefault("info", audio_info)
    if not importlib.util.find_spec("torchcodec"):
        vars(torchaudio).update(load=load_audio, save=save_audio)


def write_video(
    filename: Any,
    video_array: Any,
    fps: float,
    video_codec: str = "libx264",
    options: dict[str, Any] | None = None,
    audio_array: Any = None,
    **of_the_audio: Any,
) -> None:
    """As torchvision.io.write_video was, without sound. The frames are RGB from 0 to 255, channels last."""
    if audio_array is not None:
        raise NotImplementedError("torchvision no longer has write_video, and ai-rocm's writes no sound")
    av, torch = map(importlib.import_module, ("av", "torch"))
    frames = torch.as_tensor(video_array).detach().to("cpu", torch.uint8).contiguous().numpy()
    with _opened(filename, "w", None) as file:
        stream = file.add_stream(video_codec, rate=Fraction(float(fps)).limit_denominator(1001))
        stream.height, stream.width = frames.shape[1:3]
        stream.pix_fmt = "rgb24" if video_codec == "libx264rgb" else "yuv420p"
        stream.options = {name: str(value) for name, value in (options or {}).items()}
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        file.mux(stream.encode(None))


def serve_torchvision(io: ModuleType) -> None:
    """Apps that make video still call this function, which torchvision has given up."""
    if importlib.util.find_spec("av"):
        vars(io).setdefault("write_video", write_video)
