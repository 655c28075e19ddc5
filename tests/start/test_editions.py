import os
import shutil

import pytest

from ai_rocm.manager_door import read_pointer, spare
from ai_rocm.start.edition import Edition
from support.new_user import copy_checkout
from support.paths import CHECKOUT


@pytest.mark.parametrize(
    ("pointer", "older"),
    [
        ({}, False),
        ({"copy": "0.9.0-a-c", "date": "999"}, False),
        ({"copy": "0.11.0-a-c", "date": "1"}, True),
        ({"copy": "0.10.0-a-c", "date": "101"}, True),
        ({"copy": "0.10.0-a-c", "date": "99"}, False),
        ({"copy": "0.10.0-a-c", "date": "spoilt"}, False),
        ({"copy": "0.10.0-a-b", "date": "101"}, False),
        ({"copy": "0.9.0-a-c", "format": "2"}, True),
    ],
)
def test_editions_are_ordered_by_version_and_then_by_date(pointer, older):
    assert Edition("0.10.0-a-b", 100, {}).is_older_than(pointer) == older


def test_a_pointer_of_format_1_is_followed_while_its_copy_is_whole(tmp_path):
    shutil.copy(CHECKOUT / "tests/data/formats/manager-pointer-1.txt", tmp_path / "current")
    assert read_pointer(str(tmp_path)) == {}
    for name in ("0.2.0-f94b0f95-c780e243", "tools-f94b0f95"):
        (tmp_path / name).mkdir()
        spare.make(str(tmp_path / name))
    assert read_pointer(str(tmp_path))["copy"] == "0.2.0-f94b0f95-c780e243"


def test_an_edit_makes_a_new_edition_and_only_one_to_the_tools_makes_new_tools(tmp_path):
    package = str(copy_checkout(tmp_path) / "src" / "ai_rocm")
    first = Edition.of(package)
    os.utime(f"{package}/errors.py", ns=(1, 1))
    second = Edition.of(package)
    (tmp_path / "envs" / "locks" / "win-64" / "tools.json").write_text("{}")
    third = Edition.of(package)
    assert len({first.name, second.name, third.name}) == 3
    assert first.tools == second.tools != third.tools


def test_a_quick_look_does_not_read_a_program_that_nobody_touched(tmp_path, monkeypatch):
    """It takes Windows to fail: only there does a file's mode depend on how it is asked for."""
    (tmp_path / "uv.exe").write_bytes(b"program")
    spare.make(str(tmp_path))
    read, opened = spare._read, []
    monkeypatch.setattr(spare, "_read", lambda path, *part: opened.append(path) or read(path, *part))
    assert spare.Mending(str(tmp_path)).lost == []
    assert opened == [str(tmp_path / spare.INDEX)]
