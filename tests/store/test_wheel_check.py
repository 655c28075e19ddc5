import pytest

from ai_rocm.errors import AiRocmError
from ai_rocm.locks.model import Lock
from ai_rocm.store.store import Stored
from ai_rocm.store.wheel_check import check_requirements
from support.amd_index import AmdIndex
from support.store_kit import amd_lock, conda_archive, entry
from support.wheels import sdist, wheel


@pytest.fixture
def gaps(tmp_path):
    def check(lock, archives):
        paths = {archive.filename: archive.write(tmp_path) for archive in archives}
        try:
            check_requirements(lock, {p.filename: Stored(p, paths[p.filename]) for p in lock.packages})
        except AiRocmError as error:
            return error
        return None

    return check


@pytest.fixture
def amd():
    return AmdIndex(["10.0.0", "7.2.1"], ["gfx1100"], third_party=False)


def archives(index):
    return [file.archive for file in index.files]


def small_lock(*packages, platform="win-64"):
    return Lock(platform, "rocm", packages, "10.0.0", ("gfx1100",))


@pytest.mark.parametrize("platform", ["win-64", "linux-64"])
def test_a_lock_that_agrees_with_amds_files_passes(amd, gaps, platform):
    assert gaps(amd_lock(amd, platform, ["gfx1100"]), archives(amd)) is None


def test_every_gap_is_named_with_the_command_that_relocks(amd, gaps):
    amd.set_requires(amd.file("torch", "win-64", "10.0.0"), ["Rocm_SDK_New>=1", "torchvision<0.1"])
    error = gaps(amd_lock(amd, "win-64", ["gfx1100"]), archives(amd))
    assert error.evidence == (
        "torch needs rocm-sdk-new>=1, and the lock has none",
        "torch needs torchvision<0.1, and the lock has torchvision 0.28.0+rocm10.0.0",
    )
    assert "ai-rocm lock --discover --rocm 10.0.0 --gfx gfx1100" in error.hint


@pytest.mark.parametrize(
    ("absent", "asker"),
    [("rocm-sdk-libraries", "rocm[libraries]"), ("amd-torch-device-gfx110x", "torch[device-gfx1100]")],
)
def test_extras_that_are_asked_for_or_that_the_card_needs_are_followed(amd, gaps, absent, asker):
    lock = amd_lock(amd, "win-64", ["gfx1100"])
    lock = lock._replace(packages=tuple(package for package in lock.packages if package.name != absent))
    assert f"{asker} needs {absent}" in str(gaps(lock, archives(amd)))


@pytest.mark.parametrize(("platform", "wanted"), [("win-64", "windows"), ("linux-64", "linux")])
def test_markers_are_those_of_the_locks_platform_and_python(gaps, platform, wanted):
    requires = ['windows; os_name == "nt"', 'linux; sys_platform == "linux"', 'old; python_version != "3.12"']
    torch = wheel("torch", "1.0", requires=requires, extras={"unasked": ["more"]})
    error = gaps(small_lock(entry(torch, "amd"), platform=platform), [torch])
    assert error.evidence == (f"torch needs {wanted}, and the lock has none",)


def test_condas_packages_count_under_whatever_name_they_have(gaps):
    torch = wheel("torch", "1.0", requires=["setuptools>=70", "opencv-python>=4"])
    tools = conda_archive("setuptools", "80.0")
    for version, passes in (("4.1", True), ("3.0", False)):
        cv = conda_archive(
            "py-opencv", version, [f"site-packages/opencv_python-{version}.dist-info/METADATA"]
        )
        lock = small_lock(entry(torch, "amd"), entry(tools, "conda", depends=("python",)), entry(cv, "conda"))
        assert (gaps(lock, [torch, tools, cv]) is None) == passes


def test_an_override_is_no_gap_but_a_deleted_entry_is(gaps):
    app = wheel("app", "1.0", requires=["xformers", "numpy<2", "six"])
    numpy = wheel("numpy", "2.1")
    error = gaps(small_lock(entry(app, depends=("numpy>=2", "six")), entry(numpy)), [app, numpy])
    assert error.evidence == ("app needs six, and the lock has none",)


def test_the_card_that_an_sdist_was_packed_for_does_not_count(gaps):
    torch = wheel("torch", "1.0", requires=["rocm[libraries]"])
    rocm = sdist("rocm", "1.0", extras={"libraries": ["rocm-sdk-libraries-gfx94x"]})
    assert gaps(small_lock(entry(torch, "amd"), entry(rocm, "amd")), [torch, rocm]) is None


def test_amds_bound_on_a_packaging_tool_is_no_gap_but_its_absence_is(amd, gaps):
    amd.set_requires(amd.file("torch", "win-64", "10.0.0"), ["setuptools<60"])
    lock, tool = amd_lock(amd, "win-64", ["gfx1100"]), wheel("setuptools", "84.0")
    assert "the lock has none" in gaps(lock, archives(amd)).evidence[0]
    assert gaps(lock._replace(packages=(*lock.packages, entry(tool))), [*archives(amd), tool]) is None
