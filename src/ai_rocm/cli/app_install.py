"""`ai-rocm app install`, `update` and `extend`: their arguments, and what they say."""

from __future__ import annotations

import argparse
from contextlib import ExitStack

from ai_rocm.cli.app_code import finish_moves, show_moves, with_code
from ai_rocm.cli.installing import carry_out, conclude
from ai_rocm.cli.options import overrides_from
from ai_rocm.cli.output import Output
from ai_rocm.cli.shells import quote_here
from ai_rocm.cli.views.substitutions import show_substitutions
from ai_rocm.errors import AiRocmError, BadInput
from ai_rocm.operations.apps import fetching
from ai_rocm.operations.apps.following import left_out_notices
from ai_rocm.operations.apps.installing import (
    AppRequest,
    LocatedApp,
    LockedApp,
    check_imports,
    give_profile,
    locate,
    lock_app,
    request_for,
)
from ai_rocm.operations.apps.lookup import AppWords, required_app, words_for


def _request(words: AppWords, args: argparse.Namespace) -> AppRequest:
    return AppRequest(
        words,
        find_links=tuple(args.find_links),
        upgrade=args.upgrade,
        offline=args.offline,
        require_hashes=args.require_hashes,
        dry_run=args.dry_run,
    )


def _locate(wanted: AppRequest, out: Output) -> LocatedApp:
    located = locate(wanted)
    # The commands in what follows are about the app's environment, whether or not the user named it.
    out.commands.is_for_app, out.commands.prefix = True, located.prefix
    out.commands.name = None if located.prefix else wanted.words.name or located.source.app.name
    if located.prefix:
        finish_moves(located.prefix, out)
    return located


def _refuse_offline(args: argparse.Namespace, what: str) -> None:
    if args.offline:
        raise BadInput(f"Fetching {what} needs the network", hint="Leave out --offline.")


def _lock(wanted: AppRequest, located: LocatedApp, out: Output) -> LockedApp:
    with out.progress() as progress:
        locked = lock_app(wanted, located, progress)
    show_substitutions("Changed from what the app asks for:", locked.changes, out)
    if not locked.needs.own.lines:
        out.warn("The app's requirements name no package, so it gets torch alone.")
    if taken := [each.name for each in locked.needs.extensions if each.name not in locked.left_out]:
        out.status(f"With the requirements of {', '.join(taken)}.")
    for note in locked.needs.rules.notes:
        out.status(note)
    show_moves(located.coming.moves, out)
    warnings = [*locked.selection.notices, *left_out_notices(locked.left_out)]
    return locked._replace(selection=locked.selection._replace(notices=warnings))


def _install(
    wanted: AppRequest, located: LocatedApp, locked: LockedApp, args: argparse.Namespace, out: Output
) -> int:
    source, request, moves = located.source, request_for(wanted, located, locked), located.coming.moves
    result = with_code(carry_out(request, args, out), moves, out)
    if result.outcome and not result.outcome.refused and (destination := result.plan.destination):
        give_profile(destination.prefix, source.app)
        if result.outcome.passed and not args.no_verify:
            with out.progress() as progress:
                check_imports(destination.prefix, located, locked, progress)
        if source.checkout:
            out.status(f"{source.app.title} is in {source.checkout}.")
    name = located.prefix.name if located.prefix else request.where.name
    start = f"ai-rocm app run {quote_here(name)}"
    start += "" if located.launch or locked.needs.rules.launch else " -- SCRIPT.py"
    facts = {
        "name": source.app.name,
        "checkout": source.checkout and str(source.checkout),
        "changes": [each._asdict() for each in locked.changes],
        "extensions": {each.name: locked.left_out.get(each.name) for each in locked.needs.extensions},
    }
    more = {"app": facts, "code": [move._asdict() for move in moves]}
    return conclude(result, args, out, last_step=start, more_json=more)


def install_app(args: argparse.Namespace, out: Output) -> int:
    words = AppWords(
        args.target, args.app, tuple(args.requirements), args.name, args.prefix, tuple(args.also)
    )
    wanted = _request(words, args)._replace(
        overrides=overrides_from(args),
        launch=args.launch,
        bundle=args.bundle,
        output=args.output,
        redetect=args.redetect,
    )
    with ExitStack() as stack:
        if download := fetching.download_for(words, args.into, args.revision or ""):
            with out.progress() as progress:
                work = fetching.downloaded(
                    download, words, progress, keep=not args.dry_run, offline=args.offline
                )
                wanted = wanted._replace(words=stack.enter_context(work))
        args.dry_run = not wanted.is_installing
        located = _locate(wanted, out)
        title = located.source.app.title
        is_known = located.source.app.is_known
        out.status(f"This is {title}." if is_known else f"No rules know {title}, so the general ones apply.")
        locked = _lock(wanted, located, out)
    status = _install(wanted, located, locked, args, out)
    if args.output:
        out.say(f"Wrote {args.output}. To pack it:")
        path = quote_here(args.output)
        out.command(f"ai-rocm bundle --lock {path} -o {located.source.app.name}.zip")
    return status


def update_app(args: argparse.Namespace, out: Output) -> int:
    _refuse_offline(args, "an update")
    installed = required_app(args.target)
    # For an app that is a package, its newest release is the update.
    args.upgrade |= installed.setup is not None and not installed.setup.checkout
    wanted = _request(words_for(installed.prefix), args)._replace(retry=True)
    located = _locate(wanted, out)
    with ExitStack() as stack:
        with out.progress() as progress:
            work = fetching.updated(located.source, progress, out.notify)
            located = located._replace(coming=stack.enter_context(work))
        locked = _lock(wanted, located, out)
    return _install(wanted, located, locked, args, out)


def extend_app(args: argparse.Namespace, out: Output) -> int:
    _refuse_offline(args, "an extension")
    wanted = _request(words_for(required_app(args.target).prefix), args)._replace(retry=True)
    located = _locate(wanted, out)
    downloads = fetching.extension_downloads(located.source, args.addresses)
    with ExitStack() as stack:
        with out.progress() as progress:
            work = fetching.extended(located.source, downloads, progress, keep=not args.dry_run)
            located = located._replace(coming=stack.enter_context(work))
        locked = _lock(wanted, located, out)
    for folder in (each.folder for each in downloads if (each.folder / "install.py").is_file()):
        out.warn(f"{folder.name} has an install.py, which ai-rocm does not run. Its page says what it adds.")
    unfit = [each.folder for each in downloads if each.folder.name in locked.left_out]
    if len(unfit) == len(downloads):
        raise AiRocmError(
            f"{', '.join(folder.name for folder in unfit)} does not fit, so no package was changed",
            evidence=[locked.left_out[folder.name] for folder in unfit],
            hint=f"Loosen that line of its requirements.txt, or delete its folder in {unfit[0].parent}.",
            code="extension-left-out",
        )
    return _install(wanted, located, locked, args, out) or int(bool(unfit))
