"""The change itself: renames between an environment and its stage, which a later run can finish or undo.

It has three phases, named by an empty file in the stage. That file is renamed, since that needs no room:

    out       the old paths leave; no new one has arrived
    in        all old paths have left; the new ones arrive
    records   the packages are in place; our own small files are replaced, each in one step

Within a phase every move can be repeated or reversed, so a kill loses nothing wherever it falls.
"""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

from ai_rocm.environment.model import Environment
from ai_rocm.errors import AiRocmError
from ai_rocm.files import (
    MIB,
    check_format,
    delete_file,
    is_link,
    long_path,
    patiently,
    read_json,
    remove_tree,
    write_json,
)
from ai_rocm.layout import WINDOWS

FORMAT = 1
_OLD_FOLDER = ".old"


class Moves(NamedTuple):
    """Files and whole folders, relative to the prefix and to the stage alike."""

    outgoing: tuple[str, ...]
    incoming: tuple[str, ...]
    records: tuple[str, ...] = ()


def _move(source: str, target: str) -> None:
    """A source that is missing has been moved already."""
    if not os.path.lexists(source):
        return
    if is_link(source) or not os.path.isdir(source):
        patiently(lambda: os.rename(source, target))
        return
    if not os.path.lexists(target):
        # Windows moves no folder that a program runs from, though it moves each file in it.
        with contextlib.suppress(PermissionError) if WINDOWS else contextlib.nullcontext():
            os.rename(source, target)
            return
    os.makedirs(target, exist_ok=True)
    for name in os.listdir(source):
        _move(os.path.join(source, name), os.path.join(target, name))
    with contextlib.suppress(OSError):
        os.rmdir(source)


class _Switch:
    def __init__(self, environment: Environment, moves: Moves) -> None:
        self._environment, self._moves = environment, moves
        prefix, stage = long_path(environment.prefix), long_path(environment.stage)
        self._leaving = [
            (os.path.join(prefix, name), os.path.join(stage, _OLD_FOLDER, str(number)))
            for number, name in enumerate(moves.outgoing)
        ]
        self._arriving = [(os.path.join(stage, name), os.path.join(prefix, name)) for name in moves.incoming]

    def _is_in(self, phase: str) -> bool:
        return _phase_path(self._environment, phase).exists()

    def _pass(self, phase: str, following: str) -> None:
        before, after = (_phase_path(self._environment, name) for name in (phase, following))
        patiently(lambda: before.rename(after))

    def _exchange_packages(self) -> None:
        if self._is_in("out"):
            for place, aside in self._leaving:
                _move(place, aside)
            self._pass("out", "in")
        if self._is_in("in"):
            for staged, place in self._arriving:
                _move(staged, place)
            self._pass("in", "records")

    def _undo(self) -> None:
        if self._is_in("in"):
            for staged, place in reversed(self._arriving):
                _move(place, staged)
            self._pass("in", "out")
        for place, aside in reversed(self._leaving):
            _move(aside, place)

    def _replace_record(self, name: str) -> None:
        staged, place = self._environment.stage / name, self._environment.prefix / name
        if not staged.exists():
            return
        place.parent.mkdir(parents=True, exist_ok=True)
        try:
            staged.replace(place)
        except PermissionError:
            # Our launcher may be what started us, and Windows replaces no running program.
            delete_file(place, self._environment.prefix)
            patiently(lambda: staged.replace(place))

    def carry_out(self) -> None:
        try:
            self._exchange_packages()
        except (OSError, AiRocmError) as error:
            self._undo()
            discard_stage(self._environment)
            raise AiRocmError(
                f"The new packages could not be put in place, so {self._environment.name} is as it was",
                evidence=[error.message, *error.evidence] if isinstance(error, AiRocmError) else [str(error)],
                hint="Close programs that use this environment, check that you may write there, and retry.",
                code="change-undone",
            ) from error
        for name in self._moves.records:
            self._replace_record(name)
        discard_stage(self._environment)


def _phase_path(environment: Environment, phase: str) -> Path:
    return environment.stage / f".phase-{phase}"


def discard_stage(environment: Environment) -> None:
    patiently(lambda: environment.journal_path.unlink(missing_ok=True))
    # It holds nothing that counts now, and the next change clears what a running program keeps.
    with contextlib.suppress(OSError, AiRocmError):
        remove_tree(environment.stage)


def switch(environment: Environment, moves: Moves) -> None:
    """Afterwards the change is whole, or it is undone and an error says so."""
    (environment.stage / _OLD_FOLDER).mkdir()
    _phase_path(environment, "out").touch()
    try:
        write_json(environment.journal_path, {"format": FORMAT, **moves._asdict()})
        _Switch(environment, moves).carry_out()
    except KeyboardInterrupt:
        resume(environment)  # It takes a moment, and the user keeps a working environment.
        raise


def resume(environment: Environment) -> bool:
    """Finish or undo an interrupted change, as `switch` would have. False if there is none."""
    if not environment.interrupted:
        return False
    document = read_json(environment.journal_path, "journal", 64 * MIB)
    check_format(document, FORMAT, f"The journal {environment.journal_path}")
    _Switch(environment, Moves(*(tuple(document[name]) for name in Moves._fields))).carry_out()
    return True
