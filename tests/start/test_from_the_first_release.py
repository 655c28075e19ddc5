"""Installing with release 0.1.0, from this repository's history, and then updating with this tree."""

import sys

import pytest

from ai_rocm.locks import catalog
from ai_rocm.locks.model import write_lock
from ai_rocm.version import __version__
from support.first_release import unpack_first_release
from support.small_locks import Shelf
from support.updating_user import UpdatingUser

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="drives bash")]


@pytest.fixture
def first_release(tmp_path):
    return unpack_first_release(tmp_path / "first")


def activated(user, prefix):
    """What the hooks set, the version of our package inside, and that of the locked wheel."""
    script = f"""
        eval "$("$MAMBA_EXE" shell hook --shell bash)"
        micromamba activate '{prefix}'
        echo "$MIOPEN_FIND_MODE"
        python -c 'import ai_rocm, demo; print(ai_rocm.__version__, demo.version)'
        micromamba deactivate
        echo "${{MIOPEN_FIND_MODE-gone}}"
    """
    result = user.bash(script).ok()
    assert (result.stderr, result.stdout.split()[3:]) == ("", ["gone"])
    return result.stdout.split()[:3]


def test_what_the_first_release_left_keeps_working_and_cannot_undo_the_update(tmp_path, first_release):
    user, shelf = UpdatingUser(tmp_path), Shelf(tmp_path / "shelf")
    user.stock(catalog.conda_lock("linux-64"))
    updated, untouched, bundled = (tmp_path / name for name in ("updated", "untouched", "bundled"))
    for version in ("1.0", "2.0"):
        lock = shelf.lock(shelf.wheel("demo", version))._replace(
            backend="rocm", rocm="10.0.0", gfx=("gfx1100",)
        )
        write_lock(tmp_path / f"{version}.json", lock)

    def install(bootstrap, prefix, version):
        options = ("--lock", tmp_path / f"{version}.json", "--prefix", prefix, "--find-links", shelf.folder)
        user.start(user.python, bootstrap, *options, "--no-verify").ok()

    def old(*arguments):
        return user.start(user.python, first_release, *arguments).ok()

    def launcher(prefix):
        return prefix / "bin" / "ai-rocm"

    for prefix in (updated, untouched):
        install(first_release, prefix, "1.0")
        old("config", "set", "MIOPEN_FIND_MODE", "3", "--prefix", prefix)
    old("bundle", "--lock", tmp_path / "1.0.json", "-o", tmp_path / "old.zip")
    old_launcher = launcher(untouched).read_bytes()
    assert user.version(launcher(untouched)) == "0.1.0"
    (user.own / "seed-0badcafe").mkdir()  # as a killed update of that release leaves

    install(user.checkout / "bootstrap.py", updated, "2.0")
    assert user.leftovers() == []
    assert activated(user, updated) == ["3", __version__, "2.0"]
    assert activated(user, untouched) == ["3", "0.1.0", "1.0"]
    assert (launcher(untouched).read_bytes(), user.version(launcher(untouched))) == (
        old_launcher,
        __version__,
    )
    program = "import os, sys; print(os.environ['MIOPEN_FIND_MODE'], sys.argv[1]); sys.exit(7)"
    ran = user.start(launcher(untouched), "run", "--prefix", untouched, "--", "python", "-c", program, "a b")
    assert (ran.status, ran.stdout) == (7, "3 a b\n")
    user.start(launcher(updated), "rollback", "--prefix", updated, "--no-verify").ok()
    assert activated(user, updated) == ["3", __version__, "1.0"]

    # The bundle's stamp differs, so it rewrites its release's manager, and the checkout then does so again.
    user.start(user.python, tmp_path / "old.zip", "--prefix", bundled, "--no-verify").ok()
    install(first_release, untouched, "2.0")
    assert activated(user, untouched) == ["3", "0.1.0", "2.0"]
    assert old("--version").stdout.split()[-1] == "0.1.0"
    assert user.start(bundled / "bin" / "python", "-c", "import demo").status == 0
    assert {user.version(launcher(prefix)) for prefix in (updated, untouched, bundled)} == {__version__}
    user.start(launcher(bundled), "repair", "--prefix", bundled, "--offline").ok()
