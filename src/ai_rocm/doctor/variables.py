"""Checks of the user's variables. The policy judges them; here its verdicts become findings."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping

from ai_rocm.doctor.findings import Finding, finding, from_notice
from ai_rocm.doctor.subject import Subject
from ai_rocm.settings.activation import plan_for
from ai_rocm.settings.facts import facts_for
from ai_rocm.settings.journal import users_own
from ai_rocm.settings.registry import variables as registry


def _masks(subject: Subject, variables: Mapping[str, str]) -> Iterator[Finding]:
    ours = subject.receipt.device_mask if subject.receipt else None
    names = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES") if subject.backend == "rocm" else ()
    # HIP reads the second only where the first is not set.
    name = next((name for name in names if name in variables), None)
    if name is None:
        return
    if (value := variables[name].strip()) in ("", "-1"):
        yield finding("gpu-hidden", f"{name}={value}")
    elif ours and value != ours:
        yield finding("wrong-card", f"{name}={value} is set, and the chosen card is number {ours}")


def check_variables(subject: Subject, variables: Mapping[str, str]) -> Iterator[Finding]:
    """`variables` are those of a program in the environment."""
    own = users_own(os.environ)
    plan = plan_for(facts_for(subject.prefix))
    for name, value, reason in plan.changes:
        if value is None and name in own and name not in plan.settings:
            foreign = name.startswith("HIP_PATH") or (
                name in registry() and registry()[name].rule == "foreign"
            )
            if foreign:
                yield finding("foreign-hip-sdk", f"{name}={own[name]}")
            elif subject.backend == "rocm":
                yield finding("harmful-variable", f"{name}={own[name]}: {reason}")
    for notice in plan.cautions:
        yield finding(notice.code, notice.message.removesuffix(" Unset it unless you mean it."))
    if value := variables.get("KMP_DUPLICATE_LIB_OK"):
        yield finding(
            "risky-variable", f"KMP_DUPLICATE_LIB_OK={value} can hide a clash that gives wrong results."
        )
    # A damaged receipt has its own finding.
    yield from (from_notice(notice) for notice in plan.problems if notice.code != "receipt-broken")
    yield from _masks(subject, variables)
