"""Each fault is made in a sound environment, and must bring exactly its own finding."""

import io
import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from ai_rocm.doctor import libraries
from ai_rocm.doctor.packages import check_packages
from ai_rocm.doctor.subject import read_subject
from ai_rocm.environment.installed import Installed
from ai_rocm.environment.model import Environment
from ai_rocm.environment.receipt import receipt_path
from ai_rocm.layout import lock_in, python_in
from ai_rocm.locks import catalog
from ai_rocm.locks.model import write_lock
from ai_rocm.prefix.guard import constraints_path
from ai_rocm.settings.activation import environment_for
from ai_rocm.settings.miopen_files import miopen_paths
from ai_rocm.settings.saved import environment_file
from support.patients import CARD, PYTHON, Patient, put
from support.wheels import wheel

RECORD = "k=GemmFwdRest:0.1,0,miopenConvolutionFwdAlgoGEMM"
RDNA4 = {**CARD, "name": "AMD Radeon RX 9070 XT", "device_id": "7550"}


def torch(version, cuda=None):
    source = f"__version__ = '{version}'\ncuda: Optional[str] = {cuda!r}\nhip: Optional[str] = None\n"
    return wheel("torch", version, files={"torch/version.py": source})


def user_db(patient, name, content):
    return put(miopen_paths(patient.prefix).user_db / name, content)


@pytest.fixture
def doctor(cli):
    def examine(patient, *options):
        result = cli("doctor", *patient.options, "--json", *options)
        findings = {found["code"]: found for found in result.json["findings"]}
        assert result.status == any(found["severity"] == "fault" for found in findings.values())
        assert all(found["remedy"] for found in findings.values())
        return {code: "\n".join(found["evidence"]) for code, found in findings.items()}

    return examine


@pytest.mark.parametrize("platform", ["win-64", "linux-64"])
def test_a_sound_environment_has_no_finding(short_folder, platform, doctor):
    assert doctor(Patient(short_folder, platform), "--deep") == {}


# The code, a word of its evidence, and the injury.
INJURIES = [
    ("torch-replaced", "CPU build", lambda p: p.install(torch("2.13.0+cpu"))),
    ("torch-replaced", "CUDA build", lambda p: p.install(torch("2.13.0", cuda="13.0"))),
    ("torch-replaced", "torchvision", lambda p: p.install(wheel("torchvision", "0.28.0"))),
    ("torch-missing", "torch", lambda p: p.uninstall("torch")),
    ("placeholder-packages", "0.1.0", lambda p: p.install(wheel("rocm-sdk-core", "0.1.0"))),
    ("placeholder-packages", "gfx1100", lambda p: p.install(wheel("amd-torch-device-gfx1100", "0.0.1"))),
    ("rocm-package-missing", "libraries", lambda p: p.uninstall("rocm-sdk-libraries")),
    ("device-wheel-missing", "gfx1100", lambda p: p.uninstall("rocm-sdk-device-gfx1100")),
    ("device-wheel-missing", "gfx110x", lambda p: p.uninstall("amd-torch-device-gfx110x")),
    ("mixed-rocm-versions", "10.2.0", lambda p: p.install(wheel("rocm-sdk-devel", "10.2.0"))),
    ("packages-missing", "six", lambda p: p.uninstall("six")),
    ("packages-changed", "2.0", lambda p: p.install(wheel("six", "2.0"))),
    ("python-broken", "python", lambda p: python_in(p.prefix).unlink()),
    ("hooks-damaged", "ai-rocm.bat", lambda p: put(p.prefix / "etc/conda/activate.d/ai-rocm.bat")),
    (
        "hooks-outdated",
        "ai-rocm.sh",
        lambda p: (p.note(product="older"), put(p.prefix / "etc/conda/activate.d/ai-rocm.sh")),
    ),
    ("guard-damaged", "constraints.txt", lambda p: constraints_path(p.prefix).unlink()),
    ("guard-off", "", lambda p: p.note(guard=False)),
    ("record-damaged", "receipt.json", lambda p: put(receipt_path(p.prefix), "{")),
    ("record-damaged", "receipt.json", lambda p: receipt_path(p.prefix).unlink()),
    ("record-damaged", "lock.json", lambda p: put(lock_in(p.prefix), "\0\0\0")),
    ("install-unfinished", "env", lambda p: (p.note(complete=False), shutil.rmtree(p.site))),
    ("settings-broken", "settings", lambda p: put(environment_file(p.prefix), "{")),
    ("driver-old", "26.2.2", lambda p: p.move_to({**CARD, "driver": "32.0.23027.2005"})),
    (
        "driver-missing",
        "7900 XTX",
        lambda p: p.move_to({**CARD, "driver": None, "problem": "driver-missing"}),
    ),
    ("kfd-no-access", "/dev/kfd", lambda p: p.move_to({**CARD, "problem": "kfd-no-access"})),
    ("smart-app-control", "4551", lambda p: p.move_to(CARD, problems=["smart-app-control"])),
    ("wheels-for-another-card", "gfx1201", lambda p: p.move_to(RDNA4, reinstalled=False)),
    ("no-gpu", "no adapter", lambda p: p.move_to()),
    (
        "device-mask-stale",
        "=1",
        lambda p: (p.note(device_mask="1"), p.move_to(CARD, RDNA4, reinstalled=False)),
    ),
    (
        "change-interrupted",
        "journal",
        lambda p: (put(Environment.at(p.prefix).journal_path), shutil.rmtree(p.site)),
    ),
    ("directml-beside-rocm", "0.2.5", lambda p: p.install(wheel("torch-directml", "0.2.5"))),
    (
        "requirements-broken",
        "six>=2, and 1.0",
        lambda p: p.install(wheel("mine", "1.0", requires=["six>=2"])),
    ),
    ("requirements-broken", "not installed", lambda p: p.install(wheel("mine", "1.0", requires=["absent"]))),
    (
        "two-openmp-runtimes",
        "libiomp5md",
        lambda p: (
            put(p.site / "torch/lib/libomp140.x86_64.dll"),
            put(p.prefix / "Library/bin/libiomp5md.dll"),
        ),
    ),
    (
        "miopen-db-damaged",
        "line 2",
        lambda p: user_db(p, "gfx110060.HIP.3_5_1_a.ufdb.txt", f"{RECORD}\n\0\0\0"),
    ),
    ("miopen-db-damaged", "cut off", lambda p: user_db(p, "a.ufdb.txt", RECORD[:-9])),
    ("miopen-db-damaged", "ukdb", lambda p: user_db(p, "../cache/gfx110060.ukdb", "not SQLite" * 100)),
    (
        "miopen-db-other-version",
        "3_4_0_b",
        lambda p: [
            user_db(p, f"gfx110060.HIP.{version}.udb.txt", "k=v\n") for version in ("3_5_1_a", "3_4_0_b")
        ],
    ),
    (
        "miopen-db-other-version",
        "7.2.1",
        lambda p: put(miopen_paths(p.prefix).user_db.parents[1] / "7.2.1/db/x"),
    ),
    ("miopen-folder-unwritable", "db", lambda p: put(miopen_paths(p.prefix).user_db)),
]


@pytest.mark.parametrize(("code", "word", "injure"), INJURIES, ids=[f"{c}-{w}" for c, w, _ in INJURIES])
def test_a_fault_is_found(patient, doctor, code, word, injure):
    injure(patient)
    found = doctor(patient)
    assert list(found) == [code]
    assert word in found[code]


@pytest.mark.parametrize(
    ("code", "name", "value"),
    [
        ("foreign-hip-sdk", "HIP_PATH", r"C:\Program Files\AMD\ROCm\6.4"),
        ("foreign-hip-sdk", "HIP_PATH_64", r"C:\Program Files\AMD\ROCm\6.4"),
        ("foreign-hip-sdk", "ROCM_PATH", "/opt/rocm"),
        ("harmful-variable", "MIOPEN_DEBUG_CONV_DIRECT", "0"),
        ("harmful-variable", "MIOPEN_ENABLE_LOGGING", "0 "),
        ("harmful-variable", "HSA_OVERRIDE_GFX_VERSION", "10.3.0"),
        ("risky-variable", "PYTORCH_HIP_ALLOC_CONF", "expandable_segments:True"),
        ("risky-variable", "KMP_DUPLICATE_LIB_OK", "TRUE"),
        ("gpu-hidden", "CUDA_VISIBLE_DEVICES", "-1"),
        ("mask-overridden", "HIP_VISIBLE_DEVICES", "0"),
    ],
)
def test_a_variable_is_found_whether_or_not_the_environment_is_active(
    patient, doctor, monkeypatch, code, name, value
):
    patient.note(device_mask="1")
    monkeypatch.setenv(name, value)
    assert list(found := doctor(patient)) == [code]
    assert f"{name}={value}" in found[code]
    active = environment_for(patient.prefix)
    monkeypatch.delenv(name)
    for variable in active.keys() - os.environ.keys():
        monkeypatch.setenv(variable, active[variable])
    assert doctor(patient) == found


def test_our_own_choice_of_a_directml_adapter_is_no_finding(patient, doctor, monkeypatch):
    patient.move_to(CARD, RDNA4)
    patient.note(backend="directml", device_mask="1")
    assert "mask-overridden" not in doctor(patient)
    monkeypatch.setenv("AI_ROCM_DIRECTML_DEVICES", "0")
    assert "AI_ROCM_DIRECTML_DEVICES=0" in doctor(patient)["mask-overridden"]
    patient.move_to(CARD, reinstalled=False)
    assert doctor(patient)["device-mask-stale"] == "activation sets AI_ROCM_DIRECTML_DEVICES=1"


@pytest.mark.parametrize(
    ("platform", "variables", "expected"),
    [
        ("linux-64", {"HIP_VISIBLE_DEVICES": "1"}, ["gpu-hidden"]),
        ("linux-64", {"HIP_VISIBLE_DEVICES": "none"}, ["gpu-hidden"]),
        ("linux-64", {"ROCR_VISIBLE_DEVICES": "-1"}, ["gpu-hidden"]),
        ("linux-64", {"ROCR_VISIBLE_DEVICES": ""}, ["gpu-hidden"]),
        ("linux-64", {"ROCR_VISIBLE_DEVICES": "0", "CUDA_VISIBLE_DEVICES": "1"}, ["gpu-hidden"]),
        ("linux-64", {"HIP_VISIBLE_DEVICES": "0,1", "CUDA_VISIBLE_DEVICES": "-1"}, []),
        ("linux-64", {"ROCR_VISIBLE_DEVICES": "GPU-0123"}, []),
        ("linux-64", {"HIP_VISIBLE_DEVICES": ""}, ["mask-misread"]),
        ("win-64", {"HIP_VISIBLE_DEVICES": "0 "}, ["mask-misread"]),
        ("win-64", {"HIP_VISIBLE_DEVICES": "1"}, ["gpu-perhaps-hidden"]),
        ("win-64", {"ROCR_VISIBLE_DEVICES": "-1"}, []),
        ("win-64", {"KMP_DUPLICATE_LIB_OK": "FALSE"}, []),
    ],
)
def test_variables_are_read_as_their_libraries_read_them(
    short_folder, doctor, monkeypatch, platform, variables, expected
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert list(doctor(Patient(short_folder, platform))) == expected


def test_amds_unnumbered_release_is_neither_placeholders_nor_a_mixture(patient):
    versions = dict.fromkeys(["rocm", "rocm-sdk-core", "rocm-sdk-libraries-custom"], "0.1.dev0")
    versions["torch"] = "2.9.0+rocmsdk20251116"
    wheels = {name: Installed(version, patient.site / "absent") for name, version in versions.items()}
    subject = read_subject(patient.prefix)._replace(wheels=wheels, lock=None)
    assert list(check_packages(subject, "rocm", (), {})) == []


def test_a_log_from_a_python_without_torch_does_not_blame_a_sound_environment(patient, doctor, tmp_path):
    log = put(tmp_path / "app.log", "ModuleNotFoundError: No module named 'torch'")
    assert list(doctor(patient, "--log", log)) == ["other-python"]


def test_hooks_that_did_not_run_are_found(patient, doctor, monkeypatch):
    monkeypatch.setenv("CONDA_PREFIX", str(patient.prefix))
    assert list(doctor(patient)) == ["hooks-not-run"]


def test_a_torch_that_shadows_the_environments_is_found(patient, doctor, monkeypatch, tmp_path):
    put(tmp_path / "torch" / "__init__.py")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), str(patient.site)]))
    assert doctor(patient) == {"torch-shadowed": str(tmp_path / "torch")}


def test_missing_runtimes_are_found(short_folder, doctor, monkeypatch):
    windows, linux = Patient(short_folder / "w"), Patient(short_folder / "l", "linux-64")
    (windows.prefix / "msvcp140.dll").unlink()
    monkeypatch.setenv("SYSTEMROOT", str(short_folder))
    monkeypatch.setattr(libraries, "_LINUX_LIBRARIES", ("libatomic.so.1", "libabsent.so.1"))
    assert "msvcp140" in doctor(windows)["vc-runtime-missing"]
    assert doctor(linux)["system-library-missing"].startswith("libabsent")


def test_requirements_that_do_not_apply_or_that_the_lock_overrules_are_no_finding(patient, doctor):
    unneeded = ["absent; extra == 'all'", "absent; python_version < '3.9'", "six >= 1.0.0rc1", "not a line"]
    patient.install(wheel("mine", "1.0", requires=unneeded))
    patient.install(wheel("six", "1.0", requires=["torch==1.0", "left-out"]))
    assert doctor(patient) == {}


@pytest.mark.parametrize(
    ("version", "card", "code"),
    [
        ("2.9.1+rocm7.2.1", {"device_id": "73bf"}, "build-lacks-card"),
        ("2.9.0+rocmsdk20251116", {"device_id": "73bf"}, "build-lacks-card"),
        ("2.9.1+rocm7.2.1", {"device_id": "687f"}, "rocm-cannot-drive-card"),
        ("2.9.1+rocm7.2.1", {}, None),
        ("2.10.0+rocm7.12.0a20260204", {"device_id": "73bf"}, None),
    ],
)
def test_a_foreign_torch_is_held_against_the_card(patient, doctor, version, card, code):
    patient.move_to(CARD | card)
    patient.disown()
    shutil.rmtree(patient.site)
    patient.install(wheel("torch", version, files={"torch/version.py": "hip = '7.2'\n"}))
    assert doctor(patient).keys() - {"not-our-environment", "driver-old"} == ({code} - {None})


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("path-has-spaces", "a b"),
        ("path-not-ascii", "\u00e9"),
        ("path-too-long", "a" * 70),
        ("path-skips-hooks", "$"),
    ],
)
def test_a_bad_path_is_found(short_folder, doctor, code, name):
    assert list(doctor(Patient(short_folder, name=name))) == [code]


def test_only_deep_reads_the_files_and_it_tells_ours_from_the_users(patient, doctor):
    patient.install(wheel("mine", "1.0", files={"mine.py": "1"}))
    put(patient.site / "six.py", "edited")
    put(patient.site / "mine.py", "2")
    assert doctor(patient) == {}
    found = doctor(patient, "--deep")
    assert list(found) == ["files-damaged", "added-files-damaged"]
    assert "six.py" in found["files-damaged"]


@pytest.mark.parametrize("options", [(), ("--deep",)])
def test_a_conda_package_that_pip_changed_is_seen_and_is_not_damage(patient, doctor, options):
    files = [f"{patient.site.relative_to(patient.prefix).as_posix()}/numpy-2.3.0.dist-info/METADATA"]
    put(patient.prefix / "conda-meta" / "numpy-2.3.0-0.json", json.dumps({"files": files}))
    patient.install(wheel("numpy", "1.26.4", files={"numpy-1.26.4.dist-info/INSTALLER": "pip\n"}))
    assert doctor(patient, *options) == {
        "conda-package-replaced": "a wheel of numpy 1.26.4 took the place of conda's 2.3.0"
    }


def test_a_wheel_in_the_place_of_condas_torch_is_found(patient, doctor):
    pytorch = PYTHON._replace(name="pytorch", version="2.13.0", filename="pytorch-2.13.0-0.conda")
    put(patient.prefix / "conda-meta" / "pytorch-2.13.0-0.json", "{}")
    write_lock(lock_in(patient.prefix), patient.lock._replace(backend="cpu", packages=(PYTHON, pytorch)))
    patient.note(backend="cpu", gfx=(), rocm=None)
    patient.install(torch("2.13.0", cuda="13.0"))
    installer = patient.site / "torch-2.13.0.dist-info" / "INSTALLER"
    put(installer, "conda")
    assert "torch-replaced" not in doctor(patient)
    put(installer, "pip")
    assert "conda's" in doctor(patient)["torch-replaced"]


def test_sound_databases_are_no_finding(patient, doctor):
    user_db(patient, "gfx110060.HIP.3_5_1_a.ufdb.txt", f"{RECORD}\r\n\r\n{RECORD}")
    with closing(sqlite3.connect(user_db(patient, "../cache/gfx110060.ukdb", ""))) as database:
        database.execute("CREATE TABLE kern_db (id)")
    assert doctor(patient) == {}


@pytest.mark.parametrize(
    ("code", "injure"),
    [
        ("device-wheel-missing", lambda p: p.uninstall("amd-torch-device-gfx110x")),
        ("device-wheel-missing", lambda p: p.uninstall("rocm-sdk-device-gfx1100")),
        ("rocm-package-missing", lambda p: p.uninstall("rocm-sdk-libraries")),
        ("torch-replaced", lambda p: p.install(torch("2.13.0+cpu"))),
    ],
)
def test_an_environment_from_pip_is_examined_with_no_lock_and_never_sent_to_repair(
    short_folder, cli, doctor, code, injure
):
    patient = Patient(short_folder, "linux-64")
    patient.disown()
    usual = {"not-our-environment"}
    assert doctor(patient).keys() - usual == set()
    injure(patient)
    assert doctor(patient).keys() - usual == {code}
    assert "repair" not in cli("doctor", *patient.options).text


def test_no_shipped_lock_looks_like_placeholders_or_a_mixture(patient):
    subject = read_subject(patient.prefix)
    for release in catalog.releases().values():
        for platform, targets in release.targets.items():
            lock = catalog.compose(platform, "rocm", rocm=release.version, gfx=targets)
            wheels = {p.name: Installed(p.version, patient.site / "absent") for p in lock.managed_by("pip")}
            assert list(check_packages(subject._replace(wheels=wheels, lock=None), "rocm", (), {})) == []


def test_a_polaris_card_beside_the_radeon_is_named_on_linux(short_folder, doctor):
    patient = Patient(short_folder, "linux-64")
    patient.move_to(CARD, {**CARD, "name": "Radeon RX 580", "device_id": "67df"})
    assert "RX 580" in doctor(patient)["polaris-present"]


def test_a_cpu_environment_hears_of_the_card(patient, doctor):
    patient.note(backend="cpu", gfx=(), rocm=None)
    assert "7900 XTX" in doctor(patient)["gpu-unused"]


def test_with_no_environment_the_machine_is_examined(patient, cli):
    patient.move_to({**CARD, "problem": "device-disabled"})
    result = cli("doctor", "--machine", patient.machine_file)
    assert result.status == 1
    assert result.stdout == (
        "\nfault: The card is disabled [device-disabled]\n"
        "  AMD Radeon RX 7900 XTX is disabled.\n"
        "  remedy: Enable it in Windows' Device Manager, under Display adapters.\n"
        "\nnote: There is no environment, so only the machine was checked [no-environment]\n"
        "  remedy: Run `ai-rocm install` to make one, or name one with --name or --prefix.\n"
        "\nFound 1 fault and 0 warnings.\n"
    )
    assert "no environment named other" in cli("doctor", "--name", "other").stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252", "cp932"])
def test_a_log_is_understood_in_any_language_and_encoding(patient, doctor, tmp_path, encoding):
    message = (
        "\u30d6\u30ed\u30c3\u30af"
        if encoding == "cp932"
        else "Eine Richtlinie hat die Ausf\u00fchrung blockiert"
    )
    log = put(tmp_path / "app.log", f"Start\r\nOSError: [WinError 4551] {message}\r\n".encode(encoding))
    assert doctor(patient, "--log", log)["dll-blocked"].startswith("OSError: [WinError 4551]")


def test_a_log_with_nothing_known_says_so_and_a_missing_one_is_bad_input(patient, doctor, cli, tmp_path):
    assert list(doctor(patient, "--log", put(tmp_path / "app.log", "all is well"))) == ["log-not-recognised"]
    assert cli("doctor", "--log", tmp_path / "absent.log").status == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_log_is_read_from_standard_input(patient, doctor, monkeypatch, encoding):
    pasted = io.BytesIO("HIP out of memory\r\n\x1a".encode(encoding))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(pasted))
    assert doctor(patient, "--log", "-") == {"out-of-memory": "HIP out of memory"}


def test_what_the_doctor_finds_takes_the_place_of_a_logs_guess(patient, doctor, monkeypatch, tmp_path):
    log = put(tmp_path / "app.log", "RuntimeError: No HIP GPUs are available")
    assert list(doctor(patient, "--log", log)) == ["no-device"]
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "-1")
    assert list(doctor(patient, "--log", log)) == ["gpu-hidden"]
