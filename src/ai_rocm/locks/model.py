"""A complete lock: every file of one environment."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ai_rocm.environment.installed import normalize
from ai_rocm.fields import Fields
from ai_rocm.files import MIB, check_format, read_json, write_atomic
from ai_rocm.layout import BACKENDS, PLATFORMS, PYTHON_VERSION
from ai_rocm.locks.origin import Origin, parse_origin
from ai_rocm.overwriting import FileKind
from ai_rocm.redact import strip_credentials

# Format 2 is written only for what the readers of format 1 would get wrong: see `Lock.format`.
FORMAT = 2
SIZE_LIMIT = 16 * MIB
SOURCES = ("conda", "index", "amd", "url", "built")

# Names and versions end up in paths and in other programs' arguments.
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+!-]{0,199}")
_IN_WORDS = "a name of letters, digits and _.+!-"
_ENDINGS = {"conda": r"\.(conda|tar\.bz2)", "pip": r"\.(whl|tar\.gz)"}
_ADDRESS = r"(?i)[a-z][a-z0-9+.-]*://.{1,8000}"
_GIT_ADDRESS = r"(https?|ssh|git|file)://[^\0]{1,8000}"
_INSIDE = r"(?![/\\])(?!(.*[/\\])?\.\.([/\\]|$))[^:\0]{1,1000}"


class Recipe(NamedTuple):
    """How any machine makes a "built" wheel. A repository's commit is in the package's origin."""

    kind: str  # "archive", "git" or "path"
    location: str = ""  # an address or a path; empty for an archive of the user's pip index
    filename: str = ""  # an archive's
    sha256: str | None = None  # an archive's
    subdirectory: str = ""
    editable: bool = False
    requires: tuple[Package, ...] = ()  # the wheels that the build needs; never installed

    def to_json(self) -> dict[str, Any]:
        fields = {**self._asdict(), "requires": [tool.to_json() for tool in self.requires]}
        return {key: value for key, value in fields.items() if value}


class Addition(NamedTuple):
    """What `ai-rocm add` put into an environment."""

    name: str
    requirement: str
    packages: tuple[str, ...]  # all that it leads to, beyond the lock that it was added to


class Package(NamedTuple):
    manager: str  # "conda" or "pip"
    name: str  # normalised, for pip
    version: str
    filename: str
    # "conda": channel and subdir, joined to the user's channel alias. "index": the user's pip index.
    # "amd": `url`, or the same path on the user's mirror. "url": `url` as it is.
    # "built": made on some machine, and found in a cache, a bundle or a --find-links folder,
    # or else made by `recipe`.
    source: str
    sha256: str | None = None  # None until someone records it or a download seals it
    size: int | None = None
    url: str | None = None
    origin: Origin = Origin()
    depends: tuple[str, ...] = ()  # conda match specs, or the PEP 508 requirements that apply here
    channel: str | None = None
    subdir: str | None = None
    build: str | None = None
    build_number: int | None = None
    md5: str | None = None  # only for conda-lock.yml, which requires it
    noarch: str | None = None  # "python" or "generic"
    recipe: Recipe | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.manager, self.name

    @property
    def is_sdist(self) -> bool:
        return self.filename.endswith(".tar.gz")

    @property
    def is_unbuilt(self) -> bool:
        """Whether it is a recipe alone, with no file yet."""
        return self.recipe is not None and self.sha256 is None

    @property
    def archive(self) -> Package | None:
        """The file that its recipe starts from."""
        if (recipe := self.recipe) is None or recipe.kind != "archive":
            return None
        source, url = ("url", recipe.location) if recipe.location else ("index", None)
        return Package("pip", self.name, self.version, recipe.filename, source, recipe.sha256, url=url)

    @property
    def files(self) -> tuple[Package, ...]:
        """Itself, or what its build takes."""
        if self.recipe is None or not self.is_unbuilt:
            return (self,)
        return (*self.recipe.requires, self.archive) if self.archive else self.recipe.requires

    def is_made_from(self, origin: str) -> bool:
        """Whether it is what a requirement with that address or path gave."""
        return origin == (self.url if self.source == "url" else self.origin.built_from)

    def to_json(self) -> dict[str, Any]:
        fields = {**self._asdict(), "origin": self.origin.to_json()}
        fields["recipe"] = self.recipe and self.recipe.to_json()
        return {key: value for key, value in fields.items() if value not in (None, (), {}) or key == "sha256"}


class Lock(NamedTuple):
    platform: str
    backend: str
    packages: tuple[Package, ...]
    rocm: str | None = None
    gfx: tuple[str, ...] = ()  # the main card's target first
    stacks: tuple[str, ...] = ()
    app: str | None = None
    build_packages: tuple[Package, ...] = ()  # wheels that the sdists need to build; never installed
    added: tuple[Addition, ...] = ()
    added_to: str | None = None  # the digest of the lock that those were added to

    @property
    def files(self) -> tuple[Package, ...]:
        """Everything that an install needs at hand, each file once."""
        files = (file for package in self.build_packages + self.packages for file in package.files)
        return tuple({file.filename: file for file in files}.values())

    @property
    def format(self) -> int:
        """Readers of format 1 would drop the additions at an update, and look for an unbuilt wheel's file."""
        return 2 if self.added or any(package.is_unbuilt for package in self.packages) else 1

    @property
    def python_version(self) -> str:
        """Such as "3.12"."""
        pythons = (package.version for package in self.packages if package.key == ("conda", "python"))
        return ".".join(next(pythons, PYTHON_VERSION).split(".")[:2])

    @property
    def mended(self) -> set[str]:
        """The requirements that could not be met, and that one of its packages stands in for."""
        return {text for package in self.packages for text in package.origin.stands_for}

    def with_each(self, change: Callable[[Package], Package]) -> Lock:
        return self._replace(
            packages=tuple(map(change, self.packages)), build_packages=tuple(map(change, self.build_packages))
        )

    def without_credentials(self) -> Lock:
        def public(package: Package) -> Package:
            url, channel = (text and strip_credentials(text) for text in (package.url, package.channel))
            return package._replace(url=url, channel=channel)

        return self.with_each(public)

    def with_builds(self, other: Lock | None) -> Lock:
        """With the wheels that `other` has of the same recipes."""
        built = {(p.name, p.origin, p.recipe): p for p in other.packages} if other else {}

        def filled(package: Package) -> Package:
            known = built.get((package.name, package.origin, package.recipe)) if package.is_unbuilt else None
            return known._replace(depends=package.depends) if known else package

        return self._replace(packages=tuple(map(filled, self.packages)))

    def managed_by(self, manager: str) -> tuple[Package, ...]:
        return tuple(package for package in self.packages if package.manager == manager)

    def digest(self) -> str:
        """Equal for locks of the same files."""
        files = sorted(f"{package.filename} {package.sha256}" for package in self.files)
        files += sorted(f"{package.name} {package.origin}" for package in self.packages if package.is_unbuilt)
        return hashlib.sha256("\n".join([self.platform, self.backend, *files]).encode()).hexdigest()

    def is_like(self, other: Lock) -> bool:
        """Whether it has the same files, and the same additions."""
        return (self.digest(), self.added) == (other.digest(), other.added)

    def to_json(self) -> dict[str, Any]:
        header = {key: getattr(self, key) for key in ("platform", "backend", "rocm", "gfx", "stacks", "app")}
        lists = {key: list(map(_entry, getattr(self, key))) for key in ("packages", "build_packages")}
        added = {"added_to": self.added_to, "added": [each._asdict() for each in self.added]}
        return {"format": self.format, **header, **(added if self.added else {}), **lists}

    def to_text(self) -> str:
        return dumps(self.to_json())


def _entry(package: Package) -> dict[str, Any]:
    """With its origin also as the sentence that earlier releases read."""
    words = package.origin.in_words()
    return package.to_json() | ({"hash_origin": words} if words else {})


def dumps(document: Mapping[str, Any]) -> str:
    """JSON with one package a line, so that a relock reads well as a diff."""

    def field(value: Any) -> str:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "[\n" + ",\n".join(f"    {json.dumps(entry)}" for entry in value) + "\n  ]"
        return json.dumps(value)

    fields = ",\n".join(f"  {json.dumps(key)}: {field(value)}" for key, value in document.items())
    return f"{{\n{fields}\n}}\n"


def lock_fields(document: object, origin: str) -> Fields:
    return Fields(document, f"{origin} is not a sound lock", "Copy or generate it again.")


def _hash(entry: Fields, key: str, digits: int) -> str | None:
    found = entry.optional_match(key, f"[0-9a-fA-F]{{{digits}}}", f"{digits} hex digits")
    return found and found.lower()


def _recipe(package: Fields) -> Recipe | None:
    if package.get("recipe") is None:
        return None
    entry = package.table("recipe")
    kind = entry.choice("kind", ("archive", "git", "path"))
    recipe = Recipe(
        kind,
        subdirectory=entry.optional_match("subdirectory", _INSIDE, "a folder inside the sources") or "",
        requires=tuple(parse_package(tool, is_tool=True) for tool in entry.tables("requires")),
    )
    if kind == "path":
        return recipe._replace(location=entry.text("location"), editable=entry.flag("editable"))
    if kind == "git":
        package.table("origin").match("commit", "[0-9a-f]{40,64}", "a whole commit's hash")
        return recipe._replace(location=entry.match("location", _GIT_ADDRESS, "a repository's address"))
    return recipe._replace(
        location=entry.optional_match("location", _ADDRESS, "an address") or "",
        filename=entry.match("filename", r"\w[\w.+!@ -]{0,199}", "the name of an archive"),
        sha256=entry.match("sha256", "[0-9a-f]{64}", "64 hex digits"),
    )


def _addition(entry: Fields) -> Addition:
    return Addition(entry.match("name", _NAME, _IN_WORDS), entry.text("requirement"), entry.texts("packages"))


def parse_package(entry: Fields, *, is_tool: bool = False) -> Package:
    manager, source = entry.choice("manager", _ENDINGS), entry.choice("source", SOURCES)
    name = entry.match("name", _NAME, _IN_WORDS)
    # Only some kinds of package must have these fields.
    conda_field = entry.match if manager == "conda" else entry.optional_match
    address_field = entry.match if source in ("amd", "url") else entry.optional_match
    return Package(
        manager,
        name.lower() if manager == "conda" else normalize(name),
        entry.match("version", _NAME, _IN_WORDS),
        entry.match("filename", _NAME.pattern + _ENDINGS[manager], f"the name of a {manager} package's file"),
        source,
        _hash(entry, "sha256", 64),
        entry.count("size"),
        address_field("url", _ADDRESS, "an address"),
        parse_origin(entry),
        entry.texts("depends"),
        channel=entry.text("channel") if source == "conda" else entry.optional_text("channel"),
        subdir=conda_field("subdir", _NAME, _IN_WORDS),
        build=conda_field("build", _NAME, _IN_WORDS),
        build_number=entry.count("build_number"),
        md5=_hash(entry, "md5", 32),
        noarch=entry.choice("noarch", ("python", "generic"), "") or None,
        recipe=_recipe(entry) if source == "built" and not is_tool else None,
    )


def parse_packages(document: Mapping[str, Any], key: str, origin: str) -> tuple[Package, ...]:
    packages: dict[tuple[str, str], Package] = {}
    for entry in lock_fields(document, origin).tables(key):
        package = parse_package(entry)
        # Two builds may need two versions of one tool.
        identity = package.filename if key == "build_packages" else package.name
        if packages.setdefault((package.manager, identity), package) != package:
            raise entry.bad(f"{package.name} is there twice")
    return tuple(packages.values())


def parse_lock(document: Mapping[str, Any], origin: str) -> Lock:
    fields = lock_fields(document, origin)
    check_format({"format": fields.get("format")}, FORMAT, origin)
    lock = Lock(
        fields.choice("platform", PLATFORMS),
        fields.choice("backend", BACKENDS),
        packages=parse_packages(document, "packages", origin),
        build_packages=parse_packages(document, "build_packages", origin),
        rocm=fields.optional_match("rocm", _NAME, "a release such as 10.0.0"),
        gfx=tuple(map(str.lower, fields.texts("gfx"))),
        stacks=tuple(map(str.lower, fields.texts("stacks"))),
        app=fields.optional_text("app"),
        added=tuple(map(_addition, fields.tables("added"))),
        added_to=_hash(fields, "added_to", 64),
    )
    if not all(map(_NAME.fullmatch, lock.gfx)):
        raise fields.wrong("gfx", "GPU targets such as gfx1100")
    if not any(package.name == "python" for package in lock.managed_by("conda")):
        raise fields.bad("it has no conda package named python")
    return lock


def read_lock(path: Path) -> Lock:
    return parse_lock(read_json(path, "lock", SIZE_LIMIT), f"The lock {path}")


def write_lock(path: Path, lock: Lock) -> None:
    """To a place of our own. Where the user has named the place, LOCK_FILE writes it."""
    write_atomic(path, lock.to_text())


LOCK_FILE = FileKind("a lock", read_lock)
