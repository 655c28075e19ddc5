"""What an install is about to do, shown before it does it."""

from __future__ import annotations

from collections.abc import Sequence

from ai_rocm.cli.output import Output
from ai_rocm.cli.views.changes import show_changes
from ai_rocm.locks.model import Lock, Package
from ai_rocm.machine.choice import BACKEND_NAMES
from ai_rocm.operations.choose import other_cards
from ai_rocm.operations.plan import Plan
from ai_rocm.operations.room import download_size, installed_size
from ai_rocm.progress import counted, human_size

Rows = list[tuple[str, str]]

_HEADLINE_PACKAGES = {"python": "Python", "torch": "PyTorch", "pytorch": "PyTorch"}


def describe_backend(lock: Lock) -> str:
    name = " ".join(filter(None, [BACKEND_NAMES[lock.backend].removeprefix("the "), lock.rocm]))
    return f"{name} for {', '.join(lock.gfx)}" if lock.gfx else name


def _download_line(missing: Sequence[Package]) -> str:
    if not missing:
        return "nothing: all of it was downloaded before"
    unknown = sum(package.size is None for package in missing)
    if unknown == len(missing):
        return f"{counted(unknown, 'file')} of unknown size"
    size = human_size(download_size(missing))
    return f"more than {size} (the size of {counted(unknown, 'file')} is not known)" if unknown else size


def _backend_line(plan: Plan) -> str:
    line = describe_backend(plan.lock)
    line += "" if plan.destination else f" on {plan.lock.platform}"
    chips = "chips" if len(plan.lock.gfx) > 1 else "chip"
    return f"{line} (AMD's software, built for the {chips} of that name)" if plan.lock.gfx else line


def _choice_rows(plan: Plan) -> Rows:
    choice, lock = plan.request.selection.choice, plan.lock
    versions = {_HEADLINE_PACKAGES[p.name]: p.version for p in lock.packages if p.name in _HEADLINE_PACKAGES}
    rows = [
        ("Card", choice.card.name if choice.card else "none"),
        ("Uses", _backend_line(plan)),
        ("Why", choice.reason),
        ("Versions", ", ".join(f"{name} {version}" for name, version in sorted(versions.items()))),
    ]
    return [*rows, ("Extras", ", ".join(lock.stacks))] if lock.stacks else rows


def _work_rows(plan: Plan) -> Rows:
    fresh = [*plan.changes.fresh, *(plan.own_conda.packages if plan.own_conda else ())]
    if not fresh:
        return []
    rows = [("Copy" if plan.request.bundle else "Download", _download_line(plan.downloads))]
    if installed_size(fresh):
        vague = "more than" if any(package.size is None for package in fresh) else "about"
        rows.append(("Disk", f"{vague} {human_size(installed_size(fresh))}"))
    if plan.unhashed:
        count = counted(len(plan.unhashed), "file")
        promise = "so what comes first is noted, and any later download must match it"
        rows.append(("Checksums", f"none is recorded for {count}, {promise}"))
    return rows


def _removal_rows(plan: Plan) -> Rows:
    removed = [change for change in plan.changes.listed if change.after is None]
    if not removed or not plan.contents or not plan.contents.lock:
        return []
    old, new = describe_backend(plan.contents.lock), describe_backend(plan.lock)
    what = counted(len(removed), "package") + (f" of {old}" if old != new else "")
    return [("Removes", f"{what}; `ai-rocm rollback` undoes it")]


def show_plan(plan: Plan, out: Output, *, always: bool) -> None:
    """With --quiet only its warnings, unless `always`."""
    choice = plan.request.selection.choice
    out.event("plan", **plan.to_json())
    if always or out.verbosity >= 0:
        others = [] if plan.request.wishes.keep_lock else other_cards(choice)
        rows = [*_choice_rows(plan), *(("Also", " ".join(way)) for way in others)]
        rows += [*_work_rows(plan), *_removal_rows(plan)]
        if plan.destination:
            rows.append(("Place", str(plan.destination.prefix)))
        out.fields(rows)
        out.say()
        # In a first install every package is new, and the rows above say it all.
        if plan.changes and ((plan.contents and plan.contents.whole_lock) or out.verbosity > 0):
            show_changes(plan.changes.listed, out)
    out.notify(*plan.warnings)
