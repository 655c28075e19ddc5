"""Wheels that we write ourselves. The same arguments give the same bytes."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterable, Mapping


def small_wheel(
    name: str, version: str, headers: Iterable[str], files: Mapping[str, str]
) -> tuple[str, bytes]:
    """Its file name and contents. The names in `files` may begin with {info}, the dist-info folder."""
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *headers, ""]
    info = f"{stem}.dist-info"
    members = {path.replace("{info}", info): text for path, text in files.items()}
    members[f"{info}/METADATA"] = "\n".join(metadata)
    members[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    members[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*members, f"{info}/RECORD"))
    contents = io.BytesIO()
    with zipfile.ZipFile(contents, "w") as wheel:
        for path, text in members.items():
            wheel.writestr(zipfile.ZipInfo(path), text)
    return f"{stem}-py3-none-any.whl", contents.getvalue()
