"""Letting an app or a project choose the version of a library that the backend's lock takes from conda.

Apps pin these for a reason: OneTrainer's tensorboard needs a setuptools that still has pkg_resources.
Such a library leaves the conda layer and comes as a wheel, so no package comes from both.
"""

from __future__ import annotations

from collections.abc import Iterable

from ai_rocm.locks.distributions import conda_name, from_conda
from ai_rocm.locks.model import Lock, Package

# Nothing in the conda layer links against these, so their wheels serve it as well.
MOVABLE = (
    *("filelock", "fsspec", "jinja2", "markupsafe", "mpmath", "networkx", "numpy", "packaging", "pillow"),
    *("setuptools", "typing-extensions", "wheel"),
)


def with_wheels(lock: Lock, wheels: Iterable[Package]) -> Lock:
    """`lock` with these in place of whatever it has under their names."""
    new = {wheel.name: wheel for wheel in wheels}
    leaving = {package.name for name, package in from_conda(lock.packages).items() if name in new}
    kept = [
        package._replace(depends=tuple(spec for spec in package.depends if conda_name(spec) not in leaving))
        if package.manager == "conda"
        else package
        for package in lock.packages
        if package.name not in (leaving if package.manager == "conda" else new)
    ]
    return lock._replace(packages=(*kept, *new.values()))


def loosened(lock: Lock) -> Lock:
    """For resolving only: each movable library as a wheel of its version, which may then change."""
    movable = ((name, package) for name, package in from_conda(lock.packages).items() if name in MOVABLE)
    return with_wheels(
        lock, (Package("pip", name, old.version, old.filename, "index") for name, old in movable)
    )
