import os

import pytest

from ai_rocm.errors import AiRocmError
from ai_rocm.machine.model import Gpu
from ai_rocm.machine.probe import platform_of, probe_linux
from support.machines import GIB, LinuxRoot

pytestmark = pytest.mark.skipif(os.name == "nt", reason="sysfs has colons and links in its paths")


@pytest.fixture
def root(tmp_path):
    return LinuxRoot(tmp_path)


def gpus(root):
    return probe_linux("linux-64", root.folder).gpus


def test_a_card_is_joined_to_its_kfd_node_and_other_devices_are_left_out(root):
    root.pci(1, "1002", "1478", kind="060400")
    root.pci(4, "1002", "ab30", kind="040300")
    root.pci(5, "1022", "17f0", kind="120000")
    root.card(0xC4, "150e", 110500, kind="038000", revision="c1", memory=GIB // 2)
    root.card(3, "744c", 110000, memory=24 * GIB)
    root.write(
        "usr/share/libdrm/amdgpu.ids", "744C,\tCC,\tAMD Radeon RX 7900 XT\n744C,\tC8,\tAMD Radeon RX 7900 XTX"
    )
    assert gpus(root) == (
        Gpu("AMD Radeon RX 7900 XTX", "1002", "744c", "c8", "6.14.0", 24 * GIB, "gfx1100", 3),
        Gpu("AMD Radeon 880M / 890M", "1002", "150e", "c1", "6.14.0", GIB // 2, "gfx1150", 0xC4),
    )


@pytest.mark.parametrize(
    ("version", "target"), [(90010, "gfx90a"), (110501, "gfx1151"), (120500, "gfx1250"), (0, None)]
)
def test_kfd_names_the_target_of_an_unknown_id(root, version, target):
    root.card(3, "7fff", version, kind="120000")
    assert [gpu.gfx for gpu in gpus(root)] == [target]


def test_the_partitions_of_one_card_are_one_card(root):
    root.card(3, "74a1", 90402)
    root.kfd(3, "74a1", 90402)
    assert len(gpus(root)) == 1


def test_kfd_alone_is_enough_and_its_nvidia_nodes_are_skipped(root):
    node = root.kfd(3, "740f", 90010)
    root.write(node / "mem_banks/0/properties", f"heap_type 1\nsize_in_bytes {64 * GIB}")
    root.node(simd_count=128, vendor_id=0x10DE, device_id=0x2684, location_id=9 << 8)
    assert gpus(root) == (Gpu("AMD Instinct MI210", "1002", "740f", None, "6.14.0", 64 * GIB, "gfx90a", 3),)


@pytest.mark.parametrize(
    ("vendor", "driver", "problem"),
    [
        ("1002", None, "driver-missing"),
        ("1002", "amdgpu", "kfd-missing"),
        ("1002", "vfio-pci", "reserved-for-vm"),
        ("10de", "nouveau", "driver-missing"),
        ("10de", "nvidia", None),
        ("8086", "i915", None),
    ],
)
def test_what_holds_a_card_decides_its_problem(root, vendor, driver, problem):
    root.pci(3, vendor, "744c", driver=driver)
    assert [gpu.problem for gpu in gpus(root)] == [problem]


def test_a_container_tells_which_of_the_hosts_cards_it_was_given(root):
    root.write(".dockerenv")
    root.card(3, "744c", 110000)
    root.pci(4, "1002", "7550", driver="amdgpu")
    root.kfd(4, "7550", 120001, passed_in=False)
    # The kernel refuses to show a barred node's properties.
    barred = root.card(5, "747e", 110001) / "properties"
    barred.unlink()
    barred.mkdir()
    root.pci(6, "10de", "2684", driver="nvidia")
    assert [gpu.problem for gpu in gpus(root)] == [None, *["not-passed-in"] * 3]


def test_a_closed_kfd_is_noticed(root, monkeypatch):
    root.card(3, "744c", 110000)
    (root.folder / "dev/kfd").chmod(0o000)
    if os.geteuid() == 0:
        # Nothing is closed to root.
        monkeypatch.setattr(os, "access", lambda path, _: bool(os.stat(path).st_mode & 0o600))
    assert [gpu.problem for gpu in gpus(root)] == ["kfd-no-access"]


def test_a_kernels_suffix_stays_out_of_the_machine_file(tmp_path):
    root = LinuxRoot(tmp_path, kernel="6.15.2-built-by-me")
    root.card(3, "744c", 110000)
    assert gpus(root)[0].driver == "6.15.2"


def test_a_system_with_no_sysfs_has_no_gpus(tmp_path):
    assert probe_linux("linux-aarch64", tmp_path) == ("linux-aarch64", (), False, ())


@pytest.mark.parametrize(
    ("uname", "platform"),
    [
        (("Linux", "x86_64"), "linux-64"),
        (("Linux", "aarch64"), "linux-aarch64"),
        (("Darwin", "arm64"), "osx-arm64"),
        (("Darwin", "x86_64", "root:xnu-11215/RELEASE_ARM64_T6000"), "osx-arm64"),
    ],
)
def test_platforms_are_recognised_even_under_rosetta(uname, platform):
    assert platform_of(*uname) == platform


def test_an_intel_mac_is_told_what_exists():
    with pytest.raises(AiRocmError, match="no locks for Darwin on x86_64"):
        platform_of("Darwin", "x86_64", "root:xnu-11215/RELEASE_X86_64")
