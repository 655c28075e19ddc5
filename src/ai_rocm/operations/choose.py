"""From what the user asked for, to a machine, a choice and its lock."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ai_rocm.environment.receipt import NO_WISHES, Receipt, Wishes
from ai_rocm.errors import AiRocmError, BadInput, Notice
from ai_rocm.locks import catalog
from ai_rocm.machine.choice import BACKEND_NAMES, Choice, Offer, backends_for, choose
from ai_rocm.machine.gpus import is_integrated, target_of
from ai_rocm.machine.model import Machine, read_machine
from ai_rocm.machine.probe import current_platform, probe
from ai_rocm.machine.warnings import warnings_for

if TYPE_CHECKING:
    from ai_rocm.locks.model import Lock

_LESSER_BACKENDS = {"rocm": ("directml", "cpu"), "cuda": ("cpu",), "directml": ("cpu",)}


class Overrides(NamedTuple):
    """What a command was told, in place of what we would detect or choose."""

    wishes: Wishes = NO_WISHES
    machine_file: Path | None = None
    platform: str | None = None


class Selection(NamedTuple):
    machine: Machine
    choice: Choice
    notices: list[Notice]


def offer_on(platform: str) -> Offer:
    targets = {version: release.targets.get(platform, ()) for version, release in catalog.releases().items()}
    return Offer(catalog.backends(platform), targets)


def described_machine(machine_file: Path | None) -> Machine:
    return read_machine(machine_file) if machine_file else probe()


def _is_elsewhere(overrides: Overrides) -> bool:
    """Whether they mean a machine that nobody has described."""
    try:
        return not overrides.machine_file and overrides.platform not in (None, current_platform())
    except AiRocmError:
        return overrides.platform is not None


def machine_for(overrides: Overrides, machine: Machine | None = None) -> Machine:
    """The machine that the overrides mean. `machine` is one that the caller has already probed or read."""
    platform = overrides.platform
    if platform and _is_elsewhere(overrides) and (machine is None or machine.platform != platform):
        return Machine(platform)
    machine = machine or described_machine(overrides.machine_file)
    if platform is None or platform == machine.platform:
        return machine
    # The same cards under another system, whose drivers we know nothing of.
    return Machine(platform, tuple(gpu._replace(driver=None, problem=None) for gpu in machine.gpus))


def _release(typed: str | None, offer: Offer) -> str | None:
    """7.2 will do for 7.2.1, while only one release begins so."""
    matches = [version for version in offer.releases if version.startswith(f"{typed}.")]
    return matches[0] if typed not in offer.releases and len(matches) == 1 else typed


def notices_for(machine: Machine, choice: Choice) -> list[Notice]:
    """The driver is judged only for a release that the catalog has."""
    if release := catalog.releases().get(choice.rocm or ""):
        return warnings_for(machine, choice, adrenalin=release.adrenalin, driver=release.driver)
    return warnings_for(machine, choice)


def select(overrides: Overrides, machine: Machine | None = None) -> Selection:
    machine, wishes = machine_for(overrides, machine), overrides.wishes
    offer = offer_on(machine.platform)
    choice = choose(machine, offer, backend=wishes.backend, gfx=wishes.gfx, rocm=_release(wishes.rocm, offer))
    fell_to_cpu = choice.backend == "cpu" and not wishes.backend and len(offer.backends) > 1
    if fell_to_cpu and _is_elsewhere(overrides):
        unknown = f"The GPUs of a {machine.platform} machine are unknown here"
        choice = choice._replace(reason=f"{unknown}: name them with --gfx or --machine.")
    return Selection(machine, choice, notices_for(machine, choice))


def wishes_that_give(receipt: Receipt) -> Wishes:
    """Those that would choose what an environment has."""
    return Wishes(receipt.backend, receipt.gfx, receipt.rocm, receipt.stacks)


def _merged(today: Wishes, earlier: Wishes) -> Wishes:
    """Earlier wishes hold, unless today's replace or contradict them."""
    if today.backend not in (None, "rocm"):
        earlier = earlier._replace(gfx=(), rocm=None)
    elif today.gfx or today.rocm:
        earlier = earlier._replace(backend=None)
    return Wishes(
        today.backend or earlier.backend,
        today.gfx or earlier.gfx,
        today.rocm or earlier.rocm,
        today.stacks or earlier.stacks,
    )


def select_again(overrides: Overrides, receipt: Receipt) -> tuple[Wishes, Selection]:
    """For an environment that exists: today's wishes with its earlier ones, and the choice that follows."""
    earlier = wishes_that_give(receipt) if receipt.wishes.keep_lock else receipt.wishes
    wishes = _merged(overrides.wishes, earlier)
    selection = select(overrides._replace(wishes=wishes))
    detected = selection.choice.backend
    is_lesser = detected in _LESSER_BACKENDS.get(receipt.backend, ())
    # An unplugged card, a container without it or a cluster's login node must not cost a working environment.
    if is_lesser and not (wishes.backend or overrides.machine_file):
        as_installed = _merged(wishes, wishes_that_give(receipt))
        kept = select(overrides._replace(wishes=as_installed), selection.machine).choice
        message = f"The card for {receipt.backend} is not here now. --redetect would choose {detected}."
        choice = kept._replace(reason="This environment keeps its backend.")
        selection = Selection(selection.machine, choice, [Notice("card-gone", message)])
    if wishes.stacks and not overrides.wishes.stacks:
        choice = selection.choice
        offered = catalog.backend_layer(choice.platform, choice.backend, choice.rocm).stacks
        wishes = wishes._replace(stacks=tuple(stack for stack in wishes.stacks if stack in offered))
    return wishes, selection


def other_cards(choice: Choice) -> list[tuple[str, str]]:
    """For each card that other options would put to better use: a heading, and all those options."""
    offer = offer_on(choice.platform)
    ways = []
    # The card in use counts too, where the user's own choice of backend keeps it from its best.
    cards = [choice.card, *choice.others] if choice.card and not choice.targets else choice.others
    has_rocm = bool(choice.targets)
    for gpu in cards:
        backend, target = backends_for(gpu, choice.platform, offer)[0], str(target_of(gpu))
        if backend == "rocm":
            if has_rocm and is_integrated(gpu):
                continue  # Beside a card it adds little, and programs may take it for the main one.
            has_rocm = True
            together = choice.targets and offer.release_for([*choice.targets, target])
            options = " ".join(f"--gfx {name}" for name in [*(choice.targets if together else ()), target])
            if together and choice.rocm != together and target in offer.releases[str(choice.rocm)]:
                options += f" --rocm {choice.rocm}"
            ways.append((f"To use {gpu.name} {'as well' if together else 'on ROCm instead'}:", options))
        elif backend != choice.backend:
            ways.append((f"To use {gpu.name} on {BACKEND_NAMES[backend]} instead:", f"--backend {backend}"))
    return list(dict.fromkeys(ways))


def lock_for(selection: Selection, wishes: Wishes) -> Lock:
    stacks = tuple(dict.fromkeys(wishes.stacks))
    if "none" in stacks and len(stacks) > 1:
        raise BadInput("--with none cannot go together with a stack", hint="Leave one of them out.")
    choice = selection.choice
    wanted = tuple(stack for stack in stacks if stack != "none")
    return catalog.compose(
        choice.platform, choice.backend, rocm=choice.rocm, gfx=choice.targets, stacks=wanted
    )
