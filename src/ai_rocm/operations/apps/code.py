"""Keeping an app's code in step with its packages, through an update, a rollback or a kill.

The packages change first, and a note of the moves arrives with them. Whoever finds that note makes them.
"""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ai_rocm.apps.installed import SETUP_FILE, AppSetup, Move, identity, read_setup
from ai_rocm.environment.receipt import read_receipt
from ai_rocm.errors import Notice
from ai_rocm.fields import Fields
from ai_rocm.files import check_format, read_json
from ai_rocm.layout import APP_MOVES_FILE, lock_in, state_dir
from ai_rocm.locks.model import Lock, read_lock
from ai_rocm.operations.request import Request, for_rollback, for_same_lock
from ai_rocm.prefix.contents import readable_lock
from ai_rocm.progress import Progress

FORMAT = 1


class Coming(NamedTuple):
    """Code that is not in the checkout yet."""

    preview: Path | None = None  # laid out like the checkout, with only the folders that will differ
    moves: tuple[Move, ...] = ()

    @property
    def moves_app(self) -> bool:
        return any(move.folder == "." for move in self.moves)


def state_files(setup: AppSetup, moves: Sequence[Move]) -> dict[str, bytes]:
    files = {SETUP_FILE: setup.to_bytes()}
    if moves:
        document = {"format": FORMAT, "checkout": setup.checkout, "moves": [each._asdict() for each in moves]}
        files[APP_MOVES_FILE] = json.dumps(document, indent=2).encode()
    return files


def starting_from(setup: AppSetup, moves: Sequence[Move]) -> AppSetup:
    """With the commits that the folders have before the moves, for a rollback to return to."""
    present = {move.folder: move.before for move in moves}
    earlier = tuple(each._replace(code={**present, **each.code}) for each in setup.earlier)
    return setup._replace(code={**setup.code, **present}, earlier=earlier)


def _moved_by_user(folder: Path) -> Notice:
    return Notice(
        "code-not-moved", f"{folder} is not at the commit where ai-rocm left it, so it stays as it is."
    )


def settle(prefix: Path, progress: Progress) -> list[Notice]:
    """Make the moves that are due, if any."""
    path = state_dir(prefix) / APP_MOVES_FILE
    if not path.exists():
        return []
    from ai_rocm.apps.checkout import make_move
    from ai_rocm.prefix.change_lock import exclusive

    with exclusive(progress):
        if not path.exists():
            return []
        document = read_json(path, "note of the app's update")
        check_format(document, FORMAT, f"The note {path}")
        fields = Fields(document, f"The note {path} is damaged", "Delete it, then run `ai-rocm app update`.")
        root, notices = Path(fields.text("checkout")), []
        progress.step(f"Moving the code in {root}")
        for table in fields.tables("moves"):
            move = Move(*(table.text(name) for name in Move._fields))
            if not make_move(root, move):
                notices.append(_moved_by_user(root / move.folder))
        path.unlink()
    return notices


def _record_for(setup: AppSetup, own: Lock | None, target: Lock) -> AppSetup | None:
    """The latest that was made for `target`. None where the app's record stays, as after an `add`."""
    wanted = identity(target)
    if wanted == setup.lock and (own is None or identity(own) != wanted):
        return None
    fitting = [each for each in setup.earlier if each.lock == wanted]
    # With the user's own versions in it, that lock is like none on record.
    if not fitting and any(package.origin.yours for package in target.packages):
        fitting = list(setup.earlier) if own and identity(own) == setup.lock else []
    return fitting[0] if fitting else None


def _moves_between(setup: AppSetup, restored: AppSetup) -> tuple[list[Move], list[Notice]]:
    wanted = (Move(name, commit, restored.code.get(name, commit)) for name, commit in setup.code.items())
    moves, notices, root = [], [], Path(setup.checkout)
    for move in (each for each in wanted if each.before != each.after):
        from ai_rocm.apps.checkout import check_move, head, is_checkout

        if is_checkout(root / move.folder) and head(root / move.folder) == move.before:
            check_move(root, move)
            moves.append(move)
        else:
            notices.append(_moved_by_user(root / move.folder))
    return moves, notices


def rollback_request(prefix: Path, *, proven: bool) -> tuple[Request, list[Move]]:
    """For any environment. An app's gets its earlier record and code too."""
    setup, receipt = read_setup(prefix), read_receipt(prefix)
    if setup is None or not setup.earlier or receipt is None or receipt.rolling_back:
        return for_rollback(prefix, proven=proven), []
    own = readable_lock(lock_in(prefix))
    was_code_alone = own is not None and identity(own) == setup.lock == setup.earlier[0].lock
    if was_code_alone and not proven:
        request = for_same_lock(prefix, read_lock(lock_in(prefix)))
    else:
        request = for_rollback(prefix, proven=proven)
    stays = proven and own is not None and own.is_like(request.lock)
    if stays or (restored := _record_for(setup, own, request.lock)) is None:
        return request, []
    if not os.path.isdir(restored.checkout):
        restored = restored._replace(checkout=setup.checkout)
    moves, notices = _moves_between(setup, restored) if restored.checkout == setup.checkout else ([], [])
    for name in sorted(setup.extensions.keys() - restored.extensions.keys()):
        message = (
            f"{name} loses its packages, but its files stay. Delete or disable it if you do not want it."
        )
        notices.append(Notice("extension-stays", message))
    restored = restored._replace(passed_over=setup.extensions).after(setup)
    selection = request.selection._replace(notices=[*request.selection.notices, *notices])
    return request._replace(selection=selection, state_files=state_files(restored, moves)), moves
