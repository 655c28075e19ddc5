"""A reader types each guide's commands in order, on a Radeon that the stand-in for AMD's wheels serves."""

import os
import re
import sys
from pathlib import Path

import pytest

from ai_rocm.apps.library import own_folder
from ai_rocm.environment.installed import installed_wheels
from ai_rocm.environment.registry import find_environment
from ai_rocm.machine.probe import current_platform
from support.git_server import GitServer
from support.manual import GUIDES, blocks, check_screen, typed_lines, words
from support.mini_apps import Index, commit, write
from support.paths import CHECKOUT
from support.real_env import cpu_environment
from support.results import run
from support.small_rocm import small_rocm

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("guides"),
    pytest.mark.skipif(current_platform() != "linux-64", reason="the stand-in's Linux wheels are used"),
]
RADEON_PC = CHECKOUT / "tests/journeys/7900xtx-on-linux.json"
CARD = ("--gfx", "gfx1100")
APP = "import json, sys, torch; print(json.dumps([torch.__version__, *sys.argv[1:]]))"
TRAIN = "import timm, torch; print('trained with', torch.__version__)"


class Reader:
    """Each line of the guide must be typed or passed over, in the guide's order."""

    def __init__(self, guide, cli, links):
        self.lines, self._cli = typed_lines(GUIDES / f"{guide}.md"), cli
        self.links = links
        # The stand-in's torch does not compute.
        self.unchecked = ("--no-verify", *links)

    def passes_over(self, start):
        """test_references.py still parses it."""
        line = self.lines.pop(0)
        assert line.startswith(f"ai-rocm {start}")
        return words(line)[1:]

    def types(self, start, *added, instead=None):
        """`instead` maps words of the guide to what stands for them here."""
        typed = [(instead or {}).get(word, word) for word in self.passes_over(start)]
        return self._cli(*typed, *added).ok()


@pytest.fixture(scope="module")
def amd(tmp_path_factory):
    with small_rocm(tmp_path_factory.mktemp("amd")) as found:
        yield found


@pytest.fixture
def index(tmp_path, monkeypatch, amd):
    index = Index(tmp_path / "simple").use(monkeypatch).stock(amd[1])
    index.wheel("timm", requires=["torch"])
    return index


@pytest.fixture(scope="module")
def real_torch():
    return ("--prefix", cpu_environment())


@pytest.fixture
def reader(request, tmp_path, monkeypatch, cli, amd, index, tool):
    """Of the guide that the test is named after."""
    monkeypatch.setenv("AI_ROCM_AMD_MIRROR", amd[0])
    monkeypatch.setenv("MAMBA_EXE", tool("micromamba"))
    monkeypatch.chdir(write(tmp_path / "study", {"train.py": TRAIN}))
    reader = Reader(request.node.name.removeprefix("test_").replace("_", "-"), cli, amd[2])
    yield reader
    assert reader.lines == []


@pytest.fixture
def apps(tmp_path):
    """Miniature apps on a git server, under the real ones' names."""
    with GitServer(tmp_path / "served") as server:
        for name in ("comfyui", "onetrainer"):
            commit(server.folder / name, {"main.py": APP, "requirements.txt": "torch"})
            rules = f'repository = "{server.url}/{name}"\nextensions = "custom_nodes/*"\n'
            write(own_folder(), {f"{name}.toml": rules + 'launch = { ui = "main.py", train = "main.py" }'})
        yield server


def shows(screen, *arguments):
    """Runs ai-rocm in a terminal of 80 columns, in a shell that knows micromamba."""
    from support.terminal import Terminal  # Windows, which skips these tests, cannot import it.

    programs = Path(sys.executable).parent
    env = {**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "CONDA_SHLVL": "0"}
    with Terminal(programs / "ai-rocm", *arguments, env=env) as terminal:
        assert terminal.finish() == 0, terminal.screen
    over_rows = "\n?".join(map(re.escape, str(find_environment())))
    check_screen(screen, re.sub(over_rows, "[its folder]", terminal.screen) + "\n")


def has(package, name=None):
    return package in installed_wheels(find_environment(name))


def test_every_guide_has_its_test():
    tested = {name.removeprefix("test_").replace("_", "-") for name in globals()}
    assert {page.stem for page in GUIDES.glob("*.md")} <= tested


def test_first_steps(real_torch, reader, tmp_path):
    """tests/journeys has the install itself, from an empty home."""
    shows("install", "install", "--machine", RADEON_PC, *reader.unchecked)
    write(tmp_path / "study", {"train.py": "import torch; print(torch.__version__)"})
    assert "loss" in reader.types("demo", *real_torch).stdout
    shell = (sys.executable, "-m", "ai_rocm", *reader.passes_over("shell"), "bash")
    assert "+rocm" in run(*shell, input="python train.py\n").ok().stdout
    assert "+rocm" in reader.types("run").stdout
    reader.types("add", *reader.unchecked)
    assert has("timm")
    reader.types("rollback", *reader.unchecked)
    assert not has("timm")
    stacks = reader.types("install --with", "--dry-run")
    assert "diffusers" in stacks.stdout and "rollback" not in stacks.stderr
    reader.types("remove", "--yes")
    assert find_environment() is None


def test_comfyui(reader, apps, tmp_path, user_home):
    main = user_home / "ai-rocm-apps/comfyui/main.py"
    commit(apps.folder / "nodes", {"requirements.txt": "timm"})
    reader.types("app install", *CARD, *reader.unchecked)
    reader.types("config set models", instead={r"D:\models": tmp_path})
    assert "+rocm" in reader.types("app run").json[0]
    assert reader.types("app run").json[1:] == ["--lowvram"]
    nodes = {"https://example.org/someone/nodes": f"{apps.url}/nodes"}
    reader.types("app extend", *reader.unchecked, instead=nodes)
    assert has("timm", "comfyui")
    commit(apps.folder / "comfyui", {"main.py": "newer"})
    reader.types("app update", *reader.unchecked)
    assert main.read_text() == "newer"
    assert reader.types("rollback", *reader.unchecked).stdout.endswith(" app run comfyui\n")
    assert main.read_text() == APP


def test_lora(reader, apps):
    reader.types("app install", *CARD, *reader.unchecked)
    reader.passes_over("verify")  # test_when_it_fails runs it.
    assert "+rocm" in reader.types("app run").json[0]
    assert reader.types("app run").json[1:] == ["--config-path", r"D:\training\lora.json"]
    reader.passes_over("estimate")  # It would ask Hugging Face.


def test_shared_project(real_torch, reader, cli, index, tmp_path):
    lock = tmp_path / "study/ai-rocm.lock"
    index.wheel("pytest")
    reader.types("init", "--platform", "linux-64", "--backend", "rocm")
    cli("install", *CARD, *reader.unchecked).ok()  # Since this machine has no such card.
    reader.types("add timm", *reader.unchecked)
    reader.types("add --group", *reader.unchecked)
    assert "trained with" in reader.types("run").stdout
    reader.types("install --locked", *reader.unchecked)
    index.wheel("timm", "2.0", requires=["torch"])
    reader.types("lock")
    assert "timm-2.0" in lock.read_text()
    assert "2.0" in reader.types("install", *reader.unchecked).stdout
    (example,) = blocks(GUIDES / "shared-project.md", "python")
    run(real_torch[1] / "bin/python", "-c", example).ok()


def test_offline(reader, monkeypatch):
    """tests/journeys/test_offline.py starts a bundle's own scripts, with the network taken away."""
    here = {"win-64": "linux-64"}
    assert "RX 7900 XTX" in reader.types("list", instead=here).stdout
    assert reader.types("bundle", *reader.links, instead=here).stdout.endswith("That needs no Python.\n")
    monkeypatch.setenv("AI_ROCM_AMD_MIRROR", "http://127.0.0.1:9")
    reader.types("install --bundle", "--no-verify")
    assert has("torch")


def test_when_it_fails(real_torch, reader, cli, tmp_path):
    cli("install", *CARD, *reader.unchecked).ok()
    cli("add", "timm", *reader.unchecked).ok()
    torch = next(find_environment().glob("lib/python3.*/site-packages/torch/__init__.py"))
    write(tmp_path / "study", {"error.txt": "torch.OutOfMemoryError: HIP out of memory."})
    assert "fault:" not in reader.types("doctor", "--machine", RADEON_PC).stdout
    assert "[out-of-memory]" in cli(*reader.passes_over("doctor --log")).stdout
    assert "computes correctly" in reader.types("verify", "--quick", *real_torch).stdout
    reader.types("rollback", *reader.unchecked)
    assert not has("timm")
    torch.unlink()
    shows("repair", *reader.passes_over("repair"), *reader.links)
    assert torch.exists()
    assert "+rocm" in reader.types("info").stdout
