"""From a project's lock to the one lock that a machine installs, packs or exports. Nothing is solved."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from packaging.version import InvalidVersion, Version

from ai_rocm.environment.receipt import Receipt, Wishes, read_receipt
from ai_rocm.environment.registry import find_environment
from ai_rocm.errors import BadInput, Notice
from ai_rocm.files import write_atomic
from ai_rocm.layout import lock_in, state_dir
from ai_rocm.locks import catalog
from ai_rocm.locks.model import Lock, Package
from ai_rocm.locks.origin import Origin
from ai_rocm.machine.choice import BACKEND_NAMES, Choice, Offer, choose
from ai_rocm.machine.model import Machine
from ai_rocm.machine.probe import current_platform
from ai_rocm.operations.choose import Overrides, Selection, machine_for, offer_on
from ai_rocm.operations.given_lock import best_target, selection_for_lock
from ai_rocm.operations.place import Whereabouts, find_in_conda
from ai_rocm.operations.projects.locking import LockedProject, web_addresses
from ai_rocm.operations.request import Request
from ai_rocm.prefix.contents import readable_lock
from ai_rocm.projects.location import LOCK_NAME, MANIFEST, environment_name
from ai_rocm.projects.lock_file import VariantLock
from ai_rocm.projects.manifest import Manifest
from ai_rocm.projects.needs import build_files, digest_of, local_paths
from ai_rocm.projects.stamp import STAMP_FILE, Stamp, file_digest, read_stamp
from ai_rocm.settings import project_variables

if TYPE_CHECKING:
    from ai_rocm.store.bundle import Bundle

_EDIT = f"under [tool.ai-rocm] in {MANIFEST}"


class Asked(NamedTuple):
    """What a command was told. The project's environment remembers it, and that fills in the rest."""

    overrides: Overrides = Overrides()
    extras: tuple[str, ...] = ()  # "all" and "none" serve too
    groups: tuple[str, ...] = ()
    redetect: bool = False
    bundle: Bundle | None = None
    also: str | None = None  # an extra or group to install besides, as in "group:dev"
    logins: tuple[str, ...] = ()  # addresses whose passwords the manifest leaves out


class Share(NamedTuple):
    """One machine's part of a project's lock."""

    lock: Lock
    selection: Selection
    variant: VariantLock
    remembered: Stamp  # without its files
    logins: tuple[str, ...]

    def files_by_card(self) -> dict[str, set[str]]:
        """What each target needs that not all do."""
        entries = self.variant.entries
        return {
            card: {each.package.filename for each in entries if card in each.cards} for card in self.lock.gfx
        }


def own_whereabouts(root: Path) -> Whereabouts:
    name = environment_name(root)
    return Whereabouts(found, name) if (found := find_environment(name)) else find_in_conda(name)


def _parts(manifest: Manifest, kind: str, names: tuple[str, ...], *, typed: bool) -> list[str]:
    offered = [part for part in manifest.parts if part.startswith(f"{kind}:")]
    if "all" in names and f"{kind}:all" not in offered:
        return offered
    unknown = [name for name in names if name != "none" and f"{kind}:{name}" not in offered]
    if unknown and typed:
        has = ", ".join(part.partition(":")[2] for part in offered) or "none"
        raise BadInput(
            f"The project locks no {kind} {unknown[0]}", evidence=[f"it has {has}"], hint=f"Change --{kind}."
        )
    usual = () if "none" in names else manifest.default_parts
    return [part for part in offered if part in usual or part.partition(":")[2] in names]


def _variants_on(project: LockedProject, platform: str, bundle: Bundle | None) -> dict[str, VariantLock]:
    variants = project.lock.variants
    here = {each.backend: lock for each, lock in variants.items() if each.platform == platform}
    if not here:
        covered = ", ".join(dict.fromkeys(each.platform for each in variants))
        offered = " or ".join(f'"{backend}"' for backend in catalog.backends(platform))
        raise BadInput(
            f"This project is locked for {covered}, and this machine is {platform}",
            hint=f'Put "{platform}" in `platforms` and {offered} in `backends`, {_EDIT}. Then try again.',
            code="other-platform",
        )
    packed = bundle.lock_for() if bundle else None
    if packed and packed.platform == platform and packed.backend in here:
        targets = tuple(target for target in here[packed.backend].gfx if target in packed.gfx)
        return {packed.backend: here[packed.backend]._replace(gfx=targets)}
    return here


def _covers(here: dict[str, VariantLock], wishes: Wishes) -> bool:
    backend = "rocm" if wishes.gfx and not wishes.backend else wishes.backend
    return backend is None or (backend in here and set(wishes.gfx) <= set(here[backend].gfx))


def _not_covered(what: str, platform: str, here: dict[str, VariantLock], option: str) -> BadInput:
    has = [f"{backend} ({', '.join(each.gfx)})" if each.gfx else backend for backend, each in here.items()]
    return BadInput(
        f"The project's lock has nothing for {what} on {platform}",
        evidence=[f"it has {'; '.join(has)}"],
        hint=f"Widen `backends` or `gfx` {_EDIT}{option}.",
        code="other-card",
    )


def _choose(machine: Machine, here: dict[str, VariantLock], wishes: Wishes) -> tuple[Choice, list[Notice]]:
    releases = {str(each.rocm): each.gfx for each in here.values() if each.rocm}
    choice = choose(machine, Offer(tuple(here), releases), backend=wishes.backend, gfx=wishes.gfx)
    if wishes.backend or wishes.gfx:
        return choice, []
    best = choose(machine, offer_on(machine.platform))
    card = f"{best.card.name} ({best.gfx or best.backend})" if best.card else "a machine with no GPU"
    if choice.backend not in here:
        raise _not_covered(card, machine.platform, here, ", or pick one of these with --backend and --gfx")
    if best.backend in (choice.backend, "cpu"):
        return choice, []
    reason = f"The project's lock has nothing for {card}, so it gets {BACKEND_NAMES[choice.backend]}."
    notice = Notice("card-not-locked", f"{reason} Widen `backends` or `gfx` {_EDIT}.")
    return choice._replace(reason=reason), [notice]


def _kept_backend(receipt: Receipt | None, choice: Choice, here: dict[str, VariantLock]) -> Wishes | None:
    """An unplugged card or a cluster's login node must not cost a working environment."""
    if receipt is None or choice.backend != "cpu" or receipt.backend == "cpu":
        return None
    return wishes if _covers(here, wishes := Wishes(receipt.backend, receipt.gfx)) else None


def _choice_on(
    machine: Machine, here: dict[str, VariantLock], asked: Asked, stamp: Stamp, receipt: Receipt | None
) -> tuple[Choice, list[Notice], Wishes]:
    """With the wishes that the environment is to remember."""
    overrides, wishes = asked.overrides, asked.overrides.wishes
    is_open = not (any(wishes) or asked.redetect or overrides.machine_file or overrides.platform)
    if is_open and _covers(here, earlier := Wishes(stamp.backend, stamp.gfx)):
        wishes = earlier
    if any(wishes):
        return (*_choose(machine, here, wishes), wishes)
    is_given = asked.bundle is not None and len(here) == 1
    choice, notices = _choose(machine, here, _only_choice(machine, here) if is_given else wishes)
    if is_open and (kept := _kept_backend(receipt, choice, here)):
        choice = _choose(machine, here, kept)[0]._replace(reason="This environment keeps its backend.")
        message = f"The card for {kept.backend} is not here now. --redetect would choose cpu."
        notices = [Notice("card-gone", message)]
    return choice, notices, wishes


def share_of(project: LockedProject, asked: Asked, prefix: Path | None) -> Share:
    """`prefix` is the project's environment, if it has one."""
    overrides, wishes, manifest = asked.overrides, asked.overrides.wishes, project.manifest
    if wishes.rocm or wishes.stacks:
        option, key = ("--rocm", "rocm") if wishes.rocm else ("--with", "stacks")
        raise BadInput(f"In a project, the lock decides that, not {option}", hint=f"Set `{key}` {_EDIT}.")
    machine = machine_for(overrides)
    here = _variants_on(project, machine.platform, asked.bundle)
    if not _covers(here, wishes):
        raise _not_covered(" ".join(wishes.gfx) or str(wishes.backend), machine.platform, here, "")
    stamp = (prefix and read_stamp(prefix)) or Stamp("", {})
    receipt = read_receipt(prefix) if prefix else None
    choice, notices, wishes = _choice_on(machine, here, asked, stamp, receipt)
    extras, groups = asked.extras or stamp.extras, asked.groups or stamp.groups
    kind, _, name = (asked.also or "").partition(":")
    extras = tuple(dict.fromkeys([*extras, name])) if kind == "extra" else extras
    groups = tuple(dict.fromkeys([*groups, name])) if kind == "group" else groups
    parts = _parts(manifest, "extra", extras, typed=bool(asked.extras))
    parts += _parts(manifest, "group", groups, typed=bool(asked.groups))
    lock = here[choice.backend].select(choice.targets, parts)
    selection = selection_for_lock(lock, machine, choice.reason)
    selection = selection._replace(notices=[*notices, *selection.notices])
    remembered = Stamp(str(manifest.root), {}, extras, groups, wishes.backend, wishes.gfx)
    return Share(lock, selection, here[choice.backend], remembered, (*web_addresses(manifest), *asked.logins))


def _only_choice(machine: Machine, here: dict[str, VariantLock]) -> Wishes:
    """A bundle holds one backend. Of its cards, this machine's if it has one, else all."""
    ((backend, variant),) = here.items()
    return Wishes(backend, best_target(machine, variant.gfx) or variant.gfx)


def _own_version(manifest: Manifest) -> str:
    project = manifest.top.table("project")
    try:
        return str(Version(project.text("version", "0")))
    except InvalidVersion:
        raise project.wrong("version", 'a version such as "0.1.0"') from None


def _at_home(package: Package, manifest: Manifest) -> Package:
    """A path of the project as it is on this machine. It is built anew when what describes it changes."""
    if (recipe := package.recipe) is None or recipe.kind != "path":
        return package
    path = (manifest.root / recipe.location).resolve()
    digest = digest_of(build_files(path))
    if path == manifest.root:
        package = package._replace(version=_own_version(manifest))
        if "build-system" not in manifest.top and not (path / "setup.py").is_file():
            # It is only a link and its scripts, which a new dependency does not change.
            scripts = [manifest.top.table("project").get(key) for key in ("scripts", "gui-scripts")]
            digest = digest_of([], ascii([package.version, scripts, (path / "src").is_dir()]))
    origin = Origin(built_from=f"{recipe.location} ({digest})")
    return package._replace(recipe=recipe._replace(location=str(path)), origin=origin)


def _watched(manifest: Manifest) -> dict[str, str]:
    root = manifest.root
    files = [root / MANIFEST, root / LOCK_NAME, root / "setup.py", root / "src"]
    for path in [".", *local_paths(manifest)] if manifest.is_dynamic else local_paths(manifest):
        files += build_files(root / path)
    return {file.relative_to(root).as_posix(): file_digest(file) for file in files}


def _here(share: Share, manifest: Manifest) -> Lock:
    return share.lock.with_each(lambda package: _at_home(package, manifest))


def request_for(project: LockedProject, asked: Asked, where: Whereabouts) -> tuple[Request, Stamp]:
    """With what `record_install` will note."""
    share, manifest = share_of(project, asked, where.prefix), project.manifest
    lock = _here(share, manifest).with_builds(asked.bundle.lock_for() if asked.bundle else None)
    request = Request(
        lock,
        share.selection,
        where,
        bundle=asked.bundle,
        adopted=frozenset(package.key for package in lock.packages),
        logins=share.logins,
    )
    return request, share.remembered._replace(files=_watched(manifest))


def record_install(prefix: Path, manifest: Manifest, stamp: Stamp) -> None:
    """After the install. The stamp comes last, so that `run` finishes whatever was cut short."""
    project_variables.save(prefix, manifest.variables, manifest.root)
    if read_stamp(prefix) != stamp:
        write_atomic(state_dir(prefix) / STAMP_FILE, stamp.to_bytes())


def wants_check(prefix: Path | None) -> bool:
    """Someone who has installed without the check, or in spite of it, is not held up by it at a `run`."""
    receipt = read_receipt(prefix) if prefix and read_stamp(prefix) else None
    return receipt is None or receipt.verified


def share_to_pass_on(project: LockedProject, asked: Asked) -> Share:
    """For a bundle or an export, with the wheels that the project's environment has built already."""
    prefix = find_environment(environment_name(project.manifest.root))
    share = share_of(project, asked, prefix)
    is_alike = prefix is not None and share.lock.platform == current_platform()
    own = readable_lock(lock_in(prefix)) if prefix and is_alike else None
    return share._replace(lock=_here(share, project.manifest).with_builds(own))
