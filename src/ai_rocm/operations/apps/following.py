"""Taking in, as an app starts, the extensions that were added or changed behind our back."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ai_rocm.apps.installed import amend_setup
from ai_rocm.environment.receipt import read_receipt
from ai_rocm.errors import AiRocmError, Notice
from ai_rocm.operations.apply import apply
from ai_rocm.operations.apps.installing import AppRequest, check_imports, locate, lock_app, request_for
from ai_rocm.operations.apps.lookup import words_for
from ai_rocm.operations.plan import plan
from ai_rocm.operations.request import Options
from ai_rocm.progress import Progress


def left_out_notices(left_out: Mapping[str, str]) -> list[Notice]:
    return [
        Notice("extension-left-out", f"{name} does not fit, so its packages are left out. {reason}")
        for name, reason in left_out.items()
    ]


def follow_extensions(prefix: Path, extensions: Mapping[str, str], progress: Progress) -> list[Notice]:
    """A failure stops no start, and is not repeated at the next. `extensions` has their fingerprints."""
    receipt, notices = read_receipt(prefix), list[Notice]()
    request = AppRequest(words_for(prefix))
    options = Options(verify=receipt is not None and receipt.verified)
    try:
        located = locate(request)
        locked = lock_app(request, located, progress)
        planned = plan(request_for(request, located, locked), options)
        if apply(planned, progress).refused:
            raise AiRocmError("torch failed its check with the extensions' packages, so nothing was changed")
        notices += left_out_notices(locked.left_out)
        notices += (each for each in planned.warnings if each not in locked.selection.notices)
        if options.verify:
            check_imports(prefix, located, locked, progress)
    except AiRocmError as error:
        amend_setup(prefix, passed_over=extensions)
        again = f"`ai-rocm app install {prefix.name}` tries again."
        notices.append(Notice(error.code, f"{error.summary} {again}"))
    return notices
