"""Every lock of the catalog, in figures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ai_rocm.layout import PLATFORMS
from ai_rocm.locks import catalog
from ai_rocm.locks.distributions import distributions
from ai_rocm.locks.model import Lock
from ai_rocm.progress import human_size


class Entry(NamedTuple):
    platform: str
    backend: str
    rocm: str | None
    gfx: str | None
    torch: str
    stacks: tuple[str, ...]  # those on offer
    files: int
    hashed: int
    download_bytes: int | None  # of the files whose size is known; None if none of AMD's is
    unknown_sizes: int

    @property
    def download(self) -> str:
        if self.download_bytes is None:
            return "?"
        return human_size(self.download_bytes) + ("+" if self.unknown_sizes else "")


def _entry(lock: Lock, offered: tuple[str, ...]) -> Entry:
    files = lock.files
    sized = lock.backend != "rocm" or any(file.size for file in files if file.source == "amd")
    return Entry(
        lock.platform,
        lock.backend,
        lock.rocm,
        next(iter(lock.gfx), None),
        distributions(lock.packages)["torch"].version,
        offered,
        len(files),
        sum(file.sha256 is not None for file in files),
        sum(file.size or 0 for file in files) if sized else None,
        sum(file.size is None for file in files),
    )


def entries(stacks: Sequence[str] = ()) -> Iterator[Entry]:
    """One for each GPU target or other backend that has all of `stacks`, which its figures then include."""
    offers: list[tuple[str, str, str | None, tuple[str, ...]]] = [
        (platform, "rocm", release.version, targets)
        for release in catalog.releases().values()
        for platform, targets in release.targets.items()
    ]
    offers += [
        (platform, backend, None, ())
        for platform in PLATFORMS
        for backend in catalog.backends(platform)
        if backend != "rocm"
    ]
    for platform, backend, rocm, targets in offers:
        layer = catalog.backend_layer(platform, backend, rocm)
        if set(stacks) <= set(layer.stacks):
            choices = [[target] for target in targets] if backend == "rocm" else [[]]
            for gfx in choices:
                lock = catalog.lock_from(layer, platform, backend, rocm, gfx, stacks)
                yield _entry(lock, tuple(layer.stacks))
