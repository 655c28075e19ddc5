"""An install ends with one next step, and that step works."""

import os
import re
from pathlib import Path

import pytest

from ai_rocm.cli import shells
from ai_rocm.cli.next_steps import show_next_steps
from ai_rocm.cli.output import Output
from ai_rocm.operations.place import Destination
from ai_rocm.prefix.conda_tools import CondaTool
from ai_rocm.prefix.launcher import write_command
from support.hooked import add_hooks, add_python, rocm_prefix
from support.new_user import typed_commands
from support.paths import MACHINES
from support.results import Result, run


@pytest.mark.skipif(os.name == "nt", reason="Windows' obstacles are tested with an install")
@pytest.mark.parametrize(("folder", "word"), [("ann lee", "activate"), ("o'brien", "shell")])
def test_the_last_lines_lead_into_the_environment(folder, word, tool, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(shells, "detect_shell", lambda: shells.Shell("bash", "bash"))
    monkeypatch.setenv("PATH", os.defpath)
    add_python(prefix := add_hooks(rocm_prefix(tmp_path / folder / "env")))
    write_command()
    out = Output()
    out.commands.prefix = prefix
    show_next_steps(
        Destination(prefix, CondaTool(Path(tool("micromamba"))), False), None, out, initialised=False
    )
    screen = Result(0, *capfd.readouterr())
    assert screen.stdout.endswith(typed_commands(screen)) and f" {word} " in typed_commands(screen)
    used = run("bash", input=f"{typed_commands(screen)}echo $MIOPEN_SEARCH_CUTOFF\n")
    assert used.ok().stdout == "1\n"


@pytest.mark.parametrize("options", [(), ("--backend", "directml"), ("--rocm", "10.2.0")], ids=str)
def test_the_plan_explains_its_words(cli, options):
    plan = cli("install", "--dry-run", "--machine", MACHINES / "igpu-then-9070xt.json", *options).ok().stdout
    assert not re.search(
        r"(?i)\b(locks?|seals?|hash\w*|backend |stacks?|packages)\b", plan.replace("--backend", "")
    )
    assert all("chip" in line or "--gfx" in line for line in plan.splitlines() if "gfx" in line), plan
