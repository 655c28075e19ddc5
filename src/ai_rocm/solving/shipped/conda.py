"""Solving conda packages, with conda-lock."""

from __future__ import annotations

import asyncio
import importlib.util
import json
import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from ruamel.yaml import YAML

from ai_rocm.errors import AiRocmError
from ai_rocm.locks.closure import conda_closure, conda_matches
from ai_rocm.locks.distributions import conda_name
from ai_rocm.locks.families import CONDA_NAMES
from ai_rocm.locks.layers import in_order
from ai_rocm.locks.model import Package
from ai_rocm.processes import run
from ai_rocm.progress import Progress
from ai_rocm.solving.conda_extras import package_of
from ai_rocm.solving.scratch import scratch_folder
from ai_rocm.store.sources import Sources

_MATCH_SPEC_PROBLEMS = (
    "nothing provides",
    "does not exist",
    "not installable",
    "requires",
    "conflict",
    "error",
)


class _Unsolvable(AiRocmError):
    pass


def _solver() -> str:
    programs = (shutil.which(name) for name in ("micromamba", "mamba", "conda"))
    found = next(filter(None, programs), None) or os.environ.get("MAMBA_EXE") or os.environ.get("CONDA_EXE")
    if found is None or importlib.util.find_spec("conda_lock") is None:
        raise AiRocmError(
            "Solving conda packages needs conda-lock, and micromamba, mamba or conda on PATH",
            hint="In a checkout of ai-rocm, `make lock` provides them.",
        )
    return found


def _run_conda_lock(specs: Iterable[str], platform: str, channel_url: str, scratch: Path) -> set[str]:
    """The file names of a solution."""
    source, result, mapping = (scratch / name for name in ("spec.yml", "conda-lock.yml", "names.json"))
    source.write_text(json.dumps({"channels": [channel_url], "dependencies": list(specs)}))
    # conda-lock would download its own mapping.
    names = {pip: {"conda_name": conda, "pypi_name": pip} for conda, pip in CONDA_NAMES.items()}
    mapping.write_text(json.dumps(names))
    # Records that some versions of mamba leave in a shared cache give locks with packages missing.
    env = {**os.environ, "MAMBA_ROOT_PREFIX": str(scratch), "CONDA_PKGS_DIRS": str(scratch / "pkgs")}
    if certificates := env.get("REQUESTS_CA_BUNDLE") or env.get("SSL_CERT_FILE"):
        env.setdefault("CONDA_SSL_VERIFY", certificates)
    command = [sys.executable, "-m", "conda_lock", "lock", "--conda", _solver(), "--without-cuda"]
    command += ["--platform", platform, "--file", str(source), "--lockfile", str(result)]
    done = run([*command, "--pypi_to_conda_lookup_file", mapping.as_uri()], env=env, cwd=scratch)
    if done.status != 0:
        lines = dict.fromkeys(line.strip()[:300] for line in (done.stdout + done.stderr).splitlines())
        reasons = [line for line in lines if any(word in line for word in _MATCH_SPEC_PROBLEMS)]
        raise _Unsolvable(
            f"conda-lock could not solve for {platform}",
            evidence=reasons[:8] or done.last_lines(),
            hint="Check the conda packages in specs.toml, and that the channel can be reached.",
        )
    return {entry["url"].rpartition("/")[2] for entry in YAML(typ="safe").load(result)["package"]}


def _describe(filenames: set[str], platform: str, channel: str, url: str, scratch: Path) -> list[Package]:
    """conda-lock's result has no sizes, and no builds in its dependencies: the channel's records do."""
    from rattler import Gateway, Subdir

    names = sorted({filename.rsplit("-", 2)[0] for filename in filenames})
    query = Gateway(cache_dir=scratch / "repodata").query(
        [url], [Subdir(platform), "noarch"], names, recursive=False
    )
    records = (record for found in asyncio.run(query) for record in found)
    return [package_of(record, channel) for record in records if record.file_name in filenames]


def solve(
    specs: tuple[str, ...],
    pins: Iterable[Package],
    platform: str,
    channel: str,
    sources: Sources,
    progress: Progress,
) -> tuple[Package, ...]:
    """The packages that `specs` need. `pins` stay as they are if a solution allows that."""
    asked = {conda_name(spec): spec for spec in specs}
    kept = {
        pin.name: f"{pin.name} {pin.version} {pin.build}"
        for pin in pins
        if conda_matches(asked.get(pin.name, pin.name), pin)
    }
    url = sources.channel_url(channel)
    with scratch_folder() as scratch:
        try:
            filenames = _run_conda_lock((asked | kept).values(), platform, url, scratch)
        except _Unsolvable:
            if not kept:
                raise
            progress.note(f"The conda pins for {platform} do not fit the spec: solving afresh")
            filenames = _run_conda_lock(specs, platform, url, scratch)
        closure = conda_closure(_describe(filenames, platform, channel, url, scratch), specs)
    if closure.gaps:
        raise AiRocmError(f"conda-lock's solution for {platform} is incomplete", evidence=closure.gaps)
    return in_order(closure.packages.values())
