"""The indexes and folders that an app's requirement files name."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ai_rocm.apps.requirements import Option
from ai_rocm.locks.model import Package
from ai_rocm.redact import strip_credentials
from ai_rocm.store.index import list_files
from ai_rocm.store.network import local_path
from ai_rocm.store.sources import Sources

# PyTorch's own, their mirrors, and the GPU makers': all serve a torch or libraries that are not the lock's.
_TORCH_INDEX = re.compile(
    r"pytorch|nvidia|\.amd\.com|\.radeon\.com|torch_(stable|nightly)|/torch-\d|cuda|rocm|\bcu\d{2,3}\b|/whl/[cx]pu",
    re.IGNORECASE,
)


def _plain(url: str) -> str:
    return strip_credentials(url).rstrip("/")


class Indexes:
    """`sources` are the user's with the app's own indexes added. `note` hears of each that is not used."""

    def __init__(
        self, options: Iterable[Option], checkout: Path, user: Sources, note: Callable[[str, str], object]
    ) -> None:
        usual = {_plain(url) for url in (*user.index_urls, *Sources().index_urls)}
        indexes: list[str] = []
        pages: list[str] = []
        self.folders: list[Path] = []
        for option in options:
            is_address = "://" in option.value
            folder = local_path(option.value) if is_address else checkout / option.value
            if folder is None and _TORCH_INDEX.search(_plain(option.value)):
                note(option.text, "not used: torch and GPU libraries come from ai-rocm's lock")
            elif folder is not None and not folder.is_dir():
                note(option.text, "not used: there is no such folder")
            elif folder is not None and option.flag == "--find-links":
                self.folders.append(folder)
            elif folder is not None:
                note(option.text, "not used: name a folder of wheels with --find-links")
            elif _plain(option.value) not in usual:
                (pages if option.flag == "--find-links" else indexes).append(option.value)
        pip = user.pip._replace(
            extra_indexes=(*user.pip.extra_indexes, *indexes), find_links=(*user.pip.find_links, *pages)
        )
        self.sources = Sources(user.conda, pip, user.amd_mirror)
        self.pages = [self.sources.learn_login(page) for page in pages]
        self._own = [*indexes, *pages]

    def addressed(self, packages: Iterable[Package]) -> list[Package]:
        """A file from one of the app's indexes gets its address, since the user's pip may not know it."""

        def one(package: Package) -> Package:
            for index in self._own if package.source == "index" else ():
                for link in list_files(self.sources, index, package.name):
                    if link.filename == package.filename and link.sha256 in (None, package.sha256):
                        return package._replace(source="url", url=strip_credentials(link.url))
            return package

        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(one, packages))
