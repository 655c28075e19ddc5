import os
import sys

import pytest

from ai_rocm.runtime import backends
from ai_rocm.settings import masks
from support import mock_torch


@pytest.fixture(autouse=True)
def own_variables():
    """No mask or hub account of the developer's gets in, and no mask that a test applies gets out."""
    before = dict(os.environ)
    for name in (*masks.NAMES, "HF_TOKEN", "HF_TOKEN_PATH", "HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE"):
        os.environ.pop(name, None)
    yield
    for name in masks.NAMES:
        os.environ.pop(name, None)
    os.environ.update({name: value for name, value in before.items() if name in masks.NAMES or "HF_" in name})


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """`machine(build, cards)` puts a mock torch on the path; it is not yet imported."""

    def forget():
        backends.active.cache_clear()
        for name in ("torch", "torch_directml"):
            sys.modules.pop(name, None)

    def install(build, cards=(), **facts):
        forget()
        mock_torch.install(tmp_path, build, cards, **facts)
        monkeypatch.syspath_prepend(tmp_path)

    yield install
    forget()
