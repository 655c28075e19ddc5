"""Each kind of mend, with real uv on the shipped Windows ROCm lock and a folder of small wheels."""

import sys

import pytest

from ai_rocm.apps.needs import AppSource, read_needs
from ai_rocm.apps.rules import App
from ai_rocm.errors import AiRocmError
from ai_rocm.locks import catalog
from ai_rocm.locks.closure import problems
from ai_rocm.locks.model import read_lock
from ai_rocm.solving.adapter import gaps
from ai_rocm.solving.libraries import warnings_for
from ai_rocm.solving.locker import Locker, Policy
from ai_rocm.store.store import Store
from support.mini_apps import Index, project, write

BASE = catalog.compose("win-64", "rocm", gfx=["gfx1100"])
OURS, OLDER_PYTHON = "cp312-cp312-win_amd64", "cp310-cp310-win_amd64"


@pytest.fixture
def index(tmp_path, monkeypatch):
    return Index(tmp_path / "simple").use(monkeypatch).stock(BASE)


@pytest.fixture
def mended(index, tmp_path):
    """The added versions, the changes and the lock, which is whole and meets the app's needs once stored."""

    def mended(requirements, base=BASE):
        checkout = write(tmp_path / "app", {"requirements.txt": requirements})
        needs = read_needs(AppSource(App("app", "App"), checkout), base.platform, base.backend)[1]
        outcome = Locker(Store(), checkout, (), Policy()).lock(base, needs)
        (tmp_path / "lock.json").write_text(outcome.lock.to_text())
        lock = read_lock(tmp_path / "lock.json")
        assert (problems(lock), gaps(needs, lock)) == ([], [])
        before = {package.filename for package in base.packages}
        added = {p.name: p.version for p in lock.managed_by("pip") if p.filename not in before}
        assert added.keys() <= outcome.reached(needs.lines)
        return added, dict(outcome.changes), lock

    return mended


def releases(index, name, *versions, **options):
    for version in versions:
        index.wheel(name, version, **options)


def only_for_an_older_python(index, name, version):
    """Its sources would give a wheel, so a lock that has this version has built it."""
    index.wheel(name, version, tag=OLDER_PYTHON)
    index.sdist(name, version)


@pytest.mark.parametrize(
    ("asked", "expected"), [("torchcodec==0.9.1", "0.14"), ("speech", "0.14"), ("torchcodec==0.12", "0.12")]
)
def test_a_library_that_is_built_against_torch_gets_a_release_for_ours(mended, index, asked, expected):
    releases(index, "torchcodec", "0.9.1", "0.12", "0.14")
    index.wheel("speech", requires=["torchcodec<0.10"])
    added, changes, _ = mended(asked)
    assert added["torchcodec"] == expected
    assert any("loads beside this torch" in text for text in changes.values()) == (expected == "0.14")


def test_an_older_torch_holds_such_a_library_back(mended, index):
    base = catalog.compose("win-64", "rocm", rocm="7.2.1", gfx=["gfx1100"])
    releases(index.stock(base), "torchcodec", "0.9.1", "0.14")
    assert mended("torchcodec", base)[0]["torchcodec"] == "0.9.1"


def test_where_no_release_fits_torch_the_plan_says_so(mended, index):
    index.wheel("torchcodec", "0.9.1")
    assert "torchcodec 0.9.1 will not load" in warnings_for(mended("torchcodec")[2])[0].message


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ("opencv-python==4.10.1\naugment", ("opencv-python", "4.10.1")),
        ("opencv-python-headless==4.10.1\nopencv-python==4.11", ("opencv-python", "4.10.1")),
        ("opencv-python<4.11\nopencv-contrib-python-headless", ("opencv-contrib-python", "4.10.1")),
        ("augment", ("opencv-python-headless", "4.11")),
        ("onnxruntime\nonnxruntime-gpu", ("onnxruntime-directml", "4.11")),
    ],
)
def test_of_projects_that_overwrite_each_other_one_is_locked(mended, index, asked, expected):
    for name in ("opencv-python", "opencv-contrib-python"):
        releases(index, name, "4.10.1", "4.11")
        releases(index, f"{name}-headless", "4.10.1", "4.11")
    for name in ("onnxruntime", "onnxruntime-directml"):
        index.wheel(name, "4.11")
    index.wheel("augment", requires=["opencv-python-headless>=4.9"])
    assert [pair for pair in mended(asked)[0].items() if pair[0] != "augment"] == [expected]


def test_a_nightly_build_gives_way_to_the_release_that_it_would_overwrite(mended, index):
    index.wheel("onnx", "1.24")
    index.wheel("onnx-weekly", "1.25")
    index.wheel("separator", requires=["onnx-weekly"])
    added, changes, _ = mended("onnx>=1\nseparator")
    assert added == {"onnx": "1.24", "separator": "1.0"}
    assert changes["onnx-weekly (for separator)"].startswith("replaced by onnx: onnx and onnx-weekly would")


def test_a_member_that_is_added_later_takes_the_place_of_the_plainer_one(mended, index):
    releases(index, "onnxruntime", "1.0")
    releases(index, "onnxruntime-directml", "1.0")
    index.wheel("faces", requires=["onnxruntime"])
    lock = mended("faces")[2]
    assert [notice.code for notice in warnings_for(lock)] == ["not-on-the-card"]
    assert "onnxruntime" not in {p.name for p in mended("onnxruntime-directml", lock)[2].packages}


def test_a_pin_with_no_wheel_moves_to_the_nearest_that_has_one(mended, index):
    only_for_an_older_python(index, "imaging", "0.21.0")
    releases(index, "imaging", "0.19.0", "0.22.0", "0.22.1", "0.25.0", tag=OURS)
    added, changes, _ = mended("imaging==0.21.0")
    assert added == {"imaging": "0.22.0"}
    assert changes["imaging==0.21.0"].startswith("moved to imaging 0.22.0: imaging 0.21.0 has no wheel")


def test_a_range_that_holds_a_wheel_is_kept(mended, index):
    only_for_an_older_python(index, "imaging", "1.5")
    releases(index, "imaging", "1.4", "2.0", tag=OURS)
    assert mended("imaging<2")[0] == {"imaging": "1.4"}


@pytest.mark.parametrize("has_sources", [True, False])
def test_a_dependencys_pin_with_no_wheel_moves_too(mended, index, has_sources):
    index.wheel("sockets", "10.4", tag=OLDER_PYTHON)
    if has_sources:
        index.sdist("sockets", "10.4")
    releases(index, "sockets", "11.0", "12.0")
    index.wheel("client", requires=["sockets>=10.4,<11"])
    assert mended("client")[0] == {"client": "1.0", "sockets": "11.0"}


def test_a_dependencys_pin_moves_past_a_wheel_that_does_not_fit_the_rest(mended, index):
    only_for_an_older_python(index, "splitter", "0.13")
    index.wheel("splitter", "0.14", tag=OURS, requires=["hub<2"])
    releases(index, "splitter", "0.15", "1.0", tag=OURS, requires=["hub"])
    releases(index, "hub", "1.0", "2.0")
    index.wheel("models", requires=["splitter<0.14"])
    assert mended("models\nhub==2.0")[0] == {"models": "1.0", "splitter": "0.15", "hub": "2.0"}


def test_moved_pins_go_as_far_as_they_must_to_fit_each_other(mended, index):
    only_for_an_older_python(index, "jit", "0.56")
    index.wheel("jit", "0.59", tag=OURS, requires=["backend>=0.42"])
    index.wheel("backend", "0.39", tag=OLDER_PYTHON)
    releases(index, "backend", "0.41", "0.42", tag=OURS)
    assert mended("jit==0.56\nbackend==0.39")[0] == {"jit": "0.59", "backend": "0.42"}


def test_a_pin_that_the_replacing_project_never_had_moves_but_a_mistyped_one_does_not(mended, index):
    releases(index, "onnxruntime-directml", "1.23.0", "1.24.4")
    assert mended("onnxruntime-gpu==1.25.0.dev20260210001")[0] == {"onnxruntime-directml": "1.24.4"}
    index.wheel("imaging")
    with pytest.raises(AiRocmError, match="imaging==99"):
        mended("imaging==99")


def test_pure_sources_are_built_at_the_version_that_was_asked_for(mended, index):
    index.sdist("plain", "1.0")
    index.wheel("plain", "2.0")
    assert mended("plain==1.0")[0] == {"plain": "1.0"}


def test_what_a_build_backend_warns_its_makers_of_is_not_shown(mended, tmp_path, recwarn):
    files = project("chatty")
    files["backend.py"] += "\ndef get_requires_for_build_wheel(config_settings):\n"
    files["backend.py"] += "    __import__('warnings').warn('deprecated')\n    return []\n"
    write(tmp_path / "app/chatty", files)
    assert mended("./chatty")[0] == {"chatty": "1.0"}
    assert not [each for each in recwarn if "deprecated" in str(each.message)]


@pytest.mark.parametrize("imports_it", [False, True])
def test_a_build_gets_the_indexs_torch_only_if_it_imports_it(mended, index, imports_it):
    """Where it does not, that torch cannot be had: it needs a package that no index holds."""
    index.wheel("torch", "2.5.1", requires=[] if imports_it else ["gigabytes-of-cuda"])
    files = project("restorer", build_requires=["torch"])
    if not imports_it:
        files["backend.py"] = files["backend.py"].replace("import torch\n", "")
    index.sdist("restorer", files=files)
    assert mended("restorer")[0] == {"restorer": "1.0"}


def test_a_build_that_imports_torch_without_asking_for_it_is_explained(mended, tmp_path):
    files = project("kernels")
    files["backend.py"] += "\ndef get_requires_for_build_wheel(config_settings): import torch\n"
    write(tmp_path / "app/kernels", files)
    with pytest.raises(AiRocmError, match="Building a wheel of kernels failed") as raised:
        mended("./kernels")
    assert "imports torch and does not ask for it" in raised.value.hint


@pytest.mark.skipif(sys.platform == "win32", reason="the lock is for Windows")
def test_nothing_is_compiled_for_another_platform(mended, tmp_path):
    files = project("kernels")
    compiling = "import os, subprocess\nsubprocess.run([os.environ.get('CC', 'true')], check=True)\n"
    files["backend.py"] = files["backend.py"].replace(
        "    os.makedirs", f"    exec({compiling!r}, {{}})\n    os.makedirs", 1
    )
    write(tmp_path / "app" / "kernels", files)
    with pytest.raises(AiRocmError, match="Nothing is compiled for another platform"):
        mended("./kernels")


def test_sources_that_give_no_usable_wheel_move_to_a_later_release_that_has_one(mended, index):
    index.sdist("faces", "0.7", tag="cp312-cp312-linux_x86_64")
    index.wheel("faces", "1.0")
    assert mended("faces==0.7")[0] == {"faces": "1.0"}


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ("server\ngradio\nhuggingface-hub>=1", ("5.50", "1.0")),
        ("gradio==4.44\nhuggingface-hub", ("4.44", "0.36")),
        ("gradio==4.44\nhuggingface-hub>=1", ("5.7.1", "1.0")),
    ],
)
def test_an_old_release_that_cannot_import_beside_a_new_one_is_avoided(mended, index, asked, expected):
    releases(index, "huggingface-hub", "0.36", "1.0")
    index.wheel("gradio", "4.44")
    releases(index, "gradio", "5.7.1", "5.50", requires=["web<1"])
    releases(index, "web", "0.9", "1.0")
    index.wheel("server", "1.0")
    index.wheel("server", "2.0", requires=["web>=1"])
    added, changes, lock = mended(asked)
    assert (added["gradio"], added["huggingface-hub"]) == expected
    assert "HfFolder" in " ".join(changes.values())
    assert warnings_for(lock) == []


@pytest.mark.parametrize("version", ["3.43.2", "4.37.2+custom.20"])
def test_a_release_from_before_the_fault_and_a_fork_are_left_alone(mended, index, version):
    releases(index, "huggingface-hub", "0.36", "1.0")
    releases(index, "gradio", version, "5.7.1")
    added, _, lock = mended(f"gradio=={version}\nhuggingface-hub==1.0")
    assert (added["gradio"], warnings_for(lock)) == (version, [])


def test_a_pinned_gradio_gets_a_pydantic_with_which_its_page_is_served(mended, index):
    releases(index, "pydantic", "2.10.6", "2.14")
    releases(index, "gradio", "5.1.0", "5.22.0", requires=["pydantic>=2"])
    assert mended("gradio==5.1.0")[0] == {"gradio": "5.1.0", "pydantic": "2.10.6"}


def test_an_old_release_gets_a_helper_library_of_its_own_time(mended, index):
    releases(index, "albucore", "0.0.16", "0.3")
    index.wheel("albumentations", "1.4.10", requires=["albucore>=0.0.11"])
    assert mended("albumentations==1.4.10")[0]["albucore"] == "0.0.16"


def test_where_no_release_is_mended_the_new_one_is_held_back(mended, index):
    index.wheel("pytorch-wavelets", "1.3.0")
    index.wheel("setuptools", "81.0.0")
    _, changes, lock = mended("pytorch-wavelets\nsetuptools")
    assert "pytorch-wavelets fails beside setuptools 82" in changes["setuptools 81.0.0"]
    assert warnings_for(lock) == []


def test_a_library_that_checks_its_dependency_moves_along_with_it(mended, index):
    only_for_an_older_python(index, "tokenizers", "0.13.3")
    index.wheel("tokenizers", "0.15.1", tag=OURS)
    index.wheel("transformers", "4.30.2", requires=["tokenizers<0.14"])
    releases(index, "transformers", "4.35.2", "4.40", requires=["tokenizers>=0.14"])
    assert mended("transformers==4.30.2")[0] == {"transformers": "4.35.2", "tokenizers": "0.15.1"}


def test_what_needs_sound_gets_pyav_with_an_ffmpeg_that_it_can_use(mended, index):
    releases(index, "av", "18.1", "19.0")
    releases(index, "torchcodec", "0.14", "0.16")
    index.wheel("speech", requires=["torchaudio"])
    assert mended("torchvision")[0] == {}
    added, changes, _ = mended("speech")
    assert (added["av"], "load and save sound" in changes["av 19.0"]) == ("19.0", True)
    assert mended("torchcodec==0.14")[0] == {"torchcodec": "0.14", "av": "18.1"}
    assert mended("torchcodec\nspeech")[0] == {"torchcodec": "0.16", "speech": "1.0", "av": "19.0"}


def test_on_linux_pyav_stands_in_for_the_torchcodec_that_needs_cuda(mended, index):
    base = catalog.compose("linux-64", "rocm", gfx=["gfx1100"])
    index.stock(base).wheel("av", "19.0")
    index.wheel("torchcodec", "0.16")
    added, changes, _ = mended("torchcodec==0.16", base)
    assert (added, "+cpu wheel" in changes["torchcodec==0.16"]) == ({"av": "19.0"}, True)


def test_a_remedy_in_the_plan_names_the_apps_environment(cli, index, tmp_path):
    index.wheel("onnxruntime")
    write(tmp_path / "faces", {"requirements.txt": "onnxruntime"})
    command = ("app", "install", tmp_path / "faces", "--platform", "win-64", "--gfx", "gfx1100", "--dry-run")
    assert "add onnxruntime-directml --name faces`" in " ".join(cli(*command).ok().text.split())


def test_the_plan_says_what_will_not_use_the_card(cli, index, tmp_path):
    index.wheel("ctranslate2", "4.7")
    index.wheel("transcriber", requires=["ctranslate2"])
    write(tmp_path / "app", {"requirements.txt": "transcriber"})
    command = ("app", "install", tmp_path / "app", "--platform", "win-64", "--gfx", "gfx1100", "--dry-run")
    assert "ctranslate2 will not use the card" in cli(*command).ok().text
    assert "not-on-the-card" in [warning["code"] for warning in cli(*command, "--json").ok().json["warnings"]]


def test_a_misspelt_name_is_said_in_plain_words(mended):
    with pytest.raises(AiRocmError) as raised:
        mended("tim")
    assert (raised.value.message, raised.value.code) == ("No package named tim was found", "unresolvable")


def test_a_conflict_is_said_in_plain_words_with_uvs_reason_alone(index, mended):
    index.wheel("brush", requires=["ink<1"])
    index.wheel("pen", requires=["ink>=1"])
    index.wheel("ink", "0.5")
    index.wheel("ink", "1.0")
    with pytest.raises(AiRocmError) as raised:
        mended("brush\npen")
    assert raised.value.message == "No versions of these packages fit together on win-64"
    assert raised.value.evidence[0].startswith("Because")
