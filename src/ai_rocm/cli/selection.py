"""From the options that override the choice, to a machine, a choice and its lock."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, NamedTuple

from ai_rocm.errors import AiRocmError, BadInput, Notice
from ai_rocm.locks import catalog
from ai_rocm.machine.choice import BACKEND_NAMES, Choice, Offer, backends_for, choose
from ai_rocm.machine.gpus import is_integrated, target_of
from ai_rocm.machine.model import Machine, read_machine
from ai_rocm.machine.probe import current_platform, probe
from ai_rocm.machine.warnings import warnings_for

if TYPE_CHECKING:
    from ai_rocm.locks.model import Lock


class Selection(NamedTuple):
    machine: Machine
    choice: Choice
    notices: list[Notice]


def offer_on(platform: str) -> Offer:
    targets = {version: release.targets.get(platform, ()) for version, release in catalog.releases().items()}
    return Offer(catalog.backends(platform), targets)


def _is_elsewhere(args: argparse.Namespace) -> bool:
    """Whether the options mean a machine that nobody has described."""
    try:
        return not args.machine and args.platform not in (None, current_platform())
    except AiRocmError:
        return args.platform is not None


def machine_for(args: argparse.Namespace, machine: Machine | None = None) -> Machine:
    """The machine that the options mean. `machine` is one that the caller has already probed or read."""
    if _is_elsewhere(args) and (machine is None or machine.platform != args.platform):
        return Machine(args.platform)
    machine = machine or (read_machine(args.machine) if args.machine else probe())
    if args.platform in (None, machine.platform):
        return machine
    # The same cards under another system, whose drivers we know nothing of.
    return Machine(args.platform, tuple(gpu._replace(driver=None, problem=None) for gpu in machine.gpus))


def _release(typed: str | None, offer: Offer) -> str | None:
    """7.2 will do for 7.2.1, while only one release begins so."""
    matches = [version for version in offer.releases if version.startswith(f"{typed}.")]
    return matches[0] if typed not in offer.releases and len(matches) == 1 else typed


def select(args: argparse.Namespace, machine: Machine | None = None) -> Selection:
    machine = machine_for(args, machine)
    offer = offer_on(machine.platform)
    choice = choose(machine, offer, backend=args.backend, gfx=args.gfx, rocm=_release(args.rocm, offer))
    if _is_elsewhere(args) and choice.backend == "cpu" and not args.backend and len(offer.backends) > 1:
        reason = (
            f"The GPUs of a {machine.platform} machine are unknown here: name them with --gfx or --machine."
        )
        choice = choice._replace(reason=reason)
    if choice.rocm is None:
        return Selection(machine, choice, warnings_for(machine, choice))
    release = catalog.releases()[choice.rocm]
    return Selection(
        machine, choice, warnings_for(machine, choice, adrenalin=release.adrenalin, driver=release.driver)
    )


def other_cards(choice: Choice) -> list[tuple[str, str]]:
    """For each idle card that other options would put to work: a heading, and all those options."""
    offer = offer_on(choice.platform)
    ways = []
    for gpu in choice.others:
        backend, target = backends_for(gpu, choice.platform, offer)[0], str(target_of(gpu))
        if backend == "rocm":
            if choice.targets and is_integrated(gpu):
                continue  # Beside a card it adds little, and programs may take it for the main one.
            together = choice.targets and offer.release_for([*choice.targets, target])
            options = " ".join(f"--gfx {name}" for name in [*(choice.targets if together else ()), target])
            if together and choice.rocm != together and target in offer.releases[str(choice.rocm)]:
                options += f" --rocm {choice.rocm}"
            ways.append((f"To use {gpu.name} {'as well' if together else 'on ROCm instead'}:", options))
        elif backend != choice.backend:
            ways.append((f"To use {gpu.name} on {BACKEND_NAMES[backend]} instead:", f"--backend {backend}"))
    return list(dict.fromkeys(ways))


def lock_for(selection: Selection, args: argparse.Namespace) -> Lock:
    stacks = tuple(dict.fromkeys(args.stacks or ()))
    if "none" in stacks and len(stacks) > 1:
        raise BadInput("--with none cannot go together with a stack", hint="Leave one of them out.")
    choice = selection.choice
    wanted = tuple(stack for stack in stacks if stack != "none")
    return catalog.compose(
        choice.platform, choice.backend, rocm=choice.rocm, gfx=choice.targets, stacks=wanted
    )
