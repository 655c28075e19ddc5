"""Wherever the resolver opens an archive, damage gives an error that names it."""

import io
import tarfile
import zipfile

import pytest

from ai_rocm.errors import AiRocmError
from ai_rocm.solving.builds.builder import unpack
from ai_rocm.solving.wheels.metadata import read_metadata

MEMBER = "demo-1.0.dist-info/METADATA"


def zipped(*names):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, "Name: demo\n" * 50)
    return data.getvalue()


def with_bad_contents():
    """Its list of files is whole, so it opens."""
    data = bytearray(zipped(MEMBER))
    data[data.index(MEMBER.encode()) + len(MEMBER)] = 0xFF
    return data


def with_password():
    data = bytearray(zipped(MEMBER))
    data[data.index(b"PK\1\2") + 8] |= 1
    return data


def empty_tar():
    data = io.BytesIO()
    tarfile.open(fileobj=data, mode="w:gz").close()
    return data.getvalue()


DAMAGED = pytest.mark.parametrize("make", [with_bad_contents, with_password, zipped, empty_tar])


@DAMAGED
def test_sources_that_cannot_be_unpacked_are_named(make, tmp_path):
    (archive := tmp_path / "demo-1.0.zip").write_bytes(make())
    with pytest.raises(AiRocmError, match=r"Cannot unpack demo-1\.0\.zip"):
        unpack(archive, tmp_path / "sources")


@DAMAGED
def test_a_wheel_whose_metadata_cannot_be_read_is_named(make, tmp_path):
    (wheel := tmp_path / "demo-1.0-py3-none-any.whl").write_bytes(make())
    with pytest.raises(AiRocmError, match=r"Cannot read the dependencies of demo-1\.0"):
        read_metadata(None, wheel.as_uri(), wheel.name)
