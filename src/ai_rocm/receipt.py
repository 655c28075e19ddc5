"""The receipt: what we put into an environment, and the facts of the machine that it is on."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from ai_rocm.errors import BadInput
from ai_rocm.files import MIB, check_format, read_json, write_json
from ai_rocm.layout import state_dir

FORMAT = 1
# The options of an environment that came from a lock file, a bundle, an app or a rollback.
KEEP_LOCK = ("--lock",)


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
    options: tuple[str, ...] = ()  # the user's overrides, which a later bare `install` keeps
    guard: bool = True
    card: str | None = None
    wsl: bool = False
    device_mask: str | None = None  # the HIP_VISIBLE_DEVICES that gives the chosen cards
    fingerprint: str | None = None  # of the hardware and driver that the mask was found on
    described: bool = False  # that hardware came from a machine file, so probing cannot confirm it
    verified: bool = False
    conda_tool: str | None = None  # the conda, mamba or micromamba that was asked for its folders
    by_name: bool = False  # whether that tool finds the environment by its name


def receipt_path(prefix: Path) -> Path:
    return state_dir(prefix) / "receipt.json"


def _was_moved(receipt: Receipt, prefix: Path) -> bool:
    try:
        return bool(receipt.prefix) and not prefix.samefile(receipt.prefix)
    except OSError:
        return True


def read_receipt(prefix: Path) -> Receipt | None:
    """None where the folder is not one of our environments."""
    path = receipt_path(prefix)
    if not path.is_file():
        return None
    document = read_json(path, "receipt", 8 * MIB)
    check_format(document, FORMAT, f"The receipt {path}")
    fields: dict[str, Any] = {}
    for name in Receipt._fields:
        default = Receipt._field_defaults.get(name, "")
        value = document.get(name, Receipt._field_defaults.get(name))
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            value = tuple(value)
        if not isinstance(value, (str, type(None)) if default is None else type(default)):
            raise BadInput(
                f'The receipt {path} has a wrong or missing "{name}"',
                hint="Run `ai-rocm repair` to write it anew.",
            )
        fields[name] = value
    receipt = Receipt(**fields)
    return receipt._replace(complete=False) if _was_moved(receipt, prefix) else receipt


def write_receipt(prefix: Path, receipt: Receipt) -> None:
    write_json(receipt_path(prefix), {"format": FORMAT, **receipt._asdict()})


def amend_receipt(prefix: Path, **fields: Any) -> Receipt:
    """For one of our environments. Writes only if something differs."""
    receipt = read_receipt(prefix)
    assert receipt is not None
    amended = receipt._replace(**fields)
    if amended != receipt:
        write_receipt(prefix, amended)
    return amended
