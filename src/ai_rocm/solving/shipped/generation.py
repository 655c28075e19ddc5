"""Bringing a catalog's layers in line with its specs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from ai_rocm.errors import BadInput
from ai_rocm.files import read_text, write_atomic
from ai_rocm.locks import catalog
from ai_rocm.locks.layers import Layer, layer_or_empty
from ai_rocm.locks.model import SIZE_LIMIT, Lock, dumps
from ai_rocm.progress import SILENT, Progress
from ai_rocm.solving.shipped.layer_solver import Solver, Stale
from ai_rocm.solving.shipped.specs import ReleaseSpec, Specs, Wants, read_specs, record_path


def _record(envs: Path, release: ReleaseSpec, platform: str) -> Layer:
    path = record_path(envs, release.version, platform)
    record = layer_or_empty(path)
    if not any(package.name == "torch" for package in record.packages):
        raise BadInput(
            f"AMD's files for ROCm {release.version} on {platform} are not recorded",
            evidence=[f"{path} is missing, or has no torch"],
            hint=f"Run `ai-rocm lock --discover --rocm {release.version}` where AMD's index can be reached.",
        )
    return record


class _Offer(NamedTuple):
    """What one backend's layer is made from."""

    backend: str
    release: ReleaseSpec | None
    wants: Wants

    @property
    def name(self) -> str:
        return catalog.layer_name(self.backend, self.release.version if self.release else None)


def _offers(specs: Specs, platform: str) -> Iterator[_Offer]:
    for backend, section in specs.backends.items():
        if platform in section.wants and backend != "rocm":
            yield _Offer(backend, None, section.wants[platform])
        elif platform in section.wants:
            for release in specs.releases.values():
                if platform in release.wants:
                    yield _Offer(backend, release, section.wants[platform].plus(release.wants[platform]))


def _contents(envs: Path, specs: Specs) -> str:
    releases = []
    for spec in specs.releases.values():
        if records := {platform: _record(envs, spec, platform) for platform in spec.wants}:
            torch = next(pin for record in records.values() for pin in record.packages if pin.name == "torch")
            targets = {platform: tuple(record.targets) for platform, record in records.items()}
            version = Version(torch.version).public
            release = catalog.Release(
                spec.version, spec.hip, version, spec.index_url, spec.adrenalin, spec.driver, targets
            )
            releases.append(release._asdict())
    backends = {
        platform: list(dict.fromkeys(offer.backend for offer in _offers(specs, platform)))
        for platform in specs.platforms
    }
    header = {"format": catalog.FORMAT, "default_release": specs.default_release}
    return dumps({**header, "backends": backends, "releases": releases})


class _Generation:
    def __init__(self, envs: Path, solver: Solver, specs: Specs) -> None:
        self.envs, self.solver, self.specs = envs, solver, specs
        self.changes: dict[Path, str] = {}

    def save(self, path: Path, text: str) -> None:
        if not path.is_file() or read_text(path, "layer", SIZE_LIMIT) != text:
            self.changes[path] = "is not what the specs give" if path.is_file() else "is missing"
            if self.solver.may_solve:
                write_atomic(path, text)

    def _old(self, platform: str, name: str) -> Layer:
        return layer_or_empty(catalog.layer_path(self.envs, platform, name))

    def _backend(self, label: str, platform: str, offer: _Offer, old: Layer) -> Layer:
        backend, release, wants = offer
        base, stacks = self._old(platform, "base"), self.specs.stacks_for(platform, backend)
        conda = base.packages
        if wants.conda:
            match_specs = self.specs.base.wants[platform].conda + wants.conda
            conda = self.solver.conda(label, platform, match_specs, old.over(base) if old.packages else old)
        record = _record(self.envs, release, platform) if release else Layer()
        layer = self.solver.backend(label, Lock(platform, backend, conda), wants, stacks, record, old)
        return layer._replace(
            packages=tuple(package for package in conda if package not in base.packages) + layer.packages,
            replaces=tuple(package.name for package in base.packages if package not in conda),
        )

    def platform(self, platform: str) -> None:
        specs = self.specs
        whole = {"tools": specs.tools, "conda": specs.conda, "base": specs.base}
        offers = {offer.name: offer for offer in _offers(specs, platform)}
        for name in (*whole, *offers):
            path, old = catalog.layer_path(self.envs, platform, name), self._old(platform, name)
            label = f"{platform} {name}"
            try:
                if name in whole:
                    layer = self.solver.whole(label, platform, whole[name].wants[platform], old)
                else:
                    layer = self._backend(label, platform, offers[name], old)
            except Stale as stale:
                self.changes[path] = f"is stale: {stale.evidence[0]}" if path.is_file() else "is missing"
            else:
                self.save(path, layer.to_text())


def generate(
    envs: Path,
    *,
    platforms: Iterable[str] = (),
    upgrade: bool = False,
    check: bool = False,
    progress: Progress = SILENT,
) -> dict[Path, str]:
    """The files that changed, with the reason. `check` only tells them: it writes and fetches nothing."""
    specs = read_specs(envs)
    contents = _contents(envs, specs)
    solver = Solver(specs.channel, upgrade=upgrade, may_solve=not check, progress=progress)
    generation = _Generation(envs, solver, specs)
    for platform in tuple(platforms) or specs.platforms:
        if platform not in specs.platforms:
            raise BadInput(
                f"The specs have no {platform}", evidence=[f"they have {', '.join(specs.platforms)}"]
            )
        generation.platform(platform)
    generation.save(envs / "locks" / catalog.CONTENTS, contents)
    return generation.changes
