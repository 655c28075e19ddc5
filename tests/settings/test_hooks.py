import json
import os
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ai_rocm.environment.model import Environment
from ai_rocm.settings import shell_scripts
from ai_rocm.settings.bookkeeping import Step
from ai_rocm.settings.saved import environment_file
from support import hook_scenario as scenario
from support.hooked import add_hooks, add_python, rocm_prefix, save
from support.paths import CHECKOUT
from support.results import run

pytestmark = pytest.mark.skipif(os.name == "nt", reason="test_windows_hooks.py covers Windows' shells")

COMMANDS = {
    "sh": ("sh", "-eu"),
    "bash": ("bash", "--norc", "-eu"),
    "zsh": ("zsh", "-feu"),
    "fish": ("fish", "--no-config"),
    "pwsh": ("pwsh", "-NoProfile", "-NonInteractive", "-File"),
}
SUFFIXES = {"fish": "fish", "pwsh": "ps1"}
STRICT_POWERSHELL = "$ErrorActionPreference = 'Stop'"


@pytest.fixture
def shell(tool, tmp_path, user_home):
    def run_script(name, text, **variables):
        path = tmp_path / f"script.{SUFFIXES.get(name, 'sh')}"
        path.write_text(text + "\n", encoding="utf-8")
        program, *options = COMMANDS[name]
        env = {
            "PATH": os.defpath,
            "HOME": user_home,
            "LANG": "C.UTF-8",
            "MAMBA_ROOT_PREFIX": user_home / "mamba",
            "POWERSHELL_TELEMETRY_OPTOUT": "1",
            "python": sys.executable,
            **variables,
        }
        return run(tool(program), *options, path, env={key: str(value) for key, value in env.items()})

    return run_script


def variable(name, key):
    return f'"$env:{key}"' if name == "pwsh" else f'"${key}"'


def source(name, folder):
    path = CHECKOUT / folder / f"ai-rocm.{SUFFIXES.get(name, 'sh')}"
    return f"{'source' if name == 'fish' else '.'} '{path}'"


def start(name, manager):
    kind = {"pwsh": "powershell", "sh": "posix"}.get(name, name)
    arguments = f"shell.{kind} hook" if manager == "conda" else f"shell hook -s {kind}"
    if name == "pwsh":
        return f"{STRICT_POWERSHELL}\n& $env:manager {arguments} | Out-String | Invoke-Expression"
    return f'"$manager" {arguments} | source' if name == "fish" else f'eval "$("$manager" {arguments})"'


@pytest.mark.parametrize(
    ("name", "manager"),
    [
        *((name, "micromamba") for name in ("bash", "zsh", "fish")),
        pytest.param("pwsh", "micromamba", marks=pytest.mark.slow),
        *(pytest.param(name, "conda", marks=pytest.mark.slow) for name in COMMANDS),
    ],
)
def test_deactivation_leaves_the_environment_exactly_as_it_was(name, manager, shell, tool, tmp_path):
    prefixes = scenario.prepare(tmp_path, "linux-64")
    add_python(prefixes["first"])
    add_python(prefixes["second"])
    call = "& " if name == "pwsh" else ""
    phrases = {
        "look": f"{call}{variable(name, 'python')} -IS {variable(name, 'helper')} {{}}",
        "activate": f"{manager} activate {variable(name, '{}')}",
        "stack": f"{manager} activate --stack {variable(name, '{}')}",
        "hook": source(name, "activate.d"),
        "deactivate": f"{manager} deactivate",
    }
    if (name, manager) == ("pwsh", "conda"):
        phrases["stack"] = "Enter-CondaEnvironment -Stack $env:{}"
    inherited = {**scenario.INHERITED, **scenario.EMPTY}
    result = shell(
        name,
        f"{start(name, manager)}\n{scenario.script(phrases)}",
        manager=tool(manager),
        helper=tmp_path / "helper.py",
        CONDA_AUTO_ACTIVATE="false",
        **prefixes,
        **inherited,
    )
    assert result.ok().text == ""
    scenario.check(tmp_path, str(prefixes["first"]), str(prefixes["second"]), inherited)


@pytest.mark.parametrize("manager", ["micromamba", pytest.param("conda", marks=pytest.mark.slow)])
def test_conda_run_applies_the_policy_without_a_receipt(manager, tool, tmp_path):
    prefix = add_hooks(rocm_prefix(tmp_path / "env"))
    shutil.rmtree(prefix / "etc" / "ai-rocm")
    site_packages = add_python(prefix)
    for wheel in ("torch-2.13.0+rocm10.0.0", "rocm_sdk_device_gfx1201-10.0.0"):
        (site_packages / f"{wheel}.dist-info").mkdir()
    dump = "import json, os; print(json.dumps(dict(os.environ)))"
    seen = run(
        tool(manager), "run", "-p", prefix, "python", "-c", dump, env={**os.environ, "HIP_PATH": "/sdk"}
    )
    assert seen.ok().json["MIOPEN_SEARCH_CUTOFF"] == "1"
    assert "HIP_PATH" not in seen.json


@pytest.mark.parametrize("name", ["sh", "zsh", "fish", "pwsh"])
def test_trouble_costs_one_line_and_never_fails_the_shell(name, shell, tmp_path):
    broken, gone = (rocm_prefix(tmp_path / folder) for folder in ("broken", "gone"))
    add_python(broken)
    environment_file(broken).write_text("{it's $(broken)")
    (add_python(gone) / "ai_rocm").unlink()
    switch = {"pwsh": "$env:CONDA_PREFIX = {}", "fish": "set -gx CONDA_PREFIX {}"}.get(
        name, "export CONDA_PREFIX={}"
    )
    lines = [f"{STRICT_POWERSHELL}; Set-StrictMode -Version Latest"] if name == "pwsh" else []
    lines.append(source(name, "deactivate.d"))
    for key in ("nowhere", "gone", "broken"):
        lines += [switch.format(variable(name, key)), source(name, "activate.d")]
    lines.append(f"echo {variable(name, 'MIOPEN_SEARCH_CUTOFF')}")
    result = shell(name, "\n".join(lines), nowhere=tmp_path / "nowhere", gone=gone, broken=broken).ok()
    assert result.stdout == "1\n"
    *unset, ignored = result.stderr.splitlines()
    assert unset == ["ai-rocm: the ROCm variables were not set. Run 'ai-rocm doctor'."] * 2
    assert "not valid JSON" in ignored
    assert environment_file(broken).read_text() == "{it's $(broken)"


@pytest.mark.parametrize("name", ["sh", "fish", "pwsh"])
def test_an_interrupted_change_is_named_even_while_python_is_away(name, shell, tmp_path):
    prefix = rocm_prefix(tmp_path / "env")
    journal = Environment.at(prefix).journal_path
    journal.parent.mkdir()
    journal.touch()
    without = shell(name, source(name, "activate.d"), CONDA_PREFIX=prefix).ok().stderr
    add_python(prefix)
    assert (
        shell(name, source(name, "activate.d"), CONDA_PREFIX=prefix).ok().stderr.replace("`", "'") == without
    )
    assert "was interrupted. Run 'ai-rocm repair'" in without


def test_powershell_needs_nothing_that_constrained_language_mode_forbids(shell, tmp_path):
    prefix = scenario.prepare(tmp_path, "linux-64")["first"]
    add_python(prefix)
    save(prefix, PYTORCH_HIP_ALLOC_CONF=scenario.AWKWARD, TYPO="1")
    look = "& $env:python -IS $env:helper {}".format
    # A file that is dot-sourced must be in the caller's mode, which only a system policy can arrange.
    hook = "Invoke-Expression (Get-Content -Raw '{}/ai-rocm.ps1')".format
    lines = [
        f"{STRICT_POWERSHELL}; $ExecutionContext.SessionState.LanguageMode = 'ConstrainedLanguage'",
        "Invoke-Expression 'try { [IO.File]::Exists(1) } catch { ''forbidden'' }'",
        *(look("before"), hook(CHECKOUT / "activate.d"), look("active")),
        *(hook(CHECKOUT / "deactivate.d"), look("after")),
    ]
    variables = {**scenario.INHERITED, "CONDA_PREFIX": prefix, "helper": tmp_path / "helper.py"}
    result = shell("pwsh", "\n".join(lines), **variables).ok()
    before, active, after = (
        json.loads((tmp_path / f"{moment}.json").read_text()) for moment in ("before", "active", "after")
    )
    assert result.stdout.startswith("forbidden\n")
    assert "There is no setting 'TYPO'" in result.stdout
    assert (active["PYTORCH_HIP_ALLOC_CONF"], active["HIP_VISIBLE_DEVICES"]) == (scenario.AWKWARD, "1")
    assert "HIP_PATH" not in active
    assert after == before


def test_fish_names_a_universal_variable_and_does_not_erase_it(tool, tmp_path):
    prefix = rocm_prefix(tmp_path / "env")
    add_python(prefix)
    hooks = (source("fish", "activate.d"), source("fish", "deactivate.d"))
    text = "\n".join(["set -Ux HIP_PATH /sdk", *hooks, "printenv HIP_PATH; set -qU HIP_PATH"])
    result = run(tool("fish"), "-c", text, env={**os.environ, "CONDA_PREFIX": str(prefix)})
    assert result.ok().stdout == "/sdk\n"
    assert "set -eU HIP_PATH" in result.stderr


@pytest.mark.parametrize(
    ("name", "render"),
    [("sh", shell_scripts.for_sh), ("zsh", shell_scripts.for_sh), ("fish", shell_scripts.for_fish)],
)
def test_any_text_stays_text(name, render, shell):
    texts = []

    @given(st.text(st.sampled_from("a '\"\\$`!%^&*(){}[];#~\n\té日"), max_size=12))
    def collect(text):
        texts.append(text)

    collect()
    lines = render([Step(f"V{number}", text) for number, text in enumerate(texts)], [])
    dump = """"$python" -c 'import json, os; print(json.dumps(dict(os.environ)))'"""
    seen = json.loads(shell(name, "\n".join([*lines, dump])).ok().stdout)
    assert [seen[f"V{number}"] for number in range(len(texts))] == texts


def test_the_hook_loads_nothing_slow():
    code = (
        "import sys; sys.path.append(sys.argv[1]); import ai_rocm.settings.shell_scripts; print(*sys.modules)"
    )
    loaded = run(sys.executable, "-IS", "-c", code, CHECKOUT / "src").ok().stdout.split()
    assert not {"argparse", "dataclasses", "difflib", "hashlib", "shutil", "subprocess"} & set(loaded)


def test_hooks_are_ascii_and_pass_shellcheck(tool):
    hooks = sorted(CHECKOUT.glob("*activate.d/*"))
    assert len(hooks) == 8
    assert all(path.read_bytes().isascii() for path in hooks)
    run(tool("shellcheck"), *(path for path in hooks if path.suffix == ".sh")).ok()
