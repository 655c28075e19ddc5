"""Small packages, and the lock entries for them."""

import io
import json
import random
import tarfile
from urllib.parse import quote

from ai_rocm.locks.model import Lock, Package
from ai_rocm.progress import Progress
from support.wheels import Archive, wheel


def noisy_wheel(name="demo", size=1000, seed=0):
    return wheel(name, "1.0", files={f"{name}.bin": random.Random(seed).randbytes(size)})


def conda_archive(name, version="1.0", paths=()):
    listing = [{"_path": path, "path_type": "hardlink"} for path in paths]
    members = {
        "info/index.json": {"name": name, "version": version, "build": "0"},
        "info/paths.json": {"paths_version": 1, "paths": listing},
    }
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2") as archive:
        for path, document in members.items():
            body, member = json.dumps(document).encode(), tarfile.TarInfo(path)
            member.size = len(body)
            archive.addfile(member, io.BytesIO(body))
    return Archive(name, version, f"{name}-{version}-0.tar.bz2", buffer.getvalue())


def entry(archive, source=None, *, hashed=True, **fields):
    if archive.filename.endswith(".bz2"):
        fields = {"channel": "main", "subdir": "noarch", "build": "0", **fields}
    recorded = (archive.sha256, archive.size) if hashed else (None, None)
    manager = "conda" if "subdir" in fields else "pip"
    source = source or {"conda": "conda", "pip": "index"}[manager]
    return Package(manager, archive.name, archive.version, archive.filename, source, *recorded, **fields)


def served(server, archive, **fields):
    """Puts the file on the server, and returns the entry that has its address."""
    server.files[f"/{archive.filename}"] = archive.data
    return entry(archive, "url", url=f"{server.url}/{quote(archive.filename)}", **fields)


def amd_entry(file, **fields):
    return entry(file, "amd", url=file.amd_url, **fields)


def amd_lock(index, platform, gfx, *others, hashed=True):
    packages = (*others, *(amd_entry(file, hashed=hashed) for file in index.files_for(platform, gfx)))
    return Lock(platform, "rocm", packages, index.releases[0].version, tuple(gfx))


class Notes(Progress):
    def __init__(self):
        self.notes = []

    def note(self, text):
        self.notes.append(text)
