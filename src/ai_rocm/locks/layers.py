"""A layer: one file of pins, which is part of many locks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ai_rocm.files import check_format, read_json
from ai_rocm.locks.model import SIZE_LIMIT, Package, dumps, lock_fields, parse_packages

FORMAT = 1

Groups = Mapping[str, tuple[str, ...]]
_NO_GROUPS: Groups = {}


class Layer(NamedTuple):
    """A wheel that some GPU targets or stacks name comes only with those; every other file always comes."""

    packages: tuple[Package, ...] = ()
    build_packages: tuple[Package, ...] = ()
    targets: Groups = _NO_GROUPS
    stacks: Groups = _NO_GROUPS
    replaces: tuple[str, ...] = ()  # packages of the base layer that must give way

    def over(self, base: Layer) -> Layer:
        kept = tuple(package for package in base.packages if package.name not in self.replaces)
        return self._replace(packages=kept + self.packages, replaces=())

    def select(self, gfx: Iterable[str] = (), stacks: Iterable[str] = ()) -> tuple[Package, ...]:
        left_out = {name for names in (*self.targets.values(), *self.stacks.values()) for name in names}
        left_out -= {name for target in gfx for name in self.targets[target]}
        left_out -= {name for stack in stacks for name in self.stacks[stack]}
        return in_order(
            package for package in self.packages if package.manager == "conda" or package.name not in left_out
        )

    def to_text(self) -> str:
        document = {
            "format": FORMAT,
            "replaces": sorted(self.replaces),
            "targets": _group_lines(self.targets),
            "stacks": _group_lines(self.stacks),
            "packages": [package.to_json() for package in in_order(self.packages)],
            "build_packages": [package.to_json() for package in in_order(self.build_packages)],
        }
        return dumps({key: value for key, value in document.items() if value})


def in_order(packages: Iterable[Package]) -> tuple[Package, ...]:
    return tuple(sorted(packages, key=lambda package: (package.manager, package.name)))


def _group_lines(groups: Groups) -> list[dict[str, Any]]:
    # Length first, so that gfx908 comes before gfx1010.
    names = sorted(groups, key=lambda name: (len(name) if name.startswith("gfx") else 0, name))
    return [{"name": name, "packages": sorted(groups[name])} for name in names]


def read_layer(path: Path) -> Layer:
    document = read_json(path, "layer", SIZE_LIMIT)
    origin = f"The layer {path}"
    check_format(document, FORMAT, origin)
    fields = lock_fields(document, origin)
    targets, stacks = (
        {group.text("name").lower(): group.texts("packages") for group in fields.tables(key)}
        for key in ("targets", "stacks")
    )
    packages, build = (parse_packages(document, key, origin) for key in ("packages", "build_packages"))
    return Layer(packages, build, targets, stacks, fields.texts("replaces"))


def layer_or_empty(path: Path) -> Layer:
    return read_layer(path) if path.is_file() else Layer()
