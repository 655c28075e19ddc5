"""Reading files as people really save them, and writing files so that nothing is lost."""

from __future__ import annotations

import codecs
import contextlib
import json
import os
import stat
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from ai_rocm.errors import AiRocmError, BadInput, NewerFormat
from ai_rocm.layout import WINDOWS, trash

T = TypeVar("T")

MIB = 1024 * 1024
# Access denied, sharing and lock violation: how Windows says that a virus scanner has the file open.
_IN_USE = (5, 32, 33)
_JUNCTION = 0xA0000003


def decode_text(raw: bytes) -> str:
    """Text with plain line feeds, from UTF-8, UTF-16 (PowerShell's default) or Notepad's "ANSI"."""
    if raw.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in raw[:2]:
        encoding = "utf-16-be" if raw[0] == 0 else "utf-16-le"
    else:
        encoding = "utf-8-sig"
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError:
        text = raw.decode("mbcs" if WINDOWS else "cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").rstrip("\x1a")


def read_text(path: Path, what: str, limit: int = MIB) -> str:
    """The text of a user's file. `what` names its kind in errors; `limit` is in bytes."""
    try:
        with path.open("rb") as file:
            raw = file.read(limit + 1)
    except OSError as error:
        reason = "it is a folder" if path.is_dir() else error.strerror
        raise BadInput(f"Cannot read the {what} {path}: {reason}", hint="Check the path.") from None
    if len(raw) > limit:
        raise BadInput(
            f"The {what} {path} is larger than the limit of {limit / MIB:g} MiB",
            hint=f"Check that this is the {what} you meant.",
        )
    return decode_text(raw)


def parse_json(text: str, origin: str) -> dict[str, Any]:
    """The JSON object in `text`. `origin` starts the error, as in "The lock x.json"."""
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        line = text.split("\n")[error.lineno - 1]
        excerpt = line[max(0, error.colno - 40) : error.colno + 30].strip()
        raise BadInput(
            f"{origin} is not valid JSON" if text.strip() else f"{origin} is empty",
            evidence=[f"line {error.lineno}, column {error.colno}: {error.msg}", *filter(None, [excerpt])],
            hint="Correct that place in a text editor, or save the file anew.",
        ) from None
    except (RecursionError, ValueError):
        raise BadInput(f"{origin} is nested too deeply or holds an absurd number") from None
    if not isinstance(document, dict):
        raise BadInput(f"{origin} must hold one JSON object, in braces")
    return document


def read_json(path: Path, what: str, limit: int = MIB) -> dict[str, Any]:
    return parse_json(read_text(path, what, limit), f"The {what} {path}")


@contextlib.contextmanager
def hinting(hint: str) -> Iterator[None]:
    """Replaces the readers' advice, for a file that ai-rocm wrote and nobody should mend in an editor."""
    try:
        yield
    except BadInput as error:
        error.hint = hint
        raise


def check_format(document: Mapping[str, Any], newest: int, origin: str) -> int:
    """The document's format version, which must be one that this release can read."""
    version = str(document.get("format")).strip().removesuffix(".0")
    if not (version.isascii() and version.isdigit() and len(version) < 100) or int(version) < 1:
        raise BadInput(f'{origin} has no valid "format" number', hint="Check that ai-rocm wrote this file.")
    if int(version) > newest:
        raise NewerFormat(
            f"{origin} has format {version}, and this ai-rocm reads formats up to {newest}",
            hint="Update ai-rocm, then try again.",
        )
    return int(version)


def _may_be_in_use(error: OSError) -> bool:
    # `open` goes through the C library, which gives no code of Windows' own.
    from_open = WINDOWS and isinstance(error, PermissionError)
    return from_open or getattr(error, "winerror", None) in _IN_USE


def patiently(action: Callable[[], T], seconds: float = 30.0) -> T:
    """Run `action`, again and again while Windows says that its file is in use."""
    deadline = time.monotonic() + seconds
    pause = 0.05
    while True:
        try:
            return action()
        except OSError as error:
            if not _may_be_in_use(error):
                raise
            if time.monotonic() >= deadline:
                raise AiRocmError(
                    "A file is in use by another program, or you may not change it",
                    evidence=[str(error)],
                    hint="Close programs that use this environment (or wait for the virus scan), then retry.",
                ) from error
        time.sleep(pause)
        pause = min(pause * 2, 2.0)


def write_atomic(
    path: Path,
    content: str | bytes,
    *,
    executable: bool = False,
    durable: bool = False,
    private: bool = False,
) -> None:
    """Replace `path` in one step: a reader sees the old content or the new, never a part.

    `durable` is for what a user typed, which keeps its permissions and must outlive a power cut. It can wait
    seconds behind an install. A `private` file is closed to other users before anything is in it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with staged.open("xb") as file:
            with contextlib.suppress(PermissionError):  # Some disks have no permissions.
                if private:
                    staged.chmod(0o600)
                elif durable and not WINDOWS and path.exists():
                    staged.chmod(stat.S_IMODE(path.stat().st_mode))
            file.write(content.encode() if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if executable:
            staged.chmod(0o755)
        patiently(lambda: staged.replace(path))
    finally:
        staged.unlink(missing_ok=True)


def write_json(path: Path, document: object, *, durable: bool = False, private: bool = False) -> None:
    text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    write_atomic(path, text, durable=durable, private=private)


def long_path(path: str | Path) -> str:
    """A name that works beyond 260 characters, which Windows otherwise allows only by a system setting."""
    if not WINDOWS:
        return os.fspath(path)
    name = os.path.abspath(path)
    if name.startswith("\\\\?\\"):
        return name
    return f"\\\\?\\UNC{name[1:]}" if name.startswith("\\\\") else f"\\\\?\\{name}"


def is_link(path: str | Path) -> bool:
    """A symbolic link, or a junction, which Python takes for the folder itself."""
    try:
        state = os.lstat(long_path(path))
    except (FileNotFoundError, NotADirectoryError):
        return False
    return stat.S_ISLNK(state.st_mode) or getattr(state, "st_reparse_tag", 0) == _JUNCTION


def create_file(path: str, *, executable: bool) -> BinaryIO:
    """Its mode follows the user's umask, as a later chmod would not."""
    mode = 0o777 if executable else 0o666
    # With a buffer's size given, Python does not ask whether the file is a terminal.
    return open(path, "wb", buffering=8192, opener=lambda name, flags: os.open(name, flags, mode))


def link_or_copy(source: str, target: str) -> None:
    """A hard link where the disk allows one. `target` must not exist."""
    import shutil

    if is_link(source):
        # Windows lets few users make one, and no package has any there.
        with contextlib.suppress(OSError) if WINDOWS else contextlib.nullcontext():
            os.symlink(os.readlink(source), target)
        return
    try:
        os.link(source, target)
    except FileExistsError:
        raise
    except OSError:
        shutil.copy2(source, target)


def _moved_into(folder: Path, path: str) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        os.rename(path, folder / os.urandom(8).hex())
    except OSError:
        return False
    return True


def _unlink(path: str, trashes: tuple[Path, ...]) -> None:
    try:
        os.unlink(path)
    except FileNotFoundError:
        pass
    except PermissionError:
        if not WINDOWS:
            raise
        try:
            os.chmod(path, 0o666)
            os.unlink(path)
        except PermissionError:
            # A program or DLL that is running, by any of its hard links, can be moved but not deleted.
            if not any(_moved_into(folder, path) for folder in trashes):
                raise


def delete_file(path: Path, prefix: Path) -> None:
    """Delete a file of `prefix`, even a read-only or running one. A missing one is fine."""
    # Nothing that runs can move to another disk, and our home may be on one.
    patiently(lambda: _unlink(long_path(path), (trash(), trash(prefix))))


def empty_trash(folder: Path) -> None:
    """What is still running waits in our home's. Our own Python shares its DLLs with every environment."""
    for path in folder.glob("*"):
        with contextlib.suppress(OSError):
            _unlink(long_path(path), () if folder == trash() else (trash(),))
    with contextlib.suppress(OSError):
        folder.rmdir()


def remove_tree(folder: Path) -> None:
    """Delete a folder that we made, read-only and running files included. A missing one is fine."""
    import shutil  # Slow to import, and activation never needs it.

    root = long_path(folder)

    def insist(function: Callable[..., object], path: str, raised: tuple[Any, BaseException, Any]) -> None:
        if (
            function not in (os.unlink, os.rmdir)
            or path == root
            or not isinstance(raised[1], PermissionError)
        ):
            raise raised[1]
        protecting = path if WINDOWS else os.path.dirname(path)
        os.chmod(protecting, os.stat(protecting).st_mode | 0o200)
        if function is os.unlink:
            _unlink(path, (trash(),))
        else:
            os.rmdir(path)

    if os.path.exists(root):
        patiently(lambda: shutil.rmtree(root, onerror=insist))
