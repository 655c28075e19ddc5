"""Making or updating the manager: a private Python with our locked tools, under AI_ROCM_HOME."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ai_rocm.cli.main import guarded
from ai_rocm.cli.output import Output
from ai_rocm.cli.parser import answer_at_once
from ai_rocm.layout import MANAGER_FOLDER, PACKAGE_DIR, home, python_in, shipped
from ai_rocm.start import seed
from ai_rocm.start.handover import BUNDLE_MANIFEST, present_stamp, wait_for, wanted_stamp

# ai_rocm is imported first, from the last of the folders; that one may be a whole site-packages, so it goes.
_CHILD = (
    "import json, sys; *tools, source = json.loads(sys.argv[1]); "
    "sys.path.insert(0, source); import ai_rocm; sys.path[:1] = tools; "
    "from ai_rocm.start.manager import main; sys.exit(main(sys.argv[2:]))"
)


class _Lenient(argparse.ArgumentParser):
    def error(self, message: str) -> None:  # type: ignore[override]
        """The real command line reports mistakes, once it can run."""


def _source_options(origin: Path, arguments: list[str]) -> argparse.Namespace:
    parser = _Lenient(add_help=False, allow_abbrev=False)
    in_bundle = origin.is_file() or (origin / BUNDLE_MANIFEST).is_file()
    parser.add_argument("--bundle", nargs="?", default=str(origin) if in_bundle else None)
    parser.add_argument("--find-links", nargs="?", action="append", default=[])
    parser.add_argument("--offline", action="store_true")
    parser.add_argument("-q", "--quiet", action="store_true")
    ours = arguments[: arguments.index("--")] if "--" in arguments else arguments
    return (parser.parse_known_args(ours) or parser.parse_known_args([]))[0]


@contextmanager
def _scratch() -> Iterator[Path]:
    """Not tempfile's: on Windows that tries new names for hours in a folder where it may not write."""
    folder = home() / f"seed-{os.urandom(4).hex()}"
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _make_manager(origin: Path, options: argparse.Namespace, out: Output) -> int:
    with _scratch() as scratch:
        source, envs = PACKAGE_DIR.parent, shipped("envs")
        if origin.is_file():
            root = seed.unpack_product(origin, scratch / "product")
            source, envs = root / "src", root / "envs"
        python, path = python_in(home() / MANAGER_FOLDER), [str(source)]
        flags, folders = ["-I"], [os.path.expanduser(folder) for folder in options.find_links if folder]
        if origin.is_file() or present_stamp()[:1] != wanted_stamp()[:1]:
            out.status(f"Getting ai-rocm's own tools into {home()}")
            wheels = seed.gather(envs, scratch / "wheels", options.bundle, folders, offline=options.offline)
            seed.unpack_wheels(wheels, scratch / "site")
            python, path = Path(sys.executable), [str(scratch / "site"), *path]
            flags, folders = ["-I", "-S"], [*folders, str(scratch / "wheels")]
        request = {**vars(options), "find_links": folders, "home": str(home())}
        return wait_for([str(python), *flags, "-c", _CHILD, json.dumps(path), json.dumps(request)])


def prepare(origin: Path, arguments: list[str]) -> int | None:
    """None once the manager is ready, else the status to exit with."""
    if answer_at_once(arguments):
        return 0
    options = _source_options(origin, arguments)
    out = Output(as_json="--json" in arguments, verbosity=-options.quiet, plain=True)
    options.json = out.as_json
    return guarded(lambda: _make_manager(origin, options, out), out) or None
