"""PATH and the menu on Linux. Windows' are tested under Wine, with an install."""

import configparser
import json
import os
import shutil
import sys

import pytest

from ai_rocm.environment.registry import forget, remember
from ai_rocm.operations.shortcuts import upkeep
from ai_rocm.operations.shortcuts.record import read_made, record_path
from ai_rocm.prefix.launcher import command_path
from support.hooked import rocm_prefix
from support.paths import CHECKOUT
from support.results import run

linux = pytest.mark.skipif(sys.platform != "linux", reason="about Linux's files")


@pytest.fixture
def environments(tmp_path, monkeypatch):
    monkeypatch.setenv("AI_ROCM_HOME", str(tmp_path / "o'brien $x `é` \\ 100%"))
    made = [rocm_prefix(tmp_path / "ai-rocm"), rocm_prefix(tmp_path / "comfyui", app="comfyui")]
    for prefix in made:
        remember(prefix)
    return made


def menu(user_home):
    entries = {}
    for path in user_home.glob(".local/share/applications/*.desktop"):
        parser = configparser.ConfigParser(interpolation=None)
        parser.read(path, encoding="utf-8")
        entries[parser["Desktop Entry"]["Name"]] = path
    return entries


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@linux
@pytest.mark.parametrize(("shell", "flags"), [("bash", "-ic"), ("zsh", "-ic"), ("fish", "-c"), ("sh", "-lc")])
def test_a_new_window_knows_the_command(shell, flags, tool, environments):
    upkeep.turn_on(shell)
    found = run(tool(shell), flags, "command -v ai-rocm", env=os.environ | {"PATH": os.defpath})
    assert found.ok().stdout.strip().endswith(str(command_path()))


@linux
def test_turning_them_off_leaves_the_users_files_as_they_were(environments, user_home, cli):
    (user_home / "dotfiles").write_bytes(b"alias ll='ls -l' # \xe9\r\n")
    (user_home / "dotfiles").chmod(0o600)
    (user_home / ".bashrc").symlink_to("dotfiles")
    theirs = user_home / ".local/share/applications/ai-rocm-prompt.desktop"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("[Desktop Entry]\nName=Mine\n")
    before = files_in(user_home)
    upkeep.turn_on("bash")
    upkeep.turn_on("bash")
    assert (user_home / ".bashrc").read_bytes().count(b"export PATH") == 1
    assert {"Mine", "ai-rocm prompt 2"} < menu(user_home).keys()
    assert len(cli("shortcuts", "--json").ok().json["entries"]) == 3
    assert cli("shortcuts", "off", "--json").ok().json == {"on": False, "path": None, "entries": []}
    assert files_in(user_home) == before
    assert (user_home / ".bashrc").is_symlink() and (user_home / ".bashrc").stat().st_mode & 0o777 == 0o600


@linux
def test_the_menu_follows_the_environments_and_goes_with_the_last(environments, user_home, tmp_path):
    upkeep.follow_environments()
    assert files_in(user_home) == {}
    upkeep.turn_on("zsh")
    assert menu(user_home).keys() == {"ai-rocm prompt", "ComfyUI (ai-rocm)", "ComfyUI prompt (ai-rocm)"}
    menu(user_home)["ComfyUI prompt (ai-rocm)"].unlink()
    remember(later := rocm_prefix(tmp_path / "later"))
    forget(environments[0])
    upkeep.follow_environments()
    assert menu(user_home).keys() == {"later prompt (ai-rocm)", "ComfyUI (ai-rocm)"}
    forget(later)
    forget(environments[1])
    upkeep.follow_environments()
    assert files_in(user_home) == {}


def test_a_list_of_format_1_opens_whole_and_a_newer_or_damaged_one_is_refused(cli):
    record_path().parent.mkdir(parents=True)
    shutil.copy(CHECKOUT / "tests/data/formats/shortcuts-1.json", record_path())
    stored = json.loads(record_path().read_bytes())
    assert (read_made().path._asdict(), len(read_made().files)) == (stored["path"], 1)
    for change, complaint in (({"format": 2}, "Update ai-rocm"), ({"files": 3}, "damaged")):
        record_path().write_text(json.dumps(stored | change))
        refused = cli("shortcuts", "off")
        assert (refused.status, complaint in refused.stderr) == (2, True)
