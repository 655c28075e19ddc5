"""Keeping, adopting or making an app's lock, which is then installed like any other."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from ai_rocm.apps.extensions import Extension, files_matching, fingerprints, joined, read_extensions
from ai_rocm.apps.imports import failing_imports, modules_for
from ai_rocm.apps.installed import (
    AppSetup,
    InstalledApp,
    amend_setup,
    identity,
    installed_at,
    is_current,
    read_setup,
)
from ai_rocm.apps.launching import variables_for
from ai_rocm.apps.needs import AppSource, read_needs
from ai_rocm.apps.rules import App, Rules
from ai_rocm.environment.installed import Key
from ai_rocm.environment.receipt import NO_WISHES, Wishes
from ai_rocm.errors import AiRocmError, BadInput
from ai_rocm.layout import lock_in
from ai_rocm.locks.interpreter import GLIBC
from ai_rocm.locks.model import LOCK_FILE, Lock
from ai_rocm.locks.required_hashes import require_hashes
from ai_rocm.machine.probe import current_platform
from ai_rocm.operations.apps.code import Coming, starting_from, state_files
from ai_rocm.operations.apps.lookup import AppWords, look_up
from ai_rocm.operations.apps.resolving import put_in_by_pip
from ai_rocm.operations.choose import Overrides, Selection, described_machine, lock_for, select
from ai_rocm.operations.given_lock import best_target, bundle_around_us, selection_for_lock
from ai_rocm.operations.place import Whereabouts
from ai_rocm.operations.request import Request
from ai_rocm.operations.wanted import Wanted
from ai_rocm.prefix.changes import changes_to
from ai_rocm.prefix.contents import read_contents, readable_lock
from ai_rocm.progress import Progress
from ai_rocm.settings.saved import save_profile
from ai_rocm.solving.adapter import Change, gaps
from ai_rocm.solving.needs import Needs
from ai_rocm.solving.requirements import split_words
from ai_rocm.solving.wheels.glibc import own_glibc, resolvable_glibc
from ai_rocm.store.bundle import Bundle, open_bundle
from ai_rocm.store.store import Store


class AppRequest(NamedTuple):
    words: AppWords
    overrides: Overrides = Overrides()
    launch: str | None = None  # the command that starts it, as typed
    bundle: str | None = None
    output: Path | None = None  # where to write the lock, in place of installing it
    find_links: tuple[Path, ...] = ()
    upgrade: bool = False
    redetect: bool = False
    offline: bool = False
    require_hashes: bool = False
    dry_run: bool = False
    retry: bool = False  # try again the extensions that were left out

    @property
    def is_for_elsewhere(self) -> bool:
        overrides = self.overrides
        return bool(
            self.output or overrides.machine_file or overrides.platform not in (None, current_platform())
        )

    @property
    def is_installing(self) -> bool:
        return not (self.dry_run or self.is_for_elsewhere)


class AppNeeds(NamedTuple):
    rules: Rules
    own: Needs
    extensions: list[Extension]

    def without(self, left_out: Collection[str]) -> Needs:
        return joined(self.own, (each for each in self.extensions if each.name not in left_out))


class LocatedApp(NamedTuple):
    source: AppSource
    prefix: Path | None  # None for a new environment
    installed: InstalledApp | None
    launch: tuple[str, ...]
    also: tuple[str, ...] = ()
    coming: Coming = Coming()

    @property
    def setup(self) -> AppSetup | None:
        return self.installed.setup if self.installed else None

    @property
    def to_read(self) -> AppSource:
        """The app as it will be."""
        return self.source._replace(checkout=self.coming.preview) if self.coming.moves_app else self.source

    def read(self, lock: Lock) -> AppNeeds:
        rules, own = read_needs(self.to_read, lock.platform, lock.backend)
        roots = [root for root in (self.coming.preview, self.source.checkout) if root]
        return AppNeeds(rules, own, read_extensions(self.source.app, roots, self.also, lock.platform, own))


class LockedApp(NamedTuple):
    lock: Lock
    selection: Selection
    needs: AppNeeds
    left_out: Mapping[str, str]  # extensions, each with the reason
    changes: tuple[Change, ...] = ()
    bundle: Bundle | None = None
    adopted: frozenset[Key] = frozenset()  # what pip had put in, and is now in the lock


def _patterns(typed: tuple[str, ...], earlier: tuple[str, ...], checkout: Path | None) -> tuple[str, ...]:
    """The word "none" forgets the earlier ones."""
    patterns = [each.strip().replace("\\", "/") for each in typed]
    new = [pattern for pattern in patterns if pattern.lower() != "none"]
    for pattern in new:
        if not (checkout and files_matching(pattern, checkout)):
            hint = 'Give it from the app\'s folder, as in "plugins/*/requirements.txt", or as a whole path.'
            raise BadInput(f"No file of the app matches {pattern}", hint=hint)
    kept = earlier if new == patterns else ()
    return tuple(dict.fromkeys([*kept, *new]))


def locate(request: AppRequest) -> LocatedApp:
    if request.output:
        LOCK_FILE.check(request.output)
    source, prefix = look_up(request.words, installing=request.is_installing, upgrade=request.upgrade)
    installed = installed_at(prefix) if prefix else None
    told = (installed and installed.setup) or AppSetup("")
    also = _patterns(request.words.also, told.also, source.checkout)
    try:
        launch = told.launch if request.launch is None else split_words(request.launch)
    except ValueError:
        raise BadInput("--launch has a quote that is not closed", hint="Check its quoting.") from None
    return LocatedApp(source, prefix, installed, launch, also)


def _choice_of(lock: Lock) -> tuple[object, ...]:
    return lock.platform, lock.backend, lock.rocm, lock.gfx, lock.stacks


def _recalled(request: AppRequest, own: Lock) -> Overrides:
    """The environment's choice holds, as far as today's options leave it open."""
    overrides, today = request.overrides, request.overrides.wishes
    if overrides.machine_file or request.redetect or overrides.platform not in (None, own.platform):
        return overrides
    backend = today.backend or (None if today.gfx or today.rocm else own.backend)
    if backend not in (None, own.backend):
        return overrides
    wishes = Wishes(backend, today.gfx or own.gfx, today.rocm or own.rocm, today.stacks or own.stacks)
    return overrides._replace(wishes=wishes)


def _glibc(app: App, request: AppRequest) -> str:
    """This machine's, so that the newest wheels fit. For another machine, the oldest that the app allows."""
    if request.is_for_elsewhere or (own := own_glibc()) is None:
        return app.glibc or GLIBC
    if app.glibc and own < int(app.glibc[2:]):
        raise AiRocmError(
            f"{app.title} needs glibc {app.glibc} or later, and this system has 2.{own}",
            hint="Use a newer release of your distribution, or a container.",
        )
    return app.glibc or resolvable_glibc()


def _given(lock: Lock, request: AppRequest, reason: str) -> Selection:
    selection = selection_for_lock(lock, described_machine(request.overrides.machine_file), reason)
    # Here and not on the screen, since programs read these too.
    plain, for_an_app = "ai-rocm install --redetect", "ai-rocm app install PATH --redetect"
    notices = [each._replace(message=each.message.replace(plain, for_an_app)) for each in selection.notices]
    return selection._replace(notices=notices)


def _from_bundle(located: LocatedApp, request: AppRequest) -> LockedApp | None:
    if not (location := request.bundle or bundle_around_us()):
        return None
    bundle, wishes = open_bundle(location), request.overrides.wishes
    machine = described_machine(request.overrides.machine_file)
    lock = bundle.lock_for(wishes.gfx or best_target(machine, bundle.targets))
    if lock.app is None and not request.bundle:  # The bundle that started us may hold no app.
        return None
    if request.upgrade or wishes.backend or wishes.rocm or wishes.stacks:
        raise BadInput(
            "A bundle fixes every package", hint="Leave out --upgrade, --backend, --rocm and --with."
        )
    needs = located.read(lock)
    if unmet := gaps(needs.own, lock):
        raise AiRocmError(
            f"The bundle was made for {'other requirements' if lock.app else 'no app'}",
            evidence=unmet,
            hint="Use the version of the app that it was made from, or make it again from this one.",
        )
    lock = lock._replace(app=located.source.app.name)
    selection = _given(lock, request, "It is what the bundle holds.")
    return LockedApp(lock, selection, needs, _unmet(needs.extensions, lock), bundle=bundle)


def _unmet(extensions: Iterable[Extension], lock: Lock) -> dict[str, str]:
    reasons = {each.name: each.problem or "; ".join(gaps(each.needs, lock)) for each in extensions}
    return {name: reason for name, reason in reasons.items() if reason}


def _serves(installed: InstalledApp, own: Lock, needs: AppNeeds, request: AppRequest) -> bool:
    setup = installed.setup
    if request.offline:
        return not gaps(needs.own, own)
    # No download brings back a built wheel that has left the cache.
    store = Store(find_links=request.find_links)
    uncached = store.missing(package for package in own.packages if package.source == "built")
    lost = [package for package in uncached if not store.local.like(package)]
    if lost and changes_to(read_contents(installed.prefix), own):
        return False
    if setup is None:
        return is_current(None, needs.own, own)
    if setup.extensions != fingerprints(needs.extensions) or (request.retry and setup.left_out):
        return False
    return is_current(setup, needs.own, own) and not put_in_by_pip(installed.prefix, own, needs.own).texts


def _require_hashes(base: Lock, needs: Needs) -> None:
    require_hashes(base)
    references = (line.reference for line in needs.lines if line.reference and not line.hashes)
    if unhashed := [each.origin for each in references if each.kind == "url" and not each.sha256]:
        raise AiRocmError(
            "No hash is given for these files", evidence=unhashed, hint="Leave out --require-hashes."
        )


def _resolved(
    located: LocatedApp, request: AppRequest, own: Lock | None, selection: Selection, progress: Progress
) -> LockedApp:
    from ai_rocm.operations.additions import with_additions_of
    from ai_rocm.operations.apps.resolving import taken_in, with_extensions
    from ai_rocm.solving.locker import Locker, Outcome, Policy

    source = located.to_read
    base = lock_for(selection, request.overrides.wishes)._replace(app=source.app.name)
    needs = located.read(base)
    if request.offline:
        raise AiRocmError(
            f"The requirements of {source.app.title} must be resolved, which needs the network",
            evidence=gaps(needs.own, own) if own else [],
            hint="Leave out --offline, or give a bundle made from this version of the app with --bundle.",
        )
    if request.require_hashes:
        _require_hashes(base, needs.without(()))
    is_same_system = own is not None and own.platform == base.platform
    by_pip = put_in_by_pip(located.prefix, base, needs.own) if located.prefix and is_same_system else Wanted()
    if request.upgrade:
        by_pip = by_pip._replace(versions={})
    earlier = own.packages if own and is_same_system and not request.upgrade else ()
    policy = Policy(earlier, refresh=request.upgrade, glibc=_glibc(source.app, request))

    def resolve(wanted: Needs) -> Outcome:
        locker = Locker(Store(), source.checkout or Path.cwd(), wanted.places, policy, progress)
        return locker.lock(base, wanted, by_pip.versions)

    progress.step("Resolving the app's requirements against the locked torch")
    outcome, left_out = with_extensions(resolve, needs.own, needs.extensions, located.setup, progress)
    limits = needs.without(left_out)
    lock = with_additions_of(own, outcome.lock, Store(), progress, limits=limits)
    lock = taken_in(by_pip, lock, limits, progress)
    adopted = frozenset(each.key for each in lock.managed_by("pip")) if by_pip.texts else frozenset()
    return LockedApp(lock, selection, needs, left_out, tuple(outcome.changes), adopted=adopted)


def _locked(request: AppRequest, located: LocatedApp, progress: Progress) -> LockedApp:
    installed = located.installed
    if bundled := _from_bundle(located, request):
        return bundled
    own = readable_lock(lock_in(installed.prefix)) if installed else None
    if installed is None or own is None:
        return _resolved(located, request, None, select(request.overrides), progress)
    is_chosen_anew = request.redetect or request.overrides != Overrides(NO_WISHES)
    request = request._replace(overrides=_recalled(request, own))
    if is_chosen_anew:
        selection = select(request.overrides)
        is_same = _choice_of(lock_for(selection, request.overrides.wishes)) == _choice_of(own)
    else:
        selection = _given(own, request, "The environment keeps its choice. --redetect chooses anew.")
        is_same = True
    if is_same and not request.upgrade:
        needs, setup = located.read(own), installed.setup
        if _serves(installed, own, needs, request):
            is_known = setup is not None and setup.extensions == fingerprints(needs.extensions)
            left_out = setup.left_out if setup and is_known else _unmet(needs.extensions, own)
            return LockedApp(own, selection, needs, left_out)
    return _resolved(located, request, own, selection, progress)


def lock_app(request: AppRequest, located: LocatedApp, progress: Progress) -> LockedApp:
    """It changes no environment, and writes the lock only where the request names a file."""
    locked = _locked(request, located, progress)
    if request.output:
        LOCK_FILE.write(request.output, locked.lock.to_text())
    return locked


def _record(located: LocatedApp, locked: LockedApp, *, resolved: bool) -> AppSetup:
    source, needs, before = located.source, locked.needs, located.setup
    # Without a network an extension was not tried, so the next start with one does that.
    tried = (each for each in needs.extensions if resolved or each.name not in locked.left_out)
    setup = AppSetup(
        source.app.name,
        str(source.checkout or ""),
        source.package,
        source.files,
        located.launch,
        needs.own.fingerprint(),
        identity(locked.lock),
        located.also,
        fingerprints(tried),
        locked.left_out,
    )
    own = readable_lock(lock_in(located.prefix)) if located.prefix else None
    if before is None or own is None:
        return setup
    before = starting_from(before._replace(lock=identity(own)), located.coming.moves)
    code = {**before.code, **{move.folder: move.after for move in located.coming.moves}}
    setup = setup._replace(code=code, imported=before.imported, earlier=before.earlier)
    return setup if (setup.lock, setup.code) == (before.lock, before.code) else setup.after(before)


def request_for(request: AppRequest, located: LocatedApp, locked: LockedApp) -> Request:
    """The app's record, and the note of the code that must follow, arrive in one step with the packages."""
    setup = _record(located, locked, resolved=not (request.offline or locked.bundle))
    return Request(
        locked.lock,
        locked.selection,
        Whereabouts(located.prefix, request.words.name or located.source.app.name),
        bundle=locked.bundle,
        state_files=state_files(setup, located.coming.moves),
        adopted=locked.adopted,
    )


def check_imports(prefix: Path, located: LocatedApp, locked: LockedApp, progress: Progress) -> None:
    """Once for each lock. Raises with every package that fails, and its remedy."""
    app, setup, wanted = located.source.app, read_setup(prefix), identity(locked.lock)
    if setup and setup.imported == wanted:
        return
    progress.step(f"Importing the libraries of {app.title}")
    env = variables_for(prefix, locked.needs.rules)
    modules = modules_for(locked.lock, app.imports, located.source.checkout)
    if failures := failing_imports(prefix, modules, env):
        by_package = {each.package: each for each in reversed(failures)}
        undo = (
            f" `ai-rocm rollback --name {prefix.name}` undoes this change." if setup and setup.earlier else ""
        )
        raise AiRocmError(
            f"{app.title} is installed, but not ready: {', '.join(sorted(by_package))} cannot be imported",
            evidence=[f"import {each.module} fails in {each.package}: {each.error}" for each in failures],
            hint=" ".join(f"{name}: {each.remedy}" for name, each in sorted(by_package.items())) + undo,
            code="import-failed",
        )
    amend_setup(prefix, imported=wanted)


def give_profile(prefix: Path, app: App) -> None:
    if app.profile:
        save_profile(prefix, app.profile, replace=False)
