"""Locking from AMD's index: one user's lock, or a catalog's records."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from ai_rocm.errors import BadInput
from ai_rocm.files import write_atomic
from ai_rocm.locks import catalog
from ai_rocm.locks.families import is_amds
from ai_rocm.locks.interpreter import Interpreter
from ai_rocm.locks.layers import Layer, in_order, layer_or_empty, read_layer
from ai_rocm.locks.model import Lock, Package
from ai_rocm.locks.origin import DISCOVERED, Origin
from ai_rocm.progress import SILENT, Progress, counted, human_size
from ai_rocm.solving.shipped.amd_index import discover
from ai_rocm.solving.shipped.layer_solver import Solver
from ai_rocm.solving.shipped.specs import RELEASE_VERSION, ReleaseSpec, Specs, Wants, read_specs, record_path
from ai_rocm.store.store import Store


def _wants(specs: Specs, release: ReleaseSpec, platform: str) -> Wants:
    section = specs.backends.get("rocm")
    if section is None or platform not in section.wants:
        raise BadInput(f"The specs have no ROCm backend for {platform}", hint="Check --platform.")
    return section.wants[platform].plus(release.wants.get(platform, Wants()))


def _requirements(wants: Wants, stacks: Mapping[str, Wants]) -> list[str]:
    return [text for each in (wants, *stacks.values()) for text in each.pip]


def _hashed(
    packages: Iterable[Package], old: Layer, store: Store, progress: Progress, *, afresh: bool
) -> tuple[Package, ...]:
    """A recorded hash stands while the file's name and size do, unless all are hashed `afresh`."""
    recorded = {package.filename: package for package in old.packages if package.sha256}
    found, wanted = [], []
    for package in packages:
        before = recorded.get(package.filename)
        is_same = before and before.size in (None, package.size) and package.sha256 in (None, before.sha256)
        if before and is_same and not afresh:
            found.append(package._replace(sha256=before.sha256, origin=before.origin))
        else:
            wanted.append(package)
            if (sealed := store.cache.with_seal(package._replace(sha256=None))).sha256:
                recorded.setdefault(package.filename, sealed._replace(origin=DISCOVERED))
            store.unseal(package)
    if wanted:
        size = human_size(sum(package.size or 0 for package in wanted))
        progress.step(f"Downloading {counted(len(wanted), 'file')} to hash ({size})")
    fetched = store.fetch(wanted, progress=progress)
    for package in wanted:
        sha256, before = fetched[package.filename].package.sha256, recorded.get(package.filename)
        origin = Origin() if package.sha256 else DISCOVERED
        if before and before.sha256 == sha256:
            origin = before.origin
        elif before:
            progress.note(f"{package.filename} has changed: its SHA-256 was {before.sha256}, and is {sha256}")
        found.append(package._replace(sha256=sha256, origin=origin))
    return in_order(found)


def lock_release(
    version: str | None,
    platform: str,
    gfx: tuple[str, ...],
    stacks: Iterable[str] = (),
    *,
    index_url: str | None = None,
    store: Store | None = None,
    progress: Progress = SILENT,
) -> Lock:
    """A whole lock for any release. Its conda packages are the catalog's, so no conda solver is needed."""
    envs, store = catalog.envs_folder(), store or Store()
    specs = read_specs(envs)
    default = specs.releases[specs.default_release]
    version = version or default.version
    if not RELEASE_VERSION.fullmatch(version):
        raise BadInput(
            f"{version!r} is not a ROCm release", hint=f"Give --rocm a version such as {default.version}."
        )
    release = specs.releases.get(version) or ReleaseSpec(version, default.index_url, {})
    release = release._replace(index_url=index_url or release.index_url)
    wants, offered = _wants(specs, release, platform), specs.stacks_for(platform, "rocm")
    chosen = {stack: offered[stack] for stack in catalog.known_stacks(stacks, offered, "rocm", platform)}

    old = layer_or_empty(record_path(envs, version, platform))
    record = discover(release, platform, _requirements(wants, chosen), gfx, old, store.sources, progress)
    # Discovery has settled AMD's versions, whatever the spec believed.
    applying = Interpreter(platform).applying(wants.pip)
    wants = wants._replace(pip=tuple(each.name if is_amds(each.name) else str(each) for each in applying))
    nearest = version if platform in release.wants else default.version
    pins = layer_or_empty(catalog.layer_path(envs, platform, catalog.layer_name("rocm", nearest)))
    base = read_layer(catalog.layer_path(envs, platform, "base"))
    solver = Solver(specs.channel, progress=progress, sources=store.sources)
    # Resolving first: it is quick, and may fail.
    fixed = Lock(platform, "rocm", base.packages)
    layer = solver.backend(f"{platform} rocm-{version}", fixed, wants, chosen, record, pins)
    others = tuple(package for package in layer.packages if package.source != "amd")
    layer = layer._replace(packages=others + _hashed(record.packages, old, store, progress, afresh=True))
    return catalog.lock_from(layer.over(base), platform, "rocm", version, gfx, chosen)


def renew_records(
    envs: Path,
    version: str | None = None,
    *,
    platforms: Iterable[str] = (),
    afresh: bool = False,
    store: Store | None = None,
    progress: Progress = SILENT,
) -> list[Path]:
    """Rewrite what the catalog records of one release, or of all. Returns the files that changed."""
    specs, store, platforms = read_specs(envs), store or Store(), tuple(platforms)
    if version and version not in specs.releases:
        raise BadInput(
            f"The catalog has no ROCm {version}",
            evidence=[f"it has {', '.join(specs.releases)}"],
            hint="For a lock of your own, add -o FILE. "
            f"For the catalog, write rocm/{version}/release.toml in {envs}.",
        )
    changed = []
    for release in [specs.releases[version]] if version else specs.releases.values():
        for platform in (name for name in release.wants if name in (platforms or specs.platforms)):
            path = record_path(envs, release.version, platform)
            old = layer_or_empty(path)
            requirements = _requirements(_wants(specs, release, platform), specs.stacks_for(platform, "rocm"))
            record = discover(release, platform, requirements, (), old, store.sources, progress)
            record = record._replace(packages=_hashed(record.packages, old, store, progress, afresh=afresh))
            if record.to_text() != old.to_text():
                write_atomic(path, record.to_text())
                changed.append(path)
    return changed
