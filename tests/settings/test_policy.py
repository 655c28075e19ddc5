import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ai_rocm.environment.model import Environment
from ai_rocm.environment.receipt import receipt_path
from ai_rocm.layout import path_entries, site_packages_in, state_dir
from ai_rocm.settings import miopen_files
from ai_rocm.settings.activation import environment_for, plan_for
from ai_rocm.settings.bookkeeping import Bookkeeper, users_own
from ai_rocm.settings.config_import.sdnext import sdnext_faults
from ai_rocm.settings.facts import Facts, facts_for
from ai_rocm.settings.known_variables import SOLVER_KINDS, defaults, variables
from ai_rocm.settings.miopen_files import MiopenPaths
from ai_rocm.settings.policy import Layers, OnDisk, decide
from ai_rocm.settings.saved import Entry
from support.hooked import rocm_prefix, save

FAST = {"MIOPEN_FIND_MODE": "2"}
CUTOFF = {"MIOPEN_SEARCH_CUTOFF": "1"}
AOT = {"TORCH_ROCM_AOTRITON_ENABLE_EXPERIMENTAL": "1"}
BUFFERS = {"AMDGCN_USE_BUFFER_OPS": "0"}
DB_PATHS = ("MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR", "AMD_COMGR_CACHE_DIR")


def outcome(inherited=None, saved=None, gfx="gfx1100", guard=None, **fields):
    """The variables afterwards, without the database paths."""
    facts = Facts(
        "linux-64", "rocm", Environment(Path("/env"), "3.12"), Path("/home"), "10.0.0", (gfx,), gfx, True
    )
    facts = facts._replace(**fields)
    entries = {name: Entry(value, "environment") for name, value in (saved or {}).items()}
    on_disk = OnDisk(MiopenPaths(None, Path("db"), Path("cache")), guard_url=guard)
    changes = decide(facts, Layers(inherited=inherited or {}, saved=entries), on_disk)
    merged = {**(inherited or {}), **{name: value for name, value, _ in changes}}
    return {name: value for name, value in merged.items() if value is not None and name not in DB_PATHS}


@pytest.mark.parametrize(
    ("gfx", "training", "inference"),
    [
        ("gfx1010", BUFFERS, BUFFERS),
        ("gfx1031", {}, FAST),
        ("gfx1103", CUTOFF | AOT, FAST | AOT),
        ("gfx1151", CUTOFF | AOT, FAST | AOT),
        ("gfx1152", CUTOFF, FAST),
        ("gfx1201", CUTOFF | AOT, FAST | AOT),
        ("gfx90a", {}, {}),
        ("gfx942", {}, {}),
    ],
)
def test_each_architecture_gets_its_defaults_and_no_solver_switch(gfx, training, inference):
    assert outcome(gfx=gfx) == training
    assert outcome(gfx=gfx, saved={"profile": "inference"}) == inference


def test_defaults_follow_the_release():
    assert outcome(rocm="7.2.1", wsl=True) == AOT | {"HSA_ENABLE_DXG_DETECTION": "1"}
    assert outcome(rocm="7.2.1") == AOT
    assert outcome(rocm="10.0.0", wsl=True) == CUTOFF | AOT


@pytest.mark.parametrize(
    "pair",
    [
        "HIP_PATH=/opt/rocm",
        "HIP_PATH_71=/opt/rocm",
        "ROCM_PATH=/env-other",
        "ROCM_HOME=/env/../opt",
        "ROCBLAS_TENSILE_LIBPATH=/opt/rocm/lib",
        "HIPBLASLT_TENSILE_LIBPATH=/opt/rocm/lib",
        "MIOPEN_SYSTEM_DB_PATH=/opt/rocm/db",
        "MIOPEN_CONVOLUTION_ATTRIB_FP16_ALT_IMPL=1",
        "MIOPEN_DEBUG_CONVOLUTION_ATTRIB_FP16_ALT_IMPL=0",
        "MIOPEN_DEBUG_AMD_MP_BD_WINOGRAD_EXPEREMENTAL_FP16_TRANSFORM=1",
        "MIOPEN_DEBUG_CONV_IMPLICIT_GEMM_ASM_PK_ATOMIC_ADD_FP16=1",
        "MIOPEN_DEBUG_FUTURE_PERF_VALS=1,2",
        "HSA_OVERRIDE_GFX_VERSION=10.3.0",
        "MIOPEN_DEBUG_CONV_DIRECT=Off",
        "MIOPEN_DEBUG_CONV_DIRECT_NAIVE_CONV_WRW=0",
        "MIOPEN_DEBUG_CONV_GEMM=disabled",
        "MIOPEN_ENABLE_LOGGING=",
        "MIOPEN_ENABLE_LOGGING=2",
        "MIOPEN_ENABLE_LOGGING=0 ",
        "MIOPEN_DISABLE_CACHE=n",
        "MIOPEN_FUTURE_SWITCH=",
        'MIOPEN_FIND_MODE="2"',
        "MIOPEN_FIND_MODE=FAST ",
        "BNB_ROCM_VERSION=",
        "MIOPEN_DEBUG_AMD_WINOGRAD_3X3=1",
        "HSA_OVERRIDE_GFX_VERSION_1=11.0.0",
        "HSA_OVERRIDE_GFX_VERSION_2=gfx1030",
        "TRITON_OVERRIDE_ARCH=gfx1100",
        "TRITON_LIBHIP_PATH=/opt/rocm/lib/libamdhip64.so",
        "TORCH_DISABLE_NATIVE_JIT=true",
        "CC=C:\\Program Files\\AMD\\ROCm\\6.2\\bin\\clang.exe",
        'CXX="C:/Program Files/AMD/ROCm/5.7/bin/clang++.exe"',
        "CC=/opt/rocm-6.4.1/llvm/bin/amdclang",
        "LD_LIBRARY_PATH=/opt/rocm/lib:/opt/rocm/core-10.1/lib64/:",
        "LD_LIBRARY_PATH=/other/site-packages/_rocm_sdk_core/lib",
        "LD_PRELOAD=/opt/rocm/lib/libhsa-runtime64.so.1",
    ],
)
def test_harmful_values_are_removed(pair):
    assert outcome(dict([pair.split("=")]), gfx="gfx1030") == {}


def test_the_users_valid_values_win_over_defaults_and_lose_to_saved_ones():
    own = {
        "MIOPEN_FIND_MODE": "hybrid",
        "MIOPEN_DEBUG_CONV_WINOGRAD": "No",
        "MIOPEN_DEBUG_CONV_DIRECT": "1",
        "MIOPEN_FUTURE_NUMBER": "7",
        "TORCH_ROCM_AOTRITON_ENABLE_EXPERIMENTAL": "0",
        "ROCM_PATH": "/env/lib/_rocm_sdk_devel",
        "QML_DISABLE_DISK_CACHE": "1",
        "CC": "/home/me/rocm/tools/clang",
        "CXX": "/env/lib/_rocm_sdk_core/lib/llvm/bin/clang++",
        "LD_LIBRARY_PATH": "/home/me/envs/ai-rocm/lib::/usr/lib",
        "TRITON_OVERRIDE_ARCH": "gfx1100",
        "HSA_OVERRIDE_GFX_VERSION_2": "11.0.0",
    }
    assert outcome(own, {"profile": "inference"}) == own
    assert outcome(own, {"MIOPEN_FIND_MODE": "1"})["MIOPEN_FIND_MODE"] == "1"


def test_an_override_stays_only_where_it_makes_the_card_use_the_installed_target():
    own = {"HSA_OVERRIDE_GFX_VERSION": "10.3.0"}
    assert outcome(own, gfx="gfx1030", detected=False) == own
    assert outcome(own, gfx="gfx90a", detected=False) == {}
    assert outcome(own, gfx="gfx1030", detected=False, platform="win-64") == {}


def test_only_another_rocms_entries_leave_a_list_of_folders():
    own = {"LD_LIBRARY_PATH": "/usr/local/lib:/opt/rocm/lib:/mine"}
    assert outcome(own, gfx="gfx1030") == {"LD_LIBRARY_PATH": "/usr/local/lib:/mine"}
    assert outcome(own, gfx="gfx1030", wsl=True) == own


@pytest.mark.parametrize(
    "pair",
    ["AMD_SERIALIZE_KERNEL=3", "HIP_LAUNCH_BLOCKING=1", "AMD_LOG_LEVEL=4", "LD_LIBRARY_PATH=/opt/rocm/lib"],
)
def test_what_may_be_meant_is_kept_with_a_warning(pair, tmp_path):
    plan = plan_for(facts_for(rocm_prefix(tmp_path, wsl=True)), dict([pair.split("=")]))
    assert [notice.message.partition(" is kept")[0] for notice in plan.cautions] == [pair]


def test_a_saved_mask_is_spelt_as_hip_needs_it():
    assert outcome(saved={"HIP_VISIBLE_DEVICES": "01"})["HIP_VISIBLE_DEVICES"] == "1"


def test_directml_gets_its_adapter_unless_the_user_names_one():
    name = "AI_ROCM_DIRECTML_DEVICES"
    assert outcome(backend="directml", device_mask="1") == {name: "1"}
    assert outcome({name: "0"}, backend="directml", device_mask="1") == {name: "0"}


def test_on_means_unset_unless_the_solver_is_opt_in():
    blocked, opt_in = "MIOPEN_DEBUG_CONV_DIRECT_OCL_FWD1X1", "MIOPEN_DEBUG_CONV_IMPLICIT_GEMM_HIP_BWD_V4R1"
    inverted = "MIOPEN_DEBUG_CONV_IMPLICIT_GEMM_HIP_GROUP_BWD_XDLOPS"
    assert outcome({blocked: "0"}, {blocked: "1", opt_in: "1"}, "gfx1030") == {opt_in: "1"}
    assert outcome({}, {inverted: "0"}, "gfx942") == {inverted: "1"}
    assert outcome({}, {inverted: "1"}, "gfx942") == {}


@pytest.mark.parametrize("dtype", ["fp16", "bf16"])
def test_half_precision_turns_off_the_fp32_solvers_alone(dtype):
    result = outcome(saved={"dtype": dtype, "MIOPEN_DEBUG_CONV_FFT": "1"}, gfx="gfx1030")
    assert {"MIOPEN_DEBUG_CONV_FFT", "MIOPEN_DEBUG_AMD_WINOGRAD_3X3"} <= set(result)
    assert all(value == "0" and variables()[name].dtypes == ["fp32"] for name, value in result.items())
    assert outcome(saved={"dtype": "fp32"}, gfx="gfx1030") == {}


@pytest.mark.parametrize("backend", ["cpu", "cuda", "directml"])
def test_other_backends_get_only_what_was_saved(backend):
    own = {"HIP_PATH": "/sdk", "MIOPEN_ENABLE_LOGGING": ""}
    saved = {"profile": "inference", "dtype": "fp16", "MIOPEN_LOG_LEVEL": "3"}
    assert outcome(own, saved, backend=backend) == own | {"MIOPEN_LOG_LEVEL": "3"}


def test_the_device_mask_gives_way_to_any_choice_of_the_users():
    assert outcome({"HIP_VISIBLE_DEVICES": ""}, device_mask="1")["HIP_VISIBLE_DEVICES"] == "1"
    assert outcome({"HIP_VISIBLE_DEVICES": "0"}, device_mask="1")["HIP_VISIBLE_DEVICES"] == "0"
    assert "HIP_VISIBLE_DEVICES" not in outcome({"CUDA_VISIBLE_DEVICES": ""}, device_mask="1")
    assert "HIP_VISIBLE_DEVICES" not in outcome({}, {"ROCR_VISIBLE_DEVICES": "1"}, device_mask="1")


def test_the_guard_joins_the_users_constraints_once():
    assert outcome(backend="cpu", guard="file:///g") == {"UV_CONSTRAINT": "file:///g"}
    both = outcome({"UV_CONSTRAINT": "a", "PIP_CONSTRAINT": "b"}, backend="cpu", guard="file:///g")
    assert both == {"UV_CONSTRAINT": "a file:///g", "PIP_CONSTRAINT": "b file:///g"}
    assert outcome(both, backend="cpu", guard="file:///g") == both


@given(
    st.dictionaries(
        st.sampled_from([name for name in variables() if name not in DB_PATHS]),
        st.sampled_from(["", " ", "0", "1", "2", "on", "OFF", "0 ", "junk"]),
        max_size=30,
    ),
    st.sampled_from(["gfx1010", "gfx1030", "gfx1103", "gfx1201", "gfx942"]),
)
def test_what_remains_is_readable_and_stays_as_it_is(inherited, gfx):
    result = outcome(inherited, gfx=gfx)
    assert outcome(result, gfx=gfx) == result
    for name, value in result.items():
        if name.startswith("MIOPEN_") and variables()[name].kind in (*SOLVER_KINDS, "switch"):
            assert value in ("0", "1", "on", "OFF")


NAMES, VALUES = st.sampled_from(["A", "B", "C"]), st.sampled_from(["", "x", "y"])


@given(st.dictionaries(NAMES, VALUES), st.lists(st.dictionaries(NAMES, st.none() | VALUES), max_size=5))
def test_stacked_activations_come_off_one_by_one(start, layers):
    keeper, history = Bookkeeper(start), []
    for layer in layers:
        history.append(dict(keeper.environment))
        keeper.record("prefix", layer)
    assert users_own(keeper.environment) == start
    for earlier in reversed(history):
        keeper.undo()
        assert keeper.environment == earlier


def test_our_values_are_not_taken_for_the_users_but_later_changes_are(tmp_path):
    prefix = rocm_prefix(tmp_path / "env", device_mask="1")
    active = environment_for(prefix, {"HIP_PATH": "sdk", "PATH": "mine", "AI_ROCM_HOME": str(tmp_path)})
    assert active["PATH"].split(os.pathsep) == [*map(str, path_entries(prefix)), "mine"]
    assert environment_for(prefix, active) == active
    save(prefix, profile="inference")
    changed = {**active, "HIP_VISIBLE_DEVICES": "0"}
    again = environment_for(prefix, changed)
    assert (again["HIP_VISIBLE_DEVICES"], again["MIOPEN_FIND_MODE"]) == ("0", "2")
    assert "MIOPEN_SEARCH_CUTOFF" not in again
    removed = {name for name, value, _ in plan_for(facts_for(prefix), changed).changes if value is None}
    assert removed == {"HIP_PATH", "MIOPEN_SEARCH_CUTOFF"}


@pytest.mark.parametrize(
    ("wheels", "expected"),
    [
        (["torch-2.13.0+rocm10.0.0", "rocm_sdk_device_gfx1201-10.0.0"], ("rocm", "10.0.0", ("gfx1201",))),
        (
            ["torch-2.9.0+rocmsdk1", "rocm_sdk_core-7.9.0rc1", "rocm_sdk_libraries_gfx110X_all-7"],
            ("rocm", "7.9.0", ("gfx110x",)),
        ),
        (["torch-2.9.1+rocm7.2.1", "rocm_sdk_libraries_custom-7.2.1"], ("rocm", "7.2.1", ())),
        (["torch-2.9.1+cu128", "rocm_sdk_core-10.0.0"], ("cuda", None, ())),
        (["torch-2.4.1", "torch_directml-0.2.5"], ("directml", None, ())),
        ([], ("cpu", None, ())),
    ],
)
def test_with_no_receipt_the_wheels_give_the_facts(wheels, expected, tmp_path):
    for wheel in wheels:
        (site_packages_in(tmp_path) / f"{wheel}.dist-info").mkdir(parents=True)
    facts = facts_for(tmp_path)
    assert (facts.backend, facts.rocm, facts.gfx) == expected


def test_a_damaged_receipt_is_reported_and_stops_nothing(tmp_path):
    receipt_path(rocm_prefix(tmp_path)).write_text("[")
    assert [problem.code for problem in plan_for(facts_for(tmp_path)).problems] == ["receipt-broken"]


def test_the_home_is_the_receipts_unless_the_user_names_one(tmp_path):
    prefix = rocm_prefix(tmp_path / "env", home=str(tmp_path / "recorded"))
    assert facts_for(prefix, {}).home == tmp_path / "recorded"
    assert facts_for(prefix, {"AI_ROCM_HOME": str(tmp_path / "named")}).home == tmp_path / "named"


def test_on_windows_the_system_db_is_that_of_the_cards_wheel(tmp_path):
    prefix = rocm_prefix(tmp_path, "gfx1201", platform="win-64")
    for family, name in (("gfx110X", "gfx110060"), ("gfx120X", "gfx1201_32")):
        folder = prefix / "Lib" / "site-packages" / f"_rocm_sdk_libraries_{family}" / "bin"
        folder.mkdir(parents=True)
        (folder / f"{name}.HIP.fdb.txt").touch()
    assert environment_for(prefix, {"MIOPEN_SYSTEM_DB_PATH": "C:\\sdk"})["MIOPEN_SYSTEM_DB_PATH"] == str(
        folder
    )


def test_databases_are_apart_by_environment_and_release_and_ascii(tmp_path, monkeypatch):
    first, second = (rocm_prefix(tmp_path / parent / "é") for parent in "ab")
    facts = facts_for(first)
    all_facts = (facts, facts._replace(rocm="7.2.1"), facts_for(second))
    paths = [miopen_files.paths_for(each) for each in all_facts]
    folders = {str(folder) for each in paths for folder in each[1:]}
    assert len(folders) == 6
    monkeypatch.setenv("AI_ROCM_HOME", str(tmp_path / "Jörg"))
    folders |= set(map(str, miopen_files.miopen_paths(rocm_prefix(tmp_path / "plain"))[1:]))
    assert all(folder.isascii() for folder in folders)


def test_the_guards_url_has_no_space(tmp_path):
    prefix = rocm_prefix(tmp_path / "my env", None, backend="cpu", rocm=None)
    (state_dir(prefix) / "constraints.txt").touch()
    assert environment_for(prefix, {})["UV_CONSTRAINT"].endswith("/my%20env/etc/ai-rocm/constraints.txt")


def test_the_registry_is_sound():
    kinds = {*SOLVER_KINDS, "switch", "flag", "choice", "integer", "path", "text"}
    for name, variable in variables().items():
        assert variable.kind in kinds, name
        assert variable.rule in (
            None,
            "fp16",
            "tuning",
            "last-resort",
            "foreign",
            "foreign-program",
            "foreign-entries",
        ), name
        assert variable.help.endswith("."), name
        assert bool(variable.values) == (variable.kind == "choice"), name
        assert bool(variable.risky) == bool(variable.risk), name
        assert set(variable.directions) <= {"forward", "backward-data", "backward-weights"}, name
    pairs = [pair.split("=") for pair in sdnext_faults()] + [default[:2] for default in defaults()]
    assert all(variables()[name].accepts(value) for name, value in pairs)


@pytest.mark.parametrize(
    ("rocm", "family", "stays"),
    [
        ("10.0.0", "gfx1100", True),
        ("10.0.0", "custom", False),
        ("7.2.1", "custom", True),
        ("7.2.1", "gfx1100", False),
    ],
)
def test_a_target_family_that_the_sdk_would_raise_on_is_removed(rocm, family, stays):
    assert ("ROCM_SDK_TARGET_FAMILY" in outcome({"ROCM_SDK_TARGET_FAMILY": family}, rocm=rocm)) == stays
