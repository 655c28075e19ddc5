"""A project's lock, as text and as JSON. Every `run` loads this, so the imports wait."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ai_rocm.cli.output import Output
from ai_rocm.errors import Notice
from ai_rocm.progress import counted
from ai_rocm.projects.location import LOCK_NAME

if TYPE_CHECKING:
    from ai_rocm.operations.projects.locking import LockedProject


def _show_compromises(project: LockedProject, out: Output) -> None:
    from ai_rocm.cli.views.substitutions import show_substitutions

    by_asked: dict[str, list[str]] = {}
    for asked, outcome in project.substitutions:
        by_asked.setdefault(asked, []).append(outcome)
    joined = [(asked, "; ".join(outcomes)) for asked, outcomes in by_asked.items()]
    show_substitutions("Changed from what the project asks for:", joined, out)
    for name, versions in project.disagreements.items():
        listed = ", ".join(f"{version} on {variant}" for variant, version in versions.items())
        out.status(f"No one version of {name} fits everywhere: {listed}")


def show_lock(project: LockedProject, out: Output, *, written: bool = True) -> None:
    if not project.is_changed:
        return
    from ai_rocm.cli.views.changes import show_changes

    _show_compromises(project, out)
    variants = project.lock.variants
    names = {package.name for each in variants.values() for package in each.packages}
    cards = {target for each in variants.values() for target in each.gfx}
    covers = ", ".join(map(str, variants)) + (f" ({counted(len(cards), 'GPU target')})" if cards else "")
    verb = "Wrote" if written else "Would write"
    out.say(f"{verb} {LOCK_NAME}: {counted(len(names), 'package')} for {covers}", "bold")
    show_changes(project.changes() if project.earlier else [], out)


def project_json(project: LockedProject) -> dict[str, Any]:
    return {
        "name": project.manifest.name,
        "root": str(project.manifest.root),
        "lock": str(project.path),
        "relocked": project.is_changed,
        "variants": list(map(str, project.lock.variants)),
        "substitutions": [each._asdict() for each in project.substitutions],
    }


def lock_json(project: LockedProject) -> dict[str, Any]:
    warnings = (
        Notice("versions-differ", f"No one version of {name} fits everywhere.")
        for name in project.disagreements
    )
    return {
        "changed": [LOCK_NAME] if project.is_changed else [],
        "changes": [change.to_json() for change in project.changes()],
        "warnings": [notice.to_json() for notice in warnings],
        "project": project_json(project),
    }
