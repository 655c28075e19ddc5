"""Leading the launchers of release 0.1.0 to the current manager.

They start the Python in AI_ROCM_HOME/manager. That release's bootstrap.py puts its own code back there
whenever it finds other code, but it leaves a file that it does not know.
"""

from __future__ import annotations

from pathlib import Path

from ai_rocm.bare_layout import MANAGER_FOLDER
from ai_rocm.layout import home, site_packages_in
from ai_rocm.managers import WayIn

# Its bootstrap.py starts that Python in other ways, and so goes on running its own code.
_FORWARD = """\
import os, sys
if os.name == "nt" and sys.argv[0].lower().endswith("ai-rocm.exe") and os.path.isfile(command[0]):
    import signal, subprocess
    child = subprocess.Popen(command + sys.argv[1:])
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os._exit(child.wait())
if sys.argv[0] == "-c" and "from ai_rocm.cli.main import" in sys.orig_argv[-len(sys.argv)]:
    if os.path.isfile(command[0]):
        os.execv(command[0], command + sys.argv[1:])
"""


def _forwarding_path() -> Path:
    return site_packages_in(home() / MANAGER_FOLDER, "3.12") / "ai-rocm-forward.pth"


def lacks_forwarding() -> bool:
    return _forwarding_path().parent.is_dir() and not _forwarding_path().is_file()


def forward_to(way: WayIn) -> None:
    from ai_rocm.files import write_atomic

    if _forwarding_path().parent.is_dir():
        names = {"command": [str(way.python), *way.flags, "-c", way.code]}
        write_atomic(_forwarding_path(), f"import sys; exec({_FORWARD!a}, {names!a})\n")
