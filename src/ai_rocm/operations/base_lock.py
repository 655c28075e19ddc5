"""The lock beneath what `ai-rocm add` has put on top of it."""

from __future__ import annotations

import hashlib
from collections.abc import Collection

from ai_rocm.locks.distributions import project_of
from ai_rocm.locks.model import Lock


def identity_of(base: Lock) -> str:
    """By file names, which a seal does not change."""
    names = sorted(package.filename for package in base.packages)
    return hashlib.sha256("\n".join([*base.gfx, *base.stacks, *names]).encode()).hexdigest()


def base_identity(lock: Lock) -> str:
    """Equal for locks that differ only in their additions."""
    return lock.added_to or identity_of(lock)


def without(lock: Lock, names: Collection[str]) -> Lock:
    """Without these additions, and whatever they alone brought. Needs no network."""
    staying = tuple(each for each in lock.added if each.name not in names)
    going = {name for each in lock.added if each.name in names for name in each.packages}
    going -= {name for each in staying for name in each.packages}
    wheels = {package.name: package for package in lock.managed_by("pip")}
    waiting = [name for name in wheels if name not in going]
    for name in waiting:
        needed = going & set(map(project_of, wheels[name].depends))
        going -= needed
        waiting += needed & wheels.keys()
    packages = tuple(each for each in lock.packages if each.manager == "conda" or each.name not in going)
    return lock._replace(packages=packages, added=staying, added_to=lock.added_to if staying else None)


def base_of(own: Lock) -> Lock:
    return without(own, [each.name for each in own.added])._replace(added_to=own.added_to)
