"""Real uv and git, on the shipped locks and a folder of small wheels. Nothing is installed."""

import json
import shutil

import pytest

from ai_rocm.errors import BadInput, NewerFormat
from ai_rocm.locks import catalog
from ai_rocm.locks.closure import problems
from ai_rocm.locks.model import read_lock
from ai_rocm.projects.location import LOCK_NAME
from ai_rocm.projects.lock_file import read_project_lock
from ai_rocm.solving.wheels import earlier_picks, resolver
from support.file_server import FileServer
from support.mini_apps import Index, commit, project, write
from support.mini_projects import git_server, publish, study, versions
from support.paths import CHECKOUT

TWO = 'backends = "rocm"\ngfx = ["gfx1100", "gfx1201"]'
ONE = f'{TWO}\nplatforms = "win-64"'
SAMPLE = CHECKOUT / "tests" / "data" / "formats" / "project-lock-1.json"


@pytest.fixture
def planned(cli):
    """The versions that one machine would install."""

    def planned(*options, platform="win-64"):
        plan = cli("install", "--dry-run", "--json", "--locked", "--platform", platform, *options).ok().json
        return {package["name"]: package["version"] for package in plan["packages"]}

    return planned


def test_one_lock_is_whole_for_every_card_and_each_gets_only_its_own(folder, index, cli, planned):
    index.wheel("model", requires=["torch", "winhelp; os_name == 'nt'"])
    index.wheel("winhelp")
    index.wheel("xformers")
    study(folder, "model", "xformers", "torch==2.5.1")
    assert "uses ai-rocm's torch" in cli("lock").ok().stdout
    variants = read_project_lock(folder / LOCK_NAME).variants
    assert len(variants) == 5
    for (platform, backend), variant in variants.items():
        assert variant.gfx == (
            catalog.releases()[variant.rocm].targets[platform] if backend == "rocm" else ()
        )
        for gfx in [[target] for target in variant.gfx] or [[]]:
            lock, shipped = variant.select(gfx, ()), catalog.compose(platform, backend, gfx=gfx)
            assert problems(lock) == []
            assert {p for p in lock.packages if p.source == "amd"} == {
                p for p in shipped.packages if p.source == "amd"
            }
    assert list(versions(folder, "xformers")) == ["linux-64/cuda"]
    assert sorted(versions(folder, "winhelp")) == ["win-64/cpu", "win-64/rocm"]
    assert len(set(versions(folder, "numpy").values())) == 1
    shutil.rmtree(index.root)
    assert {"rocm-sdk-device-gfx1201", "model", "study"} <= planned("--gfx", "gfx1201").keys()


def test_it_is_the_same_anywhere_and_holds_no_path_or_password(folder, index, cli, tmp_path, monkeypatch):
    first = commit(tmp_path / "tool", project("tool", requires=["helper"]))
    index.wheel("helper")
    index.wheel("build-tool")
    index.sdist("source-only", build_requires=["build-tool"])
    Index(tmp_path / "private").wheel("inhouse")
    login = ("me", "hunter2")
    with (
        git_server(tmp_path / "tool", auth=login) as git,
        FileServer(folder=tmp_path / "private", auth=login) as server,
    ):
        git, private = (url.replace("://", "://me:hunter2@") for url in (git, server.url))
        more = f"""
[tool.uv.sources]
tool = {{ git = "{git}" }}
part = {{ path = "libs/part", editable = true }}
inhouse = {{ index = "ours" }}
[[tool.uv.index]]
name = "ours"
url = "{private}"
"""
        write(
            study(folder, "tool", "source-only", "part", "inhouse", table=TWO, more=more) / "libs/part",
            project("part"),
        )
        elsewhere = shutil.copytree(folder, tmp_path / "elsewhere")
        cli("lock").ok()
        monkeypatch.chdir(elsewhere)
        monkeypatch.setenv("AI_ROCM_HOME", str(tmp_path / "other home"))
        cli("lock").ok()
        text = (folder / LOCK_NAME).read_text()
        assert (elsewhere / LOCK_NAME).read_text() == text
        assert "hunter2" not in text and tmp_path.name not in text
        entries = {line["name"]: line for line in json.loads(text)["packages"]}
        assert [tool["name"] for tool in entries["source-only"]["recipe"]["requires"]] == ["build-tool"]
        assert (entries["tool"]["origin"]["commit"], entries["inhouse"]["source"]) == (first, "url")

        second = commit(tmp_path / "tool", {"tool.py": "later"})
        publish(tmp_path / "tool")
        cli("drop", "inhouse", "--no-install").ok()
        assert first in (elsewhere / LOCK_NAME).read_text()
        assert second[:7] in cli("lock", "--upgrade-package", "tool").ok().stdout


def test_relocking_moves_only_what_it_must_and_a_changed_manifest_is_noticed(folder, index, cli):
    for name in ("a", "b", "c"):
        index.wheel(name)
    study(folder, "a", "b", "c", table=TWO)
    assert cli("lock", "--check", "--json").json["error"]["code"] == "lock-stale"
    cli("lock").ok()
    for name in ("a", "b", "c"):
        index.wheel(name, "2.0")
    index.wheel("new", requires=["b>=2"])
    study(folder, "C", "b", "a", table=f"{TWO}  # reordered\nvariables = {{ MY_SEED = 1 }}")
    cli("lock", "--check").ok()

    study(folder, "a", "b", "c", "new", table=TWO)
    before = (folder / LOCK_NAME).read_text()
    for command in (("lock", "--check"), ("install", "--locked")):
        result = cli(*command)
        assert (result.status, "new: dependency new" in result.stderr) == (1, True)
    assert (folder / LOCK_NAME).read_text() == before

    def moved(*options):
        return {
            change["name"]: change["to"] for change in cli("lock", "--json", *options).ok().json["changes"]
        }

    assert moved() == {"b": "2.0", "new": "1.0"}
    assert len(set((folder / LOCK_NAME).read_text().splitlines()) - set(before.splitlines())) == 3
    assert moved("--upgrade-package", "A") == {"a": "2.0"}
    assert moved("--upgrade") == {"c": "2.0"}


def test_a_newer_catalog_moves_no_pin_until_an_upgrade(folder, index, cli, tmp_path, monkeypatch):
    index.wheel("a")
    study(folder, table=ONE)
    cli("lock").ok()
    envs = shutil.copytree(CHECKOUT / "envs", tmp_path / "envs")
    monkeypatch.setenv("AI_ROCM_ENVS", str(envs))
    for layer, name in (("base", "python"), (f"rocm-{catalog.default_release()}", "bitsandbytes")):
        path, version = envs / "locks/win-64" / f"{layer}.json", versions(folder, name)["win-64/rocm"]
        path.write_text(
            path.read_text().replace(
                f'"{name}", "version": "{version}"', f'"{name}", "version": "{version}9"'
            )
        )
    assert [each["name"] for each in cli("add", "a", "--no-install", "--json").ok().json["changes"]] == ["a"]
    assert [each["name"] for each in cli("lock", "--upgrade", "--json").ok().json["changes"]] == [
        "bitsandbytes",
        "python",
    ]


def test_versions_agree_wherever_they_can(folder, index, cli):
    for version in ("1.0", "2.0", "3.0"):
        index.wheel("shared", version)
        index.wheel("split", version)
    limits = ["shared<2; os_name == 'posix'", "split<2; os_name == 'posix'", "split>=2; os_name == 'nt'"]
    study(folder, "shared", *limits, table=TWO)
    assert "No one version of split" in cli("lock").ok().stderr
    assert set(versions(folder, "shared").values()) == {"1.0"}
    assert versions(folder, "split") == {"win-64/rocm": "3.0", "linux-64/rocm": "1.0"}


def test_following_earlier_picks_gives_what_the_solver_would(folder, index, cli, monkeypatch):
    index.wheel("a", requires=["b[more]", "onnxruntime-gpu"], extras={"unasked": ["absent"]})
    index.wheel("b", extras={"more": ["c"]})
    for name in ("c", "onnxruntime", "onnxruntime-gpu"):
        index.wheel(name)
    study(folder, "a", table='platforms = "linux-64"')
    answers = []
    monkeypatch.setattr(
        resolver, "follow", lambda *given: answers.append(earlier_picks.follow(*given)) or answers[-1]
    )
    cli("lock").ok()
    assert any(answers)
    monkeypatch.setattr(resolver, "follow", lambda *given: None)
    assert cli("lock", "--upgrade", "--json").ok().json["changed"] == []


@pytest.mark.parametrize(
    ("table", "named", "line"),
    [
        (TWO, "linux-64/rocm", 'platforms = ["win-64"]'),
        ('platforms = "win-64"\nbackends = ["cpu", "directml"]', "win-64/directml", 'backends = ["cpu"]'),
    ],
)
def test_what_cannot_be_resolved_is_named_with_the_line_that_leaves_it_out(
    folder, index, cli, table, named, line
):
    index.stock(catalog.compose("win-64", "directml"))
    index.wheel("picky", requires=["torch>=2.9"], tag="py3-none-win_amd64")
    study(folder, "picky", table=table)
    error = cli("lock", "--json").json["error"]
    assert (error["message"].endswith(f"for {named}"), error["hint"].endswith(line)) == (True, True), error
    assert "picky" in " ".join(error["evidence"]) and not (folder / LOCK_NAME).exists()
    kept = [each for each in table.splitlines() if not each.startswith(line.split()[0])]
    study(folder, "picky", table="\n".join([*kept, line]))
    cli("lock").ok()


def test_extras_and_groups_are_locked_together_and_installed_on_request(folder, index, cli, planned):
    index.wheel("plot", extras={"fonts": ["font"]})
    for name in ("font", "tester", "docs"):
        index.wheel(name)
    more = '[project.optional-dependencies]\nplot = ["plot[fonts]"]\n'
    more += '[dependency-groups]\ndev = ["tester"]\ndocs = ["docs"]'
    study(folder, table=ONE, more=more)
    cli("lock").ok()

    def chosen(*options):
        return planned("--gfx", "gfx1100", *options).keys() & {"plot", "font", "tester", "docs"}

    assert chosen() == {"tester"}
    assert chosen("--extra", "plot", "--group", "none") == {"plot", "font"}
    assert chosen("--group", "all") == {"tester", "docs"}
    assert (
        "it has plot"
        in cli("install", "--extra", "plt", "--dry-run", "--platform", "win-64", "--gfx", "gfx1100").stderr
    )


def test_dependencies_that_only_the_build_backend_knows_are_locked_too(folder, index, cli):
    index.wheel("helper")
    files = project("study", requires=["helper", "torch==1.0"])
    files["pyproject.toml"] += (
        f'[project]\nname = "study"\ndynamic = ["version", "dependencies"]\n[tool.ai-rocm]\n{ONE}'
    )
    write(folder, files)
    cli("lock").ok()
    assert (versions(folder, "helper"), versions(folder, "study")) == (
        {"win-64/rocm": "1.0"},
        {"win-64/rocm": "0"},
    )
    assert "build backend supplies them" in cli("add", "more").stderr
    write(folder, {"requirements.txt": "more"})
    assert cli("lock", "--check").status == 1


def test_a_machine_that_the_lock_does_not_cover_is_told_so(folder, index, cli, tmp_path):
    study(folder, table=ONE)
    cli("lock").ok()
    said = cli("install", "--platform", "osx-arm64").stderr
    assert "locked for win-64, and this machine is osx-arm64" in said and '"cpu" in `backends`' in said
    machine = tmp_path / "machine.json"
    gpu = {"name": "AMD Radeon RX 6800 XT", "vendor_id": "1002", "device_id": "73bf"}
    machine.write_text(json.dumps({"format": 1, "platform": "win-64", "gpus": [gpu]}))
    assert (
        "nothing for AMD Radeon RX 6800 XT (gfx1030)"
        in cli("install", "--dry-run", "--machine", machine).stderr
    )
    assert "Set `rocm`" in cli("install", "--dry-run", "--rocm", "7.2.1").stderr


def test_a_failed_add_leaves_the_manifest_and_the_lock(folder, index, cli):
    study(folder, table=ONE)
    cli("lock").ok()
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "unheard-of" in cli("add", "unheard-of").stderr
    assert "not a dependency" in cli("drop", "numpy").stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_one_machines_share_can_be_written_and_exported(folder, index, cli, tmp_path):
    index.sdist("source-only")
    study(folder, "source-only", table='platforms = "win-64"\nbackends = "cpu"')
    cli("lock", "--platform", "win-64", "-o", tmp_path / "one.json").ok()
    lock = read_lock(tmp_path / "one.json")
    assert (lock.format, [p.name for p in lock.packages if p.recipe]) == (2, ["source-only"])
    for package in lock.managed_by("pip"):
        if package.source == "index":
            write(index.root / package.name, {"index.html": f'<a href="{package.filename}">it</a>'})
    exported = cli("export", "--platform", "win-64", "--format", "requirements", "-o", "-").ok()
    assert "source_only-1.0.tar.gz" in exported.stdout and "This is the project" in exported.stderr


def test_a_lock_of_format_1_opens_whole_and_a_damaged_or_newer_one_is_refused(tmp_path):
    text = SAMPLE.read_text()
    assert read_project_lock(SAMPLE).to_text() == text
    for old, new, error in (
        ('"format": 1', '"format": 2', NewerFormat),
        ('\n  "packages"', '\n<<<<<<< HEAD\n  "packages"', BadInput),
        ('"commit": "', '"commit": "--', BadInput),
        ('"kind": "archive"', '"subdirectory": "a/../..", "kind": "archive"', BadInput),
    ):
        with pytest.raises(error):
            read_project_lock(write(tmp_path, {LOCK_NAME: text.replace(old, new)}) / LOCK_NAME)


@pytest.mark.network
@pytest.mark.slow
def test_conda_packages_are_solved_for_each_platform_beside_the_locked_ones(folder, cli):
    study(folder, table=f'{TWO}\nconda = ["zlib"]\nlinux-64.conda = ["jq"]')
    cli("lock").ok()
    assert (len(versions(folder, "zlib")), list(versions(folder, "jq"))) == (2, ["linux-64/rocm"])
    for variant in read_project_lock(folder / LOCK_NAME).variants.values():
        lock = variant.select(["gfx1100"], ())
        assert problems(lock) == []
        assert set(catalog.compose(*variant.variant, gfx=["gfx1100"]).managed_by("conda")) < set(
            lock.packages
        )
    study(folder, table=f'{TWO}\nconda = ["no-such-package-here"]')
    assert "no-such-package-here" in cli("lock").stderr


def test_a_lock_with_additions_and_recipes_has_format_2_and_opens_whole():
    path = SAMPLE.with_name("lock-2.json")
    assert (read_lock(path).format, read_lock(path).to_text()) == (2, path.read_text())
