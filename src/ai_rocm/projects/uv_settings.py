"""What `[tool.uv]` says about where a project's packages come from. Each part is honoured or refused."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import NamedTuple

from packaging.markers import Marker
from packaging.requirements import Requirement

from ai_rocm.environment.installed import normalize
from ai_rocm.locks.families import is_tied_to_torch
from ai_rocm.locks.interpreter import Interpreter
from ai_rocm.projects.toml_tables import Table
from ai_rocm.redact import mask
from ai_rocm.solving.references import parse_reference
from ai_rocm.solving.requirements import Option
from ai_rocm.solving.wheels.indexes import is_torch_index

_KINDS = ("git", "url", "path", "index")
_KEYS = (*_KINDS, "rev", "tag", "branch", "subdirectory", "editable", "marker", "extra", "group")


class Source(NamedTuple):
    target: str  # as it follows the @ of a requirement; empty for an index
    index_url: str = ""
    editable: bool = False
    marker: str = ""
    part: str = ""  # the only extra or group that it is for


def check_place(table: Table, key: str, place: str, entry: str = "") -> None:
    """`place` is an address or a path. `entry` is the item that has it, where `key` holds a list."""
    try:
        reference = parse_reference(place, table.path.parent)
    except ValueError as error:
        raise table.mistake(key, f"{mask(entry or place)!r:.100}: {error}", entry) from None
    is_absolute = place.startswith(("file:", "~")) or PureWindowsPath(place).anchor
    if reference.kind == "path" and is_absolute:
        problem = f"{place} is a place on this machine alone, so no colleague could install it"
        hint = "Give the path from the project's folder, such as libs/mine."
        raise table.mistake(key, problem, entry, hint)


def can_be_decided(marker: Marker) -> bool:
    """A marker may parse, and still compare what cannot be compared."""
    try:
        Interpreter("win-64").applying([f"x; {marker}"])
    except (ValueError, KeyError):
        return False
    return True


def _marker(table: Table) -> str:
    if "marker" not in table:
        return ""
    with suppress(ValueError):
        if can_be_decided(marker := Marker(table.text("marker"))):
            return str(marker)
    raise table.wrong("marker", "a marker, such as \"sys_platform == 'linux'\"")


def _address(table: Table, key: str) -> str:
    return table.match(key, r"https?://\S+", "an address that starts with https://")


def _target(table: Table, kind: str) -> str:
    if kind == "path":
        check_place(table, "path", path := table.text("path"))
        return path if path.startswith(".") else f"./{path}"
    inside = table.text("subdirectory", "")
    suffix = f"#subdirectory={inside}" if inside else ""
    if kind == "url":
        target = _address(table, "url") + suffix
    else:
        address = table.text("git").removeprefix("git+")
        revision = table.text("rev", "") or table.text("tag", "") or table.text("branch", "")
        target = f"git+{address}{'@' if revision else ''}{revision}{suffix}"
    check_place(table, kind, target)
    return target


class UvSettings:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._indexes = {index.text("name", ""): index for index in table.each_table("index")}
        sources = table.table("sources")
        self._sources = {
            normalize(name): [self._source(normalize(name), entry) for entry in sources.each_table(name)]
            for name, _ in sources.items()
        }

    def _source(self, name: str, table: Table) -> Source:
        for key, _ in table.items():
            if key.lower() not in _KEYS:
                hint = f"Give {name} a source by git, url or path instead."
                raise table.mistake(key, f'ai-rocm cannot honour "{key}" in [tool.uv.sources]', hint=hint)
        kinds = [kind for kind in _KINDS if kind in table]
        if len(kinds) != 1:
            raise table.bad(f"the source of {name} needs exactly one of {', '.join(_KINDS)}")
        marker = _marker(table)
        part = next((f"{key}:{normalize(table.text(key))}" for key in ("extra", "group") if key in table), "")
        if kinds == ["index"]:
            return Source("", self._index_of(name, table), marker=marker, part=part)
        return Source(_target(table, kinds[0]), "", table.flag("editable"), marker, part)

    def _index_of(self, name: str, source: Table) -> str:
        index = self._indexes.get(source.text("index"))
        if index is None:
            raise source.wrong("index", "the name of a [[tool.uv.index]]")
        if is_tied_to_torch(name):
            return ""  # The index is listed as not used: these come from our locks.
        if is_torch_index(url := index.text("url")):
            problem = f"{name} is to come from an index of another torch, which ai-rocm does not use"
            raise source.mistake("index", problem, hint=f"Remove the source of {name}, or give it a url.")
        if index.flag("explicit"):
            problem = f"ai-rocm cannot honour an explicit index for {name}"
            hint = f"Remove `explicit = true` from that index, or give {name} a url."
            raise source.mistake("index", problem, hint=hint)
        return url

    def sources_of(self, requirement: Requirement, part: str) -> list[Source]:
        return [
            each for each in self._sources.get(normalize(requirement.name), ()) if each.part in ("", part)
        ]

    def refuse_unused(self, listed: Collection[str]) -> None:
        """`listed` are the projects that the manifest depends on, in any of its lists."""
        sources = self._table.table("sources")
        for name, _ in sources.items():
            if normalize(name) not in listed and not is_tied_to_torch(normalize(name)):
                problem = (
                    f"ai-rocm cannot honour the source of {name}, which is none of the listed dependencies"
                )
                raise sources.mistake(name, problem, hint="List it as one, or remove its source.")

    def index_options(self) -> tuple[Option, ...]:
        """As the options of a requirements file. uv takes a package from the first index that has it."""
        table, options = self._table, []
        for index in table.each_table("index"):
            if is_torch_index(index.text("url")):
                options.append(Option("--extra-index-url", index.text("url")))
            elif not index.flag("explicit"):
                flag = "--find-links" if index.text("format", "") == "flat" else "--index-url"
                options.append(Option(flag, _address(index, "url")))
        for key in ("extra-index-url", "index-url", "find-links"):
            for url in table.texts(key, lone=True):
                if not url.startswith(("http://", "https://")):
                    hint = "Name each wheel in [tool.uv.sources], with its path."
                    raise table.mistake(key, f"ai-rocm cannot lock from the folder {url}", url, hint)
                options.append(Option("--find-links" if key == "find-links" else "--index-url", url))
        return tuple(options)
