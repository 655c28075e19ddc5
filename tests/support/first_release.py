"""The first release, out of this repository's history."""

import io
import subprocess
import tarfile
from pathlib import Path

COMMIT = "5ce813f"


def unpack_first_release(folder: Path) -> Path:
    """Returns its bootstrap.py."""
    packed = subprocess.run(["git", "archive", COMMIT], cwd=Path(__file__).parents[2], capture_output=True)
    assert packed.returncode == 0, f"This needs the whole history (git fetch --unshallow): {packed.stderr!r}"
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    return folder / "bootstrap.py"
