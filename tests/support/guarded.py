"""A small real environment under the guard, and a loopback index that offers other builds of torch."""

import functools
import os
import sys
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from ai_rocm.locks.model import Lock, Package
from support.wheels import wheel

OURS = "2.13.0+rocm10.0.0"
LOCKED = (wheel("torch", OURS), wheel("rocm-sdk-core", "10.0.0"), wheel("six", "1.0"))
OFFERED = (
    *(wheel("torch", version) for version in ("2.9.1", "2.13.0", "2.13.0+cu128", "2.16.0")),
    wheel("rocm-sdk-core", "0.1.0"),
    wheel("six", "1.0"),
    wheel("six", "2.0"),
    wheel("needs-any-torch", "1.0", requires=["torch"]),
    wheel("needs-old-torch", "1.0", requires=["torch==2.9.1"]),
)


def lock_of(*archives, conda=()):
    wheels = (Package("pip", a.name, a.version, a.filename, "index", a.sha256) for a in archives)
    return Lock("win-64" if os.name == "nt" else "linux-64", "rocm", (*conda, *wheels))


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def other_index(folder):
    for archive in OFFERED:
        archive.write(folder / archive.name)
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def plain_environment():
    """This process's variables, with none that steer pip or uv."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))}


def pip_command(prefix):
    """The test run's own pip, started by the environment's Python as if it were installed there."""
    import pip

    runner = os.path.join(os.path.dirname(pip.__file__), "__pip-runner__.py")
    return [prefix / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python"), runner]
