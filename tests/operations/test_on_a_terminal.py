"""Bars, questions and Ctrl-C, as a user meets them."""

import random
import re
import sys

import pytest

from ai_rocm.environment.installed import installed_wheels
from ai_rocm.locks.model import write_lock
from support.file_server import FileServer
from support.small_locks import add_wheel

pytestmark = [pytest.mark.network, pytest.mark.skipif(sys.platform == "win32", reason="needs a pty")]


@pytest.fixture
def on_a_terminal(shelf, prefix, tmp_path):
    from support.terminal import Terminal

    def install(*packages):
        write_lock(tmp_path / "lock.json", shelf.lock(*packages))
        options = ("-p", prefix, "--lock", tmp_path / "lock.json", "--no-verify", *shelf.options[1:])
        return Terminal(sys.executable, "-m", "ai_rocm", "install", *options)

    return install


def test_replacing_the_users_version_needs_a_yes(shelf, prefix, sync_to, on_a_terminal):
    sync_to(shelf.wheel("timm"))
    add_wheel(prefix, shelf, shelf.wheel("timm", "9.0"))
    for answer, status, version in (("", 2, "9.0"), ("y", 0, "2.0")):
        with on_a_terminal(shelf.wheel("timm", "2.0")) as terminal:
            terminal.wait_for("[y/N]")
            assert "~ timm 9.0 (yours) -> 2.0" in terminal.screen
            terminal.type(answer)
            assert terminal.finish() == status
        assert installed_wheels(prefix)["timm"].version == version


def test_a_download_has_a_bar_and_ctrl_c_leaves_a_clean_screen(shelf, prefix, sync_to, on_a_terminal):
    sync_to(shelf.wheel("large"))
    newer = shelf.wheel("large", "2.0", {"large/noise.bin": random.Random(0).randbytes(6_000_000)})
    path = (shelf.folder / newer.filename).rename(shelf.folder.parent / "served")
    with FileServer({f"/{newer.filename}": path}, budget=3_000_000, stall=True) as server:
        served = newer._replace(source="url", url=f"{server.url}/{newer.filename}")
        with on_a_terminal(served) as terminal:
            terminal.wait_for("━ 2.")  # The last read is still waiting for its bytes.
            assert re.search(r"large-2\.0\S* +━.* 2\.\d/6\.0 MB", terminal.screen)
            terminal.press_ctrl_c()
            assert terminal.finish() == 130
        assert terminal.screen.endswith("Interrupted. Run the same command again to carry on.")
        assert "━" not in terminal.screen and not terminal.cursor_is_hidden
        assert installed_wheels(prefix)["large"].version == "1.0"

        server.budget = None
        with on_a_terminal(served) as terminal:
            assert terminal.finish() == 0
        assert "is ready" in terminal.screen and "━" not in terminal.screen
