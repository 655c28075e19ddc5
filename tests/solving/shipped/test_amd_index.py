"""Against the stand-in for AMD's index. The general index is an empty folder: the shipped pins must do."""

import random
import shutil

import pytest

from ai_rocm.locks import catalog
from ai_rocm.locks.closure import problems
from ai_rocm.locks.model import read_lock
from ai_rocm.solving.shipped.amd_releases import renew_records
from ai_rocm.solving.wheels.metadata import read_metadata
from ai_rocm.store.sources import Sources
from ai_rocm.store.store import Store
from support.amd_index import AmdIndex
from support.paths import MACHINES
from support.stand_in import stand_in_catalog
from support.wheels import wheel


@pytest.fixture
def relock(cli, tmp_path):
    def run(rocm, platform="linux-64", gfx="gfx1100", *more):
        options = ("--rocm", rocm, "--platform", platform, "--gfx", gfx, *more)
        return cli("lock", "--discover", *options, "-o", tmp_path / "my.json")

    run.lock = lambda: read_lock(tmp_path / "my.json")
    return run


def amds(lock):
    return {(each.url, each.sha256, each.size) for each in lock.packages if each.source == "amd"}


def served(files):
    return {(file.amd_url, file.sha256, file.size) for file in files}


def test_a_user_locks_a_release_that_we_do_not_ship(amd, relock, monkeypatch):
    monkeypatch.setenv("PATH", "")
    relock("99.0.0", "linux-64", "gfx1101,gfx1030", "--with", "llm,devel").ok()
    lock = relock.lock()
    files = amd.files_for("linux-64", ["gfx1101", "gfx1030"], "99.0.0", devel=True)
    assert amds(lock) == served(files)
    assert (lock.rocm, lock.gfx, lock.stacks) == ("99.0.0", ("gfx1101", "gfx1030"), ("devel", "llm"))
    assert {"transformers", "bitsandbytes"} <= {package.name for package in lock.packages}
    assert problems(lock) == [] and lock.build_packages
    assert set(amd.downloads) == {file.filename for file in files}
    assert Store().missing(package for package in lock.packages if package.source == "amd") == []


def test_the_card_comes_from_the_machine(cli, amd, tmp_path):
    machine = MACHINES / "virtual-adapters-then-igpu-then-7900xtx.json"
    cli("lock", "--discover", "--rocm", "99.0.0", "--machine", machine, "-o", tmp_path / "my.json").ok()
    assert amds(read_lock(tmp_path / "my.json")) == served(amd.files_for("win-64", ["gfx1100"], "99.0.0"))


def test_a_flat_listing_with_no_device_wheels_is_read_too(amd, relock):
    relock("7.2.1", "win-64").ok()
    assert amds(relock.lock()) == served(amd.files_for("win-64", rocm="7.2.1"))


def test_a_relock_replaces_a_wrong_record_and_a_seal(amd, relock):
    name = "amd-torch-device-gfx1100"
    (unhashed,) = (
        each for each in catalog.compose("win-64", "rocm", gfx=["gfx1100"]).packages if each.name == name
    )
    Store().fetch([unhashed._replace(sha256=None, size=None)])
    amd.replace(amd.file(name, "win-64", "10.0.0"))
    amd.rename(
        amd.file("torchaudio", "win-64", "10.0.0"), "torchaudio-2.11.0.2+rocm10.0.0-py3-none-win_amd64.whl"
    )
    result = relock("10.0.0", "win-64").ok()
    assert amds(relock.lock()) == served(amd.files_for("win-64", ["gfx1100"]))
    assert "rocm-10.0.0.tar.gz has changed" in result.stderr
    assert f"{unhashed.filename} has changed" in result.stderr


def test_real_dependencies_are_followed(relock, pip_index, monkeypatch):
    with AmdIndex(["99.0.0"], ["gfx1100"], third_party=False) as index:
        monkeypatch.setenv("AI_ROCM_AMD_MIRROR", index.url)
        index.set_requires(index.file("torchaudio", "linux-64"), ["sound>=2", "never; os_name == 'nt'"])
        sound = pip_index("sound", "2.0")
        pip_index("bitsandbytes", "1.0")
        relock("99.0.0").ok()
    found = {package.name: package for package in relock.lock().packages}
    assert (found["torchaudio"].depends, found["sound"].sha256) == (("sound>=2",), sound.sha256)


def test_a_mirror_and_its_password_stay_out_of_the_lock(amd, relock, monkeypatch, tmp_path):
    amd.auth = ("anna", "s3cret")
    monkeypatch.setenv("AI_ROCM_AMD_MIRROR", amd.url.replace("://", "://anna:s3cret@"))
    text = relock("99.0.0").ok().text + (tmp_path / "my.json").read_text()
    assert "s3cret" not in text and "127.0.0.1" not in text


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["98.0.0"], 1, ["no torch for ROCm 98.0.0", "10.0.0, 99.0.0"]),
        (["99.0.0", "linux-64", "gfx803"], 2, ["has no gfx803", "gfx1030, gfx1100, gfx1101"]),
        (["99.0.0", "osx-arm64"], 1, ["on osx-arm64"]),
        (["99.0.0", "linux-64", "gfx1100", "--with", "lmm"], 2, ["no stack lmm"]),
        (["99.0.0", "linux-64", "7900xtx"], 2, ["not a GPU target"]),
        (["../x"], 2, ["not a ROCm release"]),
    ],
)
def test_what_the_index_lacks_is_named(amd, relock, tmp_path, arguments, status, words):
    result = relock(*arguments)
    assert result.status == status and all(word in result.stderr for word in words), result.text
    assert not (tmp_path / "my.json").exists()


def test_a_proxys_page_is_never_hashed(amd, relock):
    amd.serve_error_page(amd.file("rocm-sdk-core", "linux-64", "99.0.0"))
    result = relock("99.0.0")
    assert result.status == 1 and "Cannot read the dependencies of rocm_sdk_core" in result.stderr


def test_a_catalog_asks_amd_only_when_told_and_then_fills_its_gaps(cli, tmp_path, monkeypatch, pip_index):
    with AmdIndex(targets=["gfx1100"]) as old:
        envs = stand_in_catalog(tmp_path / "envs", old, ["win-64"], unhashed=["amd-torch-device-*"])
    monkeypatch.setenv("AI_ROCM_ENVS", str(envs))
    assert sum(not file.sha256 for file in catalog.compose("win-64", "rocm", gfx=["gfx1100"]).files) == 2

    with AmdIndex(("10.0.0", "99.0.0"), ["gfx1100", "gfx1300", "gfx1301"]) as index:
        monkeypatch.setenv("AI_ROCM_AMD_MIRROR", index.url)
        index.remove(index.file("amd-torch-device-gfx1301", "win-64", "10.0.0"))
        cli("lock").ok()
        assert index.requests == []

        assert "Leaving out gfx1301" in cli("lock", "--discover").ok().stderr
        assert catalog.releases()["10.0.0"].targets == {"win-64": ("gfx1100", "gfx1300")}
        lock = catalog.compose("win-64", "rocm", gfx=["gfx1100", "gfx1300"])
        # The two stand-ins' sdists differ in their targets alone. A recorded hash is not replaced unasked.
        sdist, files = old.file("rocm"), index.files_for("win-64", ["gfx1100", "gfx1300"])
        assert amds(lock) == served(sdist if file.name == "rocm" else file for file in files)
        assert "rocm-sdk-core" in {package.name for package in Store().missing(lock.packages)}
        assert cli("lock", "--discover", "--json").ok().json == {"changed": []}
        renew_records(envs, afresh=True)
        assert index.file("rocm", rocm="10.0.0").sha256 in (envs / "rocm/10.0.0/win-64.json").read_text()

        release = envs / "rocm" / "99.0.0"
        assert cli("lock", "--discover", "--rocm", "99.0.0").status == 2
        release.mkdir()
        (release / "release.toml").write_bytes((envs / "rocm" / "10.0.0" / "release.toml").read_bytes())
        assert "--discover --rocm 99.0.0" in cli("lock").stderr
        shutil.copy(envs / "locks/win-64/rocm-10.0.0.json", envs / "locks/win-64/rocm-99.0.0.json")
        cli("lock", "--discover", "--rocm", "99.0.0").ok()
        lock = catalog.compose("win-64", "rocm", rocm="99.0.0", gfx=["gfx1301"])
        assert amds(lock) == served(index.files_for("win-64", ["gfx1301"], "99.0.0"))


def test_dependencies_are_read_without_downloading_the_wheel(amd):
    padding = random.Random(0).randbytes(3_000_000).hex()
    big = wheel("torch", "1.0", requires=["six"], files={"torch/big": padding})
    file = amd.replace(amd.file("torch", "win-64", "10.0.0"), big.data)
    assert read_metadata(Sources().session, amd.url + file.path, big.filename) == (("six",), big.size)
    spans = [request.range.removeprefix("bytes=").split("-") for request in amd.requests]
    assert sum(int(last) - int(first) for first, last in spans) < big.size / 10


def test_a_bound_on_what_conda_brings_does_not_stop_the_relock(amd, relock):
    torch = amd.file("torch", "linux-64", "99.0.0")
    amd.set_requires(torch, [*torch.requires, "setuptools<60"])
    relock("99.0.0").ok()
    lock = relock.lock()
    assert problems(lock) == []
