"""Which releases of a project have a wheel for an interpreter."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.utils import (
    InvalidSdistFilename,
    InvalidWheelFilename,
    parse_sdist_filename,
    parse_wheel_filename,
)
from packaging.version import Version

from ai_rocm.locks.interpreter import Interpreter


class Releases(NamedTuple):
    wheels: dict[Version, list[str]]  # for any Python and system; empty for a release of sources alone
    usable: list[Version]  # those with a wheel that fits, from old to new, without pre-releases

    @classmethod
    def of(cls, filenames: Iterable[str], interpreter: Interpreter) -> Releases:
        wheels: dict[Version, list[str]] = defaultdict(list)
        for filename in filenames:
            with suppress(InvalidWheelFilename, InvalidSdistFilename):
                if filename.endswith(".whl"):
                    wheels[parse_wheel_filename(filename)[1]].append(filename)
                else:
                    wheels.setdefault(parse_sdist_filename(filename)[1], [])
        fitting = (version for version, files in wheels.items() if interpreter.best_wheel(files))
        return cls(dict(wheels), sorted(version for version in fitting if not version.is_prerelease))

    def is_compiled(self, version: Version) -> bool:
        """Judged by its wheels, or else by those of the next release that has any."""
        built = sorted(each for each, files in self.wheels.items() if files)
        like = next((each for each in built if each >= version), max(built, default=None))
        return like is not None and not any(name.endswith("-any.whl") for name in self.wheels[like])

    def within(self, versions: SpecifierSet) -> list[Version]:
        return [version for version in self.usable if version in versions]

    def nearest(self, version: Version) -> Version | None:
        """The next one up, since that keeps what was asked for, or else the next one down."""
        return next((each for each in self.usable if each >= version), max(self.usable, default=None))
