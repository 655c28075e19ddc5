"""The specs that people edit: envs/specs.toml, and a release.toml for each ROCm release."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from ai_rocm.errors import BadInput
from ai_rocm.fields import Fields
from ai_rocm.files import check_format
from ai_rocm.layout import BACKENDS, PLATFORMS
from ai_rocm.toml import read_toml

FORMAT = 1
RELEASE_VERSION = re.compile(r"[0-9]+(\.[0-9]+){1,3}")
_LISTS = ("conda", "pip", "constraints", "build")


class Wants(NamedTuple):
    conda: tuple[str, ...] = ()
    pip: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    build: tuple[str, ...] = ()

    def plus(self, other: Wants) -> Wants:
        return Wants(*(ours + theirs for ours, theirs in zip(self, other, strict=True)))


class Section(NamedTuple):
    wants: Mapping[str, Wants]  # by platform, for those that it serves
    backends: tuple[str, ...] = BACKENDS
    without: Mapping[str, tuple[str, ...]] = {}  # by backend, a stack's requirements that it cannot have

    def on(self, platform: str, backend: str) -> Wants:
        wants, left_out = self.wants[platform], self.without.get(backend, ())
        return wants._replace(pip=tuple(text for text in wants.pip if text not in left_out))


class ReleaseSpec(NamedTuple):
    version: str
    index_url: str
    wants: Mapping[str, Wants]
    hip: str | None = None
    adrenalin: str | None = None
    driver: str | None = None
    targets: tuple[str, ...] = ()  # only for a release with no device wheels to tell them by


class Specs(NamedTuple):
    channel: str
    platforms: tuple[str, ...]
    default_release: str
    tools: Section
    conda: Section
    base: Section
    backends: dict[str, Section]
    stacks: dict[str, Section]
    releases: dict[str, ReleaseSpec]  # the default first, then from new to old

    def stacks_for(self, platform: str, backend: str) -> dict[str, Wants]:
        return {
            name: stack.on(platform, backend)
            for name, stack in self.stacks.items()
            if backend in stack.backends and platform in stack.wants
        }


def _among(table: Fields, key: str, allowed: tuple[str, ...]) -> tuple[str, ...]:
    return table.choices(key, allowed) or allowed


def _wants(table: Fields) -> Wants:
    from rattler import MatchSpec
    from rattler.exceptions import InvalidMatchSpecError

    wants = Wants(*map(table.texts, _LISTS))
    for key, texts in wants._asdict().items():
        for text in texts:
            try:
                parsed = MatchSpec(text) if key == "conda" else Requirement(text)
            except (InvalidMatchSpecError, InvalidRequirement):
                raise table.bad(f'"{key}" holds {text!r}, which is not a requirement') from None
            # A layer does not record what an extra brought, so `lock --check` could not tell.
            if isinstance(parsed, Requirement) and (parsed.extras or parsed.url):
                raise table.bad(f'"{key}" holds {text!r}: name plain packages, with no extra or address')
    return wants


def _section(
    table: Fields, platforms: tuple[str, ...], *other_keys: str, lists: tuple[str, ...] = _LISTS
) -> Section:
    table.allow(*lists, "platforms", *other_keys, *PLATFORMS)
    wants = {}
    for platform in _among(table, "platforms", PLATFORMS):
        table.table(platform).allow(*lists)
        if platform in platforms:
            wants[platform] = _wants(table).plus(_wants(table.table(platform)))
    without = table.table("without")
    without.allow(*BACKENDS)
    return Section(
        wants, _among(table, "backends", BACKENDS), {name: without.texts(name) for name in BACKENDS}
    )


def _stack(table: Fields, platforms: tuple[str, ...]) -> Section:
    """It is wheels alone."""
    return _section(table, platforms, "backends", "without", lists=("pip", "constraints"))


def _read(path: Path) -> Fields:
    hint = "Correct that key, then run `ai-rocm lock` again."
    table = Fields(read_toml(path, "spec"), f"The spec {path} is wrong", hint)
    check_format({"format": table.get("format")}, FORMAT, f"The spec {path}")
    return table


def _release(path: Path, platforms: tuple[str, ...]) -> ReleaseSpec:
    table = _read(path)
    if not RELEASE_VERSION.fullmatch(path.parent.name):
        raise BadInput(f"The folder {path.parent} must bear the name of its release, such as 10.0.0")
    facts = ("hip", "adrenalin", "driver")
    wants = _section(table, platforms, "format", "index", "targets", *facts).wants
    hip, adrenalin, driver = map(table.optional_text, facts)
    targets = tuple(target.lower() for target in table.texts("targets"))
    return ReleaseSpec(path.parent.name, table.text("index"), wants, hip, adrenalin, driver, targets)


def record_path(envs: Path, version: str, platform: str) -> Path:
    """AMD's files for one release and platform, as a layer."""
    return envs / "rocm" / version / f"{platform}.json"


def read_specs(envs: Path) -> Specs:
    table = _read(envs / "specs.toml")
    fixed = ("tools", "conda", "base")
    table.allow("format", "channel", "platforms", "default_release", *fixed, "backends", "stacks")
    platforms, default = _among(table, "platforms", PLATFORMS), table.text("default_release")
    found = [_release(path, platforms) for path in envs.glob("rocm/*/release.toml")]
    found.sort(key=lambda release: (release.version == default, Version(release.version)), reverse=True)
    if not found or found[0].version != default:
        raise table.bad(f'"default_release" has no rocm/{default}/release.toml')
    backends, stacks = table.table("backends"), table.table("stacks")
    backends.allow(*BACKENDS)
    tools, conda, base = (_section(table.table(key), platforms) for key in fixed)
    for key, section in zip(fixed, (tools, conda, base), strict=True):
        if not all(section.wants.get(platform, Wants()).conda for platform in platforms):
            raise table.bad(f'"{key}" must list conda packages for every platform')
    if any(wants.pip for wants in base.wants.values()):
        raise table.bad('base: "pip" cannot be, since wheels belong to a backend or a stack')
    return Specs(
        table.text("channel"),
        platforms,
        default,
        tools,
        conda,
        base,
        {name: _section(backends.table(name), platforms) for name in BACKENDS if name in backends},
        {name.lower(): _stack(stacks.table(name), platforms) for name, _ in stacks.items()},
        {release.version: release for release in found},
    )
