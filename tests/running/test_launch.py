import os
import signal
import subprocess
import sys

import pytest

from ai_rocm.errors import BadInput
from ai_rocm.running.launch import batch_command_line
from support.hooked import rocm_prefix
from support.paths import CHECKOUT
from support.results import run

posix = pytest.mark.skipif(os.name == "nt", reason="needs Unix signals or links")
RUN = ("-m", "ai_rocm", "run", "--prefix")
LAUNCH = (
    "-c",
    "import pathlib, sys; from ai_rocm.running.launch import launch;"
    "sys.exit(launch(pathlib.Path(sys.argv[1]), sys.argv[3:]))",
)


@pytest.fixture
def prefix(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT / "src"))
    monkeypatch.setenv("HIP_PATH", "/sdk")
    monkeypatch.delenv("MIOPEN_SEARCH_CUTOFF", raising=False)
    return rocm_prefix(tmp_path / "my env")


def test_arguments_input_and_status_pass_through_untouched(prefix):
    arguments = ["--", "--json", "-h", "", "a b", '"$HOME" %PATH% & ^ ! *', "é日\\"]
    code = (
        "import json, os, sys;"
        "print(json.dumps([sys.argv[1:], input(), *map(os.getenv, ['HIP_PATH', 'MIOPEN_SEARCH_CUTOFF'])]));"
        "sys.exit(42)"
    )
    result = run(sys.executable, *RUN, prefix, "--", sys.executable, "-c", code, *arguments, input="typed\n")
    assert (result.status, result.stderr) == (42, "")
    assert result.json == [arguments, "typed", None, "1"]


@posix
def test_the_environments_own_program_comes_first(cli, prefix):
    (prefix / "bin").mkdir()
    (prefix / "bin" / "ls").write_text('#!/bin/sh\necho "ours in $CONDA_PREFIX"\nkill -TERM $$\n')
    (prefix / "bin" / "ls").chmod(0o755)
    assert cli("run", "-p", prefix, "ls", "-l")[:2] == (128 + signal.SIGTERM, f"ours in {prefix}\n")


def test_a_missing_program_is_bad_input(cli, prefix):
    result = cli("run", "-p", prefix, "--", "train.py")
    assert result.status == 2
    assert "python train.py" in result.stderr
    assert cli("run", "-p", prefix).status == 2


@posix
@pytest.mark.parametrize("starter", [RUN, LAUNCH], ids=["run", "launch"])
@pytest.mark.parametrize(("send", "name"), [("killpg", "SIGINT"), ("kill", "SIGTERM")])
def test_an_interrupted_program_finishes_its_cleanup(starter, send, name, prefix):
    code = (
        f"import signal, sys, time; got = []; signal.signal(signal.{name}, lambda *_: got.append(1));"
        "print(flush=True)\nwhile not got: time.sleep(0.01)\ntime.sleep(0.3); print(len(got)); sys.exit(9)"
    )
    command = [sys.executable, *starter, prefix, "--", sys.executable, "-c", code]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, text=True, **pipes) as process:
        process.stdout.readline()
        getattr(os, send)(process.pid, getattr(signal, name))
        assert process.communicate(timeout=60) == ("1\n", "")
    assert process.returncode == 9


def test_a_batch_files_arguments_never_become_commands():
    line = batch_command_line(["C:\\my env\\a.bat", "x&y", "", "-v"], "cmd.exe")
    assert line == '"cmd.exe" /d /v:off /s /c ""C:\\my env\\a.bat" "x&y" "" -v"'
    for argument in ('"&calc', "%PATH%"):
        with pytest.raises(BadInput):
            batch_command_line(["a.bat", argument], "cmd.exe")
