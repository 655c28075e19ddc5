"""`ai-rocm cache`: what is kept on disk, and freeing it."""

from __future__ import annotations

import argparse

from ai_rocm.cli.in_project import aim_at_project
from ai_rocm.cli.options import add_environment_options, required_environment, word
from ai_rocm.cli.output import Output
from ai_rocm.errors import BadInput
from ai_rocm.operations import cache
from ai_rocm.progress import human_size

EXAMPLES = (
    "ai-rocm cache",
    "ai-rocm cache prune",
    "ai-rocm cache clear --miopen --name comfyui",
    "ai-rocm cache unseal demo-1.0-py3-none-any.whl",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "action",
        nargs="?",
        default="size",
        type=word,
        choices=_ACTIONS,
        metavar="ACTION",
        help="size (the default); prune what no environment or rollback needs; clear --miopen; unseal FILE",
    )
    add("file", nargs="?", metavar="FILE", help="for unseal: forget the hash of this file's first download")
    add("--miopen", action="store_true", help="for clear: an environment's compiled kernels and tunings")
    add("--forget-missing", action="store_true", help="for prune: give up environments that are not there")
    add_environment_options(parser)
    parser.usage = "%(prog)s [size | prune | clear --miopen | unseal FILE] [OPTIONS]"


def _warn(report: cache.CacheReport, out: Output) -> list[object]:
    out.notify(*report.warnings)
    return [warning.to_json() for warning in report.warnings]


def _size(args: argparse.Namespace, out: Output) -> object:
    report = cache.measure()
    usage = report.usage
    rows = [
        ("Needed", usage.needed, "by environments, their rollbacks and ai-rocm itself"),
        ("Not needed", usage.unneeded, "downloads that no environment uses"),
        ("Unfinished", usage.partial, "downloads that the next run would resume"),
        ("Unpacked", usage.unpacked, "extracted files that no environment shares"),
        ("Shared", usage.shared, "hard links into environments: no room of their own"),
    ]
    out.say(f"The cache at {report.path} takes {human_size(usage.needed + usage.prunable)}", "bold")
    out.fields((label, f"{human_size(size):>7}  {meaning}") for label, size, meaning in rows)
    if usage.prunable:
        out.say(f"`ai-rocm cache prune` frees {human_size(usage.prunable)}.")
    sizes = usage._asdict() | {"prunable": usage.prunable}
    return {"path": str(report.path), "bytes": sizes, "warnings": _warn(report, out)}


def _prune(args: argparse.Namespace, out: Output) -> object:
    with out.progress() as progress:
        report = cache.prune(forget_missing=args.forget_missing, progress=progress)
    usage = report.usage
    out.say(f"Freed {human_size(usage.prunable)}.", "bold green")
    out.say(f"Kept {human_size(usage.needed)}, so that repair and rollback need no network.")
    return {"freed_bytes": usage.prunable, "kept_bytes": usage.needed, "warnings": _warn(report, out)}


def _clear(args: argparse.Namespace, out: Output) -> object:
    from ai_rocm.settings.miopen_files import clear

    if not args.miopen:
        raise BadInput(
            "Say what to clear",
            hint="Add --miopen for MIOpen's files. To free downloads, run `ai-rocm cache prune`.",
        )
    aim_at_project(args, out)
    prefix = required_environment(args)
    if folder := clear(prefix):
        out.say(f"Cleared {folder}. MIOpen fills it again, so the next first run is slow.")
    else:
        out.say(f"MIOpen has kept nothing for {prefix.name}.")
    return {"cleared": folder and str(folder)}


def _unseal(args: argparse.Namespace, out: Output) -> object:
    if not (name := (args.file or "").strip()):
        raise BadInput("Say which file to unseal", hint="Give its name as the error about its hash shows it.")
    with out.progress() as progress:
        environments = cache.unseal(name, progress)
    out.say(f"The next download of {name} is trusted anew.")
    for prefix in environments:
        out.say(f"The environment at {prefix} no longer insists on the old one.")
    out.say("A lock file or a bundle that holds its hash still does.")
    return {"unsealed": name, "environments": list(map(str, environments))}


_ACTIONS = {"size": _size, "prune": _prune, "clear": _clear, "unseal": _unseal}


def run(args: argparse.Namespace, out: Output) -> int:
    if args.file and args.action != "unseal":
        raise BadInput(f"`cache {args.action}` takes no file", hint="Run `ai-rocm cache --help`.")
    if args.action != "clear" and (args.miopen or args.name or args.prefix):
        raise BadInput(
            "--miopen, --name and --prefix go only with `cache clear`",
            hint="All environments share the downloads. Run `ai-rocm cache --help`.",
        )
    if args.forget_missing and args.action != "prune":
        raise BadInput("--forget-missing goes only with `cache prune`", hint="Run `ai-rocm cache --help`.")
    result = _ACTIONS[args.action](args, out)
    if args.json:
        out.json(result)
    return 0
