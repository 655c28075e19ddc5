"""Writing a lock in a format that other installers read."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import NamedTuple

from ai_rocm.environment.model import Environment
from ai_rocm.environment.receipt import read_receipt
from ai_rocm.environment.registry import find_environment
from ai_rocm.errors import AiRocmError, BadInput, Notice
from ai_rocm.files import read_text
from ai_rocm.layout import lock_in
from ai_rocm.locks.exports import advice
from ai_rocm.locks.exports.formats import EXPORT_FILE, FORMATS, MARK, Format, format_named_by, render
from ai_rocm.locks.exports.uv_project import comes_with_torch, uv_project_text
from ai_rocm.locks.model import Lock, Package, read_lock
from ai_rocm.operations.choose import Overrides, lock_for, select
from ai_rocm.operations.export_addresses import address_warnings, addresses, amd_indexes, for_plain_python
from ai_rocm.operations.given_lock import read_given_lock, require_platform
from ai_rocm.progress import SILENT, Progress, counted
from ai_rocm.projects.editing import save_edited
from ai_rocm.projects.location import has_our_table
from ai_rocm.store.cache import digest_stream
from ai_rocm.store.store import Store, Stored


class Exportable(NamedTuple):
    lock: Lock
    origin: str  # in words, as in "the lock x.json"
    installed: bool = False
    warnings: tuple[Notice, ...] = ()


class Destination(NamedTuple):
    format: Format
    path: Path | None  # None where the caller wants only the text


class Export(NamedTuple):
    text: str
    packages: list[Package]
    left_out: list[str]
    commands: list[str]  # that install it, each to be followed by the file's name
    warnings: list[Notice]


def from_file(path: Path, platform: str | None) -> Exportable:
    lock, left_out = read_given_lock(path, platform)
    require_platform(lock, platform)
    return Exportable(lock, f"the lock {path}", warnings=tuple(Notice("left-out", text) for text in left_out))


def from_environment(prefix: Path, platform: str | None = None) -> Exportable:
    receipt = read_receipt(prefix)
    if not lock_in(prefix).is_file():
        hint = "Run `ai-rocm repair`." if receipt else "Only environments that ai-rocm installed have one."
        raise AiRocmError(f"{prefix} has no lock", hint=hint)
    found = Exportable(read_lock(lock_in(prefix)), f"the environment at {prefix}", installed=True)
    require_platform(found.lock, platform)
    if Environment.at(prefix).interrupted or (receipt and not receipt.complete):
        message = "The last install there did not finish, so its packages may differ from this lock."
        return found._replace(warnings=(Notice("unfinished", message),))
    return found


def from_choice(overrides: Overrides) -> Exportable:
    """With no overrides, the usual environment where there is one."""
    chosen = overrides != Overrides()
    if not chosen and (usual := find_environment()) and lock_in(usual).is_file():
        return from_environment(usual)
    selection = select(overrides)
    origin = "the lock for your options" if chosen else "what `ai-rocm install` would install here"
    return Exportable(lock_for(selection, overrides.wishes), f"{origin}. {selection.choice.reason}")


def destination(path: Path | None, format_name: str | None) -> Destination:
    """`path` may be a folder. Refuses one that we may not overwrite."""
    format = FORMATS[format_name or "conda-lock"]
    if path is None:
        return Destination(format, None)
    if path.is_dir():
        path /= format.default_filename
    if path.name != FORMATS["uv"].default_filename or format_name not in (None, "uv"):
        EXPORT_FILE.check(path)
    elif path.is_file() and has_our_table(read_text(path, "project file")):
        raise BadInput(
            "This is an ai-rocm project, and uv's settings would tie it to one card",
            hint="Give -o another folder, or print them with `-o -`.",
        )
    return Destination(format if format_name else format_named_by(path), path)


def _with_md5(stored: Stored) -> Package:
    if stored.package.manager != "conda":
        return stored.package
    md5 = hashlib.md5(usedforsecurity=False)
    with stored.path.open("rb") as file:
        digest_stream(file, md5.update)
    return stored.package._replace(md5=md5.hexdigest())


def _with_new_seals(format: Format, lock: Lock, store: Store, progress: Progress) -> Lock:
    """Downloads the files that lack a hash, and no others."""
    if not (wanted := advice.unhashed(format, lock)):
        return lock
    progress.step(f"Sealing {counted(len(wanted), 'file')}")
    with store.in_use():
        sealed = {name: _with_md5(stored) for name, stored in store.fetch(wanted, progress=progress).items()}
    return lock.with_each(lambda package: sealed.get(package.filename, package))


def _as_sdist(package: Package) -> Package:
    """Other installers build an sdist themselves, with build tools of their own choice."""
    archive, recipe = package.archive, package.recipe
    if archive and recipe and archive.is_sdist and not recipe.subdirectory:
        return archive._replace(depends=package.depends)
    return package


def _refuse_unaddressed(format: Format, lock: Lock) -> None:
    if built := [package.filename for package in format.packages(lock) if package.source == "built"]:
        raise AiRocmError(
            "This lock has wheels that were built from source, so no installer could download them",
            evidence=built,
            hint="Use `ai-rocm bundle`, which carries the files themselves.",
        )


def _refuse_unhashed(format: Format, lock: Lock, *, strict: bool) -> None:
    lacking = [each for each in advice.unhashed(format, lock) if strict or advice.cannot_write(format, each)]
    if lacking:
        asker = "--require-hashes" if strict else f"The {format.name} format"
        raise AiRocmError(
            f"{asker} needs a hash that nobody has recorded, for {counted(len(lacking), 'file')}",
            evidence=[package.filename for package in lacking],
            hint=advice.SEAL,
        )


def _into_uv_project(subject: Exportable, to: Destination, store: Store) -> Export:
    lock, filename = subject.lock, to.path.name if to.path else to.format.default_filename
    packages = list(filter(comes_with_torch, lock.managed_by("pip")))
    is_on_index = {package.name: package.source in ("amd", "index") for package in packages}
    if not (is_on_index.get("torch") and all(is_on_index.values())):
        raise AiRocmError(
            "This lock's torch is on no index that uv could ask",
            hint="On Linux, the torch for the CPU is conda's: export that one with --format conda-lock.",
        )
    indexes = amd_indexes(lock, store.sources)
    is_project = filename == to.format.default_filename
    present = read_text(to.path, "project's file") if to.path and is_project and to.path.exists() else ""
    text = uv_project_text(lock, indexes, present)
    if to.path and is_project:  # It is edited, not replaced, and so has no mark.
        save_edited(to.path, text)
    elif to.path:
        EXPORT_FILE.write(to.path, f"{MARK}\n{text}")
    return Export(
        text,
        packages,
        list(advice.left_out_of_uv_project(lock)),
        [f"uv sync --python {lock.python_version} --project"] if is_project else [],
        [
            *subject.warnings,
            *advice.misnaming(to.format, filename),
            *address_warnings(set(indexes.values()), store.sources),
        ],
    )


def export(
    subject: Exportable,
    to: Destination,
    *,
    seal: bool = False,
    require_hashes: bool = False,
    progress: Progress = SILENT,
) -> Export:
    """`seal` downloads the files that have no recorded hash."""
    format, store = to.format, Store()
    if format.name == "uv":
        if seal or require_hashes:
            raise BadInput("A uv project's settings hold no hashes", hint="For those, use --format pylock.")
        return _into_uv_project(subject, to, store)
    lock = subject.lock.with_each(_as_sdist)
    _refuse_unaddressed(format, lock)
    lock = lock.with_each(store.cache.with_seal)
    if seal:
        lock = _with_new_seals(format, lock, store, progress)
    _refuse_unhashed(format, lock, strict=require_hashes)
    if "conda" not in format.managers:
        lock = for_plain_python(lock, store.sources)
    packages = format.packages(lock)
    urls = addresses(packages, store.sources)
    text = render(format, lock, urls)
    if to.path:
        EXPORT_FILE.write(to.path, text)
    filename = to.path.name if to.path else format.default_filename
    return Export(
        text,
        packages,
        list(advice.left_out(format, lock, installed=subject.installed)),
        [installer.command for installer in advice.usable_installers(format, lock, filename)],
        [
            *subject.warnings,
            *advice.warnings(format, lock, filename),
            *address_warnings(urls.values(), store.sources),
        ],
    )
