"""Packages that a user adds to an environment's own lock, and that stay through its updates."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from ai_rocm.apps.extensions import joined, read_extensions
from ai_rocm.apps.installed import installed_at
from ai_rocm.apps.library import general_rules
from ai_rocm.apps.needs import read_needs
from ai_rocm.environment.receipt import Receipt, read_receipt
from ai_rocm.errors import AiRocmError, BadInput, Notice
from ai_rocm.layout import lock_in
from ai_rocm.locks.distributions import distributions
from ai_rocm.locks.model import Addition, Lock, Package
from ai_rocm.machine.probe import probe
from ai_rocm.operations.apps.lookup import source_of, usable_apps
from ai_rocm.operations.base_lock import base_identity, base_of, identity_of, without
from ai_rocm.operations.given_lock import selection_for_lock
from ai_rocm.operations.place import Whereabouts
from ai_rocm.operations.request import Request
from ai_rocm.operations.wanted import Wanted
from ai_rocm.prefix.contents import readable_lock
from ai_rocm.progress import Progress
from ai_rocm.projects.stamp import read_stamp
from ai_rocm.solving.adapter import Adapter, Change
from ai_rocm.solving.conda_libraries import with_wheels
from ai_rocm.solving.needs import Needs, needs_of
from ai_rocm.solving.requirements import Line
from ai_rocm.solving.wheels.glibc import resolvable_glibc
from ai_rocm.store.store import Store


def _stored_text(line: Line, name: str) -> str:
    """With no password and no path. The wheel that a path gave stays as it is."""
    requirement = line._replace(name=name).requirement
    if line.reference is None or line.reference.kind == "path":
        return requirement
    return f"{requirement} @ {line.reference.public_address}"


def _is_from_elsewhere(package: Package) -> bool:
    """From a path, or from an index that only its own `add` named. The usual index may have a namesake."""
    if package.recipe:
        return package.recipe.kind == "archive" and bool(package.recipe.location)
    return package.source != "index"


class Adding:
    """Resolves additions on `base`. Those of `own` stay, at their versions where they can."""

    def __init__(self, base: Lock, own: Lock, store: Store, progress: Progress, limits: Needs | None) -> None:
        self._base, self._own, self._store, self._progress = base, own, store, progress
        self._limits = limits or Needs(general_rules(base.platform, base.backend).substitutions, ())

    def _read(self, wanted: Wanted) -> Needs:
        return needs_of(wanted.read(self._base.platform), self._limits.substitutions)

    def _refuse_impossible(self, lines: Iterable[Line]) -> None:
        """An app's line may give way to the locked torch, but one that the user just typed may not."""
        for line in lines:
            adapter = Adapter(self._base, self._limits.substitutions)
            if adapter.adapt(line) is None or (line.name in adapter.fixed and adapter.changes):
                raise BadInput(
                    f"{line.text} cannot be added to this {self._base.backend} environment",
                    evidence=[outcome for _, outcome in adapter.changes[-1:]],
                    hint="torch and what is built for it come from ai-rocm's lock. "
                    "`ai-rocm list` shows the releases.",
                    code="does-not-fit",
                )

    def lock(self, wanted: Wanted) -> tuple[Lock, list[Change]]:
        from ai_rocm.solving.locker import Locker, Policy

        new, in_base = self._read(wanted), distributions(self._base.packages)
        self._refuse_impossible(self._read(wanted._replace(files=())).lines if wanted.files else new.lines)
        names = {line.name for line in new.lines}
        old = tuple(each.requirement for each in self._own.added if each.name not in names)
        lines = (*new.lines, *self._read(Wanted(old)).lines)
        brought = {name for each in self._own.added for name in each.packages} - in_base.keys()
        earlier = tuple(package for package in self._own.managed_by("pip") if package.name in brought)
        fixed = (each for each in earlier if _is_from_elsewhere(each) and each.name not in names)
        # What an app asks for still holds, except where the user names that very package.
        asked = {line.name for line in lines}
        limits = (*self._limits.lines, *self._limits.constraints)
        constraints = (
            *new.constraints,
            *(each for each in limits if not each.reference and each.name not in asked),
        )
        needs = new._replace(lines=lines, constraints=constraints, places=self._limits.places + new.places)
        policy = Policy(
            earlier, names if wanted.upgrade else (), refresh=wanted.upgrade, glibc=resolvable_glibc()
        )
        locker = Locker(self._store, Path.cwd().resolve(), needs.places, policy, self._progress)
        outcome = locker.lock(with_wheels(self._base, fixed), needs, wanted.versions)
        added: dict[str, Addition] = {}
        for line in lines:
            # One that the backend leaves out stays listed, and returns with a backend that has it.
            name = line.name or outcome.direct.get(line, ("",))[0]
            packages = tuple(sorted(outcome.reached([line]) - in_base.keys()))
            added.setdefault(name, Addition(name, _stored_text(line, name), packages))
        lock = outcome.lock._replace(added=tuple(sorted(added.values())), added_to=base_identity(self._base))
        return lock, outcome.changes


def with_additions_of(
    own: Lock | None, base: Lock, store: Store, progress: Progress, *, limits: Needs | None = None
) -> Lock:
    """`base` is what an environment is to have now, and `own` what it has."""
    if own is None or not own.added or own.platform != base.platform:
        return base
    if own.added_to == identity_of(base):
        return own._replace(app=base.app)
    names = ", ".join(each.name for each in own.added)
    if store.offline:
        hint = f"Leave out --offline, or first run `ai-rocm drop {names.replace(',', '')}`."
        raise AiRocmError(
            f"The added packages ({names}) must be resolved anew, which needs the network", hint=hint
        )
    progress.step(f"Resolving the added packages: {names}")
    try:
        return Adding(base, own, store, progress, limits).lock(Wanted())[0]
    except AiRocmError as error:
        if error.code == "unresolvable":
            error.message = f"The added packages ({names}) do not fit the new lock; nothing was changed"
            error.hint = "Take out the one that it names with `ai-rocm drop NAME`, then try again."
        raise


def _own_lock(prefix: Path) -> tuple[Lock, Receipt]:
    receipt, own = read_receipt(prefix), readable_lock(lock_in(prefix))
    if receipt is None or own is None:
        hint = "Run `ai-rocm repair`." if receipt else "Use pip there, or make one with `ai-rocm install`."
        raise AiRocmError(f"{prefix.name} has no lock of ai-rocm's to change", hint=hint, code="no-lock")
    if stamp := read_stamp(prefix):
        hint = f"Run this in {stamp.root}, without --name and --prefix."
        raise BadInput(f"{prefix.name} is a project's environment", hint=hint)
    return own, receipt


def _request(prefix: Path, lock: Lock, receipt: Receipt, notices: Iterable[Notice] = ()) -> Request:
    selection = selection_for_lock(lock, probe(), "The environment keeps its choice.")
    selection = selection._replace(notices=list(notices))
    return Request(lock, selection, Whereabouts(prefix), receipt.wishes, purpose="amend")


def _app_needs(prefix: Path, own: Lock) -> Needs | None:
    """None also where the app's folder cannot be read: its packages then merely stay where they can."""
    with suppress(BadInput):
        if (installed := installed_at(prefix)) and (setup := installed.setup):
            source = source_of(installed, usable_apps((), lambda _: None))
            _, needs = read_needs(source, own.platform, own.backend)
            extensions = read_extensions(source.app, source.roots, setup.also, own.platform, needs)
            return joined(needs, (each for each in extensions if each.name in setup.working))
    return None


def request_to_add(prefix: Path, wanted: Wanted, progress: Progress) -> tuple[Request, list[Change]]:
    """With what was changed of the requirements."""
    own, receipt = _own_lock(prefix)
    progress.step("Resolving against the locked torch")
    adding = Adding(base_of(own), own, Store(), progress, _app_needs(prefix, own))
    lock, changes = adding.lock(wanted)
    brought = frozenset(("pip", name) for each in lock.added for name in each.packages)
    return _request(prefix, lock, receipt)._replace(adopted=brought), changes


def request_to_drop(prefix: Path, names: Collection[str]) -> Request:
    own, receipt = _own_lock(prefix)
    added = [each.name for each in own.added]
    if unknown := [name for name in names if name not in added]:
        is_locked = unknown[0] in distributions(own.packages)
        raise BadInput(
            f"{unknown[0]} was not added with `ai-rocm add`",
            evidence=[f"{prefix.name} has these additions: {', '.join(added) or 'none'}"],
            hint="Another package needs it, or it came with the lock."
            if is_locked
            else f"If pip installed it: `ai-rocm run -- pip uninstall {unknown[0]}`.",
            code="not-added",
        )
    lock = without(own, names)
    staying = {name: each for name, each in distributions(lock.packages).items() if name in names}
    if staying and lock.added:
        # One may stand in for the lock's own version. If so, the next install sees another base.
        lock = lock._replace(added_to=identity_of(base_of(lock)))
    notices = [
        Notice("still-needed", f"{name} {each.version} stays, since the lock or another package needs it.")
        for name, each in staying.items()
    ]
    return _request(prefix, lock, receipt, notices)
