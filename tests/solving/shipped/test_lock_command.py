"""`ai-rocm lock` on a catalog, with real uv and conda-lock against local folders."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

from ai_rocm.locks import catalog
from ai_rocm.locks.layers import read_layer
from ai_rocm.locks.model import read_lock
from ai_rocm.solving.shipped.specs import read_specs
from support.paths import CHECKOUT


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_bytes(text.replace(old, new).encode())


@pytest.fixture
def small(envs, pip_index):
    """A catalog of one platform and one backend, whose wheels are not resolved yet."""
    shutil.copy(CHECKOUT / "tests" / "data" / "formats" / "specs-1.toml", envs / "specs.toml")
    (envs / "locks" / "osx-arm64" / "cpu.json").unlink()
    pip_index("torch", "1.0", requires=["numpy"])
    pip_index("numpy", "1.0")
    pip_index("tokens", "1.0", requires=["numpy"])
    pip_index("talk", "1.0", requires=["tokens"])
    pip_index("paint", "1.0", requires=["tokens", "torch"])
    return envs


def wheels(*stacks):
    lock = catalog.compose("osx-arm64", "cpu", stacks=stacks)
    return {package.name: package.version for package in lock.managed_by("pip")}


def test_the_shipped_locks_fit_their_specs_and_relock_to_the_same_bytes(cli, envs, monkeypatch):
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", "http://127.0.0.1:9")
    before = snapshot(envs)
    assert cli("lock", "--check").ok().stdout.split() == f"The locks in {envs} fit their specs.".split()
    assert cli("lock", "--json").ok().json == {"changed": []}
    assert snapshot(envs) == before


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        (
            "specs.toml",
            '"sentencepiece"',
            '"sentencepiece", "timm"',
            "cpu.json is stale: the spec needs timm",
        ),
        ("specs.toml", ', "protobuf"', "", "cpu.json is not what the specs give"),
        ("specs.toml", "diffusers==0.36.0", "diffusers==0.35.2", "directml.json is stale"),
        ("specs.toml", '["vc14_runtime"]', '["vc14_runtime", "git"]', "base.json is stale"),
        ("rocm/7.2.1/release.toml", '"26.2.2"', '"26.2.3"', "catalog.json is not"),
        ("locks/win-64/rocm-7.2.1.json", '"size": 15940', '"size": 1', "rocm-7.2.1.json is not"),
        ("locks/win-64/cpu.json", '"name": "mpmath"', '"name": "mpmaths"', "sympy needs mpmath"),
    ],
)
def test_check_names_what_is_stale_and_writes_nothing(cli, envs, file, old, new, named):
    edit(envs / file, old, new)
    before = snapshot(envs)
    result = cli("lock", "--check", "--platform", "win-64")
    assert result.status == 1 and named in result.stderr, result.text
    assert snapshot(envs) == before


def test_pins_stay_until_an_upgrade_is_asked_for(cli, small, pip_index):
    cli("lock").ok()
    assert wheels() == {"numpy": "1.0", "torch": "1.0"}
    assert set(wheels("llm")) - set(wheels()) == {"talk", "tokens"}
    assert set(wheels("llm", "diffusion")) - set(wheels()) == {"talk", "paint", "tokens"}

    pip_index("numpy", "2.0")
    pip_index("extra", "1.0", requires=["numpy"])
    edit(small / "specs.toml", '["talk"]', '["talk", "extra"]')
    assert cli("lock", "--json").ok().json == {"changed": ["locks/osx-arm64/cpu.json"]}
    assert (wheels("llm")["extra"], wheels()["numpy"]) == ("1.0", "1.0")
    cli("lock", "--check").ok()


@pytest.mark.slow
def test_conda_lock_solves_keeps_pins_and_upgrades(cli, small, pip_index, tool, tmp_path, monkeypatch):
    channel, records = tmp_path / "mirror" / "conda-forge", {}

    def publish(name, version, *depends):
        filename = f"{name}-{version}-h0_3.conda"
        digests = {kind: hashlib.new(kind, filename.encode()).hexdigest() for kind in ("md5", "sha256")}
        records[filename] = {"name": name, "version": version, "build": "h0_3", "build_number": 3}
        records[filename] |= {"depends": depends, "size": 7, "subdir": "osx-arm64", **digests}
        for subdir, packages in (("osx-arm64", records), ("noarch", {})):
            (channel / subdir).mkdir(parents=True, exist_ok=True)
            repodata = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": packages}
            (channel / subdir / "repodata.json").write_text(json.dumps(repodata))

    def base():
        return {each.name: each for each in read_layer(small / "locks" / "osx-arm64" / "base.json").packages}

    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", channel.parent.as_uri())
    monkeypatch.setenv("PATH", str(Path(tool("micromamba")).parent), prepend=os.pathsep)
    publish("python", "3.12.1", "zlib >=1 h0_*")
    publish("zlib", "1")
    publish("pip", "1", "python")
    publish("conda", "1", "python")
    (small / "locks" / "osx-arm64" / "base.json").unlink()
    cli("lock").ok()
    python = base()["python"]
    assert (python.depends, python.size, python.build_number) == (("zlib >=1 h0_*",), 7, 3)
    assert (python.channel, python.url, python.md5) == ("conda-forge", None, records[python.filename]["md5"])

    publish("zlib", "2")
    publish("git", "1", "zlib")
    pip_index("numpy", "2.0")
    edit(small / "specs.toml", '"pip"]', '"pip", "git"]')
    cli("lock").ok()
    assert ("git" in base(), base()["zlib"].version, wheels()["numpy"]) == (True, "1", "1.0")

    cli("lock", "--upgrade").ok()
    assert (base()["zlib"].version, wheels()["numpy"]) == ("2", "2.0")

    edit(small / "specs.toml", '"git"]', '"git", "no-such-thing"]')
    result = cli("lock")
    assert result.status == 1 and "no-such-thing" in result.stderr, result.text


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("[stacks.llm]\npip", "[stacks.llm]\npips", 'stacks: llm: "pips" is not a key'),
        ('["talk"]', '"talk"', 'stacks: llm: "pip" must be a list'),
        ('["talk"]', '["talk>>1"]', "not a requirement"),
        ('["talk"]', '["talk[all]"]', "no extra"),
        ('["talk"]', '["talk"', "as TOML"),
        ('["osx-arm64"]', '["osx-64"]', '"platforms" must be some of'),
        ('"10.0.0"', '"1.0"', "has no rocm/1.0/release.toml"),
        ("format = 1", "format = 2", "Update ai-rocm"),
    ],
)
def test_a_wrong_spec_is_named(cli, small, old, new, named):
    edit(small / "specs.toml", old, new)
    result = cli("lock")
    assert result.status == 2 and named in result.stderr, result.text


def test_a_spec_saved_by_powershell_reads_the_same(small):
    before, path = read_specs(small), small / "specs.toml"
    path.write_bytes(path.read_text(encoding="utf-8").replace("\n", "\r\n").encode("utf-16"))
    assert read_specs(small) == before


def test_o_alone_writes_a_lock_of_the_catalog_and_spares_other_files(cli, tmp_path):
    options = (
        "lock",
        "--platform",
        "win-64",
        "--gfx",
        "gfx1201",
        "--with",
        "llm",
        "-o",
        tmp_path / "my.json",
    )
    for _ in range(2):
        cli(*options).ok()
    assert read_lock(tmp_path / "my.json") == catalog.compose(
        "win-64", "rocm", gfx=["gfx1201"], stacks=["llm"]
    )
    (tmp_path / "my.json").write_text("my thesis")
    assert cli(*options).status == 2
    assert (tmp_path / "my.json").read_text() == "my thesis"


@pytest.mark.parametrize(
    "options",
    [
        "--check --upgrade",
        "--check --discover",
        "--gfx gfx1100",
        "--rocm 10.0.0",
        "--index http://127.0.0.1:9",
    ],
)
def test_options_that_would_be_ignored_are_refused(cli, envs, options):
    assert cli("lock", *options.split()).status == 2
