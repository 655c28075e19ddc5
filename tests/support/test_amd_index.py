"""The stand-in index behaves as its docstring says, since other tests rest on it."""

import os
import sys

import pytest
import requests
from packaging.requirements import Requirement

from ai_rocm.locks import catalog
from support.amd_index import AmdIndex, hip_devices
from support.results import run

SUM = "import torch; print(torch.cuda.get_device_name(0), torch.ones(3, device='cuda').sum().item())"


@pytest.fixture
def index():
    with AmdIndex(["10.0.0", "7.2.1"]) as running:
        yield running


def test_a_project_page_is_reached_by_redirect_and_has_no_hashes(index):
    page = requests.get(f"{index.url}/rocm/whl-next/torch/")
    assert page.url == f"{index.url}/rocm/pytorch/whl-next/torch/"
    assert 'href="torch-2.13.0%2Brocm10.0.0-cp312-cp312-win_amd64.whl"' in page.text
    assert "sha256" not in page.text and "7.2.1" not in page.text
    assert "rocm-7.2.1.tar.gz" in requests.get(f"{index.url}/rocm/windows/rocm-rel-7.2.1/").text


def test_ranges_and_authentication_work_and_are_logged(index):
    file = index.file("rocm", rocm="10.0.0")
    index.auth = ("ann", "secret")
    assert requests.get(index.url + file.path).status_code == 401
    part = requests.get(index.url + file.path, headers={"Range": "bytes=10-"}, auth=index.auth)
    assert (part.status_code, part.content) == (206, file.data[10:])
    assert index.requests[-1] == ("GET", file.path, "bytes=10-", "ann", 206)


def test_files_are_the_same_each_time_until_a_test_changes_them(index):
    file = index.file("torch", "linux-64")
    assert file.data == AmdIndex().file("torch", "linux-64").data
    moved = index.rename(index.set_requires(file, ["six"]), file.filename.replace("linux", "manylinux_2_28"))
    assert requests.get(index.url + file.path).status_code == 404
    assert moved.filename in requests.get(f"{index.url}/rocm/whl-next/torch/").text
    assert b"Requires-Dist: six" in requests.get(index.url + moved.path).content


def test_torch_sums_only_on_a_device_whose_wheel_is_installed(index, tmp_path):
    site = index.unpack(tmp_path, "win-64", ["gfx1100"])
    env = {**os.environ, **hip_devices("gfx1036", "gfx1100"), "PYTHONPATH": str(site)}
    assert "hipErrorInvalidImage" in run(sys.executable, "-c", SUM, env=env).stderr
    masked = run(sys.executable, "-c", SUM, env={**env, "HIP_VISIBLE_DEVICES": "1"})
    assert masked.stdout.split() == ["Stand-in", "gfx1100", "3.0"]


@pytest.mark.parametrize("platform", ["win-64", "linux-64"])
@pytest.mark.parametrize("rocm", ["10.0.0", "10.2.0"])
def test_its_files_have_the_names_and_needs_that_are_on_record_for_amds(platform, rocm):
    def names(requirements):
        # Records spell out what the extra of `rocm` brings, and leave out its need of itself.
        return {Requirement(text).name for text in requirements} - {"rocm"}

    shipped = catalog.compose(platform, "rocm", rocm=rocm, gfx=["gfx1100"])
    recorded = {each.filename: names(each.depends) for each in shipped.packages if each.source == "amd"}
    files = AmdIndex([rocm], ["gfx1100"]).files_for(platform, ["gfx1100"])
    served = {file.filename: names(file.requires) for file in files}
    served[next(file.filename for file in files if file.name == "torch")].add("rocm-sdk-libraries")
    assert served == recorded
