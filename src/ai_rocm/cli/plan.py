"""What an install is about to do, shown before it does it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ai_rocm.locks.model import Lock, Package
from ai_rocm.machine.choice import BACKEND_NAMES, Choice
from ai_rocm.progress import counted, human_size

Rows = list[tuple[str, str]]

# Installed size over download size: 1.7 GB from 328 MB for conda's CPU torch, 4 GB from 1.5 GB for ROCm.
_EXPANSION = {"conda": 5.2, "pip": 2.7}
_AMD_FILE_ALLOWANCE = 120_000_000  # A Windows install is 1.5 GB in about a dozen files.
_HEADLINE_PACKAGES = {"python": "Python", "torch": "torch", "pytorch": "torch"}


def download_size(packages: Sequence[Package]) -> int:
    return sum(package.size or 0 for package in packages)


def installed_size(packages: Sequence[Package]) -> int:
    return int(sum((package.size or 0) * _EXPANSION[package.manager] for package in packages))


def with_likely_sizes(packages: Sequence[Package]) -> list[Package]:
    """For the check of free space: a release with no recorded sizes must not pass as one that needs none."""
    return [
        p._replace(size=_AMD_FILE_ALLOWANCE) if p.size is None and p.source == "amd" else p for p in packages
    ]


def describe_backend(lock: Lock) -> str:
    name = " ".join(filter(None, [BACKEND_NAMES[lock.backend].removeprefix("the "), lock.rocm]))
    return f"{name} for {', '.join(lock.gfx)}" if lock.gfx else name


def _download_line(missing: Sequence[Package]) -> str:
    if not missing:
        return "nothing, all is in the cache"
    unknown = sum(package.size is None for package in missing)
    if unknown == len(missing):
        return f"{counted(unknown, 'file')} of unrecorded size"
    line = f"{human_size(download_size(missing))} in {counted(len(missing), 'file')}"
    return f"more than {line} (the size of {unknown} is not recorded)" if unknown else line


def choice_rows(choice: Choice, lock: Lock) -> Rows:
    versions = {_HEADLINE_PACKAGES[p.name]: p.version for p in lock.packages if p.name in _HEADLINE_PACKAGES}
    rows = [
        ("Card", choice.card.name if choice.card else "none"),
        ("Backend", f"{describe_backend(lock)} on {lock.platform}"),
        ("Why", choice.reason),
        ("Versions", ", ".join(f"{name} {version}" for name, version in sorted(versions.items()))),
    ]
    return [*rows, ("Stacks", ", ".join(lock.stacks))] if lock.stacks else rows


def work_rows(
    fresh: Sequence[Package], missing: Sequence[Package], sealing: Sequence[Package], *, bundled: bool = False
) -> Rows:
    """`fresh` go into a prefix, `missing` are not in the cache, and `sealing` have no recorded hash."""
    rows = [("Copy" if bundled else "Download", _download_line(missing))]
    if installed_size(fresh):
        vague = "more than" if any(package.size is None for package in fresh) else "about"
        size = human_size(installed_size(fresh))
        rows.append(("Disk", f"{vague} {size} for {counted(len(fresh), 'package')}"))
    if sealing:
        count = counted(len(sealing), "file")
        rows.append(("Hashes", f"none is recorded for {count}; the first download seals each"))
    return rows


def removal_row(old: Lock, new: Lock, count: int) -> tuple[str, str]:
    what = describe_backend(old) if describe_backend(old) != describe_backend(new) else "the earlier lock"
    return "Removes", f"{counted(count, 'package')} of {what}; `ai-rocm rollback` undoes it"


def plan_json(choice: Choice, lock: Lock) -> dict[str, Any]:
    fields = ("name", "version", "manager", "filename", "sha256")
    packages = [{field: getattr(package, field) for field in fields} for package in lock.packages]
    return {"choice": choice.to_json(), "packages": packages}
