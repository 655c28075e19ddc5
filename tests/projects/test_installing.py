"""`add`, `drop` and projects in real environments: conda's Python, and the stand-in for AMD's wheels."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from ai_rocm.environment.installed import installed_wheels
from ai_rocm.environment.registry import find_environment
from ai_rocm.layout import lock_in, python_in, state_dir
from ai_rocm.locks.model import read_lock
from ai_rocm.machine.probe import current_platform
from ai_rocm.store.bundle import open_bundle
from support.file_server import FileServer
from support.mini_apps import Index, commit, project, snapshot, write
from support.mini_projects import git_server, study, versions
from support.paths import CHECKOUT
from support.results import run
from support.small_rocm import small_rocm

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(current_platform() != "linux-64", reason="the stand-in's Linux wheels are used"),
]
NO_NETWORK = ("unshare", "--map-root-user", "--net")
TABLE = 'platforms = "linux-64"\nbackends = "rocm"'


@pytest.fixture(scope="module")
def amd(tmp_path_factory):
    with small_rocm(tmp_path_factory.mktemp("amd")) as found:
        yield found


@pytest.fixture
def index(tmp_path, monkeypatch, amd, tool):
    monkeypatch.setenv("AI_ROCM_AMD_MIRROR", amd[0])
    monkeypatch.setenv("MAMBA_EXE", tool("micromamba"))
    return Index(tmp_path / "simple").use(monkeypatch).stock(amd[1])


@pytest.fixture
def change(cli, amd, index):
    return lambda command, *arguments: cli(command, "--no-verify", *amd[2], *arguments)


def have(prefix, *names):
    return [found and found.version for found in map(installed_wheels(prefix).get, names)]


def test_added_packages_stay_through_updates_roll_back_and_travel(folder, index, change, cli, tmp_path):
    change("install", "--gfx", "gfx1100").ok()
    prefix = find_environment()
    index.wheel("model", requires=["helper", "torch"])
    index.wheel("model", "2.0", requires=["torch>=9"])
    index.wheel("helper")
    index.sdist("source-only", requires=["helper"])
    added = change("add", "Model", "source-only", "--json").ok().json
    assert {each["name"]: each["to"] for each in added["changes"]} == dict.fromkeys(
        ["helper", "model", "source-only"], "1.0"
    )
    assert read_lock(lock_in(prefix)).format == 2
    for impossible in ("torch==2.5.1", "xformers"):
        assert change("add", impossible, "--json").json["error"]["code"] == "does-not-fit"

    index.wheel("helper", "2.0")
    Index(tmp_path / "private").wheel("inhouse")
    with FileServer(folder=tmp_path / "private") as server:
        write(folder, {"more.txt": f"--index-url {server.url}\ninhouse"})
        change("add", "-r", "more.txt").ok()
    index.wheel("inhouse", "9.0")
    assert "Nothing to do" in change("install", "--offline").ok().stdout
    shutil.rmtree(index.root / "sources")
    assert "must be resolved anew" in change("install", "--with", "devel", "--offline").stderr
    change("install", "--with", "devel").ok()
    assert have(prefix, "model", "helper", "source-only", "inhouse") == ["1.0"] * 4
    assert "rocm-sdk-devel" in installed_wheels(prefix)

    assert "Another package needs it" in change("drop", "helper").stderr
    change("drop", "model", "inhouse", "--offline").ok()
    assert have(prefix, "model", "helper") == [None, "1.0"]
    change("drop", "source_only").ok()
    assert (have(prefix, "helper"), read_lock(lock_in(prefix)).format) == ([None], 1)
    cli("rollback", "--no-verify").ok()
    assert have(prefix, "source-only", "helper") == ["1.0", "1.0"]
    assert [each.name for each in read_lock(lock_in(prefix)).added] == ["source-only"]


def test_what_pip_put_in_is_taken_over_at_its_version(folder, index, change, cli, tmp_path):
    change("install", "--gfx", "gfx1100").ok()
    prefix = find_environment()
    index.wheel("mine", requires=["helper"])
    index.wheel("helper")
    write(tmp_path / "local", project("local"))
    run(python_in(prefix), "-m", "pip", "install", "mine", tmp_path / "local").ok()
    index.wheel("mine", "2.0")
    result = change("add", "--installed", "--json").ok()
    assert (result.json["added"], "local stays yours" in result.stderr) == (["mine"], True)
    cli("rollback", "--no-verify").ok()
    assert have(prefix, "mine", "helper", "local") == ["1.0"] * 3
    cli("rollback", "--no-verify").ok()
    change("drop", "mine").ok()
    assert have(prefix, "mine", "helper", "local") == [None, None, "1.0"]

    run(python_in(prefix), "-m", "pip", "install", "helper").ok()
    study(folder, table=TABLE)
    cli("add", "--installed", "--no-install").ok()
    assert versions(folder, "helper") == {"linux-64/rocm": "1.0"}


def test_a_project_is_installed_editable_follows_its_files_and_travels_in_a_bundle(
    folder, index, change, cli, amd, tmp_path
):
    index.wheel("tester")
    index.wheel("build-tool")
    commit(tmp_path / "tool", project("tool", code="version = 'first'", build_requires=["build-tool"]))
    more = '[tool.ai-rocm.variables]\nMY_DATA = "{PROJECT}/data"\n[project.scripts]\nshow = "study:show"'
    code = "import os, part, tool\ndef show(): print(tool.version, part.name, os.environ['MY_DATA'])"
    write(study(folder, table=TABLE, more=more), {"src/study.py": code})
    write(folder / "libs/part", project("part", code="name = 'linked'", build_requires=["build-tool"]))
    installed = change("install", "--gfx", "gfx1100", "--json").ok()
    prefix = Path(installed.json["prefix"])
    assert "This is the project" in installed.stderr and find_environment() is None

    with git_server(tmp_path / "tool") as address:
        change("add", f"git+{address}").ok()
    change("add", "-e", "libs/part").ok()
    change("add", "--group", "lint", "tester").ok()
    write(folder, {"libs/part/part.py": "name = 'edited'"})
    before = snapshot(state_dir(prefix))
    assert cli("run", "--", "show").ok().stdout == f"first edited {folder / 'data'}\n"
    assert snapshot(state_dir(prefix)) == before and have(prefix, "study", "tester") == ["0.3", "1.0"]
    assert "Nothing to do" in change("install", "--locked", "--offline").ok().stdout
    assert "- tester 1.0" in cli("rollback", "--dry-run").ok().stdout
    for command in ("info", "env", "config", "remove"):  # With no terminal, the last only asks for --yes.
        assert str(prefix) in cli(command).text, command
    assert cli("guard", "--json").ok().json["on"]
    for command in (("add", "tester"), ("install", "--redetect")):
        assert "project's environment" in change(*command, "--prefix", prefix).stderr

    files = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    index.wheel("clash", files={"../outside.py": ""})
    assert change("add", "clash").status == 1
    assert {path: path.read_bytes() for path in files} == files

    # As after a `git pull`: `run` follows, and keeps its own words off the program's output.
    manifest = folder / "pyproject.toml"
    manifest.write_text(manifest.read_text().replace('"tester",', "").replace("/data", "/moved"))
    followed = cli("run", "--", "show").ok()
    assert (followed.stdout, have(prefix, "tester")) == (f"first edited {folder / 'moved'}\n", [None])

    bundle = tmp_path / "study.zip"
    cli("bundle", "-o", bundle, *amd[2]).ok()
    assert tmp_path.name not in json.dumps(open_bundle(bundle).lock_for().to_json())
    clone = folder.rename(tmp_path / "clone")
    env = {**os.environ, "AI_ROCM_HOME": str(tmp_path / "other"), "PYTHONPATH": str(CHECKOUT / "src")}
    there = (*NO_NETWORK, sys.executable, "-m", "ai_rocm")
    shutil.rmtree(index.root)
    run(*there, "install", "--locked", "--bundle", bundle, "--no-verify", env=env, cwd=clone).ok()
    assert (
        run(*there, "run", "--", "show", env=env, cwd=clone).ok().stdout
        == f"first edited {clone / 'moved'}\n"
    )
