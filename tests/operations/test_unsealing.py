import shutil

import pytest

from ai_rocm.layout import site_packages_in
from ai_rocm.locks.model import write_lock
from ai_rocm.store.store import Store
from support.file_server import FileServer
from support.small_locks import Shelf
from support.store_kit import served
from support.wheels import wheel


@pytest.mark.network
def test_after_unseal_an_environment_takes_the_file_that_replaced_its_own(cli, tool, tmp_path, monkeypatch):
    monkeypatch.setenv("MAMBA_EXE", tool("micromamba"))
    shelf, prefix = Shelf(tmp_path / "shelf"), tmp_path / "env"
    first, second = (wheel("demo", "1.0", files={"demo.py": text}) for text in ("first", "second"))
    places = ["--prefix", prefix, *shelf.options[1:]]
    with FileServer() as server:
        write_lock(tmp_path / "lock.json", shelf.lock(served(server, first, hashed=False)))
        cli("install", "--lock", tmp_path / "lock.json", "--no-verify", *places).ok()
        served(server, second)
        shutil.rmtree(Store().root)
        (site_packages_in(prefix) / "demo.py").unlink()
        assert f"ai-rocm cache unseal {first.filename}" in cli("repair", *places).stderr
        cli("cache", "unseal", first.filename).ok()
        cli("repair", *places).ok()
    assert (site_packages_in(prefix) / "demo.py").read_text() == "second"
