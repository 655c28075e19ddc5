"""Checks of the user's variables. The policy judges them; here its verdicts become findings."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping

from ai_rocm.doctor.findings import Finding, finding, from_notice
from ai_rocm.doctor.subject import Subject
from ai_rocm.machine.gpus import is_real
from ai_rocm.machine.model import AMD, NVIDIA, Machine
from ai_rocm.progress import counted
from ai_rocm.settings import masks
from ai_rocm.settings.activation import plan_for
from ai_rocm.settings.bookkeeping import users_own
from ai_rocm.settings.facts import facts_for
from ai_rocm.settings.known_variables import variable_named
from ai_rocm.settings.mask_mending import mends
from ai_rocm.settings.measured import MENDING
from ai_rocm.settings.values import shown

_VENDORS = {"rocm": AMD, "cuda": NVIDIA}
# As the OpenMP runtime reads a switch.
_TRUE = re.compile(r"1|on|enabled|y(es?)?|\.?t(r(ue?)?)?\.?", re.IGNORECASE)


def _masks(subject: Subject, machine: Machine, variables: Mapping[str, str]) -> Iterator[Finding]:
    backend, windows = subject.backend, subject.platform == "win-64"
    listed = masks.listed_ids(backend, variables, windows=windows)
    ours = subject.receipt.device_mask if subject.receipt else None
    chosen = masks.listed_ids(backend, {masks.name_of_ours(backend): ours}, windows=windows) if ours else None
    # Our own mask was found by trying, so it is right even where it counts past the machine's cards.
    if listed is None or listed == chosen:
        return
    settings = " and ".join(map("=".join, masks.in_force(backend, variables, windows=windows).items()))
    vendor = _VENDORS.get(backend)
    count = sum(gpu.vendor_id == vendor if vendor else is_real(gpu) for gpu in machine.gpus)
    if not listed:
        yield finding("gpu-hidden", settings)
    elif isinstance(listed[0], int) and listed[0] >= count > 0:
        evidence = f"{settings}, but numbers start at 0 and this machine has {counted(count, 'such GPU')}"
        yield finding("gpu-perhaps-hidden" if windows else "gpu-hidden", evidence)
    elif ours:
        yield finding("mask-overridden", f"{settings} is set, and the chosen card is number {ours}")


def check_variables(subject: Subject, machine: Machine, variables: Mapping[str, str]) -> Iterator[Finding]:
    """`variables` are those of a program in the environment."""
    own = users_own(os.environ)
    plan = plan_for(facts_for(subject.prefix))
    mended = mends(own, windows=subject.platform == "win-64") if subject.backend == "rocm" else []
    for mend in mended:
        if mend.misread:
            code = "mask-misread" if subject.hooked else "mask-misread-unmended"
            yield finding(code, f"{mend.name}: {mend.reason}")
    for name, value, reason in plan.changes:
        if name not in own or name in plan.settings or name in (mend.name for mend in mended):
            continue
        variable = variable_named(name)
        if name.startswith("HIP_PATH") or (variable and (variable.rule or "").startswith("foreign")):
            yield finding("foreign-hip-sdk", f"{name}={shown(name, own[name])}")
        elif value is None and subject.backend == "rocm":
            yield finding("harmful-variable", f"{name}={shown(name, own[name])}: {reason}")
    yield from map(from_notice, plan.notes if subject.hooked else ())
    for setting in plan.measured:
        if setting.source == MENDING and not setting.stale:
            yield finding("remedy-in-force", f"{setting.name}={setting.value}: {setting.reason}")
    yield from map(from_notice, plan.cautions)
    if _TRUE.fullmatch(value := variables.get("KMP_DUPLICATE_LIB_OK", "").strip()):
        yield finding(
            "risky-variable", f"KMP_DUPLICATE_LIB_OK={value} can hide a clash that gives wrong results."
        )
    # A damaged receipt has its own finding.
    yield from (from_notice(notice) for notice in plan.problems if notice.code != "receipt-broken")
    yield from _masks(subject, machine, variables)
