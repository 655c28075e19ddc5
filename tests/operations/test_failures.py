"""Whatever fails, the environment that worked is still there."""

import asyncio
import hashlib
import io
import os
import sys
import zipfile

import pytest

from ai_rocm.environment import journal
from ai_rocm.environment.model import Environment
from ai_rocm.errors import AiRocmError
from ai_rocm.layout import home, python_in, site_packages_in
from ai_rocm.locks.model import read_lock, write_lock
from ai_rocm.prefix.unpacked import Unpacked
from support.file_server import FileServer
from support.results import run

pytestmark = pytest.mark.network


def identities(prefix):
    return {path: path.lstat().st_ino for path in prefix.rglob("*")}


def altered(shelf, package, name, content):
    """The wheel with one more file, or with another content for one."""
    packed = io.BytesIO()
    with zipfile.ZipFile(shelf.folder / package.filename) as old, zipfile.ZipFile(packed, "w") as new:
        for member, body in ({each: old.read(each) for each in old.namelist()} | {name: content}).items():
            new.writestr(member, body)
    (shelf.folder / package.filename).write_bytes(packed.getvalue())
    return package._replace(sha256=hashlib.sha256(packed.getvalue()).hexdigest(), size=len(packed.getvalue()))


def test_a_wheel_that_cannot_be_installed_changes_nothing(shelf, prefix, install):
    install(shelf.wheel("torch"), shelf.conda("library")).ok()
    before = identities(prefix)
    unfit = {
        "not made for Python 3.12": shelf.wheel("tagged", tag="cp27-cp27m-win32"),
        "outside the package": altered(shelf, shelf.wheel("climbs"), "../up.txt", ""),
        "Wheel-Version is 2.0": altered(
            shelf, shelf.wheel("new"), "new-1.0.dist-info/WHEEL", "Wheel-Version: 2.0"
        ),
        "no place that wheels know": altered(shelf, shelf.wheel("odd"), "odd-1.0.data/attic/x", ""),
        "entry_points.txt": altered(
            shelf, shelf.wheel("cut"), "cut-1.0.dist-info/entry_points.txt", "[console"
        ),
        "do not hold the packages": shelf.wheel("misnamed")._replace(version="7.0"),
    }
    for complaint, package in unfit.items():
        said = install(shelf.wheel("torch", "2.0"), shelf.conda("library", "2.0"), package)
        assert (said.status, complaint in said.stderr) == (1, True), said.text
        assert identities(prefix) == before


def test_a_condarc_that_cannot_be_read_changes_nothing(shelf, prefix, install, user_home):
    install(shelf.wheel("torch"), shelf.conda("library")).ok()
    before = identities(prefix)
    (user_home / ".condarc").write_text("channels: [")
    assert ".condarc" in install(shelf.wheel("torch", "2.0"), shelf.conda("library", "2.0")).stderr
    assert identities(prefix) == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs a mount")
@pytest.mark.parametrize("mode", ["ro", "rw"])
def test_a_folder_that_cannot_be_moved_changes_nothing(shelf, prefix, sync_to, tmp_path, mode):
    """A read-only one is noticed beforehand. A mount that can be written fails only in the switch."""
    sync_to(shelf.wheel("first"), shelf.wheel("stuck"), shelf.wheel("zlast"))
    before = identities(prefix)
    write_lock(
        tmp_path / "new.json", shelf.lock(*(shelf.wheel(name, "2.0") for name in ("first", "stuck", "zlast")))
    )
    mounted = f'mount --bind "$0" "$0"; mount -o remount,bind,{mode} "$0"; exec "$@"'
    wrapper = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-ec",
        mounted,
        site_packages_in(prefix) / "stuck",
    ]
    command = [sys.executable, "-m", "ai_rocm", "install", "-p", prefix, "--lock", tmp_path / "new.json"]
    said = run(*wrapper, *command, "--no-verify", "--json", *shelf.options)
    assert said.json["error"]["code"] == {"ro": "no-permission", "rw": "change-undone"}[mode]
    assert identities(prefix) == before


def test_a_switch_that_fails_at_any_rename_is_undone(tmp_path, monkeypatch):
    environment, rename = Environment(tmp_path, "3.12"), os.rename
    moves = journal.Moves(("torch", "gone.txt"), ("torch", "new.txt"))
    for name in ("torch/old.py", "gone.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    before = identities(tmp_path)
    for failing in range(6):
        (environment.stage / "torch").mkdir(parents=True)
        (environment.stage / "new.txt").touch()
        turns = iter(range(99))

        def failing_once(source, target, failing=failing, turns=turns):
            if next(turns) == failing:
                raise OSError("the disk says no")
            rename(source, target)

        monkeypatch.setattr(os, "rename", failing_once)
        with pytest.raises(AiRocmError, match="as it was"):
            journal.switch(environment, moves)
        assert identities(tmp_path) == before


def test_a_first_install_that_fails_leaves_no_folder(shelf, prefix, install):
    assert install(shelf.wheel("bad")._replace(sha256="0" * 64)).status == 1
    assert not prefix.exists()


def test_an_edit_of_the_same_size_and_an_older_date_reaches_no_new_environment(
    shelf, prefix, sync_to, tmp_path
):
    packages = shelf.wheel("edited"), shelf.conda("edited-too")
    sync_to(*packages)
    places = ("lib/python3.12/site-packages/edited/__init__.py", "share/edited-too.txt")
    for place in places:
        with (prefix / place).open("r+") as file:
            file.write("#")
        os.utime(prefix / place, (1e9, 1e9))  # as `cp -p` leaves it
    sync_to(*packages, into=tmp_path / "next")
    assert [(tmp_path / "next" / place).read_text()[0] for place in places] == ["v", "1"]


def test_py_rattler_takes_what_we_unpacked_and_never_opens_the_archive(shelf, sync_to, tmp_path):
    """We write its cache's marker ourselves. This fails when a new py-rattler wants another."""
    package = shelf.conda("contract")
    sync_to(package)
    archive = next(home().glob(f"cache/files/*/{package.filename}"))
    archive.write_bytes(b"x" * package.size)
    sync_to(package, into=tmp_path / "next")
    unpacked = Unpacked(home() / "cache" / "unpacked").path(package)
    assert (tmp_path / "next" / "share" / "contract.txt").samefile(unpacked / "share" / "contract.txt")


def test_a_wheel_with_no_hash_is_inflated_only_to_install_it(shelf, prefix, sync_to, monkeypatch):
    monkeypatch.delattr(zipfile.ZipFile, "testzip")
    package = shelf.wheel("demo")
    with FileServer({f"/{package.filename}": shelf.folder / package.filename}) as server:
        sync_to(
            package._replace(sha256=None, source="url", url=f"{server.url}/{package.filename}"), offline=False
        )
    installed = read_lock(Environment.at(prefix).lock_path).managed_by("pip")
    assert [each.sha256 for each in installed] == [package.sha256]


def test_a_change_needs_only_the_files_that_change(shelf, prefix, sync_to):
    stays = shelf.wheel("stays")
    sync_to(stays)
    for copy in (shelf.folder / stays.filename, *home().glob(f"cache/files/*/{stays.filename}")):
        copy.unlink()
    sync_to(stays, shelf.wheel("comes"))
    run(python_in(prefix), "-Bc", "import stays, comes").ok()


def test_an_install_works_inside_a_running_event_loop(shelf, prefix, sync_to):
    async def notebook_cell():
        sync_to(shelf.conda("from-a-loop"))

    asyncio.run(notebook_cell())
    assert (prefix / "share" / "from-a-loop.txt").is_file()


@pytest.mark.skipif(os.name == "nt", reason="no such names there")
@pytest.mark.parametrize("name", ["o'brien", "back\\slash", "long" * 35])
def test_commands_work_under_odd_paths(shelf, sync_to, tmp_path, name):
    files = {
        "tool.py": "def main(): print('runs')",
        "tool-1.0.data/scripts/plain": "#!python\nprint('plain')",
    }
    sync_to(shelf.wheel("tool", files=files, scripts={"tool": "tool:main"}), into=tmp_path / name)
    assert [run(tmp_path / name / "bin" / each).ok().stdout for each in ("tool", "plain")] == [
        "runs\n",
        "plain\n",
    ]
    run(python_in(tmp_path / name), "-Bc", "import sysconfig; sysconfig.get_config_vars()").ok()


def test_what_gradio_writes_as_it_runs_does_not_outlast_a_removal(prefix, shelf, sync_to, cli):
    sync_to(shelf.wheel("gradio", files={"gradio/__init__.py": ""}))
    (Environment.at(prefix).site / "gradio" / "hash_seed.txt").write_text("seed")
    cli("remove", "-p", prefix, "--yes").ok()
    assert not prefix.exists()


def test_remove_keeps_the_users_files_in_our_own_folder(prefix, sync_to, cli):
    sync_to()
    notes = Environment.at(prefix).state_dir / "my-lock.json"
    notes.write_text("{}")
    answer = cli("remove", "-p", prefix, "--yes", "--json").ok().json
    assert answer["kept"] == [str(notes)]
    assert "python" in {change["name"] for change in answer["changes"]}
