import re
import socket

import pytest

from ai_rocm.settings.miopen_files import record_fault
from support.paths import CHECKOUT

pytestmark = pytest.mark.miopen

TEXTS = CHECKOUT / "tests" / "data" / "miopen"


def says_what_is_on_record(pc, result, name):
    """The text is kept as data for `doctor`. Delete a file to have it written anew."""
    text = result.stderr.replace(str(pc.home_inside), "/home/user").replace(
        f" {socket.gethostname()}:", " pc:"
    )
    text = re.sub(r"comgr-[0-9a-f-]+", "comgr-0", text)
    lines = dict.fromkeys(line.rstrip() for line in text.splitlines() if "Resource leak" not in line)
    path = TEXTS / f"{name}.log"
    if not path.exists():
        path.write_text("".join(f"{line}\n" for line in lines))
        pytest.fail(f"{path} is new: read it, then run this again")
    assert list(lines) == path.read_text().splitlines()


@pytest.mark.parametrize("operation", ["reduction", "lstm", "kth_value"])
def test_what_fails_with_no_cpp_library_works_once_activated(operation, pc):
    without = pc.miopen(operation, activated=False)
    assert "'type_traits' file not found" in without.stderr
    assert pc.miopen(operation, activated=True).ok().stdout == f"{operation} launched\n"
    says_what_is_on_record(pc, without, f"no-headers-{operation}")


def test_batch_norm_and_convolutions_work_once_activated(pc):
    """This release's batch norm is still OpenCL. Later ones write it in C++, with a reduction's headers."""
    assert pc.miopen("batch_norm", "convolution", activated=True).ok().stdout.count("launched") == 2


def test_a_real_cpp_library_is_the_one_that_counts(pc):
    source = (pc.home / "standard_headers.hip").read_text()
    whose = "#ifdef __GLIBCXX__\n#warning real\n#endif\n#ifdef AI_ROCM_TYPE_TRAITS\n#warning ours\n#endif\n"
    (pc.home / "which.hip").write_text(source + whose)
    for cpp_library, expected in ((True, "real"), (False, "ours")):
        program = ("hiprtc_compile.py", "libhiprtc.so.7", "which.hip", "-std=c++17")
        said = pc.python(*program, activated=True, cpp_library=cpp_library).ok().stdout
        assert re.findall(r"warning: (\w+)", said) == [expected]
    pc.miopen("reduction", activated=True, cpp_library=True).ok()


def test_all_that_it_keeps_goes_to_the_environments_own_folder(pc):
    before = set(pc.home.iterdir())
    pc.miopen("convolution", activated=True).ok()
    assert set(pc.home.iterdir()) - before == {pc.home / ".ai-rocm"}
    release = pc.file("7.2.4")
    for pattern in ("db/*.ufdb.txt", "cache/**/*.ukdb", "comgr/llvmcache-*"):
        assert any(release.glob(pattern)), pattern


def test_a_record_is_unsound_exactly_where_miopen_complains_of_it(pc):
    pc.miopen("convolution", activated=True).ok()
    database = pc.file("*.ufdb.txt")
    whole = database.read_bytes()
    signs = [sign.start() + after for sign in re.finditer(rb"[=:,;]", whole) for after in (0, 1)]
    verdicts = set()
    for length in [10, *signs[:12], len(whole) - 4, len(whole) - 1]:
        database.write_bytes(whole[:length])
        complains = "Error" in pc.miopen("convolution", activated=True).stderr
        assert complains == bool(record_fault(database.name, whole[:length])), whole[:length]
        verdicts.add(complains)
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("name", "pattern", "damage"),
    [
        ("cut-off-record", "*.ufdb.txt", lambda whole: whole[: whole.index(b":") + 1]),
        ("not-a-record", "*.ufdb.txt", lambda whole: whole[:10]),
        ("damaged-kernel-cache", "*.ukdb", lambda whole: b"damaged" * 1000),
    ],
)
def test_the_texts_for_a_damaged_database(name, pattern, damage, pc):
    pc.miopen("convolution", activated=False).ok()
    pc.file(pattern).write_bytes(damage(pc.file(pattern).read_bytes()))
    says_what_is_on_record(pc, pc.miopen("convolution", activated=False), name)


@pytest.mark.parametrize(
    ("name", "variables"),
    [
        ("bad-find-mode", {"MIOPEN_FIND_MODE": "FAST "}),
        ("empty-switch", {"MIOPEN_ENABLE_LOGGING": ""}),
        ("no-solver", {"MIOPEN_DEBUG_CONV_DIRECT": "0", "MIOPEN_DEBUG_CONV_GEMM": "0"}),
        ("bad-override", {"HSA_OVERRIDE_GFX_VERSION_1": "gfx1100"}),
    ],
)
def test_a_leftover_that_stops_it_is_gone_once_activated(name, variables, pc):
    result = pc.miopen("convolution", activated=False, **variables)
    assert result.status != 0
    pc.miopen("convolution", activated=True, **variables).ok()
    says_what_is_on_record(pc, result, name)
