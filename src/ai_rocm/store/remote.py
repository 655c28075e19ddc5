"""Getting a package from whichever of its addresses has it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ai_rocm.errors import AiRocmError
from ai_rocm.locks.model import Package
from ai_rocm.log import log
from ai_rocm.progress import Progress
from ai_rocm.store import refusals
from ai_rocm.store.cache import Digest, copy_stream
from ai_rocm.store.download import Download
from ai_rocm.store.index import list_files
from ai_rocm.store.network import Unavailable, local_path
from ai_rocm.store.sources import Sources
from ai_rocm.store.threads import Stop
from ai_rocm.store.turns import Turns

_ALTERNATIVES_SHOWN = 5

_CONNECTIONS = 16  # for all downloads of a run


class Remote:
    """Serves one fetch, whose packages are `companions`."""

    def __init__(
        self, sources: Sources, companions: Sequence[Package], progress: Progress, stop: Stop
    ) -> None:
        self._sources, self._companions, self._progress, self._stop = sources, companions, progress, stop
        self._session = sources.session
        self._connections = Turns(_CONNECTIONS)

    def from_address(
        self, url: str, package: Package, staged: Path, check: Callable[[Digest], object]
    ) -> Digest:
        url = self._sources.learn_login(url)
        if (path := local_path(url)) is None:
            download = Download(self._session, url, package, self._connections, self._progress, self._stop)
            return download.into(staged, check)
        if not path.is_file():
            raise Unavailable(url, "there is no such file", "Check the mirror's folder.", 404)
        with path.open("rb") as source:
            return copy_stream(source, staged, check, lambda _: self._stop.check())

    def _from_any(
        self, urls: Iterable[str], package: Package, staged: Path, try_unpacking: refusals.TryUnpacking | None
    ) -> Digest:
        failures: list[AiRocmError] = []
        for url in urls:

            def check(digest: Digest, url: str = url) -> None:
                refusals.check(staged, digest, package, url, self._companions, try_unpacking)

            try:
                return self.from_address(url, package, staged, check)
            except (Unavailable, refusals.WrongFile) as error:
                log(str(error))
                failures.append(error)
        raise next((error for error in failures if isinstance(error, refusals.WrongFile)), failures[0])

    def get(
        self, package: Package, staged: Path, try_unpacking: refusals.TryUnpacking | None = None
    ) -> Digest:
        try:
            return self._from_any(self._sources.candidates(package), package, staged, try_unpacking)
        except Unavailable as error:
            if package.source != "amd" or not error.absent:
                raise
            return self._from_any(self._look_up(package, error), package, staged, try_unpacking)

    def _look_up(self, package: Package, failure: Unavailable) -> list[str]:
        """Our record of the address may be wrong, or AMD may have moved the file: ask its index."""
        from ai_rocm.locks.catalog import releases

        known = releases()
        version = (
            refusals.rocm_release([package]) or refusals.rocm_release(self._companions) or package.version
        )
        chosen = [known[version]] if version in known else known.values()
        evidence = [failure.message, *failure.evidence]
        for index in dict.fromkeys(self._sources.amd_url(release.index) for release in chosen):
            shown = self._sources.learn_login(index)
            try:
                links = list_files(self._sources, index, package.name)
            except Unavailable as error:
                evidence.append(f"{shown}: {error.evidence[0]}")
                continue
            if found := [link.url for link in links if link.filename.lower() == package.filename.lower()]:
                self._progress.note(f"{package.filename} is not at its recorded address; using the index's")
                # A mirror's pages may be copies that still name AMD's own host.
                home = "/".join((package.url or "").split("/")[:3]) + "/"
                return [self._sources.amd_url(url) if url.startswith(home) else url for url in found]
            near = [link.filename for link in links if package.version in link.filename]
            others = (near or [link.filename for link in links])[-_ALTERNATIVES_SHOWN:]
            evidence.append(f"{shown} lists {'instead:' if others else f'no file of {package.name}'}")
            evidence += [f"  {name}" for name in others]
        raise AiRocmError(
            f"AMD's index does not have {package.filename}",
            evidence=evidence,
            hint=f"If you use a mirror, check it. Otherwise {refusals.relock_hint(self._companions)}",
        )
