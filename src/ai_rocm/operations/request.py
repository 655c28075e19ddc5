"""What an install is asked to do: which lock, where, and from which files."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from ai_rocm.environment.installed import Key
from ai_rocm.environment.model import Environment
from ai_rocm.environment.receipt import KEEP_LOCK, Wishes, read_receipt, receipt_path
from ai_rocm.environment.registry import DEFAULT_NAME, find_environment
from ai_rocm.errors import AiRocmError, BadInput, Notice
from ai_rocm.layout import lock_in
from ai_rocm.locks.model import Lock, read_lock
from ai_rocm.operations.base_lock import base_identity
from ai_rocm.operations.choose import Overrides, Selection, described_machine, lock_for, select, select_again
from ai_rocm.operations.given_lock import best_target, read_given_lock, require_platform, selection_for_lock
from ai_rocm.operations.place import Whereabouts, find_in_conda
from ai_rocm.prefix.contents import readable_lock, recovered_contents
from ai_rocm.projects.stamp import read_stamp

if TYPE_CHECKING:
    from ai_rocm.store.bundle import Bundle


class Options(NamedTuple):
    """How any lock is installed."""

    offline: bool = False
    find_links: tuple[Path, ...] = ()
    require_hashes: bool = False
    verify: bool = True
    redetect: bool = False  # forget earlier wishes, and look for the card again
    described: bool = False  # the machine is a file's, not this one


class Request(NamedTuple):
    lock: Lock
    selection: Selection
    where: Whereabouts
    wishes: Wishes = KEEP_LOCK
    bundle: Bundle | None = None
    # Or "rollback"; "amend", for `add` and `drop`; or "repair", which distrusts every installed file.
    purpose: str = "install"
    state_files: Mapping[str, bytes] = MappingProxyType({})  # they arrive together with the packages
    adopted: frozenset[Key] = frozenset()  # packages that become ours, though the user may have put them in
    logins: tuple[str, ...] = ()  # addresses with the passwords that the lock leaves out

    @property
    def keeps_additions(self) -> bool:
        """Whether what `ai-rocm add` put in comes along. A lock that was given is installed as it is."""
        return self.purpose == "install" and not self.wishes.keep_lock


def whereabouts(name: str | None, prefix: Path | None) -> Whereabouts:
    """Where `--name` and `--prefix` mean to install."""
    found = find_environment(name, prefix)
    # Active and holding our conda packages, but the user's own: not the one to install into.
    if found and not prefix and not name and not receipt_path(found).exists():
        found = find_environment(DEFAULT_NAME)
    return Whereabouts(found, name or DEFAULT_NAME) if found else find_in_conda(name or DEFAULT_NAME)


def _refuse_wishes(wishes: Wishes, source: str) -> None:
    if given := wishes.as_flags():
        flag = given[0].partition("=")[0]
        raise BadInput(f"{flag} cannot change {source}, which fixes every package", hint=f"Leave out {flag}.")


def _given(lock: Lock, overrides: Overrides, where: Whereabouts, reason: str) -> Request:
    require_platform(lock, overrides.platform)
    return Request(lock, selection_for_lock(lock, described_machine(overrides.machine_file), reason), where)


def _with_notices(request: Request, notices: list[Notice]) -> Request:
    return request._replace(
        selection=request.selection._replace(notices=[*notices, *request.selection.notices])
    )


def from_lock_file(path: Path, overrides: Overrides, where: Whereabouts) -> Request:
    _refuse_wishes(overrides.wishes, "a lock file")
    platform = overrides.platform or described_machine(overrides.machine_file).platform
    lock, left_out = read_given_lock(path, platform)
    request = _given(lock, overrides, where, f"It is the lock {path.name}.")
    return _with_notices(request, [Notice("foreign-lock", text) for text in left_out])


def from_bundle(location: str, overrides: Overrides, where: Whereabouts) -> Request:
    from ai_rocm.store.bundle import open_bundle

    _refuse_wishes(overrides.wishes._replace(gfx=()), "a bundle")
    bundle = open_bundle(location)
    targets = overrides.wishes.gfx or best_target(described_machine(overrides.machine_file), bundle.targets)
    request = _given(bundle.lock_for(targets), overrides, where, "It is what the bundle holds.")
    return request._replace(bundle=bundle)


def app_in(prefix: Path) -> str | None:
    """None also where the receipt is damaged, which --redetect must get past."""
    with suppress(BadInput):
        return receipt.app if (receipt := read_receipt(prefix)) else None
    return None


def _refuse_stripping(prefix: Path, options: list[str]) -> None:
    """The shipped lock that `options` choose has none of a project's packages, or of an app's."""
    if stamp := read_stamp(prefix):
        raise BadInput(
            f"{prefix.name} is a project's environment, and this would drop the project's packages",
            hint=f"Run this in {stamp.root}.",
        )
    if app := app_in(prefix):
        command = " ".join(["ai-rocm app install", prefix.name, *options])
        raise BadInput(
            f"{prefix.name} is the environment of {app}, and this would drop its packages",
            hint=f"Run `{command}`, which keeps them. Or pick another environment with --name.",
        )


def from_catalog(overrides: Overrides, where: Whereabouts, *, redetect: bool = False) -> Request:
    """The shipped lock for the machine, with what the environment remembers of earlier installs."""
    options = overrides.wishes.as_flags() + (["--redetect"] if redetect else [])
    if where.prefix and options:
        _refuse_stripping(where.prefix, options)
    receipt = read_receipt(where.prefix) if where.prefix and not redetect else None
    if where.prefix is None or receipt is None or overrides.platform not in (None, receipt.platform):
        selection = select(overrides)
        return Request(lock_for(selection, overrides.wishes), selection, where, overrides.wishes)
    notices = []
    if receipt.wishes.keep_lock:
        if not options and (own := readable_lock(lock_in(where.prefix))):
            reason = "This environment keeps the packages that it was given. --redetect chooses anew."
            return _given(own, overrides, where, reason)
        _refuse_stripping(where.prefix, options)  # Also where its lock is damaged.
        message = "ai-rocm's own packages now replace those that a file or a rollback put here."
        notices.append(Notice("given-lock-replaced", message))
    wishes, selection = select_again(overrides, receipt)
    return _with_notices(Request(lock_for(selection, wishes), selection, where, wishes), notices)


def _rollback_to(lock: Lock, prefix: Path, reason: str) -> Request:
    return _given(lock, Overrides(), Whereabouts(prefix), reason)._replace(purpose="rollback")


def for_rollback(prefix: Path, *, proven: bool = False) -> Request:
    """To the lock before the last change, or to the last one that was `proven` to work."""
    environment, receipt = Environment.at(prefix), read_receipt(prefix)
    if proven:
        path, lacking = environment.proven_lock_path, "has never passed its check"
        reason = "These are the last packages that worked here."
    else:
        unfinished = receipt is not None and receipt.rolling_back
        path = environment.lock_path if unfinished else environment.previous_lock_path
        lacking, reason = "has had only one lock", "These are the packages that it had before."
    if not path.is_file():
        raise AiRocmError(
            f"{environment.name} {lacking}, so there is none to return to",
            hint="To restore its present packages, run `ai-rocm repair`.",
            code="no-earlier-lock",
        )
    lock, own = read_lock(path), readable_lock(environment.lock_path)
    # The next install must not undo the rollback of an update. One of an `add` holds back no update.
    if receipt and own and base_identity(own) == base_identity(lock):
        return _rollback_to(lock, prefix, reason)._replace(wishes=receipt.wishes)
    return _rollback_to(lock, prefix, reason)


def for_same_lock(prefix: Path, lock: Lock) -> Request:
    """A rollback of a change that touched no package."""
    return _rollback_to(lock, prefix, "Its packages stay.")


def for_repair(prefix: Path) -> Request:
    contents = recovered_contents(prefix)
    if contents.lock is None or contents.receipt is None:
        raise AiRocmError(
            "This environment's own lock is missing or damaged",
            evidence=[str(contents.environment.lock_path)],
            hint="Run `ai-rocm install`, which installs the locked packages again and keeps yours.",
        )
    request = _given(
        contents.lock, Overrides(), Whereabouts(prefix), "These are this environment's own packages."
    )
    selection = request.selection._replace(notices=[])  # Nothing is being chosen.
    return request._replace(selection=selection, wishes=contents.receipt.wishes, purpose="repair")
