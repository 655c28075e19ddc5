"""The locks on offer, composed from the layers in envs/locks."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from ai_rocm.errors import BadInput
from ai_rocm.files import check_format, read_json
from ai_rocm.layout import folder_named_by, shipped
from ai_rocm.locks.layers import Layer, read_layer
from ai_rocm.locks.model import Lock

FORMAT = 1
CONTENTS = "catalog.json"


class Release(NamedTuple):
    version: str
    hip: str | None
    torch: str  # without the +rocm part
    index: str  # type: ignore[assignment]  # It hides tuple.index, which nobody needs here.
    adrenalin: str | None  # the Windows driver that it wants, by AMD's name for it
    driver: str | None  # the same driver, as Windows numbers it
    targets: Mapping[str, tuple[str, ...]]  # by platform


class Contents(NamedTuple):
    default_release: str
    releases: dict[str, Release]
    backends: dict[str, tuple[str, ...]]


def envs_folder() -> Path:
    return folder_named_by("AI_ROCM_ENVS") or shipped("envs")


def layer_name(backend: str, rocm: str | None) -> str:
    return f"rocm-{rocm}" if backend == "rocm" else backend


def layer_path(envs: Path, platform: str, name: str) -> Path:
    return envs / "locks" / platform / f"{name}.json"


def _contents() -> Contents:
    path = envs_folder() / "locks" / CONTENTS
    hint = "Run `ai-rocm lock` to generate it, or unset AI_ROCM_ENVS to use the locks of ai-rocm."
    if not path.is_file():
        raise BadInput(f"There is no catalog at {path}", hint=hint)
    document = read_json(path, "catalog")
    check_format(document, FORMAT, f"The catalog {path}")
    try:
        offered = {}
        for entry in document["releases"]:
            targets = {platform: tuple(names) for platform, names in entry["targets"].items()}
            offered[entry["version"]] = Release(**{**entry, "targets": targets})
        by_platform = {platform: tuple(names) for platform, names in document["backends"].items()}
        return Contents(document["default_release"], offered, by_platform)
    except (AttributeError, KeyError, TypeError) as error:
        raise BadInput(f"The catalog {path} is damaged", evidence=[repr(error)], hint=hint) from None


def releases() -> dict[str, Release]:
    """By version: the default first, then from new to old."""
    return _contents().releases


def default_release() -> str:
    return _contents().default_release


def backends(platform: str) -> tuple[str, ...]:
    return _contents().backends.get(platform, ())


def _release_for(contents: Contents, platform: str, rocm: str | None, gfx: tuple[str, ...]) -> str:
    version = rocm or contents.default_release
    here = {
        release.version: release.targets[platform]
        for release in contents.releases.values()
        if platform in release.targets
    }
    options = "".join(f" --gfx {target}" for target in gfx)
    discover = f"`ai-rocm lock --discover --rocm {version} --platform {platform}{options} -o my.lock.json`"
    if version not in here:
        raise BadInput(
            f"There is no lock for ROCm {version} on {platform}",
            evidence=[f"{platform} has ROCm {', '.join(here)}"],
            hint=f"Pick one with --rocm, or lock that release from AMD's index with {discover}.",
        )
    offer = f"ROCm {version} on {platform} has {', '.join(here[version])}"
    if not gfx:
        raise BadInput("A ROCm lock needs a GPU target", evidence=[offer], hint="Name yours with --gfx.")
    if missing := [target for target in gfx if target not in here[version]]:
        others = [other for other, targets in here.items() if set(gfx) <= set(targets)]
        raise BadInput(
            f"There is no lock for {', '.join(missing)} with ROCm {version} on {platform}",
            evidence=[offer],
            hint=f"Use --rocm {others[0]}, which has it."
            if others
            else f"See the cards with `ai-rocm list`. If AMD has added this one since, run {discover}.",
        )
    return version


def _layer(platform: str, name: str) -> Layer:
    return read_layer(layer_path(envs_folder(), platform, name))


def _words(given: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(word.strip().lower() for word in given))


def known_stacks(
    stacks: Iterable[str], offered: Collection[str], backend: str, platform: str
) -> tuple[str, ...]:
    wanted = tuple(sorted(_words(stacks)))
    if missing := [stack for stack in wanted if stack not in offered]:
        raise BadInput(
            f"There is no stack {', '.join(missing)} for {backend} on {platform}",
            evidence=[f"it has {', '.join(offered) or 'none'}"],
            hint="Change --with.",
        )
    return wanted


def lock_from(
    layer: Layer, platform: str, backend: str, rocm: str | None, gfx: Iterable[str], stacks: Iterable[str]
) -> Lock:
    """`layer` is a backend's, laid over the base."""
    gfx, stacks = _words(gfx), known_stacks(stacks, layer.stacks, backend, platform)
    packages = layer.select(gfx, stacks)
    return Lock(platform, backend, packages, rocm, gfx, stacks, build_packages=layer.build_packages)


def backend_layer(platform: str, backend: str, rocm: str | None = None) -> Layer:
    """Everything that the backend's locks can hold."""
    return _layer(platform, layer_name(backend, rocm)).over(_layer(platform, "base"))


def compose(
    platform: str,
    backend: str,
    *,
    rocm: str | None = None,
    gfx: Iterable[str] = (),
    stacks: Iterable[str] = (),
) -> Lock:
    """The lock for one choice. `rocm` and `gfx` count only when the backend is ROCm."""
    contents = _contents()
    if backend not in contents.backends.get(platform, ()):
        raise BadInput(
            f"There is no lock for {backend} on {platform}",
            evidence=[f"{name} has {', '.join(offered)}" for name, offered in contents.backends.items()],
            hint="Pick one of these with --platform and --backend.",
        )
    gfx = _words(gfx) if backend == "rocm" else ()
    rocm = _release_for(contents, platform, rocm, gfx) if backend == "rocm" else None
    return lock_from(backend_layer(platform, backend, rocm), platform, backend, rocm, gfx, stacks)


def tools_lock(platform: str) -> Lock:
    """The manager: a Python and the libraries that ai-rocm runs on."""
    return Lock(platform, "cpu", _layer(platform, "tools").packages)


def conda_lock(platform: str) -> Lock:
    """A conda for users who have none."""
    return Lock(platform, "cpu", _layer(platform, "conda").packages)
