"""Real environments for the tests that need a torch that computes."""

import os
import sys

from support.paths import CHECKOUT, DEV_CACHE, TOOLBOX
from support.results import run

# Its cache is shared by every test that is not about downloading.
SHARED_HOME = DEV_CACHE / "home"
_installed = set()


def cpu_environment(stacks=()):
    """The shipped CPU lock, installed once and kept between runs. Tests must not change it."""
    prefix = DEV_CACHE / "environments" / "-".join(["cpu", *stacks])
    if prefix not in _installed:
        env = {**os.environ, "AI_ROCM_HOME": str(SHARED_HOME), "PYTHONPATH": str(CHECKOUT / "src")}
        env.pop("AI_ROCM_ENVS", None)
        env["MAMBA_EXE"] = str(TOOLBOX / "bin" / "micromamba")  # so that no conda is installed for it
        choice = ("--backend", "cpu", "--with", ",".join(stacks) or "none")
        run(
            sys.executable, "-m", "ai_rocm", "install", "--prefix", prefix, "--no-verify", *choice, env=env
        ).ok()
        _installed.add(prefix)
    return prefix
