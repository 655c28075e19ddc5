import contextlib
import os

import pytest

from ai_rocm.store import download, network, partial
from support.file_server import FileServer


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """None of this machine's own settings, and a dead end wherever a test names no server."""
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "NETRC", "VIRTUAL_ENV")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1:9/simple")
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", "http://127.0.0.1:9/conda")
    monkeypatch.setattr(network, "PAUSES", (0, 0, 0))


@pytest.fixture
def small_pieces(monkeypatch):
    """And no connection is fast enough to stay alone, as on most users' lines."""
    monkeypatch.setattr(partial, "PIECE", 20_000)
    monkeypatch.setattr(download, "_AMPLE", float("inf"))
    monkeypatch.setattr(download, "_LEEWAY", -1.0)


@pytest.fixture
def running():
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def server(running):
    return running(FileServer())
