"""A lock that is not chosen but given, by a file, a bundle or an environment, and how it fits the machine."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ai_rocm.errors import Advice, BadInput, Notice
from ai_rocm.locks.model import Lock
from ai_rocm.machine.choice import Offer, choose
from ai_rocm.machine.gpus import VENDORS, is_real, target_of
from ai_rocm.machine.model import AMD, NVIDIA, Machine
from ai_rocm.operations.choose import Selection, notices_for

_MAKERS = {"rocm": AMD, "cuda": NVIDIA}


def read_given_lock(path: Path, platform: str | None) -> tuple[Lock, list[str]]:
    """One of ours, or a conda-lock.yml. With what was left out of it."""
    from ai_rocm.locks.conda_lock import read_any_lock

    left_out: list[str] = []
    return read_any_lock(path, platform, warn=left_out.append), left_out


def require_platform(lock: Lock, typed: str | None) -> None:
    if typed not in (None, lock.platform):
        raise BadInput(f"This lock is for {lock.platform} alone", hint="Leave out --platform.")


def bundle_around_us() -> str | None:
    """The one whose own bootstrap.py has started this run."""
    return os.environ.get("AI_ROCM_BUNDLE")


def best_target(machine: Machine, targets: Sequence[str]) -> tuple[str, ...]:
    """The one of a bundle's targets that this machine would choose. Empty if it has no such card."""
    return choose(machine, Offer(("rocm", "cpu"), {"bundled": tuple(targets)})).targets


def _misfit(lock: Lock, machine: Machine) -> Iterator[Notice]:
    """A machine with no GPU at all is probably preparing for another."""
    remedy = "`ai-rocm install --redetect` installs what suits this machine."
    cards = list(filter(is_real, machine.gpus))
    maker = _MAKERS.get(lock.backend)
    targets = {target_of(gpu) for gpu in cards if gpu.vendor_id == AMD}
    if machine.platform != lock.platform:
        problem = (
            f"This lock is for {lock.platform}. It has nothing for {machine.platform}, this machine's system."
        )
        yield Advice("lock-for-other-system", problem, remedy)
    elif cards and maker and all(gpu.vendor_id != maker for gpu in cards):
        here = ", ".join(gpu.name for gpu in cards)
        problem = f"This lock is for {VENDORS[maker]} cards, and this machine has {here}."
        yield Advice("lock-for-other-vendor", problem, remedy)
    elif lock.gfx and targets and None not in targets and targets.isdisjoint(lock.gfx):
        here = ", ".join(sorted(map(str, targets)))
        problem = f"This lock is for {', '.join(lock.gfx)}, and this machine has {here}."
        yield Advice("lock-for-other-card", problem, remedy)


def selection_for_lock(lock: Lock, machine: Machine, reason: str) -> Selection:
    misfit = list(_misfit(lock, machine))
    if machine.platform != lock.platform:
        machine = Machine(lock.platform)
    # A lock that names no target still needs a release to be offered; its choice is then made by hand.
    backend = "cpu" if lock.backend == "rocm" and not lock.gfx else lock.backend
    offer = Offer((backend,), {lock.rocm or "given": lock.gfx})
    choice = choose(machine, offer, backend=backend, gfx=lock.gfx if backend == "rocm" else ())
    choice = choice._replace(backend=lock.backend, rocm=lock.rocm, reason=reason)
    notices = notices_for(machine, choice)
    # That one is about --gfx and --backend, which nobody gave.
    return Selection(machine, choice, [*misfit, *(each for each in notices if each.code != "no-such-card")])
