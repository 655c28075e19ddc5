"""The receipt: what we put into an environment, and the facts of the machine that it is on."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from ai_rocm.environment.model import Environment
from ai_rocm.errors import BadInput
from ai_rocm.files import MIB, check_format, read_json, write_atomic, write_json
from ai_rocm.layout import state_dir

FORMAT = 1
# The first release stored wishes as flags, and the hooks that it left in environments still read them.
_FLAGS = {"--backend": "backend", "--gfx": "gfx", "--rocm": "rocm", "--with": "stacks"}
_KEEP_LOCK_FLAG = "--lock"


class Wishes(NamedTuple):
    """What the user asked for, where we would otherwise choose. A later bare `install` keeps them."""

    backend: str | None = None
    gfx: tuple[str, ...] = ()
    rocm: str | None = None
    stacks: tuple[str, ...] = ()  # ("none",) drops those of an earlier install
    keep_lock: bool = False  # the lock came from a file, a bundle, an app or a rollback

    def as_flags(self) -> list[str]:
        flags = [_KEEP_LOCK_FLAG] if self.keep_lock else []
        for flag, name in _FLAGS.items():
            if value := getattr(self, name):
                flags.append(f"{flag}={value if isinstance(value, str) else ','.join(value)}")
        return flags


NO_WISHES = Wishes()
KEEP_LOCK = Wishes(keep_lock=True)


class Receipt(NamedTuple):
    platform: str
    backend: str
    complete: bool = False  # False from a sync's first change to its last, and after a move
    rocm: str | None = None
    gfx: tuple[str, ...] = ()  # the main card's target first
    stacks: tuple[str, ...] = ()
    app: str | None = None
    prefix: str = ""  # the path that the packages embed
    home: str = ""
    manager: str = ""  # the Python that the launcher starts
    product: str = ""  # identifies the copy of ai-rocm inside
    conda: tuple[str, ...] = ()  # names of the packages that we own
    pip: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # what we wrote besides packages, relative to the prefix
    wishes: Wishes = NO_WISHES
    guard: bool = True
    card: str | None = None
    wsl: bool = False
    device_mask: str | None = None  # the HIP_VISIBLE_DEVICES that gives the chosen cards
    fingerprint: str | None = None  # of the hardware and driver that the mask was found on
    described: bool = False  # that hardware came from a machine file, so probing cannot confirm it
    verified: bool = False
    failed: bool = False  # the last check of this lock did
    rolling_back: bool = False  # a rollback has not ended, so the next one must not turn round
    conda_tool: str | None = None  # the conda, mamba or micromamba that was asked for its folders
    by_name: bool = False  # whether that tool finds the environment by its name


def receipt_path(prefix: Path) -> Path:
    return state_dir(prefix) / "receipt.json"


def _was_moved(receipt: Receipt, prefix: Path) -> bool:
    try:
        return bool(receipt.prefix) and not prefix.samefile(receipt.prefix)
    except OSError:
        return True


def _wrong(path: Path, name: str) -> BadInput:
    message = f'The receipt {path} has a wrong or missing "{name}"'
    return BadInput(message, hint="Run `ai-rocm repair` to write it anew.")


def _fields(record: type[Receipt | Wishes], document: dict[str, Any], path: Path) -> dict[str, Any]:
    """Each has the type of its default, or else is text. `Fields` would cost every activation an import."""
    fields: dict[str, Any] = {}
    for name in record._fields:
        default = record._field_defaults.get(name, "")
        if isinstance(default, Wishes):
            continue
        value = document.get(name, record._field_defaults.get(name))
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            value = tuple(value)
        if not isinstance(value, (str, type(None)) if default is None else type(default)):
            raise _wrong(path, name)
        fields[name] = value
    return fields


def _wishes_in(flags: object) -> dict[str, object]:
    if not isinstance(flags, list):
        return {}
    wishes: dict[str, object] = {}
    for text in flags:
        flag, _, value = str(text).partition("=")
        if flag == _KEEP_LOCK_FLAG:
            wishes["keep_lock"] = True
        elif name := _FLAGS.get(flag):
            wishes[name] = value.split(",") if name in ("gfx", "stacks") else value
    return wishes


def read_receipt(prefix: Path) -> Receipt | None:
    """None where the folder is not one of our environments."""
    path = receipt_path(prefix)
    if not path.is_file():
        return None
    document = read_json(path, "receipt", 8 * MIB)
    check_format(document, FORMAT, f"The receipt {path}")
    wishes = document.get("wishes") or _wishes_in(document.get("options"))
    if not isinstance(wishes, dict):
        raise _wrong(path, "wishes")
    receipt = Receipt(**_fields(Receipt, document, path), wishes=Wishes(**_fields(Wishes, wishes, path)))
    return receipt._replace(complete=False) if _was_moved(receipt, prefix) else receipt


def write_receipt(prefix: Path, receipt: Receipt) -> None:
    wishes = {"wishes": receipt.wishes._asdict(), "options": receipt.wishes.as_flags()}
    write_json(receipt_path(prefix), {"format": FORMAT, **receipt._asdict(), **wishes})


def amend_receipt(prefix: Path, /, **fields: Any) -> Receipt:
    """For one of our environments. Writes only if something differs."""
    receipt = read_receipt(prefix)
    assert receipt is not None
    amended = receipt._replace(**fields)
    if amended != receipt:
        write_receipt(prefix, amended)
    return amended


def record_proof(prefix: Path, *, passed: bool) -> None:
    """For one of our environments, after torch was checked in it. A lock that passed is kept for good."""
    environment = Environment.at(prefix)
    if passed and environment.lock_path.is_file():
        write_atomic(environment.proven_lock_path, environment.lock_path.read_bytes())
    amend_receipt(prefix, verified=passed, failed=not passed)
