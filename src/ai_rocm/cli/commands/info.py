"""`ai-rocm info`: versions and paths, as for a bug report."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator
from typing import Any

from ai_rocm.cli.examination import add_examination_options, subject_and_machine
from ai_rocm.cli.in_project import aim_at_project
from ai_rocm.cli.output import Output
from ai_rocm.doctor.info import anonymous, collect
from ai_rocm.errors import BadInput
from ai_rocm.machine.gpus import memory_size
from ai_rocm.machine.model import printable
from ai_rocm.progress import counted, human_size

EXAMPLES = ("ai-rocm info", "ai-rocm info --markdown", "ai-rocm info --prefix ComfyUI/venv")
Rows = list[tuple[str, str]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--markdown", action="store_true", help="ready to paste, with your user name masked")
    add_examination_options(parser)


def _gpu(gpu: dict[str, Any]) -> str:
    adrenalin = f" (Adrenalin {gpu['adrenalin']})" if gpu["adrenalin"] else ""
    parts = (
        gpu["name"],
        gpu["gfx"],
        gpu["vendor_id"] and f"{gpu['vendor_id']}:{gpu['device_id']}",
        gpu.get("vram_bytes") and memory_size(gpu["vram_bytes"]),
        gpu.get("driver") and f"driver {gpu['driver']}{adrenalin}",
        gpu.get("problem"),
    )
    return ", ".join(filter(None, parts))


def _folder(label: str, folder: dict[str, Any]) -> Rows:
    files = folder["files"]
    total = f"{counted(len(files), 'file')}, {human_size(sum(file['bytes'] for file in files))}"
    rows = [(label, f"{folder['path']} ({total if files else 'empty'})" if folder["path"] else "none")]
    for file in files:
        entries = "" if file["entries"] is None else f", {file['entries']} entries"
        rows.append(("", f"{file['name']}: {human_size(file['bytes'])}{entries}"))
    return rows


def _last_check(check: dict[str, Any] | None) -> Rows:
    if check is None:
        return [("Result", "none yet; `ai-rocm verify` makes one")]
    rows = [("Date", check["date"])]
    for result in check["results"]:
        codes = "".join(f" [{found['code']}]" for found in result["findings"])
        rows.append((result["name"], ": ".join(filter(None, [result["outcome"], result["detail"]])) + codes))
    return rows + [(f"{kind} speed", f"{speed:g} TFLOP/s") for kind, speed in check["teraflops"].items()]


def _measured(setting: dict[str, Any]) -> tuple[str, str]:
    stale = f" Stale: {setting['stale']}." if setting["stale"] else ""
    return f"{setting['name']}={setting['value']}", f"from {setting['source']}: {setting['reason']}{stale}"


def _sections(facts: dict[str, Any]) -> Iterator[tuple[str, Rows]]:
    system = f"{facts['platform']}{' in WSL' if facts['wsl'] else ''}"
    gpus = [("GPU", _gpu(gpu)) for gpu in facts["gpus"]] or [("GPU", "none found")]
    yield "Machine", [("ai-rocm", facts["ai_rocm"]), ("System", facts["system"]), ("Platform", system), *gpus]
    if (env := facts["environment"]) is None:
        yield "Environment", [("State", "there is none")]
    else:
        rows = [
            ("Folder", env["prefix"]),
            ("State", env["state"]),
            ("Backend", " ".join([env["backend"], *env["gfx"]])),
            ("Python", env["python"]),
            ("torch", env["torch"] or "not installed"),
            ("torch's HIP", env["torch_hip"]),
            ("torch's CUDA", env["torch_cuda"]),
            ("ROCm", env["rocm"]),
            ("HIP", env["hip"]),
            ("Guard", "on" if env["guard"] else "off"),
        ]
        yield "Environment", [(label, value) for label, value in rows if value]
        yield "Last check", _last_check(env["last_check"]) if env["state"] != "not made by ai-rocm" else []
        yield "Found by trying", list(map(_measured, env["measured"]))
        yield "Packages", list(env["packages"].items())
        labels = {"system_db": "System db", "user_db": "User db", "kernel_cache": "Kernel cache"}
        yield (
            "MIOpen",
            [row for key, each in (env["miopen"] or {}).items() for row in _folder(labels[key], each)],
        )
    yield "Variables", list(facts["variables"].items())


def _markdown(title: str, rows: Rows) -> str:
    """In a fence, where no character of a path or a value means anything."""
    width = max(len(label) for label, _ in rows)
    body = anonymous("\n".join(f"{label:<{width}}  {printable(value)}" for label, value in rows))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"### {title}\n\n{fence}text\n{body}\n{fence}"


def run(args: argparse.Namespace, out: Output) -> int:
    if args.markdown and args.json:
        raise BadInput("--markdown cannot go together with --json", hint="Leave one of them out.")
    aim_at_project(args, out)
    facts = collect(*subject_and_machine(args))
    sections = [(title, rows) for title, rows in _sections(facts) if rows]
    if args.json:
        out.json(facts)
    elif args.markdown:
        out.verbatim("\n\n".join(_markdown(title, rows) for title, rows in sections))
    else:
        for number, (title, rows) in enumerate(sections):
            if number:
                out.say()
            out.say(title, "bold cyan")
            out.fields(rows)
    return 0
