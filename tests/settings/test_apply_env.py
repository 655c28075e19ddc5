import sys

import pytest

from support.hooked import rocm_prefix, save
from support.paths import CHECKOUT
from support.results import run

APPLY = """\
import json, os, sys, types, warnings
sys.prefix = sys.base_prefix = sys.argv[1]
cuda = types.SimpleNamespace(is_initialized=lambda: sys.argv[2] == "True")
sys.modules["torch"] = types.SimpleNamespace(cuda=cuda)
import ai_rocm
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    changes = [ai_rocm.apply_env(), ai_rocm.apply_env()]
print(json.dumps([*changes, dict(os.environ), [str(each.message) for each in caught]]))
"""


@pytest.mark.parametrize("started", [False, True])
def test_apply_env_works_once_and_warns_when_it_is_too_late(started, tmp_path, monkeypatch):
    """torch is a stand-in here: only a GPU can make the real one start HIP."""
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT / "src"))
    monkeypatch.setenv("HIP_PATH", "/sdk")
    prefix = rocm_prefix(tmp_path / "my env")
    save(prefix, profile="inference")
    first, second, environment, warned = run(sys.executable, "-c", APPLY, prefix, started).ok().json
    assert (first["HIP_PATH"], first["MIOPEN_FIND_MODE"], second) == (None, "2", {})
    assert "HIP_PATH" not in environment
    assert environment["MIOPEN_FIND_MODE"] == "2"
    assert environment["PATH"].startswith(str(prefix))
    assert ["already started HIP" in message for message in warned] == [True] * started
