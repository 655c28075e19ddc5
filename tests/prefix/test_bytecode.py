"""What is compiled while a wheel is unpacked, held against what Python then imports."""

import os
import subprocess
import sys

import pytest

from ai_rocm.environment.model import Environment
from ai_rocm.locks.model import Package
from ai_rocm.prefix import compile_imports
from ai_rocm.prefix.damage import damaged_packages
from ai_rocm.prefix.unpacked import Unpacked
from ai_rocm.prefix.wheel_layer import link_wheel
from support.wheels import wheel

OUR_TAG = f"cp3{sys.version_info.minor}-abi3-any"
INIT = '''\
"""import nothing, from a text."""
import os, torch.plain
from typing import TYPE_CHECKING
from . import (
    sibling,  # and a remark
)
from .deep.inner import VALUE

if TYPE_CHECKING:
    import torch.for_checkers
else:

    from torch import otherwise
try:
    import torch.optional
except ImportError:
    import torch.fallback
if __name__ == "__main__":
    import torch.script

def later():
    import torch.on_demand
'''
USED = ("plain", "sibling", "otherwise", "optional", "deep/__init__", "upward")
UNUSED = ("for_checkers", "fallback", "script", "on_demand", "never")
FILES = {
    **{f"torch/{name}.py": "" for name in (*USED, *UNUSED)},
    "torch/__init__.py": INIT,
    "torch/deep/inner.py": "from .. import upward\nVALUE = 1\n",
}


def unpacked(folder, files, tag=OUR_TAG):
    archive, cache = wheel("torch", "1.0", files=files, tag=tag), Unpacked(folder / "unpacked")
    package = Package("pip", "torch", "1.0", archive.filename, "url", archive.sha256)
    cache.unpack(package, archive.write(folder))
    assert cache.is_sound(package)
    return cache.path(package)


def compiled(tree):
    return {path.relative_to(tree): path.stat().st_mtime_ns for path in tree.rglob("*.pyc")}


def import_torch(tree):
    code = "import sys; sys.path += sys.argv[1:]; from torch import *; print(later.__code__.co_filename)"
    return subprocess.check_output([sys.executable, "-I", "-S", "-c", code, tree], text=True).strip()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_just_what_the_import_needs_is_compiled_and_python_uses_it(tmp_path, newline):
    files = {name: text.replace("\n", newline) for name, text in FILES.items()}
    ours, pythons = unpacked(tmp_path / "a", files), unpacked(tmp_path / "b", files, "cp27-none-any")
    before = compiled(ours)
    assert compiled(pythons) == {}
    import_torch(pythons)
    assert import_torch(ours) == str(ours / "torch" / "__init__.py")
    assert before.keys() == compiled(pythons).keys()
    assert compiled(ours) == before


def test_no_code_runs_and_a_broken_file_stops_nothing(tmp_path):
    start = f"open({str(tmp_path / 'ran')!r}, 'w')\nimport torch.fine, torch.broken\nfrom ... import beyond\n"
    tree = unpacked(tmp_path, {"torch/__init__.py": start, "torch/broken.py": "def (", "torch/fine.py": ""})
    assert {path.name.partition(".")[0] for path in compiled(tree)} == {"__init__", "fine"}
    assert not (tmp_path / "ran").exists()


def test_the_compiler_writes_nothing_once_nobody_waits_for_it(tmp_path):
    (tmp_path / "torch.py").write_text("")
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-I", compile_imports.__file__, tmp_path, "torch"]
    subprocess.run(command, stdout=writing, stderr=subprocess.DEVNULL)
    os.close(writing)
    assert compiled(tmp_path) == {}
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    assert len(compiled(tmp_path)) == 1


def test_repair_finds_bytecode_that_breaks_the_import_and_no_other(tmp_path):
    environment = Environment(tmp_path / "env", "3.12")
    package = Package("pip", "torch", "1.0", "torch.whl", "url")
    link_wheel(package, unpacked(tmp_path, FILES), environment, environment.python)
    gone, foreign, broken, *_ = sorted(environment.site.rglob("*.pyc"))
    gone.unlink()
    foreign.write_bytes(bytes(100))
    import_torch(environment.site)
    assert damaged_packages(environment.prefix) == {}
    broken.write_bytes(broken.read_bytes()[:16] + bytes(100))
    with pytest.raises(subprocess.CalledProcessError):
        import_torch(environment.site)
    assert damaged_packages(environment.prefix) == {("pip", "torch"): [broken]}
