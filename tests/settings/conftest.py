import os

import pytest

from ai_rocm.settings.known_variables import variables


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    """The tests' results must not depend on a developer's own ROCm variables."""
    ours = ("MIOPEN_", "HIP_PATH", "_AI_ROCM_", "AI_ROCM_ACTIVE", "UV_CONSTRAINT", "PIP_CONSTRAINT")
    for name in list(os.environ):
        if name in variables() or name.startswith(ours):
            monkeypatch.delenv(name)
