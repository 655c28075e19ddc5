import hashlib
import json

import pytest

from ai_rocm.prefix.damage import damaged_packages
from support.patients import put
from support.real_env import cpu_environment
from support.wheels import wheel


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def conda_package(patient, name, *entries):
    put(patient.prefix / "conda-meta" / f"{name}-1-0.json", json.dumps({"paths_data": {"paths": entries}}))


def test_edited_and_missing_files_are_listed_by_package(patient):
    patient.install(wheel("demo", "1", files={"a b.py": "1", "gone.py": "", "fine.py": "", "stale.pyc": ""}))
    conda_package(patient, "tool", {"_path": "share/tool", "sha256": digest("1")})
    edited = [put(patient.site / "a b.py", "2"), put(patient.prefix / "share" / "tool", "2")]
    for name in ("gone.py", "stale.pyc"):
        (patient.site / name).unlink()
    assert damaged_packages(patient.prefix) == {
        ("pip", "demo"): [edited[0], patient.site / "gone.py"],
        ("conda", "tool"): [edited[1]],
    }


def test_what_installers_change_on_purpose_is_no_damage(patient):
    entry = {"_path": "script", "sha256": digest("/build"), "prefix_placeholder": "/build"}
    conda_package(patient, "tool", {**entry, "sha256_in_prefix": digest("/here")})
    put(patient.prefix / "script", "/here")
    for name in ("first", "second"):
        patient.install(wheel(name, "1", files={"shared.py": name}))
    patient.install(wheel("rocm-sdk-devel", "10.0.0", files={"rocm_sdk_devel/_devel.tar": ""}))
    (patient.site / "rocm_sdk_devel" / "_devel.tar").unlink()
    assert damaged_packages(patient.prefix) == {}
    put(patient.prefix / "script", "/build")
    assert list(damaged_packages(patient.prefix)) == [("conda", "tool")]


@pytest.mark.parametrize("content", [b"", b"\xff\0\0", b"[]"])
def test_a_broken_record_is_damage(patient, content):
    records = [patient.prefix / "conda-meta/python-3.12.1-0.json", patient.site / "six-1.0.dist-info/RECORD"]
    for record in records:
        put(record, content)
    assert damaged_packages(patient.prefix) == {("conda", "python"): records[:1], ("pip", "six"): records[1:]}


@pytest.mark.network
@pytest.mark.slow
def test_a_real_install_passes_the_deep_examination(cli):
    findings = cli("doctor", "--deep", "--json", "--prefix", cpu_environment()).json["findings"]
    # The machine's own cards and drivers are not the install's affair.
    of_files = ("files-damaged", "added-files-damaged", "packages-", "torch-", "hooks-damaged")
    assert [found for found in findings if found["code"].startswith(of_files)] == []
