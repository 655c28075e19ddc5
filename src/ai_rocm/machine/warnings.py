"""What could keep the choice from working, each with its remedy. Nothing here stops an install."""

from __future__ import annotations

from collections.abc import Iterator

from ai_rocm.errors import Advice, Notice
from ai_rocm.machine.choice import OUT_OF_REACH, Choice, chosen_cards
from ai_rocm.machine.drivers import CUDA, CUDA_DRIVER, adrenalin_of, is_too_old, nvidia_branch
from ai_rocm.machine.gpus import (
    VENDORS,
    architecture_of,
    chip_of,
    has_wrong_gradients,
    is_before_vega,
    is_integrated,
    is_real,
    target_by_name,
    target_in_doubt,
    target_of,
)
from ai_rocm.machine.model import AMD, NVIDIA, Gpu, Machine

_AMD_DRIVERS = "https://www.amd.com/en/support"
# What is wrong, and what to do.
_CARD_MESSAGES = {
    "driver-missing": ("{name} has no driver.", "{install}"),
    "driver-failed": ("Windows could not start the driver of {name}.", "{install}"),
    "device-disabled": (
        "{name} is disabled.",
        "Enable it in Windows' Device Manager, under Display adapters.",
    ),
    "restart-needed": ("The driver of {name} waits for a restart.", "Restart Windows."),
    "kfd-missing": (
        "The kernel's compute driver (/dev/kfd) does not list {name}.",
        "The kernel is probably older than the card: update it and its firmware, then restart. `sudo "
        "dmesg | grep -i kfd` may give the reason.",
    ),
    "kfd-no-access": (
        "You may not use {name}: /dev/kfd or its /dev/dri/renderD file is closed to you.",
        "Run `sudo usermod -aG render,video $USER` and log in again. A container needs `--group-add` with"
        " the number from `stat -c %g /dev/kfd`.",
    ),
    "not-passed-in": ("{name} is not passed into this container.", "Start the container with `{passing}`."),
    "reserved-for-vm": (
        "{name} is reserved for virtual machines.",
        "Unbind it from vfio-pci to use it here.",
    ),
}
_MACHINE_MESSAGES = {
    "probe-failed": (
        "Windows did not answer when asked for its GPUs.",
        "Name your card's target with --gfx (`ai-rocm list` shows them).",
    ),
    "smart-app-control": (
        "Smart App Control is on, and blocks unsigned libraries such as ROCm's (error 4551).",
        "If that happens, turn it off in Windows Security, under App & browser control. Windows may not "
        "let you turn it on again.",
    ),
    "wsl-no-gpu": (
        "WSL offers no GPU here, as /dev/dxg is missing.",
        "In Windows, run `wsl --update` and see that `wsl -l -v` shows version 2. A container needs "
        "`--device /dev/dxg` and WSL's libdxcore.so.",
    ),
}


def _install_driver(gpu: Gpu, machine: Machine) -> str:
    if machine.platform == "win-64" or machine.wsl:
        if gpu.vendor_id == AMD:
            return f"Install AMD Software: Adrenalin Edition in Windows, from {_AMD_DRIVERS}, then restart."
    elif gpu.vendor_id == AMD:
        return "Run `sudo modprobe amdgpu`. If that does not help, update the kernel and its firmware."
    return f"Install {VENDORS[gpu.vendor_id or '']}'s own driver, then restart."


def _card_problem(gpu: Gpu, machine: Machine) -> Iterator[Notice]:
    if gpu.problem:
        passing = "--gpus all" if gpu.vendor_id == NVIDIA else "--device /dev/kfd --device /dev/dri"
        install = _install_driver(gpu, machine)
        problem, remedy = _CARD_MESSAGES[gpu.problem]
        yield Advice(
            gpu.problem, problem.format(name=gpu.name), remedy.format(install=install, passing=passing)
        )


def _old_driver(gpu: Gpu, choice: Choice, adrenalin: str, driver: str | None) -> Iterator[Notice]:
    if gpu.driver and is_too_old(gpu.driver, architecture_of(target_of(gpu) or ""), adrenalin, driver):
        known = adrenalin_of(gpu.driver)
        yield Advice(
            "driver-old",
            f"The driver of {gpu.name} is {f'Adrenalin {known}' if known else gpu.driver}, and ROCm "
            f"{choice.rocm} is made for Adrenalin {adrenalin} or later.",
            f"Update it in Windows, from {_AMD_DRIVERS}.",
        )


def _old_nvidia_driver(gpu: Gpu, machine: Machine) -> Iterator[Notice]:
    branch = nvidia_branch(gpu.driver or "")
    if branch and branch < CUDA_DRIVER:
        yield Advice(
            "driver-old",
            f"The driver of {gpu.name} is of series {branch}, and CUDA {CUDA} needs {CUDA_DRIVER} or later.",
            f"Update NVIDIA's driver{' in Windows' if machine.wsl else ''}, then restart.",
        )


def _wrong_gradients(gpu: Gpu) -> Notice:
    return Advice(
        "wrong-gradients",
        f"ROCm has been reported to compute wrong gradients on {gpu.name} (unslothai/unsloth#8412).",
        "Forward passes were right there. Run `ai-rocm verify` before you train, and watch the loss.",
    )


def _unlisted_in_wsl(gpu: Gpu) -> Iterator[Notice]:
    chip = chip_of(gpu)
    if chip is None or "wsl" not in chip.flags:
        yield Advice(
            "wsl-unlisted",
            f"{gpu.name} is not among the cards that ROCm lists for WSL, so PyTorch may not find it.",
            "If so, run ai-rocm in Windows itself, or in Linux without WSL.",
        )


def _blocking_cards(machine: Machine) -> Iterator[Notice]:
    """ROCm's runtime gives up on all cards when it meets one of these, unless it may not open that one."""
    for gpu in machine.gpus:
        if is_before_vega(target_of(gpu)) and gpu.problem is None:
            yield Advice(
                "polaris-present",
                f"{gpu.name} is older than Vega, and on Linux such a GPU can keep ROCm from finding any "
                "card, whatever the masks say (ROCm/rocm-systems#8801).",
                "If torch finds no GPU, try the newest release in `ai-rocm list`. Else take that GPU out, or "
                "work in a container that gets /dev/kfd and only the other card's /dev/dri/renderD file.",
            )


def _doubtful(gpu: Gpu) -> Notice:
    identity = f"{gpu.name} ({AMD}:{gpu.device_id or 'no id'})"
    if target := target_of(gpu):
        return Advice(
            "target-disputed",
            f"Sources disagree on {identity}. We take it for {target}.",
            "If it is not, name its target with --gfx.",
        )
    if likely := target_by_name(gpu.name):
        way_out = f"Cards of that name are {likely}: if yours is one, add `--gfx {likely}`."
    else:
        way_out = "If you know it, add `--gfx TARGET`; `ai-rocm list` shows the targets."
    return Advice(
        "unknown-gpu",
        f"{identity} is not in our table, and its driver named no target.",
        f"{way_out} The file from `ai-rocm detect --save FILE` lets us add the card.",
    )


def _mismatches(machine: Machine, choice: Choice) -> Iterator[Notice]:
    """Overrides that fit no card. A machine with no GPU at all is probably preparing for another."""
    if not any(map(is_real, machine.gpus)):
        return
    present = {target_of(gpu) for gpu in machine.gpus if gpu.vendor_id == AMD}
    absent = [target for target in choice.targets if target not in present and None not in present]
    if absent or (choice.backend == "cuda" and choice.card is None):
        yield Advice(
            "no-such-card",
            f"No GPU here is {' or '.join(absent) or 'made by NVIDIA'}.",
            f"Unless this is for another machine, leave out {'--gfx' if absent else '--backend'}. "
            "If an earlier install was given it, `ai-rocm install --redetect` forgets it.",
        )


def _notices(machine: Machine, choice: Choice, adrenalin: str | None, driver: str | None) -> Iterator[Notice]:
    on_windows = machine.platform == "win-64"
    for gpu in chosen_cards(machine, choice):
        yield from _card_problem(gpu, machine)
        if choice.backend == "rocm" and adrenalin and (on_windows or machine.wsl):
            yield from _old_driver(gpu, choice, adrenalin, driver)
        if choice.backend == "rocm" and machine.wsl:
            yield from _unlisted_in_wsl(gpu)
        if choice.backend == "rocm" and has_wrong_gradients(target_of(gpu)):
            yield _wrong_gradients(gpu)
        if choice.backend == "cuda":
            yield from _old_nvidia_driver(gpu, machine)
    if choice.backend == "rocm" and not on_windows and not machine.wsl:
        yield from _blocking_cards(machine)
    if choice.card and is_integrated(choice.card):
        for gpu in choice.others:
            if gpu.problem in OUT_OF_REACH:
                yield from _card_problem(gpu, machine)
    for gpu in filter(target_in_doubt, machine.gpus):
        user_named_its_target = (
            gpu == choice.card and choice.backend == "rocm" and target_of(gpu) != choice.gfx
        )
        if not user_named_its_target:
            yield _doubtful(gpu)
    yield from _mismatches(machine, choice)
    nvidia = next((gpu for gpu in machine.gpus if gpu.vendor_id == NVIDIA), None)
    if nvidia and on_windows:
        yield Advice(
            "nvidia-on-windows",
            f"PyTorch's own CUDA build would serve {nvidia.name} better than anything that ai-rocm installs "
            "on Windows.",
            "Get it at https://pytorch.org/get-started/.",
        )
    for problem in machine.problems:
        # --gfx is the remedy for a failed probe, so whoever gave it needs no reminder.
        if not (problem == "probe-failed" and choice.targets):
            yield Advice(problem, *_MACHINE_MESSAGES[problem])


def warnings_for(
    machine: Machine, choice: Choice, *, adrenalin: str | None = None, driver: str | None = None
) -> list[Notice]:
    """`adrenalin` and `driver` are what the chosen ROCm release asks for, in AMD's two ways of counting."""
    return list(dict.fromkeys(_notices(machine, choice, adrenalin, driver)))
