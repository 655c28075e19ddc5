import errno
import json
import os
import shlex
import sys

import pytest

from ai_rocm.cli.commands import detect
from ai_rocm.cli.parser import COMMANDS, parse
from ai_rocm.errors import AiRocmError
from support.paths import CHECKOUT, MACHINES
from support.results import run


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_that_fits_80_columns_and_examples_that_parse(cli, name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    shown = cli(name, "--help").ok().stdout
    assert [line for line in shown.splitlines() if len(line) > 80] == []
    examples = [line.strip() for line in shown.partition("Examples:")[2].splitlines() if line.strip()]
    assert examples
    for example in examples:
        if example.startswith("ai-rocm "):
            words = shlex.split(example.partition(" | ")[0].partition(" > ")[0], comments=True)
            assert parse(words[1:])[0].__name__.endswith(f".{name}")


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("", "install"),
        ("--backend cpu", "install"),
        ("--name list", "install"),
        ("--lock detect", "install"),
        ("--json --machine m.json detect", "detect"),
        ("--name=x -q doctor", "doctor"),
        ("DETECT", "detect"),
    ],
)
def test_the_command_is_install_unless_one_is_named(line, command):
    assert parse(line.split())[0].__name__.endswith(f".{command}")


def test_a_mistyped_command_gets_the_nearest_one(cli):
    result = cli("docter")
    assert (result.status, result.stdout) == (2, "")
    assert result.stderr == "error: There is no command 'docter'\nhint: Did you mean `ai-rocm doctor`?\n"


@pytest.mark.parametrize(
    ("typed", "meant"), [("uninstall", "ai-rocm remove"), ("activate", "conda activate")]
)
def test_another_tools_word_gets_ours_and_not_the_nearest_spelling(cli, typed, meant):
    assert meant in cli(typed).stderr


def test_with_json_a_failure_is_one_document_too(cli):
    result = cli("--json", "--backend", "vulkan")
    assert result.status == 2
    assert "vulkan" in result.json["error"]["message"]


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (AiRocmError("Cannot reach https://user:hunter2@mirror.test/"), "https://****@mirror.test/"),
        (OSError(errno.ENOSPC, "No space left on device"), "The disk is full"),
        (ZeroDivisionError("https://user:hunter2@mirror.test/"), "a fault of its own"),
    ],
)
def test_a_failure_names_a_log_and_shows_no_traceback_or_credential(
    cli, monkeypatch, user_home, error, message
):
    def fail(args, out):
        raise error

    monkeypatch.setattr(detect, "run", fail)
    result = cli("detect")
    (log,) = user_home.glob(".ai-rocm/logs/*.log")
    assert (result.status, message in result.stderr, f"log: {log}" in result.stderr) == (1, True, True)
    assert "Traceback" in log.read_text(encoding="utf-8")
    assert "Traceback" not in result.text
    assert "hunter2" not in result.text + log.read_text(encoding="utf-8")


def test_a_legacy_code_page_can_show_any_name(tmp_path):
    env = {**os.environ, "PYTHONIOENCODING": "cp437", "PYTHONPATH": str(CHECKOUT / "src")}
    result = run(sys.executable, "-m", "ai_rocm", "detect", "--machine", tmp_path / "画.json", env=env)
    assert (result.status, "\\u753b.json" in result.stderr) == (2, True)


def test_a_dry_run_works_for_any_platform_and_changes_nothing(cli, user_home):
    machine = MACHINES / "igpu-then-9070xt.json"
    document = cli("install", "--machine", machine, "--dry-run", "--json").ok().json
    assert document["choice"].items() >= {"platform": "win-64", "backend": "rocm", "gfx": "gfx1201"}.items()
    packages = {package["name"]: package for package in document["packages"]}
    assert packages["amd-torch-device-gfx12-0"].keys() == {"name", "version", "manager", "filename", "sha256"}
    assert packages["python"]["manager"] == "conda"
    assert list(user_home.iterdir()) == []


def test_a_lock_for_another_platform_is_refused_with_the_way_to_prepare_it(cli):
    result = cli("install", "--platform", "osx-arm64" if sys.platform != "darwin" else "win-64")
    assert (result.status, "ai-rocm bundle" in result.stderr) == (2, True)


def test_require_hashes_names_the_releases_that_are_fully_hashed_for_the_card(cli):
    result = cli("--platform", "win-64", "--gfx", "gfx1100", "--require-hashes", "--dry-run")
    assert result.status == 1
    assert "amd_torch_device_gfx110x" in result.stderr
    assert "--rocm 10.2.0" in result.stderr
    cli("--platform", "win-64", "--gfx", "gfx1201", "--require-hashes", "--dry-run").ok()


def test_the_plan_offers_a_second_card_but_not_an_integrated_gpu(cli, tmp_path):
    machine = json.loads((MACHINES / "igpu-then-9070xt.json").read_bytes())
    machine["gpus"].append({"name": "RX 7600", "vendor_id": "1002", "device_id": "7480", "vram_bytes": 2**33})
    (tmp_path / "two.json").write_text(json.dumps(machine))
    plan = cli("install", "--machine", tmp_path / "two.json", "--dry-run").ok().stdout
    assert "RX 7600 as well: --gfx gfx1201 --gfx gfx1102" in plan
    assert "gfx1036" not in plan
