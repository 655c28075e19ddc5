"""Which ai-rocm a checkout or bundle holds, and whether it should take the current one's place."""

from __future__ import annotations

import os
import time
import zlib

from ai_rocm import manager_door
from ai_rocm.bare_layout import managers_folder
from ai_rocm.product_files import product_files, stamp_of
from ai_rocm.version import __version__


def _is_built_into_tools(name: str) -> bool:
    is_their_lock = name.startswith("_data/envs/locks/") and name.endswith("/tools.json")
    return is_their_lock or name.startswith("manager_door/")


def _numbers(text: str) -> list[int]:
    runs = "".join(sign if sign in "0123456789" else " " for sign in text).split()
    return [int(digits) for digits in runs]


class Edition:
    """Every start makes one, so its paths are text: see `bare_layout`."""

    def __init__(self, name: str, date: int, files: dict[str, str]) -> None:
        self.name = name  # of its copy among the managers
        self.date = date  # of its newest file
        self.files = files  # from each one's name in the package to where it is now
        self.copy = os.path.join(managers_folder(), name)
        self.tools = manager_door.tools_of(self.copy)

    @classmethod
    def of(cls, package: str) -> Edition:
        files = dict(sorted(product_files(with_data=True, package=package).items()))
        # The tools embed their own path.
        tools = zlib.crc32(os.fsencode(managers_folder()))
        for name in filter(_is_built_into_tools, files):
            with open(files[name], "rb") as file:
                tools = zlib.crc32(file.read(), tools)
        states = {name: os.stat(path) for name, path in files.items()}
        date = min(max(state.st_mtime_ns for state in states.values()), time.time_ns())
        return cls(f"{__version__}-{tools:08x}-{stamp_of(states)[:8]}", date, files)

    @property
    def pointer(self) -> str:
        return f"format {manager_door.FORMAT}\ncopy {self.name}\ndate {self.date}\n"

    def is_older_than(self, pointer: dict[str, str]) -> bool:
        """By version, and within one version by the date of the newest file."""
        if not pointer or pointer["copy"] == self.name:
            return False
        if _numbers(pointer.get("format", "")) > [manager_door.FORMAT]:
            return True
        current = _numbers(pointer["copy"].partition("-")[0]), _numbers(pointer.get("date", ""))
        return (_numbers(self.name.partition("-")[0]), [self.date]) < current
