import os
import sys

import pytest

from ai_rocm.store import page_cache


def hinted(path):
    with path.open("w+b", buffering=0) as file:
        page_cache.reserve(file, 5_000_000)
        file.write(b"begun")
        page_cache.write_out(file, 0, 5)
        page_cache.release(file, 0, 5)
    return path.read_bytes()


def test_reserved_room_does_not_lengthen_a_file(tmp_path):
    """A resumed download holds its journal against that length."""
    assert hinted(tmp_path / "file") == b"begun"
    state = (tmp_path / "file").stat()
    if sys.platform == "linux" and os.major(state.st_dev):
        assert state.st_blocks * 512 >= 5_000_000


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux gets hints.")
def test_a_python_without_ctypes_goes_without_hints(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ctypes", None)
    monkeypatch.setattr(page_cache, "_c_library", page_cache._c_library.__wrapped__)
    assert hinted(tmp_path / "file") == b"begun"
