"""Whether an app's main libraries import, tried in a child process."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ai_rocm.layout import python_in
from ai_rocm.locks.distributions import distributions
from ai_rocm.locks.model import Lock
from ai_rocm.processes import run
from ai_rocm.solving.builds.local_projects import source_files
from ai_rocm.toml import read_toml

_TIMEOUT = 900  # A virus scanner reads every new file at its first import.
_MARK = "ai-rocm import: "
# The package to blame is the one whose code failed, which may be far below the one that was asked for.
_PROGRAM = f"""
import importlib, importlib.metadata, json, re, sys, traceback
def tell(**facts):
    print("\\n" + {_MARK!r} + json.dumps(facts), file=sys.__stdout__, flush=True)
for module in sys.argv[1:]:
    tell(module=module, state="begun")
    try:
        importlib.import_module(module)
    except BaseException as error:
        while error.__cause__:
            error = error.__cause__
        files = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
        tops = re.findall(r"site-packages.(\\w+)", "\\n".join(files)) or [module.partition(".")[0]]
        owner = importlib.metadata.packages_distributions().get(tops[-1], [tops[-1]])[0]
        tell(module=module, state="failed", owner=owner, error=f"{{type(error).__name__}}: {{error}}")
    else:
        tell(module=module, state="imported")
"""


class Failure(NamedTuple):
    module: str
    package: str
    error: str
    remedy: str


def _data() -> dict[str, dict[str, Any]]:
    return read_toml(Path(__file__).with_name("imports.toml"), "list of libraries")


def _mentions(checkout: Path, *words: str) -> bool:
    try:
        code = (path.read_bytes() for path in source_files(checkout) if path.suffix == ".py")
        return any(all(word.encode() in text for word in words) for text in code)
    except OSError:
        return True


def modules_for(lock: Lock, own: Iterable[str], checkout: Path | None) -> list[str]:
    """The usual libraries that the lock holds, the parts of them in use, then what the app's rules name."""
    present = distributions(lock.packages)
    usual = (module for project, module in _data()["libraries"].items() if project in present)
    parts = (
        part["module"]
        for project, part in _data()["parts"].items()
        if project in present and (checkout is None or _mentions(checkout, project, part["word"]))
    )
    return list(dict.fromkeys([*usual, *parts, *own]))


def _failure(module: str, package: str, error: str, environment: str) -> Failure:
    pattern, remedy = next(each for each in _data()["remedies"].items() if re.search(each[0], error))
    found = re.search(pattern, error)
    remedy = remedy.format(*found.groups() if found else (), package=package, name=environment)
    return Failure(module, package, error.strip().partition("\n")[0][:300], remedy)


def failing_imports(prefix: Path, modules: Iterable[str], env: Mapping[str, str]) -> list[Failure]:
    """After a crash, a new process takes the rest."""
    waiting, failures = list(modules), []
    env = {**env, **_data()["variables"]}
    while waiting:
        done = run([python_in(prefix), "-c", _PROGRAM, *waiting], env=env, cwd=prefix, timeout=_TIMEOUT)
        lines = (line.removeprefix(_MARK) for line in done.stdout.splitlines() if line.startswith(_MARK))
        for report in map(json.loads, lines):
            if report["state"] == "failed":
                failures.append(_failure(report["module"], report["owner"], report["error"], prefix.name))
            if report["state"] != "begun":
                waiting.remove(report["module"])
        if waiting:
            module = waiting.pop(0)
            ending = "did not finish" if done.status is None else f"crashed with status {done.status}"
            error = " ".join([f"Python {ending}.", *done.stderr.strip().splitlines()[-1:]])
            failures.append(_failure(module, module.partition(".")[0], error, prefix.name))
    return failures
