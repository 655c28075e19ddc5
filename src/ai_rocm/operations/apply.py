"""Carrying out a plan as it was shown, under one lock that covers the search for the card and the proof."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ai_rocm.environment.receipt import Receipt, amend_receipt
from ai_rocm.errors import AiRocmError, BadInput, Notice
from ai_rocm.locks.model import Lock
from ai_rocm.machine.fingerprint import fingerprint
from ai_rocm.machine.probe import current_platform
from ai_rocm.operations.place import Destination
from ai_rocm.operations.plan import Plan, contents_for
from ai_rocm.operations.room import require_room
from ai_rocm.prefix import own_files
from ai_rocm.prefix.changes import Changes
from ai_rocm.prefix.contents import Contents
from ai_rocm.progress import SILENT, Progress

if TYPE_CHECKING:
    from ai_rocm.doctor.report import Report
    from ai_rocm.store.store import Store


class StalePlan(AiRocmError):
    """The environment is no longer what the plan was made for."""

    code = "stale-plan"

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} has changed since this was planned", hint="Plan it again.")


class Outcome(NamedTuple):
    changed: bool
    refused: bool = False  # the new packages failed their trial, and the environment is as it was
    report: Report | None = None  # None where torch was not checked
    warnings: tuple[Notice, ...] = ()  # beyond the plan's

    @property
    def passed(self) -> bool:
        return self.report is None or self.report.passed


def require_this_system(plan: Plan) -> tuple[Destination, Contents]:
    if plan.destination is None or plan.contents is None:
        raise BadInput(
            f"This is for {plan.lock.platform}, and this machine is {current_platform()}",
            hint="To prepare an install for another machine, use `ai-rocm bundle`. To look, add --dry-run.",
            code="other-platform",
        )
    return plan.destination, plan.contents


class _Application:
    def __init__(self, plan: Plan, progress: Progress) -> None:
        self._plan, self._progress = plan, progress
        self._destination, self._contents = require_this_system(plan)
        self._prefix, self._selection = self._destination.prefix, plan.request.selection
        self._report: Report | None = None
        self._warnings: list[Notice] = []

    def _facts(self) -> dict[str, Any]:
        """What the receipt learns, besides the packages."""
        if self._plan.request.purpose == "repair":
            return {}
        card = self._selection.choice.card
        return {
            "wishes": self._plan.request.wishes,
            "card": card.name if card else None,
            "wsl": self._selection.machine.wsl,
            "described": self._plan.options.described,
            "conda_tool": str(self._destination.tool.program),
            "by_name": self._destination.by_name,
            "rolling_back": False,
        }

    def _changes_files(self) -> bool:
        environment, receipt = self._contents.environment, self._contents.receipt
        if self._plan.changes_lock or receipt is None or self._plan.request.purpose == "repair":
            return True
        wanted = {environment.state_dir / name: text for name, text in self._plan.request.state_files.items()}
        if any(not path.is_file() or path.read_bytes() != text for path, text in wanted.items()):
            return True
        return not own_files.are_current(environment, receipt)

    def _will_prove(self, receipt: Receipt) -> bool:
        options = self._plan.options
        return options.verify and (not receipt.verified or options.redetect)

    def _will_search(self, receipt: Receipt) -> bool:
        if self._plan.request.purpose == "repair":
            return False
        finds_a_card = receipt.backend in ("rocm", "directml")
        other_hardware = finds_a_card and receipt.fingerprint != fingerprint(self._selection.machine)
        # A failed proof may come of a search that timed out, so that is tried again too.
        return self._plan.changes_lock or other_hardware or self._will_prove(receipt)

    def has_nothing_to_do(self) -> bool:
        receipt = self._contents.receipt
        if receipt is None or self._plan.own_conda or self._changes_files():
            return False
        return receipt._replace(**self._facts()) == receipt and not self._will_search(receipt)

    def _prove(self, prefix: Path) -> bool:
        """`prefix` is the environment, or its stage."""
        from ai_rocm.operations.cards import find_cards

        if self._will_search(amend_receipt(prefix)):
            self._warnings += find_cards(prefix, self._selection.machine, self._progress)
        if not self._will_prove(amend_receipt(prefix)):
            return True
        from ai_rocm.doctor.verify import verify

        self._report = verify(prefix, quick=True, progress=self._progress)
        return self._report.passed

    def _try(self, stage: Path) -> bool:
        self._progress.step("Trying the new packages beside the old ones")
        return self._prove(stage)

    def _built(self, store: Store) -> tuple[Lock, Changes]:
        """The plan's, with a wheel for each recipe among the packages to put in."""
        lock, changes = self._plan.lock, self._plan.changes
        if not any(package.recipe for package in changes.fresh):
            return lock, changes
        from ai_rocm.solving.builds.builder import build_sources

        keys = {package.key for package in changes.fresh}
        lock = build_sources(lock, store, self._progress, only=keys)
        return lock, changes._replace(
            fresh=tuple(package for package in lock.packages if package.key in keys)
        )

    def _sync(self) -> bool:
        from ai_rocm.prefix.sync import Revision, sync

        plan = self._plan
        facts = self._facts() | {"rolling_back": plan.request.purpose == "rollback"}
        store = plan.store()
        with store.in_use(self._progress):
            lock, changes = self._built(store)
            revision = Revision(self._contents, lock, changes, plan.damaged, facts, plan.request.state_files)
            return sync(revision, store, self._progress, self._try if plan.is_tried_first else None)

    def run(self) -> Outcome:
        from ai_rocm.prefix.change_lock import exclusive, finish_interrupted

        plan = self._plan
        with exclusive(self._progress):
            finish_interrupted(self._contents.environment, self._progress)
            if contents_for(plan.request, self._destination) != self._contents:
                raise StalePlan(self._prefix.name)
            require_room(self._prefix, plan.downloads, plan.changes.fresh)
            if plan.own_conda:
                from ai_rocm.prefix.own_tools import install_conda

                self._progress.step("There is no conda here, so ai-rocm installs one of its own")
                install_conda(plan.own_conda, plan.store(), self._progress)
            if not self._changes_files():
                amend_receipt(self._prefix, **self._facts())
            elif not self._sync():
                return Outcome(False, refused=True, report=self._report, warnings=tuple(self._warnings))
            if not plan.is_tried_first:
                self._prove(self._prefix)
            amend_receipt(self._prefix, rolling_back=False)
        changed = plan.changes_lock or plan.own_conda is not None
        return Outcome(changed, report=self._report, warnings=tuple(self._warnings))


def apply(plan: Plan, progress: Progress = SILENT) -> Outcome:
    """Raises StalePlan if another run or the user has changed the environment since `plan` was made."""
    application = _Application(plan, progress)
    return Outcome(changed=False) if application.has_nothing_to_do() else application.run()
