"""A file with no recorded hash is sealed only if it would install. Real uv is the judge."""

import io
import os
import sys
import warnings
import zipfile

import pytest

from ai_rocm.errors import AiRocmError
from ai_rocm.prefix.unpacked import Unpacked
from ai_rocm.processes import run_uv, uv_environment
from ai_rocm.store.store import Store
from support.store_kit import served
from support.wheels import wheel

DEMO = wheel("demo", "1.0", files={"demo.py": "print()"}, scripts={"demo": "demo:main"})
INFO = "demo-1.0.dist-info"


def repacked(changes=(), *, added=(), rename=("", ""), start=b"", compression=zipfile.ZIP_DEFLATED):
    """`changes` maps a file of the .dist-info folder to its new content, or to None."""
    with zipfile.ZipFile(io.BytesIO(DEMO.data)) as original:
        members = {name: original.read(name) for name in original.namelist()}
    members |= {f"{INFO}/{name}": content for name, content in dict(changes).items()}
    packed = io.BytesIO(start)
    with warnings.catch_warnings(), zipfile.ZipFile(packed, "a", compression) as archive:
        warnings.simplefilter("ignore")
        for name, content in (*members.items(), *added):
            if content is not None:
                archive.writestr(name.replace(*rename), content)
    return packed.getvalue()


SOUND = {
    "repacked": repacked(),
    "with data": repacked(added=[("demo-1.0.data/data/share/x", "x"), ("empty/", "")]),
    "with a stale record": repacked({"RECORD": "demo.py,sha256=abc,1\r\n\r\n"}),
}
UNSOUND = {
    "a page before": b"<html>Scanned</html>" + DEMO.data,
    "a page before, counted in": repacked(start=b"<html>Scanned</html>"),
    "a page after": DEMO.data + b"<html>Scanned</html>",
    "twice over": DEMO.data * 2,
    "no WHEEL": repacked({"WHEEL": None}),
    "no RECORD": repacked({"RECORD": None}),
    "a later format": repacked({"WHEEL": "Wheel-Version: 2.0\nRoot-Is-Purelib: true\n"}),
    "a garbled RECORD": repacked({"RECORD": "demo.py,,big\n"}),
    "garbled commands": repacked({"entry_points.txt": "[console_scripts]\ndemo = ???\n"}),
    "another's folder": repacked(rename=(INFO, "other-1.0.dist-info")),
    "two folders": repacked(added=[("other-1.0.dist-info/WHEEL", "")]),
    "a file twice": repacked(added=[("demo.py", "other")]),
    "a file outside": repacked(added=[("../demo.py", "")]),
    "unknown data": repacked(added=[("demo-1.0.data/odd/x", "")]),
    "a header of another name": repacked().replace(b"demo.py", b"omed.py", 1),
    "a wrong checksum": repacked(compression=zipfile.ZIP_STORED).replace(b"print()", b"crash()"),
    "lzma": repacked(compression=zipfile.ZIP_LZMA),
}


@pytest.mark.parametrize("case", SOUND)
def test_what_is_sealed_uv_installs(server, tmp_path, case):
    package = served(server, DEMO._replace(data=SOUND[case]), hashed=False)
    path = Store().fetch([package])[package.filename].path
    options = ("--no-index", "--python", sys.executable, "--target", tmp_path / "site")
    run_uv(["pip", "install", *options, path], cache=tmp_path, env=uv_environment(os.environ)).checked("uv")
    assert (tmp_path / "site" / "demo.py").read_text() == "print()"


@pytest.mark.parametrize("is_installed", [False, True])
@pytest.mark.parametrize("case", UNSOUND)
def test_what_an_installer_may_refuse_is_not_sealed(server, tmp_path, case, is_installed):
    package = served(server, DEMO._replace(data=UNSOUND[case]), hashed=False)
    try_unpacking = Unpacked(tmp_path / "unpacked").try_ensure if is_installed else None
    with pytest.raises(AiRocmError, match="not a sound package"):
        Store().fetch([package], try_unpacking=try_unpacking)
    assert not list(tmp_path.glob("unpacked/*/*"))
    assert Store().fetch([served(server, DEMO, hashed=False)])[package.filename].package.sha256 == DEMO.sha256


def test_a_wheel_that_unpacks_is_sealed_and_not_inflated_again(server, tmp_path, monkeypatch):
    monkeypatch.delattr(zipfile.ZipFile, "testzip")
    package, unpacked = served(server, DEMO, hashed=False), Unpacked(tmp_path / "unpacked")
    sealed = Store().fetch([package], try_unpacking=unpacked.try_ensure)[package.filename].package
    assert Store().cache.with_seal(package).sha256 == DEMO.sha256
    assert unpacked.is_sound(sealed)
    assert (unpacked.path(sealed) / "demo.py").read_text() == "print()"


def test_a_sound_wheel_is_kept_where_there_is_no_room_to_unpack_it(server, tmp_path):
    (tmp_path / "unpacked").write_text("No folder can be made here.")
    package = served(server, DEMO, hashed=False)
    Store().fetch([package], try_unpacking=Unpacked(tmp_path / "unpacked").try_ensure)
    assert not Store().missing([package])
