"""The samples are what released versions wrote. They never change: a new format gets a new sample."""

import json
import shutil

import pytest

from ai_rocm.environment import journal
from ai_rocm.environment.model import Environment
from ai_rocm.environment.receipt import read_receipt, receipt_path, write_receipt
from ai_rocm.errors import BadInput, NewerFormat
from ai_rocm.layout import APP_MOVES_FILE, lock_in, state_dir
from ai_rocm.locks.conda_lock import read_any_lock
from ai_rocm.locks.model import parse_lock, read_lock, write_lock
from ai_rocm.operations.apps.code import settle
from ai_rocm.progress import SILENT
from ai_rocm.projects.manifest import parse_manifest
from ai_rocm.projects.stamp import STAMP_FILE, read_stamp
from ai_rocm.solving.wheels import metadata_cache
from support.mini_apps import write
from support.paths import CHECKOUT

FORMATS = CHECKOUT / "tests" / "data" / "formats"


def test_a_lock_of_format_1_opens_whole(tmp_path):
    write_lock(tmp_path / "again.json", read_lock(FORMATS / "lock-1.json"))
    again = json.loads((tmp_path / "again.json").read_bytes())
    origins = [package.pop("origin", None) for package in again["packages"]]
    assert again == json.loads((FORMATS / "lock-1.json").read_bytes())
    assert [len(origin["recorded_by"]) for origin in origins if origin] == [5]


def test_a_receipt_of_format_1_opens_whole_and_a_newer_one_is_refused(tmp_path, cli):
    receipt_path(tmp_path).parent.mkdir(parents=True)
    shutil.copy(FORMATS / "receipt-1.json", receipt_path(tmp_path))
    stored = json.loads(receipt_path(tmp_path).read_bytes())
    write_receipt(tmp_path, read_receipt(tmp_path))
    assert json.loads(receipt_path(tmp_path).read_bytes()).items() >= stored.items()
    receipt_path(tmp_path).write_text(json.dumps({**stored, "format": 2}))
    with pytest.raises(NewerFormat):
        read_receipt(tmp_path)
    assert "Update ai-rocm" in cli("repair", "--prefix", tmp_path).stderr


def put_sample(name, path, *, newer=False):
    text = (FORMATS / name).read_text()
    write(path.parent, {path.name: text.replace('"format": 1', '"format": 2') if newer else text})
    return text


def test_a_journal_of_format_1_is_carried_out_and_a_newer_one_moves_nothing(tmp_path):
    environment = Environment(tmp_path, "3.12")
    write(tmp_path, {"old.txt": ""})
    write(environment.stage, {".phase-out": "", ".old/empty": "", "new.txt": "", "etc/ai-rocm/lock.json": ""})
    put_sample("journal-1.json", environment.journal_path, newer=True)
    with pytest.raises(NewerFormat):
        journal.resume(environment)
    assert [path.name for path in tmp_path.glob("*.txt")] == ["old.txt"]
    put_sample("journal-1.json", environment.journal_path)
    journal.resume(environment)
    assert [path.name for path in tmp_path.glob("*.txt")] == ["new.txt"] and lock_in(tmp_path).exists()


def test_a_projects_stamp_of_format_1_opens_whole_and_a_newer_one_is_refused(tmp_path):
    text = put_sample("project-stamp-1.json", state_dir(tmp_path) / STAMP_FILE)
    assert read_stamp(tmp_path).to_bytes().decode() == text
    put_sample("project-stamp-1.json", state_dir(tmp_path) / STAMP_FILE, newer=True)
    with pytest.raises(NewerFormat):
        read_stamp(tmp_path)


def test_a_manifest_of_format_1_opens_whole_and_a_newer_one_is_refused(tmp_path):
    text = (FORMATS / "project-manifest-1.toml").read_text()
    found = parse_manifest(text, tmp_path)
    variants, conda = (
        (("win-64", "rocm"), ("linux-64", "rocm")),
        {"win-64": ("ffmpeg", "git"), "linux-64": ("ffmpeg",)},
    )
    assert found.coverage == (variants, "10.0.0", ("gfx1100",), ("llm",), conda, "2.35")
    assert (found.parts, list(found.variables)) == (("extra:plot", "group:dev"), ["MIOPEN_FIND_MODE"])
    with pytest.raises(NewerFormat):
        parse_manifest(text.replace("format = 1", "format = 2\nunheard-of = true"), tmp_path)


def test_a_newer_note_of_an_apps_update_is_refused_and_stays(tmp_path):
    put_sample("app-moves-1.json", state_dir(tmp_path) / APP_MOVES_FILE, newer=True)
    with pytest.raises(NewerFormat):
        settle(tmp_path, SILENT)
    assert (state_dir(tmp_path) / APP_MOVES_FILE).exists()


def test_a_memo_of_another_format_is_not_read(tmp_path, monkeypatch):
    metadata_cache.MetadataCache(tmp_path).put("key", ["learnt"])
    assert metadata_cache.MetadataCache(tmp_path).get("key") == ["learnt"]
    monkeypatch.setattr(metadata_cache, "FORMAT", metadata_cache.FORMAT + 1)
    assert metadata_cache.MetadataCache(tmp_path).get("key") is None


def test_a_lock_that_is_newer_than_format_2_is_refused():
    with pytest.raises(NewerFormat):
        parse_lock({**json.loads((FORMATS / "lock-2.json").read_bytes()), "format": 3}, "The lock")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("filename", "../../evil.conda"),
        ("filename", "C:evil.conda"),
        ("name", "--index-url"),
        ("version", "1.0\n--find-links x"),
        ("build", "../x"),
        ("sha256", "abc"),
        ("md5", "xyz"),
        ("noarch", "true"),
        ("size", "big"),
        pytest.param("size", 10**400, id="size-absurd"),
        ("depends", "python"),
    ],
)
def test_a_bad_entry_is_named_by_its_place_and_field(field, value):
    document = json.loads((FORMATS / "lock-1.json").read_bytes())
    document["packages"][0][field] = value
    with pytest.raises(BadInput, match=f'entry 1: "{field}"'):
        parse_lock(document, "The lock")


def test_a_password_in_a_given_lock_is_not_carried_on(tmp_path):
    (tmp_path / "lock.json").write_text(
        (FORMATS / "lock-1.json").read_text().replace("://", "://user:hunter2@")
    )
    assert read_any_lock(tmp_path / "lock.json") == read_lock(FORMATS / "lock-1.json")
