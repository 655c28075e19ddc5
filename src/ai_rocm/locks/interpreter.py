"""The Python that a lock is for: which wheels it takes, and which requirements apply to it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import NamedTuple

from packaging import tags
from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from ai_rocm.environment.installed import normalize
from ai_rocm.layout import PYTHON_VERSION

GLIBC = "2.28"
MACOS = (14, 0)
OLDEST_PYTHON = "3.10"

# sys_platform, platform_system, platform_machine, and uv's name for the platform.
_SYSTEMS = {
    "win-64": ("win32", "Windows", "AMD64", "x86_64-pc-windows-msvc"),
    "linux-64": ("linux", "Linux", "x86_64", "x86_64-manylinux_{glibc}"),
    "linux-aarch64": ("linux", "Linux", "aarch64", "aarch64-manylinux_{glibc}"),
    "osx-arm64": ("darwin", "Darwin", "arm64", "aarch64-apple-darwin"),
}


MARKERS = {
    platform: f"sys_platform == '{sys_platform}' and platform_machine == '{machine}'"
    for platform, (sys_platform, _, machine, _) in _SYSTEMS.items()
}


class Interpreter(NamedTuple):
    platform: str
    portable: bool = False  # every CPython from the oldest that starts us, not only the environments' own
    glibc: str = GLIBC
    version: str = PYTHON_VERSION

    @property
    def python(self) -> str:
        return OLDEST_PYTHON if self.portable else self.version

    @property
    def uv_platform(self) -> str:
        return _SYSTEMS[self.platform][3].format(glibc=self.glibc.replace(".", "_"))

    def best_wheel(self, filenames: Iterable[str]) -> str | None:
        ranks = _tag_ranks(self)
        fitting = []
        for filename in filenames:
            try:
                _, _, build, its_tags = parse_wheel_filename(filename)
            except InvalidWheelFilename:
                continue
            fitting += [(-ranks[tag], build, filename) for tag in its_tags if tag in ranks]
        return max(fitting)[2] if fitting else None

    def applying(self, requirements: Iterable[str], extra: str = "") -> list[Requirement]:
        """Those that hold here, without their markers. With an extra, only what that extra adds.

        The results are cached, so callers must not change them.
        """
        found = (_applying(self, text, extra) for text in requirements)
        return [requirement for requirement in found if requirement]

    def depends(
        self,
        name: str,
        requires_dist: Callable[[str], Iterable[str]],
        replaced: Mapping[str, Requirement | None] | None = None,
        extra: str = "",
    ) -> tuple[str, ...]:
        """What a wheel needs here. `a[b]` comes with what `b` brings, so names alone give a closure.

        `replaced` holds a project's override, or None to leave it out.
        """
        found: set[str] = set()
        waiting = [(name, extra)]
        for project, its_extra in waiting:
            for asked in self.applying(requires_dist(project), its_extra):
                if (requirement := (replaced or {}).get(asked.name, asked)) is None:
                    continue
                if requirement.name != name:
                    found.add(str(requirement))
                extras = [(requirement.name, normalize(each)) for each in requirement.extras]
                waiting += [pair for pair in extras if pair not in waiting]
        return tuple(sorted(found))


@cache
def _facts(interpreter: Interpreter) -> dict[str, str]:
    sys_platform, system, machine, _ = _SYSTEMS[interpreter.platform]
    return {
        "implementation_name": "cpython",
        "implementation_version": f"{interpreter.python}.0",
        "os_name": "nt" if system == "Windows" else "posix",
        "platform_machine": machine,
        "platform_python_implementation": "CPython",
        "platform_release": "0",
        "platform_system": system,
        "platform_version": "",
        "python_full_version": f"{interpreter.python}.0",
        "python_version": interpreter.python,
        "sys_platform": sys_platform,
    }


@cache
def _parsed(text: str) -> tuple[Requirement, Marker | None]:
    """Kept, since a project's platforms and backends read the same thousands of lines."""
    requirement = Requirement(text)
    marker, requirement.marker, requirement.name = requirement.marker, None, normalize(requirement.name)
    return requirement, marker


@cache
def _applying(interpreter: Interpreter, text: str, extra: str) -> Requirement | None:
    requirement, marker = _parsed(text)
    if marker is None:
        return None if extra else requirement
    if extra and _applying(interpreter, text, ""):
        return None
    return requirement if marker.evaluate({**_facts(interpreter), "extra": extra}) else None


def _platform_tags(interpreter: Interpreter) -> list[str]:
    _, system, machine, _ = _SYSTEMS[interpreter.platform]
    if system == "Windows":
        return ["win_amd64"]
    if system == "Darwin":
        return list(tags.mac_platforms(MACOS, machine))
    newest = int(interpreter.glibc.partition(".")[2])
    names = [f"manylinux_2_{minor}" for minor in range(newest, 4, -1)]
    return [f"{name}_{machine}" for name in (*names, "manylinux2014", "manylinux2010", "manylinux1", "linux")]


@cache
def _tag_ranks(interpreter: Interpreter) -> dict[tags.Tag, int]:
    version = tuple(map(int, interpreter.python.split(".")))
    short, platforms = f"cp{version[0]}{version[1]}", _platform_tags(interpreter)
    ordered = [
        *tags.cpython_tags(version, [short], platforms),
        *tags.compatible_tags(version, short, platforms),
    ]
    if interpreter.portable:
        ordered = [tag for tag in ordered if tag.abi == "abi3" or tag.interpreter.startswith("py")]
    return {tag: rank for rank, tag in enumerate(ordered)}
