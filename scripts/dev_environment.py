"""Make .venv, with the project and its development tools. Needs only Python and pip, not even venv."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        env = {**os.environ, "PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0", "PIP_ROOT_USER_ACTION": "ignore"}
        subprocess.run([*pip, "--target", scratch, "uv"], env=env, check=True)
        uv = [str(Path(scratch, "bin", "uv")), "--quiet", "--directory", str(CHECKOUT)]
        subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, ".venv"], check=True)
        subprocess.run([*uv, "pip", "install", "--python", ".venv", "-e", ".", "--group", "dev"], check=True)


if __name__ == "__main__":
    main()
