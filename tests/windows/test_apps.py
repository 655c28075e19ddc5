"""A miniature app under Wine, with Windows's Python, uv and CPU torch."""

import pytest

from support.mini_apps import project, snapshot, write
from support.windows_user import said

pytestmark = [pytest.mark.wine, pytest.mark.xdist_group("windows user")]
MAIN = """
import os, sys, brush, part, six, torch
print("result:", part.name, torch.ones(2).sum().item(), sys.argv[1:], os.path.basename(os.getcwd()))
sys.exit(7)
"""


def test_an_app_installs_and_starts_on_windows_and_its_folder_stays_as_it_was(user, first_run):
    part = {f"libs/part/{name}": text for name, text in project("part", code="name = 'built'").items()}
    lines = "torch==2.5.1+cu124\r\nxformers\r\nsix\r\n-e .\\libs\\part\r\n"
    app = write(
        user.checkout / "My App", {"main.py": MAIN, "brush.py": "", "requirements.txt": lines, **part}
    )
    before = snapshot(app)
    user.bootstrap('app install "My App" --backend cpu --no-verify --launch main.py').ok()
    result = user.bootstrap('app run my-app -- --size "a b"')
    assert (result.status, said(result, "result:")) == (7, ["built 2.0 ['--size', 'a b'] My App"]), (
        result.text
    )
    assert snapshot(app) == before
