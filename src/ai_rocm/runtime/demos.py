"""The demonstrations. This runs in the environment's Python, and reports each event to its parent."""

from __future__ import annotations

import json
import math
import time

from ai_rocm.errors import AiRocmError
from ai_rocm.reports import report
from ai_rocm.runtime import devices
from ai_rocm.runtime.backends import active
from ai_rocm.runtime.language_models import load_causal_lm

_MATRIX_SIZE = 1024
_TOLERANCE = 0.01
_STEPS = 300


def _tell(event: str, **fields: object) -> None:
    report({"event": event, **fields})


def tensor() -> None:
    torch = active().torch
    left, right = torch.randn(2, _MATRIX_SIZE, _MATRIX_SIZE)
    here, there = left.to(devices.device()), right.to(devices.device())
    (here @ there).cpu()  # The first one loads kernels.
    started = time.perf_counter()
    product = (here @ there).cpu()
    seconds = time.perf_counter() - started
    expected = left.double() @ right.double()
    error = float((product - expected).abs().max() / expected.abs().max())
    if not error < _TOLERANCE:
        raise AiRocmError(
            f"The product of two matrices is wrong by {error:.1%}", hint="Run `ai-rocm doctor`."
        )
    _tell("tensor", size=_MATRIX_SIZE, seconds=seconds, error=error)


def train() -> None:
    """Two spirals: no straight line tells them apart."""
    torch = active().torch
    nn, device = torch.nn, devices.device()
    labels = torch.arange(1024) % 2
    radius = 0.2 + 1.8 * torch.rand(len(labels))
    angle = math.pi * (1.5 * radius + labels)
    points = radius[:, None] * torch.stack([angle.cos(), angle.sin()], 1)
    (points, new_points), (labels, new_labels) = points.to(device).chunk(2), labels.to(device).chunk(2)
    network = nn.Sequential(nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2))
    optimizer = torch.optim.Adam(network.to(device).parameters(), lr=0.003)
    losses = []
    for step in range(_STEPS + 1):
        loss = nn.functional.cross_entropy(network(points), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 50 == 0:
            losses.append(loss.item())
            if not math.isfinite(losses[-1]):
                raise AiRocmError(f"The loss is {losses[-1]} at step {step}", hint="Run `ai-rocm doctor`.")
            _tell("loss", step=step, loss=losses[-1])
    if not losses[-1] < losses[0] / 2:
        raise AiRocmError("The network did not learn: its loss did not fall", hint="Run `ai-rocm doctor`.")
    right = network(new_points).detach().cpu().argmax(1) == new_labels.cpu()
    _tell("train", losses=losses, accuracy=float(right.float().mean()))


def generate(name: str, prompt: str, tokens: int) -> None:
    _tell("loading", model=name)
    try:
        model, tokenizer = load_causal_lm(name)
    except (OSError, ValueError) as error:
        raise AiRocmError(
            f"Cannot load the model {name}",
            evidence=str(error).splitlines()[:3],
            hint="Check the network, and that --model is the name or folder of a text-generating model.",
        ) from None
    if tokenizer.chat_template:
        messages = [{"role": "user", "content": prompt}]
        inputs = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=True, return_tensors="pt"
        )
    else:
        inputs = tokenizer(prompt, return_tensors="pt", return_token_type_ids=False)
    started = time.perf_counter()
    output = model.generate(**inputs.to(model.device), max_new_tokens=tokens, do_sample=False)
    written = output[0, inputs["input_ids"].shape[1] :].tolist()
    seconds = time.perf_counter() - started
    text = tokenizer.decode(written, skip_special_tokens=True)
    _tell("generate", model=name, prompt=prompt, text=text, tokens=len(written), seconds=seconds)


def main(request_json: str) -> int:
    request = json.loads(request_json)
    try:
        backend = active()
        backend.torch.manual_seed(0)
        name = backend.gpu(backend.current()).name if backend.count() else "CPU"
        _tell("device", name=name, backend=backend.name, torch=backend.torch.__version__)
        for demo in request["demos"]:
            if demo == "generate":
                generate(request["model"], request["prompt"], request["tokens"])
            else:
                {"tensor": tensor, "train": train}[demo]()
    except Exception as error:
        if not isinstance(error, AiRocmError):
            evidence = f"{type(error).__name__}: {error}".splitlines()[:6]
            error = AiRocmError("The demo failed", evidence=evidence, hint="Run `ai-rocm doctor`.")
        _tell("error", message=error.message, evidence=error.evidence, hint=error.hint)
        return 1
    return 0
