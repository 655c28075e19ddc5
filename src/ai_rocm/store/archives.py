"""Looking inside an archive: is it the package that its name says, and whole?"""

from __future__ import annotations

import configparser
import csv
import json
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from email.parser import HeaderParser
from pathlib import Path

from packaging.utils import canonicalize_version

from ai_rocm.environment.installed import declared_requirements, normalize
from ai_rocm.files import MIB
from ai_rocm.locks.model import Package

_METADATA_LIMIT = 16 * MIB
_ZIP_END_SIZE = 22
_ESCAPING = re.compile(r"^[/\\]|^\w:|(^|[/\\])\.\.([/\\]|$)|[\0-\x1f]")
BROKEN_ARCHIVE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    EOFError,
    OSError,
    ValueError,
    RuntimeError,
)


def _tar_member(path: Path, mode: str, name: str) -> bytes:
    """The file `name` in a top folder. Reads to the end, where the compression's checksum is."""
    import bz2
    import gzip

    found = None
    with gzip.open(path) if mode == "gz" else bz2.open(path) as stream:
        with tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                if member.name.removeprefix("./").partition("/")[2] == name and member.isfile():
                    file = archive.extractfile(member)
                    found = file and file.read(_METADATA_LIMIT)
        while stream.read(MIB):
            pass
    if not found:
        raise ValueError(f"it holds no {name}")
    return found


def _metadata(path: Path, package: Package) -> str:
    """A wheel's METADATA or an sdist's PKG-INFO."""
    if package.is_sdist:
        raw = _tar_member(path, "gz", "PKG-INFO")
    else:
        with zipfile.ZipFile(path) as wheel:
            names = [
                name
                for name in wheel.namelist()
                if name.endswith(".dist-info/METADATA") and name.count("/") == 1
            ]
            if len(names) != 1:
                raise ValueError(f"it holds {len(names)} METADATA files, not one")
            with wheel.open(names[0]) as file:
                raw = file.read(_METADATA_LIMIT)
    return raw.decode(errors="replace").partition("\n\n")[0]


def requirements_in(path: Path, package: Package) -> list[str]:
    """Raises one of BROKEN_ARCHIVE."""
    return declared_requirements(_metadata(path, package))


def _name_and_version(path: Path, package: Package) -> tuple[str, str]:
    headers = HeaderParser().parsestr(_metadata(path, package))
    return str(headers["Name"]).strip(), str(headers["Version"]).strip()


def _check_zip(path: Path, archive: zipfile.ZipFile) -> None:
    """Python's reader forgives much that uv and py-rattler refuse."""
    members = archive.infolist()
    with path.open("rb") as file:
        file.seek(-_ZIP_END_SIZE - len(archive.comment), os.SEEK_END)
        if file.read(4) != b"PK\x05\x06" or min(member.header_offset for member in members):
            raise ValueError("something else stands before or after the archive")
    for member in members:
        if _ESCAPING.search(member.orig_filename):
            raise ValueError(f"{member.orig_filename!r} would lie outside the package")
        if member.CRC != archive.getinfo(member.filename).CRC:
            raise ValueError(f"{member.filename} is in it twice")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{member.filename} is compressed in an unusual way")
        archive.open(member).close()  # This holds its own header against the listing.


def _check_checksums(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if damaged := archive.testzip():
            raise ValueError(f"{damaged} in it is damaged")


def _check_wheel(wheel: zipfile.ZipFile, package: Package) -> None:
    from installer.records import InvalidRecordEntry, RecordEntry, parse_record_file
    from installer.utils import SCHEME_NAMES, parse_entrypoints

    names = set(wheel.namelist())
    folders = {name.partition("/")[0] for name in names if name.partition("/")[0].endswith(".dist-info")}
    if len(folders) != 1 or not normalize(info := min(folders)).startswith(f"{package.name}-"):
        raise ValueError(f"it needs one .dist-info folder, named after {package.name}")

    def text(name: str) -> str:
        if f"{info}/{name}" not in names:
            raise ValueError(f"it holds no {name}")
        with wheel.open(f"{info}/{name}") as file:
            return file.read(_METADATA_LIMIT).decode()

    if not str(HeaderParser().parsestr(text("WHEEL"))["Wheel-Version"]).startswith("1."):
        raise ValueError("it is not of version 1 of the wheel format")
    data = f"{info.removesuffix('.dist-info')}.data/"
    places = {name.removeprefix(data).partition("/")[0] for name in names if name.startswith(data)}
    if odd := places - {"", *SCHEME_NAMES}:
        raise ValueError(f"no installer knows where {data}{min(odd)} goes")
    try:
        for row in parse_record_file(filter(None, text("RECORD").splitlines())):
            RecordEntry.from_elements(*row)
        if f"{info}/entry_points.txt" in names:
            list(parse_entrypoints(text("entry_points.txt")))
    except (InvalidRecordEntry, csv.Error, configparser.Error, AssertionError):
        raise ValueError("its list of files or of commands cannot be read") from None


def _identity(path: Path, package: Package) -> tuple[str, str]:
    if package.filename.endswith(".tar.bz2"):
        index = json.loads(_tar_member(path, "bz2", "index.json"))
        return (str(index.get("name")), str(index.get("version"))) if isinstance(index, dict) else ("", "")
    if package.is_sdist:
        return _name_and_version(path, package)
    with zipfile.ZipFile(path) as archive:
        _check_zip(path, archive)
        if package.manager == "conda":
            inner = next((name for name in archive.namelist() if name.startswith("info-")), "")
            name, version, _ = inner.removeprefix("info-").rsplit("-", 2)
            return name, version
        name, version = _name_and_version(path, package)
        if normalize(name) == package.name:
            _check_wheel(archive, package)
        return name, version


def flaw(path: Path, package: Package, unpacks: Callable[[], bool] = lambda: False) -> str | None:
    """Why a file that no hash vouches for cannot be this package, or None if it can.

    Unpacking a wheel tests its checksums too. So if `unpacks` says that it has, they are not tested here.
    """
    try:
        name, version = _identity(path, package)
        if (normalize(name), canonicalize_version(version)) != (
            normalize(package.name),
            canonicalize_version(package.version),
        ):
            return f"it holds {name} {version}, not {package.name} {package.version}"
        is_tar = package.is_sdist or package.filename.endswith(".tar.bz2")  # and so was read to its end
        if not is_tar and not (package.manager == "pip" and unpacks()):
            _check_checksums(path)
    except BROKEN_ARCHIVE as error:
        return f"it is not a whole archive of its kind: {error}"
    return None
