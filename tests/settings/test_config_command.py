import json
import os
import shutil

import pytest

from ai_rocm.environment.receipt import Wishes, amend_receipt
from ai_rocm.errors import BadInput
from ai_rocm.layout import home
from ai_rocm.settings import measured, saved
from ai_rocm.settings.activation import environment_for
from ai_rocm.settings.miopen_files import miopen_paths
from support.hooked import rocm_prefix, save
from support.paths import CHECKOUT, MACHINES

CDNA_ONLY = "MIOPEN_DEBUG_CONV_IMPLICIT_GEMM_HIP_BWD_V1R1_XDLOPS"


@pytest.fixture
def prefix(tmp_path, monkeypatch):
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "env"))
    return rocm_prefix(tmp_path / "env")


def listed(cli, *words):
    rows = cli("config", "list", *words, "--json").ok().json["settings"]
    return {row["name"]: (row["value"], row["origin"]) for row in rows}


def test_settings_can_be_tried_with_nothing_installed(cli, monkeypatch):
    monkeypatch.setenv("HIP_PATH", "C:\\sdk")
    cli("config", "profile", "inference").ok()
    cli("config", "set", "miopen_log_level=3").ok()
    changes = cli("env", "--machine", MACHINES / "igpu-then-9070xt.json", "--json").ok().json
    assert changes["set"].items() >= {"MIOPEN_FIND_MODE": "2", "MIOPEN_LOG_LEVEL": "3"}.items()
    assert changes["unset"] == ["HIP_PATH"]
    assert cli("env", "--machine", MACHINES / "no-gpu.json", "--json").json["set"] == {
        "MIOPEN_LOG_LEVEL": "3"
    }


def test_the_list_says_where_each_value_comes_from(cli, prefix, monkeypatch):
    monkeypatch.setenv("ROCBLAS_LAYER", "1")
    monkeypatch.setenv("HIP_PATH", "/sdk")
    cli("config", "set", "MIOPEN_FIND_MODE", " Fast ").ok()
    assert "wins there" in cli("config", "set", "--global", "MIOPEN_FIND_MODE", "1").ok().stderr
    cli("config", "set", "dtype", "bfloat16", "-g").ok()
    expected = {
        "MIOPEN_FIND_MODE": ("2", "environment"),
        "dtype": ("bf16", "global"),
        "MIOPEN_SEARCH_CUTOFF": ("1", "default"),
        "ROCBLAS_LAYER": ("1", "inherited"),
        "HIP_PATH": (None, "removed"),
        "MIOPEN_LOG_LEVEL": (None, "unset"),
    }
    assert listed(cli).items() >= expected.items()
    assert set(listed(cli, "fourier")) == {"MIOPEN_DEBUG_CONV_FFT"}
    assert "add --global" in cli("config", "unset", "miopen_find_mode").ok().stderr
    assert listed(cli)["MIOPEN_FIND_MODE"] == ("1", "global")


def test_env_explains_each_change_and_warns_of_risks(cli, prefix, monkeypatch):
    monkeypatch.setenv("MIOPEN_DEBUG_CONV_DIRECT", "0")
    monkeypatch.setenv("MIOPEN_FIND_ENFORCE", "search")
    result = cli("env").ok()
    assert "MIOPEN_DEBUG_CONV_DIRECT (yours: 0)\n      It turns off a solver of last resort" in result.stdout
    assert "MIOPEN_FIND_ENFORCE=search is kept" in result.stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["MIOPEN_FIND_MOED", "2"], "Did you mean MIOPEN_FIND_MODE?"),
        (["find_mode", "2"], "Did you mean MIOPEN_FIND_MODE?"),
        (["HF_HOME", "D:/models"], "shows them all. To save a variable of your own, add --custom."),
        (["MIOPEN_FIND_MODE", "quick"], "2/FAST"),
        (["MIOPEN_FIND_MODE"], "a name and a value"),
        (["HIP_VISIBLE_DEVICES", "0 1"], "with commas"),
        (["profile", "gaming"], "training, inference"),
        (["PYTORCH_HIPBLASLT_DISABLE", "1"], "TORCH_BLAS_PREFER_HIPBLASLT"),
        (["MIOPEN_DEBUG_CONVOLUTION_ATTRIB_FP16_ALT_IMPL", "0"], "alters FP16"),
        (["MIOPEN_DEBUG_CONV_GEMM", "off"], "last resort"),
        (["MIOPEN_FIND_ENFORCE", "DB_CLEAN"], "erases tunings"),
        (["PYTORCH_ALLOC_CONF", "expandable_segments:True"], "NaNs"),
        (["PYTORCH_ALLOC_CONF", "two\nlines"], "a line of text"),
        (["MIOPEN_FIND_MODE", "quick", "--custom"], "2/FAST"),
        (["MIOPEN_NEW_PERF_VALS", "1", "--custom"], "tuning parameters"),
        (["Path", "/bin", "--custom"], "belongs to the shell"),
        (["CONDA_PREFIX", "/x", "--custom"], "belongs to the shell"),
        (["A;B", "1", "--custom"], "cannot be the name"),
        (["MINE", " ", "--custom"], "not a value"),
        (["MINE", "x" * 5000, "--custom"], "longer than"),
        (["LD_LIBRARY_PATH", "/opt/rocm/lib"], "another ROCm"),
        (["HSA_OVERRIDE_GFX_VERSION_2", "10.3.0"], "no kernels for gfx1030"),
        ([CDNA_ONLY, "on"], "gfx1100 cannot run"),
        (["MIOPEN_DEBUG_AMD_WINOGRAD_FURY_RXS_F2X3", "1", "--gfx", "gfx1103"], "gfx1103 cannot run"),
    ],
)
def test_a_wrong_setting_is_refused_with_help(words, said, cli, prefix):
    result = cli("config", "set", *words)
    assert result.status == 2
    assert said in result.stderr
    assert not saved.environment_file(prefix).exists()


def test_an_edited_file_is_read_forgivingly_and_cannot_get_past_the_rules(cli, prefix):
    entries = {" Profile ": "INFERENCE", "miopen_log_level": 3, "MIOPEN_ENABLE_LOGGING": True}
    wrong = {CDNA_ONLY: "1", "MIOPEN_DEBUG_CONV_DIRECT": 0, "TYPO": "1", "ROCBLAS_LAYER": [1]}
    saved.environment_file(prefix).write_text(json.dumps(entries | wrong), encoding="utf-16")
    result = cli("env", "--json").ok().json
    assert [result["set"][f"MIOPEN_{name}"] for name in ("FIND_MODE", "LOG_LEVEL", "ENABLE_LOGGING")] == [
        *"231"
    ]
    assert not set(wrong) & set(result["set"])
    assert len(result["warnings"]) == len(wrong)
    cli("config", "set", "MIOPEN_LOG_LEVEL", "4").ok()
    cli("config", "unset", "typo").ok()
    names = set(saved.read_document(saved.environment_file(prefix)))
    assert names == {*entries, *wrong, "MIOPEN_LOG_LEVEL"} - {"miopen_log_level", "TYPO"}


@pytest.mark.parametrize("text", ['{"profile": ', "[]", '{"format": 2}'])
def test_a_broken_file_blocks_nothing_and_is_never_overwritten(text, cli, prefix):
    path = saved.environment_file(prefix)
    path.write_text(text)
    assert environment_for(prefix)["MIOPEN_SEARCH_CUTOFF"] == "1"
    assert str(path) in cli("config").ok().stderr
    for words in (["set", "dtype", "fp16"], ["unset", "dtype"], ["profile", "inference"], ["reset"]):
        assert cli("config", *words).status == 2
    assert path.read_text() == text
    cli("config", "delete").ok()
    assert [kept.read_text() for kept in path.parent.glob("settings*")] == [text]


def test_paths_move_with_the_settings(cli, prefix, tmp_path):
    cli("config", "set", "MIOPEN_USER_DB_PATH", prefix / "my db").ok()
    other = rocm_prefix(tmp_path / "other")
    shutil.copy(saved.environment_file(prefix), saved.environment_file(other))
    assert saved.read_document(saved.environment_file(other)) == {"MIOPEN_USER_DB_PATH": "{PREFIX}/my db"}
    assert environment_for(other)["MIOPEN_USER_DB_PATH"] == str(other / "my db")


def test_any_variable_can_be_saved_when_asked(cli, prefix, tmp_path, monkeypatch):
    assert "add --custom" in cli("config", "set", "HF_HOME", "D:/models").stderr
    cli("config", "set", "HF_HOME", "D:/models", "--custom", "--global").ok()
    cli("config", "set", "--custom", "DTYPE=my own, with spaces").ok()
    assert listed(cli)["HF_HOME"] == ("D:/models", "global")
    assert (environment_for(prefix)["DTYPE"], listed(cli)["dtype"][0]) == ("my own, with spaces", "auto")
    monkeypatch.chdir(tmp_path)
    cli("config", "set", "HF_HOME", "./models").ok()
    assert environment_for(prefix, {**os.environ, "HF_HOME": "x"})["HF_HOME"] == str(tmp_path / "models")
    assert "add --global" in cli("config", "unset", "hf_home").ok().stderr
    assert "add --global" in cli("config", "unset", "HF_HOME").ok().stderr
    cli("config", "reset").ok()
    cli("config", "reset", "--global").ok()
    assert not {"HF_HOME", "DTYPE"} & set(environment_for(prefix, {}))


def test_a_token_is_saved_and_never_shown(cli, prefix, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret0")
    commands = [
        ("config", "set", "HF_TOKEN", "hf_secret1", "--custom"),
        ("config", "set", "HF_TOKEN", "hf_secret2", "--global"),
        ("config", "set", "HF_TOKEN", "hf_secret3\n4"),
        ("config", "set", "ALL_PROXY", "socks5://me:secret@proxy.example.com", "--custom"),
        ("config",),
        ("env",),
    ]
    said = "".join(cli(*words, *flag).text for words in commands for flag in ([], ["--json"]))
    assert "secret" not in said.replace(str(prefix.parent), "")
    assert environment_for(prefix)["HF_TOKEN"] == "hf_secret1"
    assert os.name == "nt" or saved.environment_file(prefix).stat().st_mode & 0o077 == 0


def test_measured_settings_show_where_they_came_from_and_can_be_dropped(cli, prefix):
    amend_receipt(prefix, described=True)
    measured.save(prefix, "tune", {"MIOPEN_FIND_MODE": "2", "OMP_NUM_THREADS": "2"}, "1.4 times as fast")
    measured.save(prefix, "mending", {"TORCH_BLAS_PREFER_HIPBLASLT": "0"}, "it failed without")
    assert listed(cli)["MIOPEN_FIND_MODE"] == ("2", "tune")
    assert "With ROCm 10.0.0: 1.4 times as fast." in cli("config").ok().stdout
    cli("config", "unset", "miopen_find_mode").ok()
    assert listed(cli)["MIOPEN_FIND_MODE"] == (None, "unset")
    cli("config", "reset").ok()
    assert [setting.source for setting in measured.read(prefix)] == ["mending"]
    amend_receipt(prefix, rocm="10.2.0")
    assert "TORCH_BLAS_PREFER_HIPBLASLT=0 is no longer set" in cli("config").ok().stderr


def test_the_mirror_is_global_survives_a_reset_and_keeps_its_password(cli, prefix):
    url = "https://me:sec/ret@mirror.example.com/amd"
    commands = [("set", "amd-mirror", url), ("list",), ("reset", "-g"), ("set", "amd-mirror", url[8:])]
    said = "".join(cli("config", *words, *flag).text for words in commands for flag in ([], ["--json"]))
    assert saved.amd_mirror() == url
    assert "mirror.example.com" in said
    path = saved.global_file(home())
    whole = path.read_text()
    path.write_text(whole.replace("@", '"@'))
    assert "sec/ret" not in said + cli("config").text
    with pytest.raises(BadInput):
        saved.amd_mirror()
    path.write_text(whole)
    cli("config", "unset", "amd-mirror").ok()
    assert saved.amd_mirror() is None


def test_delete_clears_the_db_only_when_asked_and_only_ours(cli, prefix, tmp_path):
    ours, theirs = miopen_paths(prefix).user_db, miopen_paths(rocm_prefix(tmp_path / "other")).user_db
    for folder in (ours, theirs):
        folder.mkdir(parents=True)
    save(prefix, profile="inference")
    cli("config", "delete", "--yes").ok()
    assert ours.exists()
    assert not saved.environment_file(prefix).exists()
    cli("config", "delete", "--clear-db").ok()
    assert (ours.exists(), theirs.exists()) == (False, True)


def test_an_app_can_save_a_profile_without_replacing_the_users(cli, prefix):
    saved.save_profile(prefix, "inference", replace=False)
    saved.save_profile(prefix, "training", replace=False)
    assert cli("config", "profile", "--json").json == {"profile": "inference"}
    cli("config", "reset").ok()
    assert cli("config", "profile", "--json").json == {"profile": "training"}


def test_import_keeps_choices_and_says_why_it_drops_the_rest(cli, prefix, tmp_path):
    kept = {
        "MIOPEN_FIND_MODE": "2",
        "MIOPEN_DEBUG_CONV_FFT": "0",
        "MIOPEN_USER_DB_PATH": "{VIRTUAL_ENV}\\db",
        "PYTORCH_TUNABLEOP_FILENAME": "{ROOT}\\models\\t.csv",
    }
    dropped = {
        "_rocm_arch": ("RDNA3", "installed card"),
        "MIOPEN_CONVOLUTION_MAX_WORKSPACE": ("1073741824", "no current library"),
        "MIOPEN_SYSTEM_DB_PATH": ("{VIRTUAL_ENV}\\Lib\\site-packages\\_rocm_sdk_devel\\bin", "its own"),
        "MIOPEN_DEBUG_OPENCL_WAVE64_NOWGP": ("1", "compiler flag"),
        "MIOPEN_DEBUG_CONV_WINOGRAD": ("1", "default"),
        "MIOPEN_DEBUG_AMD_WINOGRAD_3X3": ("1", "cannot run"),
        "MIOPEN_DEBUG_CONV_DIRECT_ASM_1X1U": ("0", "written for"),
        "MIOPEN_DEBUG_CONV_DIRECT_NAIVE_CONV_FWD": ("0", "last resort"),
        "MIOPEN_DEBUG_CONVOLUTION_ATTRIB_FP16_ALT_IMPL": ("1", "FP16"),
        "ROCBLAS_DEVICE_MEMORY_SIZE": ("", "empty"),
        "MIOPEN_LOG_LEVEL": ("loud", "not a value"),
    }
    path = tmp_path / "sdnext" / "data" / "rocm.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(kept | {name: value for name, (value, _) in dropped.items()}))
    result = cli("config", "import", path, "--json").ok().json
    assert (set(result["set"]), set(result["dropped"])) == (set(kept), set(dropped))
    for name, (_, reason) in dropped.items():
        assert reason in result["dropped"][name]
    after = environment_for(prefix)
    assert after["MIOPEN_USER_DB_PATH"] == str(prefix / "db")
    assert after["PYTORCH_TUNABLEOP_FILENAME"] == str(tmp_path / "sdnext" / "models" / "t.csv")
    assert cli("config", "import", MACHINES / "780m.json").status == 2


def test_format_1_is_still_read(cli, prefix):
    home().mkdir()
    shutil.copy(CHECKOUT / "tests" / "data" / "formats" / "settings-1.json", saved.global_file(home()))
    result = cli("env", "--json").ok().json
    assert result["warnings"] == []
    assert result["set"]["PYTORCH_TUNABLEOP_FILENAME"] == str(prefix / "var" / "tunable.csv")
    assert saved.amd_mirror() == "https://mirror.example.com"


def test_variables_of_the_users_own_in_format_1_are_still_read(prefix):
    shutil.copy(CHECKOUT / "tests/data/formats/settings-1-custom.json", saved.environment_file(prefix))
    seen = environment_for(prefix)
    assert (seen["HF_HOME"], seen["TORCH_HOME"]) == ("D:\\models", str(prefix / "var" / "torch"))


def test_a_saved_override_is_held_to_the_rule_for_an_inherited_one(cli, prefix, tmp_path):
    name = "HSA_OVERRIDE_GFX_VERSION"
    assert cli("config", "set", name, "10.3.0").status == 2
    save(prefix, **{name: "10.3.0"})
    assert name not in environment_for(prefix)
    assert f"config unset {name}" in " ".join(cli("config").ok().stderr.split())
    posing = rocm_prefix(tmp_path / "posing", "gfx1030", wishes=Wishes(gfx=("gfx1030",)))
    assert cli("config", "set", name, "11.0.0", "-p", posing).status == 2
    cli("config", "set", name, "10.3.0", "-p", posing).ok()
    assert environment_for(posing)[name] == "10.3.0"
