"""Resolving an app with as many of its extensions as fit, and with what pip has put in beside it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ai_rocm.apps.extensions import Extension, joined
from ai_rocm.apps.installed import AppSetup
from ai_rocm.errors import AiRocmError
from ai_rocm.locks.distributions import distributions, project_of
from ai_rocm.locks.model import Lock
from ai_rocm.operations.base_lock import base_of
from ai_rocm.operations.wanted import Wanted, installed_by_user
from ai_rocm.progress import Progress
from ai_rocm.redact import mask
from ai_rocm.solving.adapter import Adapter
from ai_rocm.solving.needs import Needs
from ai_rocm.store.store import Store

if TYPE_CHECKING:
    from ai_rocm.solving.locker import Outcome


def _reason(error: AiRocmError) -> str:
    """Of a resolver's words, those from "Because" on."""
    text = mask(" ".join(error.evidence)) if error.code == "unresolvable" else error.summary
    return re.sub(r"\s+", " ", re.sub(r"^.*?(?=Because)", "", text))[:500] or error.message


def with_extensions(
    resolve: Callable[[Needs], Outcome],
    own: Needs,
    extensions: Sequence[Extension],
    before: AppSetup | None,
    progress: Progress,
) -> tuple[Outcome, dict[str, str]]:
    """Also those that are left out, with the reason. In a conflict, one that already works stays."""
    working = before.working.items() if before else ()
    left_out = {each.name: each.problem for each in extensions if each.problem}
    readable = [each for each in extensions if not each.problem]
    readable.sort(key=lambda each: (each.name, each.fingerprint) not in working)
    try:
        return resolve(joined(own, readable)), left_out
    except AiRocmError:
        if not readable:
            raise
    progress.step("Looking for the extension that does not fit")
    outcome, taken, groups = resolve(own), list[Extension](), [readable]
    while groups:
        group = groups.pop()
        try:
            outcome = resolve(joined(own, [*taken, *group]))
            taken += group
        except AiRocmError as error:
            if len(group) > 1:
                groups += [group[len(group) // 2 :], group[: len(group) // 2]]
            elif error.code != "unresolvable" and (group[0].name, group[0].fingerprint) in working:
                raise  # A server that is down is no reason to take its packages away.
            else:
                left_out[group[0].name] = _reason(error)
    return outcome, left_out


def put_in_by_pip(prefix: Path, base: Lock, needs: Needs) -> Wanted:
    """By the user, or by an extension's manager. What no lock for this backend may hold stays theirs."""
    found, adapter = installed_by_user(prefix)[0], Adapter(base, needs.substitutions)
    refused = {name for name in found.versions if adapter.is_unwanted(name) or name in adapter.fixed}
    return Wanted(
        tuple(text for text in found.texts if project_of(text) not in refused),
        versions={name: version for name, version in found.versions.items() if name not in refused},
    )


def taken_in(by_pip: Wanted, lock: Lock, limits: Needs, progress: Progress) -> Lock:
    """With those that nothing in the lock asks for as additions, so that all of them fit together."""
    from ai_rocm.operations.additions import Adding

    present = distributions(lock.packages)
    # A locked package that pip has changed is no wish of its own: it keeps its version where that fits.
    texts = tuple(text for text in by_pip.texts if project_of(text) not in present and "==" not in text)
    if not texts:
        return lock
    names = ", ".join(map(project_of, texts))
    progress.step(f"Taking in what pip has installed: {names}")
    versions = {**by_pip.versions, **{name: each.version for name, each in present.items()}}
    try:
        return Adding(base_of(lock), lock, Store(), progress, limits).lock(Wanted(texts, (), versions))[0]
    except AiRocmError as error:
        if error.code == "unresolvable":
            error.message = f"What pip has installed ({names}) does not fit the app; nothing was changed"
            error.hint = "Uninstall the one that it names with pip, inside `ai-rocm shell`, then try again."
        raise
