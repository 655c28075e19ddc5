"""cmd and PowerShell with Windows' own Python and conda, under Wine."""

import shutil

import pytest

from ai_rocm.settings.saved import environment_file
from support import hook_scenario as scenario
from support.hooked import add_hooks, rocm_prefix
from support.paths import CHECKOUT
from support.wine import CONDA, CONDA_BAT, PYTHON, SOURCE, Wine, build

pytestmark = pytest.mark.wine

ACTIVATE = r"C:\checkout\activate.d\ai-rocm"
DEACTIVATE = r"C:\checkout\deactivate.d\ai-rocm"


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    with Wine(tmp_path_factory.mktemp("windows"), network=False) as running:
        yield running


@pytest.fixture
def folder(wine, tmp_path):
    (wine.scratch / tmp_path.name).mkdir()
    return wine.scratch / tmp_path.name


def add_windows_python(prefix):
    """The interpreter alone; its ._pth file borrows the standard library."""
    python = next(build().glob("**/drive_c/tools/python"))
    for path in (python / "python.exe", *python.glob("python3*.dll"), *python.glob("vcruntime*.dll")):
        shutil.copy(path, prefix)
    shutil.copy(python / "zlib.dll", prefix)
    (prefix / "python._pth").write_text("C:\\tools\\python\\Lib\nC:\\tools\\python\\DLLs\n")
    shutil.copytree(CHECKOUT / "src" / "ai_rocm", prefix / "Lib" / "site-packages" / "ai_rocm")
    return prefix


def tell_story(wine, folder, run_script, start, phrases):
    prefixes = scenario.prepare(folder, "win-64")
    add_windows_python(prefixes["first"])
    add_windows_python(prefixes["second"])
    (folder / "temp é").mkdir()
    env = {**prefixes, **scenario.INHERITED, "helper": folder / "helper.py", "temporary": folder / "temp é"}
    result = run_script(f"{start}\n{scenario.script(phrases)}", env=env)
    assert result.ok().text == ""
    scenario.check(folder, wine.path(prefixes["first"]), wine.path(prefixes["second"]), scenario.INHERITED)
    assert not list((folder / "temp é").glob("ai-rocm-*"))


@pytest.mark.parametrize("expansion", ["Disable", "Enable"])
def test_cmd_ends_exactly_as_it_began(expansion, wine, folder):
    """Wine garbles the non-ASCII prefix in conda's own script, so the hooks are called as conda would."""
    enter = f'set "CONDA_PREFIX=%{{}}%"\ncall {ACTIVATE}.bat'
    lines = {"first": enter.format("first"), "second": enter.format("second"), "foreign": "", None: ""}
    stack, story = [], []
    for action, name in scenario.STORY:
        if action in ("look", "change-settings"):
            story.append(f'{PYTHON} -IS "%helper%" {name or action}')
            continue
        if action in ("activate", "deactivate") and stack and stack[-1] != "foreign":
            story.append(f"call {DEACTIVATE}.bat")
        if action == "deactivate":
            stack.pop()
        elif stack[-1:] != [name]:
            stack.append(name)
        story.append(lines[stack[-1] if stack else None])
    start = f'setlocal {expansion}DelayedExpansion\nset "TEMP=%temporary%"\n' + "\n".join(story)
    tell_story(wine, folder, wine.cmd, start, dict.fromkeys(dict(scenario.STORY), ""))


def test_powershell_ends_exactly_as_it_began(wine, folder):
    start = (
        f"$ErrorActionPreference = 'Stop'\n& {CONDA} shell.powershell hook | Out-String | Invoke-Expression"
    )
    phrases = {
        "look": f"& {PYTHON} -IS $env:helper {{}}",
        "activate": "conda activate $env:{}",
        "stack": "conda activate --stack $env:{}",
        "hook": f". {ACTIVATE}.ps1",
        "deactivate": "conda deactivate",
    }
    tell_story(wine, folder, wine.powershell, f"$env:CONDA_AUTO_ACTIVATE = 'false'\n{start}", phrases)


def test_conda_runs_the_cmd_hooks_even_with_broken_settings(wine, folder):
    prefix = add_windows_python(add_hooks(rocm_prefix(folder / "my env", platform="win-64")))
    libraries = prefix / "Lib" / "site-packages" / "_rocm_sdk_libraries" / "bin"
    libraries.mkdir(parents=True)
    environment_file(prefix).write_text("{")
    show = "echo [%HIP_PATH%][%MIOPEN_SYSTEM_DB_PATH%]"
    script = f'call {CONDA_BAT} activate "%env%" || exit 1\n{show}\ncall {CONDA_BAT} deactivate\n{show}'
    result = wine.cmd(script, env={"env": prefix, "HIP_PATH": "sdk"}).ok()
    assert result.stdout.splitlines()[-2:] == [f"[][{wine.path(libraries)}]", "[sdk][]"]
    assert "is not valid JSON" in result.stderr


def test_a_missing_python_does_not_fail_cmd(wine, folder):
    result = wine.cmd(f"call {ACTIVATE}.bat\necho status %ERRORLEVEL%", env={"CONDA_PREFIX": folder})
    assert "status 0" in result.stdout
    assert "were not set" in result.stderr


def test_run_keeps_a_crash_status_and_a_batch_files_arguments(wine, folder):
    prefix = add_windows_python(rocm_prefix(folder / "env", platform="win-64"))
    (prefix / "tool.bat").write_bytes(b"@echo [%1][%2]\r\n@exit /b 7\r\n")
    command = ("-m", "ai_rocm", "run", "-p", prefix, "--")
    result = wine.python(*command, "tool", "a&b", "c", env={"PYTHONPATH": SOURCE})
    assert (result.status, result.stdout.strip()) == (7, '["a&b"][c]')
    crash = "import os; os._exit(-1073741819)"
    outer = "import subprocess, sys; print(hex(subprocess.call([sys.executable, *sys.argv[1:]])))"
    result = wine.python("-c", outer, *command, "python", "-c", crash, env={"PYTHONPATH": SOURCE})
    assert result.stdout.strip() == "0xc0000005"
