"""Miniature apps, git repositories and a package index, all in local folders."""

import os
import shutil

import pytest

from ai_rocm.solving.conda_libraries import loosened
from ai_rocm.solving.wheels.resolver import is_settled
from support.git_server import GIT
from support.results import run
from support.wheels import wheel

# A real build backend that needs no index. Like setuptools, it leaves its mess beside the sources.
_BACKEND = """
import os, pathlib, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    os.makedirs("build", exist_ok=True)
    pathlib.Path("{module}.egg-info").write_text("left over")
    filename, info = "{module}-{version}-{tag}.whl", "{module}-{version}.dist-info"
    with zipfile.ZipFile(os.path.join(folder, filename), "w") as wheel:
        wheel.write("{module}.py")
        wheel.writestr(info + "/METADATA", {metadata!r})
        wheel.writestr(info + "/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: {tag}\\n")
        wheel.writestr(info + "/RECORD", "{module}.py,,\\n" + "".join(
            f"{{info}}/{{name}},,\\n" for name in ("METADATA", "WHEEL", "RECORD")))
    return filename

def build_editable(folder, config_settings=None, metadata_directory=None):
    filename = build_wheel(folder)
    with zipfile.ZipFile(os.path.join(folder, filename)) as wheel:
        kept = {{name: wheel.read(name) for name in wheel.namelist() if "/" in name}}
    with zipfile.ZipFile(os.path.join(folder, filename), "w") as wheel:
        wheel.writestr("{module}.pth", "import sys; sys.path.append(%a)" % os.getcwd())
        for name, body in kept.items():
            wheel.writestr(name, body.replace(b"{module}.py,", b"{module}.pth,"))
    return filename
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


def project(name, version="1.0", *, requires=(), code="", tag="py3-none-any", build_requires=()):
    """The files of a project that can be built."""
    module = name.replace("-", "_")
    lines = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
    metadata = "\n".join([*lines, *(f"Requires-Dist: {text}" for text in requires), ""])
    return {
        "pyproject.toml": f"[build-system]\nrequires = {list(build_requires)}\n"
        'build-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": "".join(f"import {tool.replace('-', '_')}\n" for tool in build_requires)
        + _BACKEND.format(module=module, version=version, tag=tag, metadata=metadata),
        f"{module}.py": code,
    }


def commit(folder, files):
    """Makes the repository if need be. Returns the commit."""
    if GIT is None:
        pytest.skip("needs git")
    write(folder, files)
    git = (GIT, "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    for step in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "Change")):
        run(*git, *step).ok()
    return run(*git, "rev-parse", "HEAD").ok().stdout.strip()


def snapshot(folder):
    """Every file and folder, git's own included, with its date."""
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")
    }


class Index:
    """A PEP 503 index in a folder."""

    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)

    def use(self, monkeypatch):
        for name in ("PIP_FIND_LINKS", "PIP_EXTRA_INDEX_URL"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", self.root.as_uri())
        return self

    def _list(self, folder):
        files = sorted(path.name for path in folder.iterdir() if path.suffix != ".html")
        (folder / "index.html").write_text("".join(f'<a href="{name}">{name}</a>\n' for name in files))

    def wheel(self, name, version="1.0", **options):
        options.setdefault("files", {f"{name.replace('-', '_')}.py": f"version = {version!r}\n"})
        archive = wheel(name, version, **options)
        self._list(archive.write(self.root / name).parent)
        return archive

    def sdist(self, name, version="1.0", *, files=None, **options):
        stem = f"{name.replace('-', '_')}-{version}"
        write(self.root / "sources" / stem, files or project(name, version, **options))
        shutil.make_archive(str(self.root / name / stem), "gztar", self.root / "sources", stem)
        self._list(self.root / name)

    def stock(self, lock):
        """A small wheel for each library of the lock that the resolver may ask about."""
        for package in loosened(lock).managed_by("pip"):
            if not is_settled(package.name, package):
                self.wheel(package.name, package.version)
        return self
