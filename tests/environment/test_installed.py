import pytest

from ai_rocm.environment.installed import Installed, changed_by_pip, distributions_at, wheel_files
from support.mini_apps import write

INFO = "numpy-2.0.dist-info"


def test_a_quoted_path_in_record_is_one_file(tmp_path):
    write(tmp_path, {f"{INFO}/RECORD": f'"numpy/a,b.txt",sha256={"0" * 64},1\n{INFO}/RECORD,,\n'})
    assert wheel_files(tmp_path / INFO) == [
        (str(tmp_path / "numpy" / "a,b.txt"), "0" * 64),
        (str(tmp_path / INFO / "RECORD"), None),
    ]


def test_the_folder_that_an_uninstall_left_does_not_count(tmp_path):
    write(tmp_path, {f"{INFO}/METADATA": "", "numpy-3.0.dist-info/stray": ""})
    assert dict(distributions_at(tmp_path))["numpy"].version == "2.0"


@pytest.mark.parametrize(
    ("version", "installer", "is_changed"),
    [("2.0", "conda", False), ("2.0", "pip", True), ("1.0", "conda", True)],
)
def test_pips_work_on_a_conda_package_is_seen(version, installer, is_changed, tmp_path):
    listed = f'{{"files": ["lib/python3.12/site-packages/{INFO}/RECORD"]}}'
    write(tmp_path, {"numpy.json": listed, f"{INFO}/INSTALLER": installer, f"{INFO}/RECORD": "numpy.py,,"})
    wheels = {"numpy": Installed(version, tmp_path / INFO)}
    assert changed_by_pip(tmp_path / "numpy.json", wheels) == (wheels if is_changed else {})
    assert changed_by_pip(tmp_path / "numpy.json", {}) == {"numpy": None}
