"""What is installed in a prefix, read from folder listings alone, and how it differs from a lock."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ai_rocm.layout import site_packages_in
from ai_rocm.locks.model import Lock, Package, normalize

Key = tuple[str, str]  # manager and name


class Installed(NamedTuple):
    version: str
    path: Path  # the conda-meta record or the dist-info folder
    build: str | None = None

    @property
    def label(self) -> str:
        return f"{self.version} {self.build}" if self.build else self.version


class Difference(NamedTuple):
    manager: str
    name: str
    expected: str
    found: str | None

    def __str__(self) -> str:
        return f"{self.name} ({self.manager}): the lock has {self.expected}, found {self.found or 'none'}"


def installed_conda(prefix: Path) -> dict[str, Installed]:
    found = {}
    for record in sorted(prefix.glob("conda-meta/*-*-*.json")):
        name, version, build = record.stem.rsplit("-", 2)
        found[name] = Installed(version, record, build)
    return found


def distribution_of(folder: Path) -> tuple[str, str]:
    """The name and version in the name of a dist-info or egg-info folder."""
    name, _, version = folder.stem.partition("-")
    return normalize(name), version.partition("-")[0]


def installed_wheels(prefix: Path) -> dict[str, Installed]:
    """Every Python distribution, also those that conda packages brought."""
    found = {}
    for folder in sorted(
        site_packages_in(prefix).glob("*.*-info"), key=lambda path: path.suffix, reverse=True
    ):
        name, version = distribution_of(folder)
        found[name] = Installed(version, folder)
    return found


def installed(prefix: Path) -> dict[str, dict[str, Installed]]:
    """By manager, then by name."""
    return {"conda": installed_conda(prefix), "pip": installed_wheels(prefix)}


def _matches(package: Package, found: Installed) -> bool:
    if package.manager == "conda":
        return (found.version, found.build) == (package.version, package.build)
    if found.version == package.version:
        return True
    from packaging.utils import canonicalize_version  # Slow to import; spellings rarely differ.

    return canonicalize_version(found.version) == canonicalize_version(package.version)


def differences(prefix: Path, lock: Lock) -> list[Difference]:
    """The locked packages that are missing or at another version. Other packages are the user's affair."""
    present = installed(prefix)
    result = []
    for package in lock.packages:
        found = present[package.manager].get(package.name)
        if found is None or not _matches(package, found):
            expected = f"{package.version} {package.build}" if package.build else package.version
            result.append(Difference(package.manager, package.name, expected, found.label if found else None))
    return result
