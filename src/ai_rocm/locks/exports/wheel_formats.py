"""pylock.toml (PEP 751) and hashed requirements."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from ai_rocm.environment.installed import normalize
from ai_rocm.errors import BadInput
from ai_rocm.locks.distributions import from_conda
from ai_rocm.locks.interpreter import MARKERS
from ai_rocm.locks.model import Lock, Package


def requirements_of(wheel: Package) -> list[Requirement]:
    try:
        return [Requirement(text) for text in wheel.depends]
    except InvalidRequirement as error:
        raise BadInput(
            f"The lock's entry for {wheel.name} has a requirement that is not valid",
            evidence=str(error).splitlines(),
            hint="Copy or generate the lock again.",
        ) from None


def needed_from_conda(lock: Lock) -> dict[str, Package]:
    """What conda brings that a list of wheels is not whole without: torch, or a wheel's requirement."""
    wheels = lock.managed_by("pip")
    needed = {normalize(each.name) for wheel in wheels for each in requirements_of(wheel)} | {"torch"}
    needed -= {wheel.name for wheel in wheels}
    return {name: package for name, package in sorted(from_conda(lock.packages).items()) if name in needed}


def _wheels(lock: Lock) -> list[Package]:
    return sorted(lock.managed_by("pip"), key=lambda package: package.name)


def requirements_text(lock: Lock, urls: Mapping[str, str]) -> str:
    also_condas = from_conda(lock.packages)
    lines = []
    for package in _wheels(lock):
        # Given an address, pip would overwrite conda's copy. Given a version, it is content with it.
        pin = f"=={package.version}" if package.name in also_condas else f" @ {urls[package.filename]}"
        lines.append(f"{package.name}{pin} \\\n    --hash=sha256:{package.sha256}\n")
    return "".join(lines)


def _pylock_package(package: Package, url: str) -> dict[str, Any]:
    # Without `name`, pip 26.2 takes the %2B in an address for part of the version.
    file = {"name": package.filename, "url": url, "size": package.size, "hashes": {"sha256": package.sha256}}
    file = {key: value for key, value in file.items() if value is not None}
    files = {"sdist": file} if package.is_sdist else {"wheels": [file]}
    return {"name": package.name, "version": package.version, **files}


def pylock_text(lock: Lock, urls: Mapping[str, str]) -> str:
    import tomli_w

    return tomli_w.dumps(
        {
            "lock-version": "1.0",
            "created-by": "ai-rocm",
            "requires-python": f"=={lock.python_version}.*",
            "environments": [MARKERS[lock.platform]],
            "packages": [_pylock_package(package, urls[package.filename]) for package in _wheels(lock)],
        }
    )
