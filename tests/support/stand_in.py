"""A catalog whose ROCm locks are the stand-in index's, made by the generator that makes the shipped ones.

    with AmdIndex() as index:
        monkeypatch.setenv("AI_ROCM_AMD_MIRROR", index.url)
        monkeypatch.setenv("AI_ROCM_ENVS", str(stand_in_catalog(tmp_path / "envs", index, ["linux-64"])))

It needs no network: the shipped pins for conda and the general index fit the stand-in too, and are kept.
"""

import fnmatch
import shutil
import tempfile
from pathlib import Path

import tomli
import tomli_w

from ai_rocm.locks.layers import read_layer
from ai_rocm.locks.origin import Origin
from ai_rocm.solving.shipped.amd_releases import renew_records
from ai_rocm.solving.shipped.generation import generate
from ai_rocm.store.sources import Sources
from ai_rocm.store.store import Store
from support.paths import CHECKOUT

SHIPPED = CHECKOUT / "envs"


def _toml(path):
    return tomli.loads(path.read_text(encoding="utf-8"))


def _write_release(folder, release, platforms, default):
    shipped = SHIPPED / "rocm" / release.version / "release.toml"
    spec = _toml(shipped) if shipped.is_file() else {"index": _toml(default)["index"]}
    # With no pins of its own, it leaves out triton-windows.
    spec = {key: spec[key] for key in ("index", "adrenalin", "driver", "targets") if key in spec}
    spec |= {"format": 1, "hip": release.hip, "platforms": platforms}
    (folder / "rocm" / release.version).mkdir(parents=True)
    (folder / "rocm" / release.version / "release.toml").write_text(tomli_w.dumps(spec), encoding="utf-8")


def stand_in_catalog(folder, index, platforms=("linux-64", "win-64"), *, unhashed=()):
    """The value for AI_ROCM_ENVS. Its default release is the index's first; `folder` must be new or empty.

    The other backends, the tools and the stacks are as shipped; bitsandbytes and triton-windows are left out.
    `unhashed` holds patterns of project names, such as "amd-torch-device-*", whose hashes stay unrecorded.
    """
    folder, platforms = Path(folder), list(platforms)
    specs = _toml(SHIPPED / "specs.toml")
    default = specs["default_release"]
    specs |= {"platforms": platforms, "default_release": index.releases[0].version}
    specs["backends"]["rocm"]["pip"] = ["torch", "torchvision", "torchaudio"]
    for platform in platforms:
        locks = folder / "locks" / platform
        shutil.copytree(SHIPPED / "locks" / platform, locks, ignore=shutil.ignore_patterns("rocm-*"))
    (folder / "specs.toml").write_text(tomli_w.dumps(specs), encoding="utf-8")
    for release in index.releases:
        served = {file.platform for file in index.files if file.rocm == release.version}
        if its_platforms := [platform for platform in platforms if platform in served]:
            _write_release(folder, release, its_platforms, SHIPPED / "rocm" / default / "release.toml")
        for platform in its_platforms:
            pins = SHIPPED / "locks" / platform / f"rocm-{default}.json"
            shutil.copy(pins, folder / "locks" / platform / f"rocm-{release.version}.json")

    # A cache and a request log of its own, so that the test starts from a machine that has fetched nothing.
    asked_before = len(index.requests)
    mirror = index.url.replace("://", f"://{':'.join(index.auth)}@") if index.auth else index.url
    with tempfile.TemporaryDirectory() as cache:
        records = renew_records(folder, store=Store(Path(cache), sources=Sources(amd_mirror=mirror)))
    del index.requests[asked_before:]

    for path in records:
        record = read_layer(path)
        packages = [
            package._replace(sha256=None, size=None, origin=Origin())
            if any(fnmatch.fnmatch(package.name, pattern) for pattern in unhashed)
            else package
            for package in record.packages
        ]
        path.write_bytes(record._replace(packages=tuple(packages)).to_text().encode())
    generate(folder)
    return folder
