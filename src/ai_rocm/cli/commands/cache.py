"""`ai-rocm cache`: what is kept on disk, and freeing it."""

from __future__ import annotations

import argparse

from ai_rocm.cli.options import add_environment_options, required_environment, word
from ai_rocm.cli.output import Output
from ai_rocm.errors import BadInput
from ai_rocm.progress import human_size
from ai_rocm.store import pruning
from ai_rocm.store.store import Store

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
    add_environment_options(parser)
    parser.usage = "%(prog)s [size | prune | clear --miopen | unseal FILE] [OPTIONS]"


def _size(args: argparse.Namespace, out: Output) -> object:
    store = Store()
    usage = pruning.usage(store.cache)
    rows = [
        ("Needed", usage.needed, "by environments, their rollbacks and ai-rocm itself"),
        ("Not needed", usage.unneeded, "downloads that no environment uses"),
        ("Unfinished", usage.partial, "downloads that the next run would resume"),
        ("Unpacked", usage.unpacked, "extracted files that no environment shares"),
        ("Shared", usage.shared, "hard links into environments: no room of their own"),
    ]
    out.say(f"The cache at {store.root} takes {human_size(usage.needed + usage.prunable)}", "bold")
    out.fields((label, f"{human_size(size):>7}  {meaning}") for label, size, meaning in rows)
    if usage.prunable:
        out.say(f"`ai-rocm cache prune` frees {human_size(usage.prunable)}.")
    return {"path": str(store.root), "bytes": usage._asdict() | {"prunable": usage.prunable}}


def _prune(args: argparse.Namespace, out: Output) -> object:
    with out.progress() as progress:
        usage = pruning.prune(Store().cache, progress)
    out.say(f"Freed {human_size(usage.prunable)}.", "bold green")
    out.say(f"Kept {human_size(usage.needed)}, so that repair and rollback need no network.")
    return {"freed_bytes": usage.prunable, "kept_bytes": usage.needed}


def _clear(args: argparse.Namespace, out: Output) -> object:
    from ai_rocm.settings.databases import clear

    if not args.miopen:
        raise BadInput(
            "Say what to clear",
            hint="Add --miopen for MIOpen's files. To free downloads, run `ai-rocm cache prune`.",
        )
    prefix = required_environment(args)
    if folder := clear(prefix):
        out.say(f"Cleared {folder}. MIOpen fills it again, so the next first run is slow.")
    else:
        out.say(f"MIOpen has kept nothing for {prefix.name}.")
    return {"cleared": folder and str(folder)}


def _unseal(args: argparse.Namespace, out: Output) -> object:
    name = (args.file or "").strip()
    if not name or not Store().cache.unseal(name):
        raise BadInput(
            f"No file named {name} is sealed" if name else "Say which file to unseal",
            hint="Give the file's whole name, as the error about its hash shows it.",
        )
    out.say(f"The next download of {name} is trusted anew. A lock that holds its hash still enforces that.")
    return {"unsealed": name}


_ACTIONS = {"size": _size, "prune": _prune, "clear": _clear, "unseal": _unseal}


def run(args: argparse.Namespace, out: Output) -> int:
    if args.file and args.action != "unseal":
        raise BadInput(f"`cache {args.action}` takes no file", hint="Run `ai-rocm cache --help`.")
    if args.action != "clear" and (args.miopen or args.name or args.prefix):
        raise BadInput(
            "--miopen, --name and --prefix go only with `cache clear`",
            hint="All environments share the downloads. Run `ai-rocm cache --help`.",
        )
    result = _ACTIONS[args.action](args, out)
    if args.json:
        out.json(result)
    return 0
