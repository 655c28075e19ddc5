"""What an environment gets from us besides packages: the hooks and the launcher."""

from __future__ import annotations

from pathlib import Path

from ai_rocm.files import delete_file, write_atomic
from ai_rocm.layout import shipped
from ai_rocm.prefix.launcher import launcher, launcher_path


def _hooks(prefix: Path) -> dict[Path, bytes]:
    return {
        prefix / "etc" / "conda" / folder / hook.name: hook.read_bytes()
        for folder in ("activate.d", "deactivate.d")
        for hook in sorted(shipped(folder).glob("ai-rocm.*"))
    }


def _differs(path: Path, content: bytes) -> bool:
    return not path.is_file() or path.read_bytes() != content


def stale_files(prefix: Path) -> list[Path]:
    """Hooks that are missing or changed, and a missing launcher."""
    stale = [path for path, content in _hooks(prefix).items() if _differs(path, content)]
    return stale if launcher_path(prefix).is_file() else [*stale, launcher_path(prefix)]


def write_integration(prefix: Path) -> tuple[str, ...]:
    """Returns the files, relative to the prefix."""
    program = launcher_path(prefix)
    contents = {**_hooks(prefix), program: launcher()}
    for path, content in contents.items():
        if _differs(path, content):
            if path == program:  # It may be what started us, and Windows replaces no running program.
                delete_file(program, prefix)
            write_atomic(path, content, executable=path == program)
    return tuple(path.relative_to(prefix).as_posix() for path in contents)
