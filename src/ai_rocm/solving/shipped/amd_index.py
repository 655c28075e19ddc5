"""Finding a release's files, GPU targets and real dependencies in AMD's index."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import urlsplit

from packaging.requirements import Requirement
from packaging.utils import (
    InvalidSdistFilename,
    InvalidWheelFilename,
    parse_sdist_filename,
    parse_wheel_filename,
)
from packaging.version import Version

from ai_rocm.environment.installed import normalize
from ai_rocm.errors import AiRocmError, BadInput
from ai_rocm.locks.distributions import PACKAGING_TOOLS
from ai_rocm.locks.families import is_amds
from ai_rocm.locks.interpreter import Interpreter
from ai_rocm.locks.layers import Layer, in_order
from ai_rocm.locks.model import Package
from ai_rocm.progress import Progress
from ai_rocm.redact import strip_credentials
from ai_rocm.solving.shipped.specs import ReleaseSpec
from ai_rocm.solving.wheels.metadata import Metadata, read_metadata
from ai_rocm.store.index import Link, list_files
from ai_rocm.store.sources import Sources

_DEVICE_EXTRA = re.compile(r"""extra\s*==\s*["']device-(gfx[0-9a-f]+)["']""", re.IGNORECASE)
_RELEASE_IN_VERSION = re.compile(r"(?:^|\.)rocm([0-9]+(?:\.[0-9]+)*)(?:$|\.[a-z])")
# A target's wheels by name, should no extra ask for them.
_DEVICE_WHEELS = {"torch": "amd-torch-device-{}", "torchvision": "amd-torchvision-device-{}"}


class _Absent(AiRocmError):
    """The index has no file that fits."""


def _release_of(version: Version) -> str:
    named = _RELEASE_IN_VERSION.search(version.local or "")
    return named[1] if named else str(version)


class _Index:
    """One release's files for one platform. A project's first choice stands."""

    def __init__(self, release: ReleaseSpec, platform: str, sources: Sources) -> None:
        self.release, self.sources, self.interpreter = release, sources, Interpreter(platform)
        self.url = sources.amd_url(release.index_url)
        self.chosen: dict[str, tuple[Version, Link, Metadata]] = {}

    def _files(self, name: str) -> dict[Version, Link]:
        """The best file of each version: a wheel that fits, else an sdist."""
        by_version: dict[Version, dict[str, Link]] = {}
        for link in list_files(self.sources, self.url, name):
            parse = parse_wheel_filename if link.filename.endswith(".whl") else parse_sdist_filename
            with suppress(InvalidWheelFilename, InvalidSdistFilename):
                if not link.yanked:
                    by_version.setdefault(parse(link.filename)[1], {})[link.filename] = link
        files = {}
        for version, links in by_version.items():
            sdist = next((filename for filename in links if filename.endswith(".tar.gz")), None)
            if best := self.interpreter.best_wheel(links) or sdist:
                files[version] = links[best]
        return files

    def _fits(self, requirement: Requirement) -> bool:
        chosen = self.chosen.get(requirement.name)
        return chosen is None or requirement.specifier.contains(chosen[0], prereleases=True)

    def choose(self, requirement: Requirement) -> Metadata:
        """The newest file of the release that agrees with those chosen before."""
        name = requirement.name
        if name in self.chosen and self._fits(requirement):
            return self.chosen[name][2]
        files = {} if name in self.chosen else self._files(name)
        for version in sorted(requirement.specifier.filter(files, prereleases=True), reverse=True):
            if _release_of(version) == self.release.version or "+" in str(requirement.specifier):
                link = files[version]
                metadata = read_metadata(self.sources.session, link.url, link.filename)
                if all(map(self._fits, self.interpreter.applying(metadata.requires_dist))):
                    self.chosen[name] = version, link, metadata
                    return metadata
        seen = ", ".join(dict.fromkeys(map(_release_of, sorted(files)))) or "none"
        wanted = f"ROCm {self.release.version} on {self.interpreter.platform}"
        raise _Absent(
            f"AMD's index has no {requirement} for {wanted}",
            evidence=[
                f"index: {strip_credentials(self.url)}",
                f"releases with a {name} for Python {self.interpreter.python} there: {seen}",
            ],
            hint="Check --rocm and --platform. If AMD keeps this release elsewhere, give that with --index.",
        )

    def offers(self, name: str) -> bool:
        with suppress(_Absent):
            self.choose(Requirement(name))
        return name in self.chosen

    def requires_dist(self, name: str) -> tuple[str, ...]:
        return self.chosen[name][2].requires_dist if name in self.chosen else ()

    def follow(self, requirements: Iterable[Requirement]) -> set[str]:
        """The names of these files of AMD's, and of all of AMD's that they need."""
        seen: set[tuple[str, str]] = set()
        waiting = list(requirements)
        for requirement in waiting:
            if is_amds(requirement.name):
                requires = self.choose(requirement).requires_dist
                for extra in ("", *sorted(map(normalize, requirement.extras))):
                    if (requirement.name, extra) not in seen:
                        seen.add((requirement.name, extra))
                        waiting += self.interpreter.applying(requires, extra)
        return {name for name, _ in seen}

    def _own_address(self, url: str) -> str:
        """A lock names AMD's address, whichever mirror answered."""
        mirror = self.sources.amd_mirror and self.sources.learn_login(self.sources.amd_mirror)
        if mirror and url.startswith(f"{mirror}/"):
            index = urlsplit(self.release.index_url)
            url = f"{index.scheme}://{index.netloc}{url.removeprefix(mirror)}"
        return strip_credentials(url)

    def package(self, name: str) -> Package:
        version, link, metadata = self.chosen[name]
        real = ((text, Requirement(text).name) for text in self.interpreter.depends(name, self.requires_dist))
        depends = tuple(needed if needed in PACKAGING_TOOLS else text for text, needed in real)
        url = self._own_address(link.url)
        return Package(
            "pip", name, str(version), link.filename, "amd", link.sha256, metadata.size, url, depends=depends
        )


def _device_wheels(index: _Index, target: str, core: set[str], recorded: Iterable[str]) -> set[str]:
    """Only torch's extra, or the old record, can tell which family wheel a target shares with others."""
    named = [pattern.format(target) for owner, pattern in _DEVICE_WHEELS.items() if owner in core]
    required = [f"rocm-sdk-device-{target}", *(f"{name}[device-{target}]" for name in sorted(core))]
    names = index.follow(map(Requirement, required))
    names |= index.follow(Requirement(name) for name in (*named, *recorded) if index.offers(name))
    # Without it torch imports, and then its first kernel fails.
    if not any(name.startswith("amd-torch-device-") for name in names):
        index.choose(Requirement(named[0]))
    return names - core


def discover(
    release: ReleaseSpec,
    platform: str,
    requirements: Iterable[str],
    gfx: tuple[str, ...],
    old: Layer,
    sources: Sources,
    progress: Progress,
) -> Layer:
    """AMD's part of `requirements`, and the device wheels of `gfx` or else of every target; unhashed."""
    progress.step(f"Reading AMD's index for ROCm {release.version} on {platform}")
    index = _Index(release, platform, sources)
    asked = [each for each in index.interpreter.applying(requirements) if is_amds(each.name)]
    for requirement in sorted(asked, key=lambda each: (each.name != "torch", not each.specifier)):
        try:
            index.choose(requirement)
        except _Absent:
            if not requirement.specifier or not index.offers(requirement.name):
                raise
            progress.note(f"AMD's index has no {requirement}: taking {index.chosen[requirement.name][0]}")
    core = index.follow(Requirement(requirement.name) for requirement in asked)

    extras = " ".join(text for name in sorted(core) for text in index.requires_dist(name))
    known = tuple(
        dict.fromkeys((*map(str.lower, _DEVICE_EXTRA.findall(extras)), *release.targets, *old.targets))
    )
    # Before device wheels, the libraries' name carried a family, and they served all of it.
    undivided = any(name.startswith("rocm-sdk-libraries-") for name in core)
    targets: dict[str, tuple[str, ...]] = {}
    for target in gfx or known:
        try:
            wheels = set() if undivided else _device_wheels(index, target, core, old.targets.get(target, ()))
        except _Absent as absent:
            if gfx:
                raise BadInput(
                    f"ROCm {release.version} has no {target} on {platform}",
                    evidence=[absent.message, f"its packages name {', '.join(known) or 'no target'}"],
                    hint="Check --gfx against `ai-rocm detect`.",
                ) from None
            progress.note(f"Leaving out {target}: {absent.message}")
            continue
        if undivided and target not in known:
            progress.note(f"This release has no device wheels to tell whether it serves {target}")
        targets[target] = tuple(wheels)
    if not targets:
        raise AiRocmError(
            f"AMD's index shows no GPU target for ROCm {release.version} on {platform}",
            hint="List them under `targets` in the release's spec.",
        )
    return Layer(in_order(map(index.package, core.union(*targets.values()))), targets=targets)
