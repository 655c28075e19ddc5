"""Real uv and git, on the shipped Windows ROCm lock and a folder of small wheels. Nothing is installed."""

import zipfile

import pytest
from packaging.tags import platform_tags

from ai_rocm.apps.library import own_folder, shipped_apps
from ai_rocm.errors import AiRocmError
from ai_rocm.locks import catalog
from ai_rocm.locks.closure import problems
from ai_rocm.locks.model import read_lock
from ai_rocm.machine.probe import current_platform
from ai_rocm.solving.builds.builder import build_sources
from ai_rocm.store.store import Store
from support.file_server import FileServer
from support.mini_apps import Index, commit, project, snapshot, write
from support.wheels import wheel

BASE = catalog.compose("win-64", "rocm", gfx=["gfx1100"])
TORCH = next(package for package in BASE.packages if package.name == "torch")


@pytest.fixture
def index(tmp_path, monkeypatch):
    index = Index(tmp_path / "simple").use(monkeypatch).stock(BASE)
    for name in ("xformers", "nvidia-cublas-cu12", "triton", "rocm-sdk-devel", "onnxruntime-gpu"):
        index.wheel(name)
    index.wheel("torch", "2.5.1", requires=["nvidia-cublas-cu12"])
    return index


@pytest.fixture
def checkout(tmp_path):
    return tmp_path / "My App"


@pytest.fixture
def attempt(cli, index, checkout, tmp_path):
    def attempt(requirements=None, *options, target=checkout):
        if requirements is not None:
            write(checkout, {"requirements.txt": requirements})
        choice = ("--platform", "win-64", "--gfx", "gfx1100", "-o", tmp_path / "app.lock.json", "--json")
        return cli("app", "install", target, *choice, *options)

    return attempt


@pytest.fixture
def locked(attempt, tmp_path):
    """What was added to the base by name, and the reported changes. Every such lock must be whole."""

    def locked(*arguments, **options):
        changes = attempt(*arguments, **options).ok().json["app"]["changes"]
        lock = read_lock(tmp_path / "app.lock.json")
        assert problems(lock) == []
        assert TORCH in lock.packages
        added = {p.name: p for p in lock.managed_by("pip") if p not in BASE.packages}
        return added, {change["asked"]: change["outcome"] for change in changes}

    return locked


def inside(package, name, store=None):
    with zipfile.ZipFile((store or Store(offline=True)).fetch([package])[package.filename].path) as archive:
        return archive.read(name).decode()


def test_torch_and_cuda_pins_give_way_to_our_stack_and_each_change_is_told(locked, index):
    index.wheel("onnxruntime-directml", "1.0")
    index.wheel("onnxruntime-directml", "2.0")
    # Port 9 answers nothing, so using any of these addresses would fail the run.
    cuda_wheel = "http://127.0.0.1:9/kernels-1.0+cu128-py3-none-any.whl"
    lines = {
        "--extra-index-url http://127.0.0.1:9/whl/cu130": "not used",
        "--trusted-host example.invalid": "ignored",
        "torch==2.12.0+cu130": f"uses ai-rocm's torch {TORCH.version}",
        "bitsandbytes==0.49.1": "uses ai-rocm's bitsandbytes",
        "triton-windows==3.7.0": "uses ai-rocm's triton-windows",
        "nvidia-nvcomp-cu13==5.3": "left out",
        "git+http://127.0.0.1:9/xformers.git": "left out",
        "onnxruntime-gpu==1.0": "replaced by onnxruntime-directml==1.0",
        cuda_wheel: "built for CUDA",
        "setuptools==69.5.1": "loosened",
    }
    added, changes = locked("\n".join(lines))
    assert {name: package.version for name, package in added.items()} == {"onnxruntime-directml": "1.0"}
    assert changes.keys() == lines.keys()
    assert all(lines[asked] in outcome for asked, outcome in changes.items())


def test_nothing_for_cuda_comes_in_through_dependencies_of_an_app_by_name(locked, index):
    unwanted = ["xformers", "triton", "nvidia-cublas-cu12", "rocm-sdk-devel", "onnxruntime-gpu"]
    index.wheel("unsloth", "1.0", requires=["torch", "zoo", "xformers"])
    index.wheel("unsloth", "2.0")
    index.wheel("zoo", requires=unwanted)
    index.wheel("onnxruntime-directml")
    added, changes = locked(target="Unsloth==1.0")
    assert {name: p.depends for name, p in added.items()} == {
        "unsloth": ("torch", "zoo"),
        "zoo": (),
        "onnxruntime-directml": (),
    }
    assert "left out" in changes["xformers (for unsloth, zoo)"]
    assert {asked.split()[0] for asked in changes} == set(unwanted)


def test_an_apps_pin_on_a_conda_library_is_met_by_a_wheel_in_its_place(locked, index, tmp_path):
    index.wheel("setuptools", "81.0.0")
    added, changes = locked("setuptools==81.0.0\npackaging")
    conda = {package.name for package in read_lock(tmp_path / "app.lock.json").managed_by("conda")}
    assert (list(added), "setuptools" in conda, "packaging" in conda) == (["setuptools"], False, True)
    assert "in place of conda's" in changes["setuptools 81.0.0"]


def test_a_git_line_is_built_at_its_commit_though_the_index_has_that_version(locked, index, tmp_path):
    requires = ["torch==2.5.1", "xformers", "helper; extra == 'more'", "unasked; extra == 'other'"]
    wanted = commit(tmp_path / "fork", project("tool", requires=requires, code="the fork"))
    commit(tmp_path / "fork", {"tool.py": "later"})
    index.wheel("tool")
    index.wheel("helper")
    added, changes = locked(f"-e git+{(tmp_path / 'fork').as_uri()}@{wanted[:7]}#egg=tool[more]")
    assert (set(added), inside(added["tool"], "tool.py")) == ({"tool", "helper"}, "the fork")
    assert (added["tool"].source, added["tool"].depends) == ("built", ("helper", "torch"))
    assert added["tool"].origin.commit == wanted
    assert "uses ai-rocm's torch" in changes["torch==2.5.1 (for tool)"]


def test_a_release_with_only_sources_is_built_also_when_a_dependency_wants_it(locked, index):
    index.wheel("config", requires=["parser-runtime"])
    index.sdist("parser-runtime", code="built", requires=["helper"])
    index.wheel("helper")
    added, _ = locked("config")
    assert (added["parser-runtime"].depends, set(added)) == (
        ("helper",),
        {"config", "parser-runtime", "helper"},
    )
    assert inside(added["parser-runtime"], "parser_runtime.py") == "built"


@pytest.mark.parametrize("in_git", [True, False])
def test_local_projects_are_built_without_a_trace_in_the_checkout(locked, checkout, in_git):
    files = {f"libs/part/{name}": text for name, text in project("part").items()}
    files |= {**project("whole", requires=["part"], code="mine"), "requirements.txt": "-e .\n./libs/part"}
    (commit if in_git else write)(checkout, files)
    write(checkout, {"whole.py": "edited"})
    before = snapshot(checkout)
    added, _ = locked()
    assert snapshot(checkout) == before
    assert (set(added), inside(added["whole"], "whole.py")) == ({"whole", "part"}, "edited")
    assert str(checkout.parent) not in str(added)


@pytest.mark.skipif(current_platform() == "win-64", reason="Windows is this platform")
def test_compiled_code_built_here_is_refused_for_another_platform(attempt, checkout):
    write(checkout, project("native", tag=f"py3-none-{next(iter(platform_tags()))}"))
    result = attempt(".")
    assert result.status == 1
    assert "Only pure Python built here serves another platform" in result.stderr


def test_an_apps_own_index_and_addresses_are_used_and_their_passwords_never_stored(
    locked, tmp_path, user_home
):
    private = Index(tmp_path / "private")
    listed, direct = private.wheel("listed"), private.wheel("direct", requires=["torch<2"])
    with FileServer(folder=private.root, auth=("me", "hunter2")) as server:
        address = server.url.replace("://", "://me:hunter2@")
        added, changes = locked(f"--extra-index-url {address}\nlisted\n{address}/direct/{direct.filename}")
    for archive in (listed, direct):
        package = added[archive.name]
        assert (package.url, package.sha256) == (
            f"{server.url}/{archive.name}/{archive.filename}",
            archive.sha256,
        )
    assert Store().missing(added.values()) == []
    stored = [tmp_path / "app.lock.json", *(path for path in user_home.rglob("*") if path.is_file())]
    assert not any(b"hunter2" in path.read_bytes() for path in stored)
    assert "hunter2" not in str(changes)


def test_a_folder_of_wheels_in_the_checkout_goes_into_the_store(locked, checkout):
    wheel("vendored", "1.0", files={"vendored.py": "here"}).write(checkout / "wheels")
    added, _ = locked("-f wheels\nvendored")
    assert inside(added["vendored"], "vendored.py") == "here"


def test_the_apps_own_hashes_are_enforced(attempt, index):
    archive = index.wheel("exact")
    attempt(f"exact==1.0 --hash=sha256:{archive.sha256}").ok()
    assert "does not have a hash that" in attempt(f"exact==1.0 --hash=sha256:{'0' * 64}").stderr
    with FileServer({f"/{archive.filename}": archive.data}) as server:
        address = f"{server.url}/{archive.filename}"
        assert archive.sha256 in attempt(f"{address}#sha256={'0' * 64}").stderr


def test_a_users_rules_add_drop_replace_and_override(locked, attempt, index):
    index.wheel("gui", requires=["imaging<2"])
    for name, version in (("imaging", "1.0"), ("imaging", "3.0"), ("extra", "1.0"), ("headless", "1.0")):
        index.wheel(name, version)
    lines = "gui\nimaging==3.0\nlinter\nwindowed"
    assert attempt("gui\nimaging==3.0").status == 1
    rules = "add = 'extra'\ndrop = 'lint*'\noverride = 'imaging==3.0'\nreplace = { windowed = 'headless' }"
    write(own_folder(), {"my-app.toml": rules})
    added, changes = locked(lines)
    assert (set(added), added["gui"].depends) == ({"gui", "imaging", "extra", "headless"}, ("imaging==3.0",))
    assert changes.keys() == {"extra", "linter", "windowed", "imaging"}


def test_onetrainer_gets_its_rocm_file_with_triton_and_bitsandbytes_on_windows(attempt, index, checkout):
    index.wheel("onnxruntime")
    index.wheel("common")
    files = {"requirements-global.txt": "common", "requirements-rocm.txt": "onnxruntime"}
    write(checkout, {**dict.fromkeys(shipped_apps()["onetrainer"].recognise, ""), **files})
    plan = attempt("never-read").ok().json
    assert plan["app"]["name"] == "onetrainer"
    assert {"triton-windows", "bitsandbytes", "onnxruntime", "common"} < {p["name"] for p in plan["packages"]}


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("./absent", "git submodule update"),
        ("git+{url}@no-such-tag", "Could not fetch"),
        ("git+{url}", "Building a wheel of"),
        ("unheard-of", "unheard-of"),
    ],
)
def test_a_failure_names_its_cause_and_writes_no_lock(attempt, tmp_path, line, said):
    commit(tmp_path / "broken", {**project("broken"), "backend.py": "raise SystemExit('no compiler')"})
    result = attempt(line.format(url=(tmp_path / "broken").as_uri()))
    assert said in str(result.json["error"])
    assert not (tmp_path / "app.lock.json").exists()


def test_the_lock_never_takes_the_place_of_another_file(cli, index, checkout):
    requirements = write(checkout, {"requirements.txt": "torch\n"}) / "requirements.txt"
    result = cli("app", "install", checkout, "--platform", "win-64", "--gfx", "gfx1100", "-o", requirements)
    assert (result.status, requirements.read_text()) == (2, "torch\n")


@pytest.mark.parametrize(
    ("options", "wanted", "version"),
    [
        ("--index-url {private}", "inhouse", "1.0"),
        ("--index-url {private}\n--extra-index-url {other}", "inhouse\nelsewhere", "1.0"),
        ("--extra-index-url {private}", "inhouse<9", "1.0"),
        ("--extra-index-url {private}", "inhouse", "9.0"),
    ],
)
def test_index_options_give_what_pip_would(locked, index, tmp_path, options, wanted, version):
    index.wheel("inhouse", "9.0")
    Index(tmp_path / "served" / "private").wheel("inhouse", "1.0")
    Index(tmp_path / "served" / "other").wheel("elsewhere")
    with FileServer(folder=tmp_path / "served") as server:
        lines = options.format(private=f"{server.url}/private", other=f"{server.url}/other")
        added, _ = locked(f"{lines}\n{wanted}")
    assert (added["inhouse"].version, added["inhouse"].source == "url") == (version, version == "1.0")


def test_a_colleague_builds_what_the_lock_has_only_recipes_for(locked, index, tmp_path):
    index.sdist("source-only", code="from the archive")
    wanted = commit(tmp_path / "fork", project("tool", code="the locked commit"))
    locked(f"source-only\ngit+{(tmp_path / 'fork').as_uri()}")
    commit(tmp_path / "fork", {"tool.py": "later"})
    colleague, lock = Store(tmp_path / "other cache"), read_lock(tmp_path / "app.lock.json")
    built = {p.name: p for p in build_sources(lock, colleague).packages if p.source == "built"}
    assert (lock.format, built["tool"].origin.commit) == (1, wanted)
    assert inside(built["tool"], "tool.py", colleague) == "the locked commit"
    assert inside(built["source-only"], "source_only.py", colleague) == "from the archive"

    index.sdist("source-only", code="swapped")
    with pytest.raises(AiRocmError, match=r"source_only-1\.0\.tar\.gz"):
        build_sources(lock, Store(tmp_path / "third cache"))
