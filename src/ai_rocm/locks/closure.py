"""Whether a set of pins is whole and belongs together. Needs no network."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from packaging.requirements import Requirement

from ai_rocm.environment.installed import normalize
from ai_rocm.locks.distributions import conda_name, distributions, from_conda
from ai_rocm.locks.families import is_amds, is_cuda_only
from ai_rocm.locks.model import Lock, Package


class Closure(NamedTuple):
    packages: dict[str, Package]
    gaps: list[str]


def _gap(asker: str, wanted: str, found: Package | None) -> str:
    return f"{asker} needs {wanted}, and the lock has {f'{found.name} {found.version}' if found else 'none'}"


def wheel_closure(packages: Iterable[Package], requirements: Iterable[str]) -> Closure:
    """The wheels that `requirements` lead to. What conda brings meets a requirement and is left out."""
    available = distributions(packages)
    closure = Closure({}, [])
    waiting = [("the spec", text) for text in requirements]
    while waiting:
        asker, text = waiting.pop()
        requirement = Requirement(text)
        found = available.get(normalize(requirement.name))
        if found is None or not requirement.specifier.contains(found.version, prereleases=True):
            closure.gaps.append(_gap(asker, text, found))
        elif found.manager == "pip" and found.name not in closure.packages:
            closure.packages[found.name] = found
            waiting += [(found.name, text) for text in found.depends]
    return closure


def conda_matches(match_spec: str, package: Package) -> bool:
    from rattler import BuildString, MatchSpec, PackageRecord

    build = BuildString(package.build or "")
    record = PackageRecord(package.name, package.version, build, package.build_number or 0, "noarch")
    return MatchSpec(match_spec).matches(record)


def conda_closure(packages: Iterable[Package], match_specs: Iterable[str]) -> Closure:
    available = {package.name: package for package in packages if package.manager == "conda"}
    closure = Closure({}, [])
    waiting = [("the spec", text) for text in match_specs]
    while waiting:
        asker, text = waiting.pop()
        if text.startswith("__"):  # A virtual package: a fact of the system, such as its glibc.
            continue
        found = available.get(conda_name(text))
        if found is None or not conda_matches(text, found):
            closure.gaps.append(_gap(asker, text, found))
        elif found.name not in closure.packages:
            closure.packages[found.name] = found
            waiting += [(found.name, text) for text in found.depends]
    return closure


def intruders(lock: Lock) -> list[str]:
    """What must never be in a ROCm environment, each with the packages that ask for it."""
    if lock.backend != "rocm":
        return []
    found = []
    for name, package in distributions(lock.packages).items():
        if is_cuda_only(name):
            fault = f"{name} is for CUDA"
        elif is_amds(name) and package.source != "amd":
            fault = f"{name} {package.version} is not AMD's build"
        else:
            continue
        askers = [
            wheel.name
            for wheel in lock.managed_by("pip")
            if any(normalize(Requirement(text).name) == name for text in wheel.depends)
        ]
        found.append(fault + (f" (wanted by {', '.join(askers)})" if askers else ""))
    return found


def problems(lock: Lock) -> list[str]:
    conda, wheels = ([package.name for package in lock.managed_by(manager)] for manager in ("conda", "pip"))
    return [
        *conda_closure(lock.packages, conda).gaps,
        *wheel_closure(lock.packages, wheels).gaps,
        *(f"{name} comes from conda and as a wheel" for name in from_conda(lock.packages) if name in wheels),
        *intruders(lock),
    ]
