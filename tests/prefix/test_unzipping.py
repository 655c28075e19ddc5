"""Our own reading of a wheel's members, held against zipfile's."""

import io
import random
import struct
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ai_rocm.prefix import unzipping

CONTENTS = {
    "empty": b"",
    "zeros": bytes(3_000_000),  # One block of input gives many of output.
    "noise": random.Random(0).randbytes(700_000),
    "deep/in/text.py": b"print('hello')\n" * 5000,
}


@pytest.fixture(params=["fastest", "zlib"], autouse=True, scope="module")
def library(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "zlib":
            patch.setattr(unzipping, "_HAS_ISAL", False)
        yield


def packed(contents, method=zipfile.ZIP_DEFLATED):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", method) as wheel:
        for name, content in contents.items():
            with wheel.open(name, "w", force_zip64=name == "noise") as member:
                member.write(content)
    return archive.getvalue()


def unpacked(data, folder):
    (folder / "a.whl").write_bytes(data)
    unzipping.Unzipper().unzip(folder / "a.whl", folder / "out", urgency=0)
    files = (path for path in (folder / "out").rglob("*") if path.is_file())
    return {path.relative_to(folder / "out").as_posix(): path.read_bytes() for path in files}


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED, zipfile.ZIP_BZIP2])
def test_every_file_comes_out_as_it_went_in(tmp_path, method):
    assert unpacked(packed(CONTENTS, method), tmp_path) == CONTENTS


@settings(max_examples=40)
@given(st.integers(40, 120), st.integers(1, 255))
def test_a_damaged_member_is_refused_or_right(tmp_path_factory, place, flip):
    contents = {"text.py": bytes(range(256)) * 50}
    data = bytearray(packed(contents))
    data[place] ^= flip
    try:
        assert unpacked(data, tmp_path_factory.mktemp("damaged")) == contents
    except zipfile.BadZipFile as error:
        assert "text.py" in str(error)


@pytest.mark.parametrize("name", ["../up", "/root", "a/../../up", "a\\..\\..\\up"])
def test_no_member_lands_outside(tmp_path, name):
    with pytest.raises(zipfile.BadZipFile, match="outside"):
        unpacked(packed({name: b"x"}), tmp_path)


def test_many_small_files_beside_large_ones_all_come_out(tmp_path):
    contents = {f"p/{number % 7}/{number}.py": b"%d" % number for number in range(2 * unzipping._BATCH + 1)}
    contents |= {f"lib{number}.so": bytes([number]) * 1_100_000 for number in range(5)}
    assert unpacked(packed(contents), tmp_path) == contents


def test_a_member_that_claims_more_room_than_it_fills_is_refused(tmp_path):
    data = bytearray(packed({"text.py": b"short"}))
    struct.pack_into("<I", data, data.index(b"PK\x01\x02") + 24, 50_000_000)
    with pytest.raises(zipfile.BadZipFile, match=r"text\.py in it has another size"):
        unpacked(data, tmp_path)
