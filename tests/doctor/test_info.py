import os
import sqlite3
from contextlib import closing

import pytest

from ai_rocm.doctor.info import anonymous
from ai_rocm.environment.receipt import receipt_path
from ai_rocm.settings.miopen_files import miopen_paths
from support.patients import Patient, put


@pytest.fixture
def used(short_folder):
    patient = Patient(short_folder, "win-64" if os.name == "nt" else "linux-64")
    _, user_db, cache = miopen_paths(patient.prefix)
    put(user_db / "gfx110060.HIP.3_5_1_a.udb.txt", "a=1\nb=2\nc=3\n")
    with closing(sqlite3.connect(put(cache / "3.5.1.a" / "gfx110060.ukdb"))) as database:
        database.executescript("CREATE TABLE kern_db (id); INSERT INTO kern_db VALUES (1), (2)")
    return patient


def test_versions_cards_and_miopens_files_are_reported(used, cli):
    facts = cli("info", *used.options, "--json").ok().json
    env = facts["environment"]
    assert (env["torch"], env["rocm"], env["hip"]) == ("2.13.0+rocm10.0.0", "10.0.0", "7.15.0-standin")
    assert env["packages"]["rocm-sdk-core"] == "10.0.0"
    assert [gpu["gfx"] for gpu in facts["gpus"]] == ["gfx1100"]
    system_db, user_db, cache = (folder["files"] for folder in env["miopen"].values())
    assert [file["name"] for file in system_db] == ["gfx110060.HIP.fdb.txt"]
    assert user_db == [{"name": "gfx110060.HIP.3_5_1_a.udb.txt", "bytes": 12, "entries": 3}]
    assert [file["entries"] for file in cache] == [2]
    assert "gfx110060.HIP.3_5_1_a.udb.txt: 12 B, 3 entries" in cli("info", *used.options).ok().stdout


def test_an_environment_from_pip_shows_miopens_own_folders(used, cli, user_home):
    used.disown()
    put(
        user_home / (".miopen/db" if used.platform == "win-64" else ".config/miopen") / "gfx.udb.txt", "a=1\n"
    )
    env = cli("info", *used.options, "--json").ok().json["environment"]
    assert (env["state"], env["backend"], env["gfx"]) == ("not made by ai-rocm", "rocm", ["gfx1100"])
    assert [file["name"] for file in env["miopen"]["user_db"]["files"]] == ["gfx.udb.txt"]


def test_a_damaged_unfinished_or_absent_environment_still_gets_a_report(used, cli):
    used.note(complete=False)
    assert "unfinished" in cli("info", *used.options).ok().stdout
    put(receipt_path(used.prefix), "{")
    assert "damaged" in cli("info", *used.options).ok().stdout
    assert "there is none" in cli("info", "--machine", used.machine_file).ok().stdout


def test_markdown_holds_no_user_name_or_secret(used, cli, user_home, monkeypatch):
    monkeypatch.setenv("TORCH_API_TOKEN", "hunter2")
    monkeypatch.setenv("TORCH_MIRROR", "https://ann:hunter2@mirror.invalid/```?token=hunter2")
    monkeypatch.setenv("HF_TOKEN", "hunter2")
    report = cli("info", *used.options, "--markdown").ok().stdout
    assert "hunter2" not in report
    assert user_home.name not in report
    assert "````text\n" in report
    assert "RX 7900 XTX" in report


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (r"C:\Users\Ann Lee\env", r"C:\Users\USER\env"),
        (r"c:\users\ANNLEE~1\env", r"c:\users\USER\env"),
        ("/data/ann/env and /scratch/job-Ann_2", "/data/USER/env and /scratch/job-USER_2"),
        ("/data/annotations, planned by ann", "/data/annotations, planned by ann"),
    ],
)
def test_the_users_name_is_masked_in_paths(text, masked, monkeypatch):
    monkeypatch.setenv("LOGNAME", "ann")
    assert anonymous(text) == masked
