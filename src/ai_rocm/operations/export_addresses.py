"""The full addresses that a standard format needs, and our locks leave to the user's configuration."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

from ai_rocm.errors import Notice
from ai_rocm.locks.catalog import releases
from ai_rocm.locks.distributions import conda_name
from ai_rocm.locks.exports.wheel_formats import needed_from_conda
from ai_rocm.locks.model import Lock, Package
from ai_rocm.progress import counted
from ai_rocm.redact import strip_credentials
from ai_rocm.store.index import list_files
from ai_rocm.store.sources import Sources
from ai_rocm.store.threads import Stop, for_each

_LOOKUPS_AT_ONCE = 8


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

    for_each([(packages, _LOOKUPS_AT_ONCE)], look_up, Stop())
    return urls


def amd_indexes(lock: Lock, sources: Sources) -> dict[str, str]:
    """By file name. Where the catalog does not know the release, a file's own folder lists it."""
    release = releases().get(lock.rocm or "")
    indexes = {}
    for package in (package for package in lock.packages if package.source == "amd"):
        folder = f"{str(package.url).rpartition('/')[0]}/"
        known = release and urlsplit(release.index).netloc == urlsplit(folder).netloc
        indexes[package.filename] = strip_credentials(
            sources.amd_url(release.index if release and known else folder)
        )
    return indexes


def address_warnings(urls: Iterable[str], sources: Sources) -> Iterator[Notice]:
    urls = list(urls)
    if local := sum(url.startswith("file:") for url in urls):
        yield Notice(
            "local-files",
            f"Your configuration finds {counted(local, 'file')} in a folder of this machine, "
            "so the export works only where that folder exists.",
        )
    mirrors = (*sources.conda.mirrors, *sources.pip.mirrors, sources.amd_mirror or "")
    private = {
        "/".join(strip_credentials(url).split("/")[:3]) for url in mirrors if strip_credentials(url) != url
    }
    if used := sorted(host for host in private if any(url.startswith(f"{host}/") for url in urls)):
        yield Notice(
            "login-needed",
            f"Your login for {', '.join(used)} is not in the file. The installer needs its own.",
        )
