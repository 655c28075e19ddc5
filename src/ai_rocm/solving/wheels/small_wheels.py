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
    members = {
        **files,
        "{info}/METADATA": "\n".join(metadata),
        "{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    members["{info}/RECORD"] = "".join(f"{path},,\n" for path in (*members, "{info}/RECORD"))
    members["{info}/RECORD"] = members["{info}/RECORD"].replace("{info}", f"{stem}.dist-info")
    contents = io.BytesIO()
    with zipfile.ZipFile(contents, "w") as wheel:
        for path, text in members.items():
            wheel.writestr(zipfile.ZipInfo(path.replace("{info}", f"{stem}.dist-info")), text)
    return f"{stem}-py3-none-any.whl", contents.getvalue()
