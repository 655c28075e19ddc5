import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ai_rocm.bare_layout import MANAGER_FOLDER
from ai_rocm.environment.receipt import Receipt, write_receipt
from ai_rocm.environment.registry import remember
from ai_rocm.layout import home, lock_in, previous_lock_in, state_dir
from ai_rocm.locks.model import Lock, read_lock, write_lock
from ai_rocm.managers import managers_folder
from ai_rocm.progress import Progress
from ai_rocm.settings.miopen_files import miopen_paths
from ai_rocm.store import needs
from ai_rocm.store.pruning import prune
from ai_rocm.store.store import Store, seal
from support.paths import CHECKOUT
from support.store_kit import conda_archive, entry, noisy_wheel, served


def lock_of(*packages):
    return Lock("linux-64", "rocm", (entry(conda_archive("python")), *packages))


def put(path, content=b"12345"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


@pytest.fixture
def prefix(tmp_path):
    write_receipt(tmp_path / "env", Receipt("linux-64", "rocm", rocm="10.0.0"))
    remember(tmp_path / "env")
    return tmp_path / "env"


def test_prune_keeps_what_environments_rollbacks_and_the_manager_need(cli, server, prefix):
    now, before, tool, spare = (served(server, noisy_wheel(name), hashed=False) for name in "abcd")
    store, size = Store(), noisy_wheel("a").size
    store.fetch([now, before, tool, spare])
    write_lock(lock_in(prefix), lock_of(now))
    write_lock(previous_lock_in(prefix), lock_of(before))
    write_lock(lock_in(home() / MANAGER_FOLDER), lock_of(tool))
    put(store.cache.staging(spare, ".part"), b"123")
    put(store.root / "unpacked" / "conda" / "alone", b"1234567")
    os.link(put(store.root / "unpacked" / "uv" / "shared"), prefix / "installed")
    notes = put(store.root / "files" / "my notes" / "a.txt")

    sizes = {"needed": 3 * size, "unneeded": size, "partial": 3, "unpacked": 7, "shared": 5}
    assert cli("cache", "--json").ok().json["bytes"] == {**sizes, "prunable": size + 10}
    assert cli("cache", "prune", "--json").ok().json == {
        "freed_bytes": size + 10,
        "kept_bytes": 3 * size,
        "warnings": [],
    }
    assert store.missing([now, before, tool, spare]) == [spare]
    assert store.cache.with_seal(spare).sha256 == noisy_wheel("d").sha256
    assert (prefix / "installed").read_bytes() == notes.read_bytes() == b"12345"
    assert cli("cache", "--json").json["bytes"]["prunable"] == 0


def installed_at(prefix, *packages, name="lock.json"):
    write_receipt(prefix, Receipt("linux-64", "rocm"))
    remember(prefix)
    write_lock(state_dir(prefix) / name, seal(lock_of(*packages), Store().fetch(packages)))
    needs.note(prefix, Store().cache)
    return prefix


def test_prune_keeps_the_proven_locks_files_and_the_managers(cli, server, prefix):
    proven, tool = (served(server, noisy_wheel(name)) for name in "ab")
    installed_at(prefix, proven, name="proven-lock.json")
    Store().fetch([tool])
    write_lock(lock_in(managers_folder() / "tools-0"), lock_of(tool))
    cli("cache", "prune").ok()
    assert Store().missing([proven, tool]) == []


@pytest.mark.parametrize("left_behind", [None, "disk", "disk/envs/far"])
def test_prune_keeps_what_an_unplugged_disk_needs_until_told_to_forget_it(cli, server, tmp_path, left_behind):
    far, spare = (served(server, noisy_wheel(name), hashed=False) for name in "ab")
    prefix = installed_at(tmp_path / "disk" / "envs" / "far", far)
    Store().fetch([spare])
    (tmp_path / "disk").rename(tmp_path / "unplugged")
    if left_behind:
        (tmp_path / left_behind).mkdir(parents=True)
    (warning,) = cli("cache", "prune", "--json").ok().json["warnings"]
    assert (warning["code"], str(prefix) in warning["message"]) == ("environment-away", True)
    assert Store().missing([far, spare]) == [spare]
    cli("cache", "prune", "--forget-missing").ok()
    assert Store().missing([far]) == [far]


def test_an_empty_mount_point_is_an_unplugged_disk(cli, server, tmp_path, monkeypatch):
    far = served(server, noisy_wheel())
    with monkeypatch.context() as plugged:
        plugged.setattr(os.path, "ismount", lambda path: path == tmp_path / "disk")
        shutil.rmtree(installed_at(tmp_path / "disk" / "far", far))
    cli("cache", "prune").ok()
    assert Store().missing([far]) == []


def test_a_list_of_format_1_is_read_and_a_newer_one_keeps_everything(tmp_path):
    shutil.rmtree(installed_at(tmp_path / "disk" / "far").parent)
    (path,) = Store().root.glob("needs/*.json")
    sample = (CHECKOUT / "tests/data/formats/store-needs-1.json").read_text()
    path.write_text(sample)
    assert needs.needs(Store().cache).files == {"files/1c1122e3e0a1809d6101/demo-1.0-py3-none-any.whl"}
    path.write_text(sample.replace('"format": 1', '"format": 2'))
    assert not needs.needs(Store().cache).complete


def test_a_deleted_environment_needs_nothing(cli, server, tmp_path):
    gone = served(server, noisy_wheel())
    shutil.rmtree(installed_at(tmp_path / "envs" / "gone", gone))
    assert cli("cache", "prune", "--json").ok().json["warnings"] == []
    assert Store().missing([gone]) == [gone]


def test_every_download_stays_for_an_absent_environment_that_left_no_list(cli, server, tmp_path):
    remember(tmp_path / "disk" / "from-an-earlier-release")
    package = served(server, noisy_wheel())
    Store().fetch([package])
    assert "every download stays" in cli("cache", "prune").ok().stderr
    assert Store().missing([package]) == []


def test_unseal_frees_a_file_from_the_cache_and_every_lock_but_keeps_recorded_hashes(cli, server, tmp_path):
    sealed, recorded = served(server, noisy_wheel("a"), hashed=False), served(server, noisy_wheel("b"))
    names = ("lock.json", "previous-lock.json", "proven-lock.json")
    for name in names:
        prefix = installed_at(tmp_path / "env", sealed, recorded, name=name)
    assert cli("cache", "unseal", sealed.filename, "--json").ok().json["environments"] == [str(prefix)]
    assert cli("cache", "unseal", recorded.filename).status == 2
    assert {read_lock(state_dir(prefix) / name) for name in names} == {lock_of(sealed, recorded)}
    rebuilt = noisy_wheel("a", seed=1)
    served(server, rebuilt)
    assert Store().fetch([sealed])[sealed.filename].package.sha256 == rebuilt.sha256


def test_prune_deletes_nothing_while_a_lock_cannot_be_read(cli, server, prefix):
    package = served(server, noisy_wheel())
    Store().fetch([package])
    put(lock_in(prefix), b"{")
    result = cli("cache", "prune")
    assert result.status == 1 and "ai-rocm repair" in result.stderr
    assert Store().missing([package]) == []


def test_prune_waits_for_a_run_that_is_using_the_cache(server):
    store, package, waiting = Store(), served(server, noisy_wheel()), threading.Event()

    class Watcher(Progress):
        def note(self, text):
            waiting.set()

    pruner = threading.Thread(target=prune, args=(store.cache, Watcher()), daemon=True)
    with store.in_use():
        pruner.start()
        assert waiting.wait(30)
        assert store.fetch([package])[package.filename].path.is_file()
    pruner.join(30)
    assert store.missing([package]) == [package]


def test_threads_of_one_run_do_not_say_that_they_wait_for_another():
    cache, said = Store().cache, []

    def use(_):
        with cache.in_use(lambda: said.append("waiting")):
            pass

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(use, range(100)))
    assert said == []


def test_a_killed_runs_claim_does_not_hold_prune_up(cli):
    claim = put(Store().root / "users" / "dead.lock", b"")
    cli("cache", "prune").ok()
    assert not claim.exists()


def test_clear_removes_miopens_files(cli, prefix):
    kernel = put(miopen_paths(prefix).kernel_cache / "gfx1100.ukdb")
    cli("cache", "clear", "--miopen", "--prefix", prefix).ok()
    assert not kernel.exists()
    assert cli("cache", "clear", "--miopen", "--prefix", prefix, "--json").json == {"cleared": None}


@pytest.mark.parametrize(
    "arguments", ["clear", "unseal", "unseal x.whl", "prune x.whl", "prune -n a", "wipe"]
)
def test_a_request_that_is_unclear_is_bad_input(cli, arguments):
    assert cli("cache", *arguments.split()).status == 2
