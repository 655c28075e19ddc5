"""What is installed in an environment: the one reader of dist-info, RECORD and conda-meta."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from ai_rocm.layout import site_packages_in

Key = tuple[str, str]  # manager and name
Inventory = dict[Key, "Installed"]

_INFO_FOLDER = re.compile(rb'"[Ll]ib/(?:python[\d.]+/)?site-packages/([^/"]+\.(?:dist|egg)-info)[/"]')


class Installed(NamedTuple):
    version: str
    path: Path  # the conda-meta record or the dist-info folder
    build: str | None = None

    @property
    def label(self) -> str:
        return f"{self.version} {self.build}" if self.build else self.version


class ListedFile(NamedTuple):
    path: str  # absolute
    sha256: str | None  # None where the list has none that still holds


def normalize(name: str) -> str:
    """A Python project's name as PEP 503 compares it."""
    return re.sub(r"[-_.]+", "-", name).lower()


def distribution_of(folder: str) -> tuple[str, str]:
    """The name and version in the name of a dist-info or egg-info folder."""
    name, _, version = folder.rpartition(".")[0].partition("-")
    return normalize(name), version.partition("-")[0]


def _names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def distributions_at(site: Path) -> list[tuple[str, Installed]]:
    """By name. Another installer may have left two versions of one; the one that counts is last."""
    entries = _names_in(site)
    found = []
    for suffix in (".egg-info", ".dist-info"):
        for entry in entries:
            if entry.endswith(suffix):
                name, version = distribution_of(entry)
                found.append((name, Installed(version, site / entry)))
    if len(dict(found)) < len(found):
        # An uninstall leaves the folder where it holds a file that RECORD did not list.
        found.sort(key=lambda each: (each[1].path / "METADATA").exists())
    return found


def installed_wheels(prefix: Path) -> dict[str, Installed]:
    """Every Python distribution, also those that conda packages brought."""
    return dict(distributions_at(site_packages_in(prefix)))


def installed_conda(prefix: Path) -> dict[str, Installed]:
    found = {}
    for entry in _names_in(prefix / "conda-meta"):
        if entry.endswith(".json") and entry.count("-") >= 2:
            name, version, build = entry.removesuffix(".json").rsplit("-", 2)
            found[name] = Installed(version, prefix / "conda-meta" / entry, build)
    return found


def inventory(prefix: Path) -> Inventory:
    """From two folder listings, so it is quick."""
    conda = {("conda", name): found for name, found in installed_conda(prefix).items()}
    return conda | {("pip", name): found for name, found in installed_wheels(prefix).items()}


def _text(path: Path) -> str:
    """Empty where the file is missing, as after an interruption."""
    try:
        return path.read_text(encoding="utf-8", errors="replace").replace("\0", "")
    except OSError:
        return ""


def record_rows(dist_info: Path) -> list[list[str]]:
    """Each file's name, hash and size, as RECORD spells them."""
    import csv  # Here, since activation lists packages and never their files.

    try:
        return [[*row, "", ""][:3] for row in csv.reader(_text(dist_info / "RECORD").splitlines()) if row]
    except csv.Error:
        return []


def _hexadecimal(recorded: str) -> str | None:
    import base64

    algorithm, _, digest = recorded.partition("=")
    if algorithm != "sha256":
        return None
    try:
        # Some build tools write hexadecimal, against the standard.
        return digest if len(digest) == 64 else base64.urlsafe_b64decode(digest + "==").hex()
    except ValueError:
        return digest


def wheel_files(dist_info: Path) -> list[ListedFile]:
    site = str(dist_info.parent)
    return [
        ListedFile(os.path.normpath(os.path.join(site, name)), _hexadecimal(recorded))
        for name, recorded, _ in record_rows(dist_info)
    ]


def declared_requirements(metadata: str) -> list[str]:
    """The Requires-Dist lines in the text of a METADATA or PKG-INFO file."""
    from email.parser import HeaderParser

    return [" ".join(text.split()) for text in HeaderParser().parsestr(metadata).get_all("Requires-Dist", [])]


def requirements_of(dist_info: Path) -> list[str]:
    return declared_requirements(_text(dist_info / "METADATA") or _text(dist_info / "PKG-INFO"))


def installer_of(dist_info: Path) -> str:
    return _text(dist_info / "INSTALLER").strip()


def conda_record(path: Path) -> dict[str, Any]:
    """Empty for a record that an interruption or a full disk cut short."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}


def conda_files(path: Path) -> list[ListedFile]:
    record, prefix = conda_record(path), str(path.parent.parent)
    entries = record.get("paths_data", {}).get("paths") or [{"_path": p} for p in record.get("files", ())]
    files = []
    for entry in entries:
        # The installer writes the prefix into some files, and records their hash after that.
        unchanged = None if entry.get("prefix_placeholder") else entry.get("sha256")
        plain = entry.get("path_type") not in ("softlink", "directory")
        sha256 = (entry.get("sha256_in_prefix") or unchanged) if plain else None
        files.append(ListedFile(os.path.normpath(os.path.join(prefix, entry["_path"])), sha256))
    return files


def files_of(found: Installed) -> list[ListedFile]:
    return conda_files(found.path) if found.build else wheel_files(found.path)


def distributions_in(record: Path) -> dict[str, str]:
    """The Python distributions that a conda package brought, with their versions as pip sees them."""
    # Searched, not parsed: torch's record has megabytes.
    folders = set(_INFO_FOLDER.findall(record.read_bytes()))
    return dict(distribution_of(os.fsdecode(folder)) for folder in sorted(folders))


def _is_as_linked(record: Path, dist_info: Path) -> bool:
    """Some conda packages name pip as their installer. pip's own RECORD then still differs from theirs."""
    import hashlib

    listing = dist_info / "RECORD"
    if installer_of(dist_info) == "conda" or not listing.is_file():
        return True
    return hashlib.sha256(listing.read_bytes()).hexdigest() in _text(record)


def changed_by_pip(record: Path, wheels: dict[str, Installed]) -> dict[str, Installed | None]:
    """A conda package's distributions that pip or uv replaced, or removed (None). conda never hears of it."""
    changed: dict[str, Installed | None] = {}
    for name, version in distributions_in(record).items():
        found = wheels.get(name)
        if found is None or found.version != version or not _is_as_linked(record, found.path):
            changed[name] = found
    return changed
