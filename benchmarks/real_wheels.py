"""The linux-64 CUDA lock from a server on loopback: real, compressed wheels, the nearest to AMD's."""

from __future__ import annotations

import hashlib
import shutil
import statistics
import subprocess
import sys
import time
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from toolbox import dev_cache

from ai_rocm.environment.model import is_interrupted
from ai_rocm.files import MIB
from ai_rocm.locks import catalog
from ai_rocm.locks.model import Lock, Package, write_lock
from ai_rocm.processes import uv_path
from ai_rocm.progress import human_size
from ai_rocm.store.store import Store, Stored
from benchmarks.bench import Bench, Command, Row, against, medians, ratio
from benchmarks.cpu_torch import first_tensor
from support.file_server import FileServer

RATE = 50_000_000  # bytes a second, for all connections together


class _Shelf:
    """The lock's files, fetched once and kept between runs, and a server that has them."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.shipped = catalog.compose("linux-64", "cuda")
        self.files = list(Store(dev_cache() / "benchmarks").fetch(self.shipped.files).values())
        self.server = FileServer({f"/{stored.path.name}": stored.path for stored in self.files})

    def served(self, files: Sequence[Stored]) -> list[Package]:
        url = self.server.url
        return [package._replace(source="url", url=f"{url}/{package.filename}") for package, _ in files]

    def _read_ahead(self) -> None:
        """A real server has a disk of its own. Ours would take turns with the contender at this one."""
        for stored in self.files:
            with stored.path.open("rb", buffering=0) as file:
                while file.read(MIB):
                    pass

    def lock_of(self, packages: Sequence[Package]) -> Path:
        path = self.bench.new("locks") / "lock.json"
        write_lock(path, Lock("linux-64", "cuda", tuple(packages)))
        return path

    def install(self, lock: Path, prefix: Path) -> Command:
        return self.bench.ours("--lock", lock, "--no-verify", "--prefix", prefix)

    def ours(self, *, tensor: bool = True, hashed: bool = True) -> float:
        self.bench.empty_our_cache()
        prefix = self.bench.new("env")
        packages = [
            package if hashed or package.manager == "conda" else package._replace(sha256=None)
            for package in self.served(self.files)
        ]
        commands = [self.install(self.lock_of(packages), prefix)]
        if tensor:
            commands.append(first_tensor(prefix))
        self._read_ahead()
        seconds = self.bench.seconds(*commands)
        self.bench.discard(prefix, self.bench.home / "cache")
        return seconds

    def uv(self) -> float:
        """It starts from a Python that exists; we also fetch and link one."""
        venv, cache = self.bench.new("env"), self.bench.new("uv")
        wheels = [package for package in self.served(self.files) if package.manager == "pip"]
        listing = self.bench.new("locks") / "requirements.txt"
        listing.write_text("".join(f"{w.name} @ {w.url} --hash=sha256:{w.sha256}\n" for w in wheels))
        create: Command = [uv_path(), "venv", "--python", self.bench.manager_python, venv]
        install: Command = [
            uv_path(),
            "pip",
            "install",
            "-p",
            venv,
            "--no-deps",
            "--require-hashes",
            "-r",
            listing,
        ]
        self._read_ahead()
        seconds = self.bench.seconds(create, install, first_tensor(venv), UV_CACHE_DIR=cache)
        self.bench.discard(venv, cache)
        return seconds

    def bare_download(self) -> float:
        folder = self.bench.new("downloads")
        addresses = [str(package.url) for package in self.served(self.files)]
        seconds = self.bench.seconds(
            ["curl", "-fsS", "--output-dir", folder, "--remote-name-all", *addresses]
        )
        self.bench.discard(folder)
        return seconds


def real_wheels(bench: Bench) -> Iterator[Row]:
    shelf = _Shelf(bench)
    size = human_size(sum(stored.path.stat().st_size for stored in shelf.files))
    with shelf.server:
        times = bench.in_turn({"ai-rocm": shelf.ours, "uv": shelf.uv})
        yield against(f"{size} of real wheels to first tensor, empty cache", times, "uv", 1.1)


def unhashed_wheels(bench: Bench) -> Iterator[Row]:
    """Many of AMD's wheels have no hash on record, and are looked through before they are sealed."""
    shelf = _Shelf(bench)
    with shelf.server:
        times = bench.in_turn({"unhashed": lambda: shelf.ours(hashed=False), "hashed": shelf.ours})
    yield Row(
        "The same wheels with no hash", f"{ratio(times, 'unhashed', 'hashed'):.2f} x ({medians(times)})"
    )


def slow_line(bench: Bench) -> Iterator[Row]:
    shelf = _Shelf(bench)
    shelf.server.total_rate = RATE
    with shelf.server:
        runs = {
            "ai-rocm": lambda: shelf.ours(tensor=False),
            "with tensor": shelf.ours,
            "curl": shelf.bare_download,
        }
        times = bench.in_turn(runs)
    yield against(
        f"Installing them at {RATE / 1e6:g} MB/s in all, against the bare download", times, "curl", 1.1
    )
    yield Row("The same to first tensor", f"{ratio(times, 'with tensor', 'curl'):.2f} x ({medians(times)})")


def _rebuilt(stored: Stored, folder: Path) -> Stored:
    """The same wheel under another hash, so that an install must replace every file of it."""
    path = Path(shutil.copy(stored.path, folder))
    with zipfile.ZipFile(path, "a") as wheel:
        wheel.comment = b"another build"
    content = path.read_bytes()
    return Stored(
        stored.package._replace(sha256=hashlib.sha256(content).hexdigest(), size=len(content)), path
    )


def _unusable_seconds(bench: Bench, install: Command, prefix: Path) -> float:
    """From the last look before the journal appears to the first after it has gone."""
    began = ended = time.perf_counter()
    seen = False
    with subprocess.Popen(
        install, env=bench.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as child:
        while child.poll() is None:
            now = time.perf_counter()
            if is_interrupted(prefix):
                seen, ended = True, 0.0
            elif not seen:
                began = now
            ended = ended or (0.0 if is_interrupted(prefix) else time.perf_counter())
            time.sleep(0.0002)
    if child.returncode or not seen:
        sys.exit("The change failed, or was over between two looks.")
    return ended - began


def changing_torch(bench: Bench) -> Iterator[Row]:
    shelf, prefix, folder = _Shelf(bench), bench.new("env"), bench.new("wheels")
    others = [_rebuilt(each, folder) if each.package.manager == "pip" else each for each in shelf.files]
    with shelf.server:
        old, new = (shelf.lock_of(shelf.served(files)) for files in (shelf.files, others))
        bench.seconds(shelf.install(old, prefix), first_tensor(prefix))
        size = human_size(sum(path.lstat().st_size for path in prefix.rglob("*")))
        installs = [[*shelf.install(lock, prefix), f"--find-links={folder}"] for lock in (new, old)]
        times = [_unusable_seconds(bench, installs[turn % 2], prefix) for turn in range(bench.rounds)]
    bench.seconds(first_tensor(prefix))
    found = statistics.median(times)
    yield Row(
        f"Replacing every wheel of a {size} environment: unusable",
        f"{found * 1000:.0f} ms",
        "under 1 s",
        found < 1,
    )
