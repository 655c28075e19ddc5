"""Adding an edition to the managers. Until the last step, launchers go on starting the one that was there."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import sys
from pathlib import Path

from ai_rocm import manager_door
from ai_rocm.cli.main import guarded
from ai_rocm.cli.output import Output
from ai_rocm.cli.parser import answer_at_once
from ai_rocm.files import long_path, patiently
from ai_rocm.layout import PACKAGE_DIR, home
from ai_rocm.manager_door import spare
from ai_rocm.managers import managers_folder
from ai_rocm.processes import run_checked
from ai_rocm.start import seed
from ai_rocm.start.edition import Edition
from ai_rocm.start.scratch import scratch_folder, turn, unfinished

_BUILD_TOOLS = (
    "import json, sys; sys.path[:0] = json.loads(sys.argv[1]); "
    "from ai_rocm.start.build_tools import main; sys.exit(main(sys.argv[2:]))"
)
_TAKE_OVER = (
    "import sys; sys.path.insert(0, sys.argv[1]); "
    "from ai_rocm.start.take_over import main; main(*sys.argv[2:])"
)


class _Lenient(argparse.ArgumentParser):
    def error(self, message: str) -> None:  # type: ignore[override]
        """The real command line reports mistakes, once it can run."""


def _source_options(arguments: list[str], bundle: str | None) -> argparse.Namespace:
    parser = _Lenient(add_help=False, allow_abbrev=False)
    parser.add_argument("--bundle", nargs="?", default=bundle)
    parser.add_argument("--find-links", nargs="?", action="append", default=[])
    parser.add_argument("--offline", action="store_true")
    parser.add_argument("-q", "--quiet", action="store_true")
    return (parser.parse_known_args(arguments) or parser.parse_known_args([]))[0]


class _Update:
    def __init__(self, origin: Path, options: argparse.Namespace, out: Output) -> None:
        self._origin, self._options, self._out = origin, options, out
        self.edition: Edition | None = None  # once it is ready

    def _stage(self, edition: Edition, folder: Path) -> None:
        for name, source in edition.files.items():
            target = long_path(folder / "ai_rocm" / name)
            os.makedirs(os.path.dirname(target), exist_ok=True)
            shutil.copyfile(source, target)
        spare.make(long_path(folder))

    def _build_tools(self, edition: Edition, staged: Path, scratch: Path) -> int:
        self._out.status(f"Getting ai-rocm's own tools into {home()}")
        options, envs = self._options, staged / "ai_rocm" / "_data" / "envs"
        folders = [os.path.expanduser(folder) for folder in options.find_links if folder]
        if (self._origin / "files").is_dir():  # The installer's zip has the tools there, and is no bundle.
            folders.append(str(self._origin / "files"))
        wheels = seed.gather(envs, scratch / "wheels", options.bundle, folders, offline=options.offline)
        seed.unpack_wheels(wheels, scratch / "site")
        places = {"home": str(home()), "tools": edition.tools}
        request = {**vars(options), **places, "find_links": [*folders, str(scratch / "wheels")]}
        path = json.dumps([str(staged), str(scratch / "site")])
        command = [sys.executable, "-I", "-S", "-B", "-c", _BUILD_TOOLS, path, json.dumps(request)]
        return manager_door.wait_for(command)

    def _add(self, edition: Edition, scratch: Path) -> int:
        staged = scratch / "copy"
        self._stage(edition, staged)
        if spare.Mending(edition.tools).lost and (status := self._build_tools(edition, staged, scratch)):
            return status
        if spare.Mending(edition.copy).lost:
            if os.path.exists(edition.copy):
                patiently(lambda: os.rename(edition.copy, unfinished()))
            patiently(lambda: staged.rename(edition.copy))
        if not edition.is_older_than(manager_door.read_pointer(str(managers_folder()))):
            python = manager_door.python_of(edition.tools)
            run_checked(
                [python, "-I", "-c", _TAKE_OVER, edition.copy, edition.name, edition.pointer],
                "Starting the new ai-rocm",
                env={**os.environ, "AI_ROCM_HOME": str(home())},
                hint="Your environments are as they were. Get a fresh copy of ai-rocm, and run that.",
            )
        self.edition = edition
        return 0

    def run(self) -> int:
        with turn("update", self._out.status), scratch_folder() as scratch:
            package = PACKAGE_DIR
            if self._origin.is_file():
                package = seed.unpack_product(self._origin, scratch / "zip") / "src" / "ai_rocm"
            return self._add(Edition.of(str(package)), scratch)


def prepare(origin: str, arguments: list[str], *, is_bundle: bool) -> Edition | int:
    """The edition, once it is ready to start; else the status to exit with."""
    if answer_at_once(arguments):
        return 0
    ours = arguments[: arguments.index("--")] if "--" in arguments else arguments
    options = _source_options(ours, origin if is_bundle else None)
    options.output = [flag for flag in ("--json", "--events") if flag in ours]
    out = Output.for_arguments(options.output, verbosity=-options.quiet, plain=True)
    update = _Update(Path(origin), options, out)
    return guarded(update.run, out) or update.edition or 0
