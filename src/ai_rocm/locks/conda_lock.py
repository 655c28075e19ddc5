"""Reading a lock from the user: one of ours, or a conda-lock.yml (CEP 37)."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ai_rocm.environment.installed import normalize
from ai_rocm.errors import BadInput
from ai_rocm.fields import Fields
from ai_rocm.files import MIB, check_format, parse_json, read_text
from ai_rocm.locks import catalog
from ai_rocm.locks.conda_lock_yaml import load_conda_lock
from ai_rocm.locks.model import SIZE_LIMIT, Lock, Package, parse_lock
from ai_rocm.log import log
from ai_rocm.machine.probe import current_platform
from ai_rocm.redact import strip_credentials

FORMAT = 1
# What conda-lock.yml has no field for goes into its custom_metadata, under these keys.
PREFIX = "ai-rocm."
FILE_PREFIX = f"{PREFIX}file."

_HINT = "Give a lock that ai-rocm wrote, or a conda-lock.yml."
_AMD_HOSTS = (".amd.com", ".radeon.com")
# The public index and its mirrors file an upload under its BLAKE2 digest.
_INDEX_PATH = r"/packages/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/[^/]+$"


def _fields(document: object, origin: str) -> Fields:
    return Fields(document, f"{origin} is not a sound conda-lock.yml", "Copy or generate it again.")


def _requirement(name: str, constraint: str) -> str:
    """conda-lock writes Poetry's constraints. One that PEP 508 cannot express is dropped: the pin stands."""
    from packaging.requirements import InvalidRequirement, Requirement

    text = f"{name}=={constraint}" if constraint[:1].isdigit() else name + constraint
    try:
        Requirement(text)
    except (InvalidRequirement, RecursionError):
        return name
    return text


def fields_of(entry: Fields, channels: Collection[str]) -> dict[str, Any]:
    """What one entry says by itself, in the fields of our own lock. `channels` are as the lock lists them."""
    hashes, dependencies = entry.table("hash"), entry.table("dependencies")
    address, _, fragment = (entry.table("source").optional_text("url") or entry.text("url")).partition("#")
    # conda-lock keeps a token as the name of a variable.
    url = re.sub(r"/t/\$[^/]+(?=/)", "", strip_credentials(address))
    try:
        parts = urlsplit(url)
    except ValueError:
        raise entry.bad('"url" is not an address') from None
    if parts.scheme not in ("http", "https", "file"):
        raise entry.bad('"url" must be the address of a file: a git repository or a folder cannot be locked')
    folder, _, filename = parts.path.rpartition("/")
    in_fragment = fragment.removeprefix("sha256=") if fragment.startswith("sha256=") else None
    fields: dict[str, Any] = {
        "manager": entry.text("manager").lower().replace("pypi", "pip"),
        "name": entry.text("name"),
        "version": entry.text("version"),
        "filename": unquote(filename),
        "source": "url",
        "url": url,
        "sha256": hashes.optional_text("sha256") or in_fragment,
    }
    constraints = {name: dependencies.text(name, "") for name, _ in dependencies.items()}
    if fields["manager"] != "conda":
        fields["depends"] = [_requirement(name, constraint) for name, constraint in constraints.items()]
        if (parts.hostname or "").endswith(_AMD_HOSTS):
            fields["source"] = "amd"
        elif fields["sha256"] and re.search(_INDEX_PATH, parts.path):
            fields |= {"source": "index", "url": None}
        return fields

    channel_path, _, subdir = folder.rpartition("/")
    build = fields["filename"].removesuffix(".conda").removesuffix(".tar.bz2").rpartition("-")[2]
    number = re.search(r"(?:^|_)([0-9]{1,9})(?:_|$)", build)
    fields |= {"subdir": subdir, "build": build, "build_number": int(number[1]) if number else 0}
    fields["md5"] = hashes.text("md5", "").lower() or None
    fields["depends"] = [f"{name} {constraint}".strip() for name, constraint in constraints.items()]
    if subdir == "noarch":
        fields["noarch"] = "python" if "python" in constraints else "generic"
    # A channel that the lock lists by name alone goes through the user's own mirror.
    if named := next((name for name in channels if channel_path.endswith(f"/{name}")), None):
        fields |= {"source": "conda", "channel": named, "url": None}
    return fields


def _infer_header(packages: list[dict[str, Any]]) -> dict[str, Any]:
    by_name = {normalize(package["name"]): package for package in packages}
    torch = by_name.get("torch") or by_name.get("pytorch") or {}
    flavour = f"{torch.get('version', '')} {torch.get('build', '')}"
    sdk = by_name.get("rocm-sdk-core")
    if "torch-directml" in by_name:
        return {"backend": "directml"}
    if sdk or "rocm" in flavour:
        tagged = re.search(r"\+rocm([0-9.]*[0-9])", flavour)
        found = (re.fullmatch(r"rocm-sdk-(?:device|libraries)-(gfx[0-9a-f]+)", name) for name in by_name)
        return {
            "backend": "rocm",
            "rocm": sdk["version"] if sdk else tagged and tagged[1],
            "gfx": sorted({match[1] for match in found if match}),
            "stacks": ["devel"] if "rocm-sdk-devel" in by_name else [],
        }
    runtimes = ("nvidia-cuda-runtime", "cuda-cudart", "cudatoolkit")
    cuda = re.search(r"\+cu[0-9]|cuda", flavour) or any(name.startswith(runtimes) for name in by_name)
    return {"backend": "cuda" if cuda else "cpu"}


def _build_tools() -> tuple[Package, ...]:
    """conda-lock locks none for source packages, so they get the pure wheels that build AMD's."""
    version = catalog.default_release()
    platform = next(iter(catalog.releases()[version].targets))
    return catalog.backend_layer(platform, "rocm", version).build_packages


def _choose_platform(offered: list[str], wanted: str | None, origin: str) -> str:
    if len(offered) == 1:
        return offered[0]
    wanted = wanted or current_platform()
    if wanted not in offered:
        raise BadInput(
            f"{origin} has no packages for {wanted}",
            evidence=[f"it has {', '.join(offered)}"],
            hint=f"Add {wanted} to its platforms and run conda-lock again, or pick one with --platform.",
        )
    return wanted


def _packages(document: Fields, platform: str, origin: str) -> dict[str, list[dict[str, Any]]]:
    """The platform's packages, by category."""
    metadata = document.table("metadata")
    channels = [
        _fields(channel, origin).text("url", "") if isinstance(channel, dict) else str(channel)
        for channel in metadata.sequence("channels")
    ]
    custom = metadata.table("custom_metadata")
    categories: dict[str, list[dict[str, Any]]] = {"main": []}
    for entry in document.tables("package"):
        if entry.text("platform", "").lower() != platform or entry.text("name").startswith("__"):
            continue
        category = entry.text("category", "main").lower()
        if category == "main" and entry.flag("optional"):
            category = "optional"
        fields = fields_of(entry, channels) if category == "main" else {}
        if more := custom.optional_text(f"{FILE_PREFIX}{fields.get('filename')}"):
            # The hash that stock tools check is the one that counts for us too.
            fields = fields | parse_json(more, origin) | {"sha256": fields["sha256"]}
        categories.setdefault(category, []).append(fields)
    return categories


def _own_header(custom: Fields, origin: str) -> dict[str, Any]:
    header: dict[str, Any] = {key: custom.text(PREFIX + key, "") for key in ("backend", "rocm", "app")}
    header |= {key: custom.text(PREFIX + key, "").replace(",", " ").split() for key in ("gfx", "stacks")}
    return header | {
        "build_packages": parse_json(custom.text(f"{PREFIX}build", "{}"), origin).get("packages")
    }


def _from_conda_lock(text: str, platform: str | None, origin: str, warn: Callable[[str], None]) -> Lock:
    may_be_one = len(text) < MIB or ("metadata" in text and "package" in text)
    loaded = load_conda_lock(text, origin, f"Copy or generate it again. {_HINT}") if may_be_one else None
    if not isinstance(loaded, dict) or not {"metadata", "package"} <= loaded.keys():
        raise BadInput(f"{origin} is neither a lock of ai-rocm nor a conda-lock.yml", hint=_HINT)
    document = _fields(loaded, origin)
    if document.text("version", "1") != "1":
        raise document.wrong("version", "1, the only one that this ai-rocm reads")
    custom = document.table("metadata").table("custom_metadata")
    if ours := f"{PREFIX}format" in custom:
        check_format({"format": custom.get(f"{PREFIX}format")}, FORMAT, origin)
    offered = sorted({entry.text("platform", "").lower() for entry in document.tables("package")} - {""})
    if not offered:
        raise document.bad("it has no packages")
    platform = _choose_platform(offered, platform, origin)
    categories = _packages(document, platform, origin)
    packages = categories.pop("main")
    if categories:
        warn(f"{origin} has optional packages, which are left out (categories: {', '.join(categories)}).")
    header = _own_header(custom, origin) if ours else _infer_header(packages)
    if not ours and any(package["filename"].endswith(".tar.gz") for package in packages):
        header["build_packages"] = [package.to_json() for package in _build_tools()]
    return parse_lock({"format": 1, "platform": platform, "packages": packages, **header}, origin)


def read_any_lock(path: Path, platform: str | None = None, *, warn: Callable[[str], None] = log) -> Lock:
    """`platform` picks one of several in a conda-lock.yml, by default this machine's.

    A lock for one platform is returned whichever that is. `warn` hears of packages that are left out.
    """
    text, origin = read_text(path, "lock", SIZE_LIMIT), f"The lock {path}"
    if text.lstrip()[:1] in ("{", ""):
        return parse_lock(parse_json(text, origin), origin).without_credentials()
    if re.search(r"^(@EXPLICIT|lock-version *=|\S+ @ \S+)", text, re.MULTILINE):
        raise BadInput(f"{origin} lists only conda packages or only wheels, not an environment", hint=_HINT)
    return _from_conda_lock(text, platform, origin, warn).without_credentials()
