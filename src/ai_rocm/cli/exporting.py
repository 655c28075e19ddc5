"""Giving a lock what a standard format needs and ours leaves out: every hash, and full addresses."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator

from ai_rocm.errors import AiRocmError, Notice
from ai_rocm.locks.distributions import conda_name
from ai_rocm.locks.exports import advice
from ai_rocm.locks.exports.formats import Format
from ai_rocm.locks.exports.wheel_formats import needed_from_conda
from ai_rocm.locks.model import Lock, Package
from ai_rocm.progress import Progress, counted
from ai_rocm.redact import strip_credentials
from ai_rocm.store.cache import digest_stream
from ai_rocm.store.index import list_files
from ai_rocm.store.sources import Sources
from ai_rocm.store.store import Store, Stored
from ai_rocm.store.workers import Stop, for_each

_LOOKUPS_AT_ONCE = 8


def refuse_unaddressed(format: Format, lock: Lock) -> None:
    if built := [package.filename for package in format.packages(lock) if package.source == "built"]:
        raise AiRocmError(
            "This lock has wheels that were built from source, so no installer could download them",
            evidence=built,
            hint="Use `ai-rocm bundle`, which carries the files themselves.",
        )


def with_known_seals(lock: Lock, store: Store) -> Lock:
    return lock._replace(packages=tuple(map(store.cache.with_seal, lock.packages)))


def _with_md5(stored: Stored) -> Package:
    if stored.package.manager != "conda":
        return stored.package
    md5 = hashlib.md5(usedforsecurity=False)
    with stored.path.open("rb") as file:
        digest_stream(file, md5.update)
    return stored.package._replace(md5=md5.hexdigest())


def with_new_seals(format: Format, lock: Lock, store: Store, progress: Progress) -> Lock:
    """Downloads the files that lack a hash, and no others."""
    if not (wanted := advice.unhashed(format, lock)):
        return lock
    progress.step(f"Sealing {counted(len(wanted), 'file')}")
    with store.in_use():
        sealed = {name: _with_md5(stored) for name, stored in store.fetch(wanted, progress=progress).items()}
    return lock._replace(packages=tuple(sealed.get(package.filename, package) for package in lock.packages))


def refuse_unhashed(format: Format, lock: Lock, *, strict: bool) -> None:
    lacking = [each for each in advice.unhashed(format, lock) if strict or advice.cannot_write(format, each)]
    if lacking:
        asker = "--require-hashes" if strict else f"The {format.name} format"
        raise AiRocmError(
            f"{asker} needs a hash that nobody has recorded, for {counted(len(lacking), 'file')}",
            evidence=[package.filename for package in lacking],
            hint=advice.SEAL,
        )


def _as_wheel(name: str, version: str, sources: Sources) -> Package | None:
    for index in sources.index_urls:
        for link in list_files(sources, index, name):
            if link.sha256 and link.filename.endswith(f"-{version}-py3-none-any.whl"):
                return Package("pip", name, version, link.filename, "url", link.sha256, link.size, link.url)
    return None


def for_plain_python(lock: Lock, sources: Sources) -> Lock:
    """Adds, as wheels of the same versions, conda's self-contained libraries that the wheels need.

    These are the likes of setuptools, which torch requires and a new venv lacks.
    """
    wheels = (
        _as_wheel(name, package.version, sources)
        for name, package in needed_from_conda(lock).items()
        if package.noarch == "python" and set(map(conda_name, package.depends)) == {"python"}
    )
    return lock._replace(packages=(*lock.packages, *filter(None, wheels)))


def addresses(packages: list[Package], sources: Sources) -> dict[str, str]:
    urls: dict[str, str] = {}

    def look_up(package: Package) -> None:
        urls[package.filename] = sources.public_url(package)

    for_each(packages, look_up, _LOOKUPS_AT_ONCE, Stop())
    return urls


def address_warnings(urls: Iterable[str], sources: Sources) -> Iterator[Notice]:
    urls = list(urls)
    if local := sum(url.startswith("file:") for url in urls):
        yield Notice(
            "local-files",
            f"Your configuration finds {counted(local, 'file')} in a folder of this machine, "
            "so the export works only where that folder exists.",
        )
    mirrors = (*sources.conda_mirrors, *sources.pip_mirrors, sources.amd_mirror or "")
    private = {
        "/".join(strip_credentials(url).split("/")[:3]) for url in mirrors if strip_credentials(url) != url
    }
    if used := sorted(host for host in private if any(url.startswith(f"{host}/") for url in urls)):
        yield Notice(
            "login-needed",
            f"Your login for {', '.join(used)} is not in the file. The installer needs its own.",
        )
