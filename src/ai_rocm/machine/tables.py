"""Reading the data files beside this module."""

from __future__ import annotations

import csv
from pathlib import Path


def read_rows(filename: str) -> list[list[str]]:
    """The rows below the comments and the header."""
    lines = Path(__file__).with_name(filename).read_text(encoding="utf-8-sig").splitlines()
    rows = csv.reader(line for line in lines if line.strip() and not line.startswith("#"))
    return [[cell.strip() for cell in row] for row in rows][1:]
