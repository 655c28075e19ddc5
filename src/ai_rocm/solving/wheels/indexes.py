"""Where a resolution looks: the user's indexes, and those that the requirements name."""

from __future__ import annotations

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from ai_rocm.locks.model import Package
from ai_rocm.redact import strip_credentials
from ai_rocm.solving.requirements import Option
from ai_rocm.store.index import list_files
from ai_rocm.store.network import Unavailable, local_path
from ai_rocm.store.sources import Sources

# PyTorch's own, their mirrors, and the GPU makers': all serve a torch or libraries that are not the lock's.
_TORCH_INDEX = re.compile(
    r"pytorch|nvidia|\.amd\.com|\.radeon\.com|torch_(stable|nightly)|/torch-\d|/whl/[cx]pu"
    r"|\bcu\d{2,3}\b|\b(cuda|rocm)([-_]?\d|-rel|/|$)",
    re.IGNORECASE,
)


def _plain(url: str) -> str:
    return strip_credentials(url).rstrip("/")


def is_torch_index(url: str) -> bool:
    return _TORCH_INDEX.search(_plain(url)) is not None


class Indexes:
    """`options` are a requirements file's, whose folders start at `root`."""

    def __init__(self, user: Sources, options: Iterable[Option] = (), root: Path = Path()) -> None:
        self._usual = user.index_urls
        self._named: dict[str, list[str]] = {"--index-url": [], "--extra-index-url": [], "--find-links": []}
        self.folders: list[Path] = []
        self.unused: dict[str, str] = {}  # an option, and why
        for option in options:
            self._take(option, root)
        self._first, self._extra, pages = self._named.values()
        self.sources = user
        if any(self._named.values()):
            pip = user.pip._replace(
                extra_indexes=(*user.pip.extra_indexes, *self._first, *self._extra),
                find_links=(*user.pip.find_links, *pages),
            )
            self.sources = Sources(user.conda, pip, user.amd_mirror)
            self.sources.logins |= user.logins
        self._listed = cache(partial(list_files, self.sources))

    def _take(self, option: Option, root: Path) -> None:
        folder = local_path(option.value) if "://" in option.value else root / option.value
        if folder is None and is_torch_index(option.value):
            self.unused[option.text] = "not used: torch and GPU libraries come from ai-rocm's lock"
        elif folder is None:
            if _plain(option.value) not in map(_plain, (*self._usual, *Sources().index_urls)):
                self._named[option.flag].append(option.value)
        elif not folder.is_dir():
            self.unused[option.text] = "not used: there is no such folder"
        elif option.flag == "--find-links":
            self.folders.append(folder.resolve())
        else:
            self.unused[option.text] = "not used: name a folder of wheels with --find-links"

    @property
    def in_order(self) -> list[str]:
        if not self._usual:  # pip is set to no-index.
            return []
        if self._first:
            return [*self._first, *self._extra, *self._usual]
        return [*self._usual, *self._extra]

    @property
    def strategy(self) -> str:
        """uv's name for it. pip takes the best version of all its indexes.

        An --index-url replaces the usual index, which must never outbid it: that is how a stranger's
        package passes for a private one. The usual one stays last, for what torch itself needs.
        """
        if not self._first:
            return "unsafe-best-match"
        return "unsafe-first-match" if self._extra else "first-index"

    @property
    def links(self) -> list[str]:
        """Folders and pages of files, without credentials."""
        pages = self._named["--find-links"] if self._usual else self.sources.pip.find_links
        return [*(folder.as_uri() for folder in self.folders), *map(self.sources.learn_login, pages)]

    def filenames(self, project: str) -> list[str]:
        """Its files in every place that answers, but not those that were withdrawn."""
        found: list[str] = []
        for place in (*self.in_order, *self.links):
            with suppress(Unavailable):
                listed = [link.filename for link in self._listed(place, project) if not link.yanked]
                found += listed
                if listed and self.strategy == "first-index":
                    break
        return found

    def address_in(self, index: str, package: Package) -> str | None:
        for link in self._listed(index, package.name):
            if link.filename == package.filename and link.sha256 in (None, package.sha256):
                return strip_credentials(link.url)
        return None

    def address_of(self, package: Package) -> str | None:
        """Where one of the requirements' own indexes has this file. The user's pip may not know it."""
        addresses = (self.address_in(url, package) for urls in self._named.values() for url in urls)
        return next(filter(None, addresses), None)

    def addressed(self, packages: Iterable[Package]) -> list[Package]:
        def one(package: Package) -> Package:
            url = self.address_of(package) if package.source == "index" else None
            return package._replace(source="url", url=url) if url else package

        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(one, packages))
