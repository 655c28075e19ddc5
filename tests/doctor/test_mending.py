"""Each remedy, on a CPU torch that is dressed as AMD's and has the fault. No kernel runs on a GPU."""

import json
import shutil

import pytest

from ai_rocm.doctor.mending import remedies
from ai_rocm.doctor.report import QUICK
from ai_rocm.doctor.verify import verify
from ai_rocm.environment.receipt import Receipt, amend_receipt, read_receipt, write_receipt
from ai_rocm.layout import python_in, state_dir
from ai_rocm.settings import measured
from ai_rocm.settings.activation import environment_for
from ai_rocm.settings.miopen_files import miopen_paths
from support.amd_index import hip_devices
from support.dressed_torch import Fault, dressed_site, faults
from support.patients import put
from support.real_env import cpu_environment

pytestmark = pytest.mark.network
slow = pytest.mark.slow

FUSED = "torch.backends.cuda.flash_sdp_enabled() and dtype == 'float16'"
MIOPEN = "torch.backends.cudnn.enabled"
ZEROS = Fault("scaled_dot_product_attention", FUSED, scale=0)
NO_HEADERS = Fault(
    "batch_norm", MIOPEN, prints="'type_traits' file not found", error="miopenStatusUnknownError"
)
TORN = "__import__('os').path.exists(env['MIOPEN_USER_DB_PATH'] + '/torn.ufdb.txt')"
PREFERS_LT = "env.get('TORCH_BLAS_PREFER_HIPBLASLT') != '0'"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return dressed_site(tmp_path_factory.mktemp("dressed"), ["gfx1100"])


@pytest.fixture
def radeon(site, tmp_path, monkeypatch):
    """An environment for an RX 7900 XTX, whose torch then has these faults."""
    prefix = tmp_path / "radeon"
    python_in(prefix).parent.mkdir(parents=True)
    python_in(prefix).symlink_to(python_in(cpu_environment()))
    # The borrowed Python would apply the variables of its own environment.
    monkeypatch.setenv("AI_ROCM_AUTO_APPLY", "0")
    facts = {"card": "RX 7900 XTX", "described": True, "fingerprint": "first driver"}
    write_receipt(prefix, Receipt("linux-64", "rocm", True, "10.0.0", ("gfx1100",), **facts))

    def having(*planted, cards=("gfx1100",)):
        for name, value in {"PYTHONPATH": str(site), **hip_devices(*cards), **faults(*planted)}.items():
            monkeypatch.setenv(name, value)
        return prefix

    return having


@pytest.fixture
def short_full_form(monkeypatch):
    monkeypatch.setattr("ai_rocm.doctor.verify.FULL", (*QUICK, "gru float32"))


def saved(prefix):
    return {setting.name: setting.value for setting in measured.read(prefix)}


def mends(report):
    return [mend.name for mend in report.mends]


def test_broken_attention_is_turned_off_for_every_program_and_its_cost_is_said(radeon, cli):
    prefix = radeon(ZEROS)
    text = cli("verify", "--quick", "-p", prefix).ok().stdout
    assert "[no-fused-attention]" in text and remedies()["no-fused-attention"]["cost"] in text
    assert environment_for(prefix)["AI_ROCM_TORCH_OFF"] == "fused-attention"
    assert read_receipt(prefix).verified
    assert "[remedy-in-force]" in cli("doctor", "-p", prefix).stdout
    pasted = cli("info", "--markdown", "-p", prefix).stdout
    assert "AI_ROCM_TORCH_OFF=fused-attention" in pasted and "attention float16" in pasted


@slow
@pytest.mark.parametrize(
    ("fault", "name", "settings"),
    [
        (NO_HEADERS, "no-miopen", {"AI_ROCM_TORCH_OFF": "miopen"}),
        (Fault("matmul", PREFERS_LT, exit=139), "other-matrix-library", {"TORCH_BLAS_PREFER_HIPBLASLT": "0"}),
    ],
)
def test_a_remedy_mends_its_fault(radeon, fault, name, settings):
    report = verify(prefix := radeon(fault), quick=True)
    assert (report.passed, mends(report), saved(prefix)) == (True, [name], settings)


@slow
def test_another_mask_finds_the_card_behind_an_integrated_gpu(radeon):
    report = verify(prefix := radeon(cards=("gfx1036", "gfx1100")), quick=True)
    assert (report.passed, report.facts["gfx"], saved(prefix)) == (
        True,
        "gfx1100",
        {"HIP_VISIBLE_DEVICES": "1"},
    )


@slow
def test_a_damaged_database_is_emptied_and_no_setting_stays(radeon):
    prefix = radeon(Fault("conv2d", f"{MIOPEN} and {TORN}", error="miopenStatusInternalError"))
    torn = put(miopen_paths(prefix).user_db / "torn.ufdb.txt")
    report = verify(prefix, quick=True)
    assert (report.passed, mends(report), saved(prefix), torn.exists()) == (
        True,
        ["fresh-databases"],
        {},
        False,
    )


@slow
def test_two_faults_get_two_remedies_and_none_that_is_needless(radeon):
    prefix = radeon(
        Fault("conv2d", f"{MIOPEN} and {TORN}", error="miopenStatusInternalError"), ZEROS, NO_HEADERS
    )
    torn = put(miopen_paths(prefix).user_db / "torn.ufdb.txt")
    report = verify(prefix, quick=True)
    assert (report.passed, saved(prefix)) == (True, {"AI_ROCM_TORCH_OFF": "fused-attention,miopen"})
    assert torn.exists()


@slow
def test_an_update_tries_without_the_remedy_even_where_only_the_full_form_needed_it(radeon, short_full_form):
    prefix = radeon(Fault("gru", MIOPEN, error="miopenStatusUnknownError"))
    assert mends(verify(prefix)) == ["no-miopen"]
    amend_receipt(prefix, rocm="10.2.0")
    assert "AI_ROCM_TORCH_OFF" not in environment_for(prefix)
    assert not verify(prefix, quick=True, mend=False).passed
    assert (verify(radeon(), quick=True).passed, saved(prefix)) == (True, {})


@slow
def test_where_nothing_helps_nothing_is_saved_and_the_other_release_comes_first(radeon, cli):
    prefix = radeon(ZEROS._replace(when="True"))
    result = cli("verify", "--quick", "-p", prefix)
    assert result.status == 1 and saved(prefix) == {}
    assert "is all zeros" in result.stdout and "These did not help: Turn fused attention off" in result.stdout
    assert result.stdout.index("--rocm 10.2.0") < result.stdout.index("--backend cpu")


@slow
def test_the_users_own_setting_is_not_overruled(radeon, monkeypatch):
    monkeypatch.setenv("AI_ROCM_TORCH_OFF", "none")
    report = verify(radeon(ZEROS), quick=True)
    assert (report.passed, report.tried) == (False, ())


@slow
def test_a_failure_that_does_not_come_again_gets_no_remedy_and_still_counts(radeon, tmp_path):
    seen = repr(str(tmp_path / "seen"))
    once = f"not __import__('os').path.exists({seen}) and open({seen}, 'w')"
    report = verify(prefix := radeon(Fault("conv2d", once, exit=139)), quick=True)
    assert (report.passed, saved(prefix)) == (False, {})


@slow
def test_an_error_that_hip_reports_late_is_laid_at_attentions_door(radeon):
    started = Fault("scaled_dot_product_attention", "setattr(torch, 'spoilt', True)")
    late = Fault("add", "hasattr(torch, 'spoilt')", error="CUDA error: invalid argument")
    report = verify(radeon(started, late), quick=True, mend=False)
    assert [trial.name for trial in report.trials if trial.code] == ["attention float16"]
    assert [found.code for found in report.findings] == ["fused-attention-broken"]


def test_batch_norms_failure_alone_sends_nobody_off_the_gpu_and_doctor_repeats_it(radeon, cli):
    prefix = radeon(NO_HEADERS)
    result = cli("verify", "--quick", "--no-mend", "-p", prefix)
    assert result.status == 1 and "--backend" not in result.stdout and "use batch-norm" in result.stdout
    assert read_receipt(prefix).failed

    def repeated():
        findings = cli("doctor", "--json", "-p", prefix).json["findings"]
        return {found["code"] for found in findings} & {"miopen-lacks-headers", "last-check-failed"}

    assert len(repeated()) == 2
    record = state_dir(prefix) / "check.json"
    put(record, json.dumps({**json.loads(record.read_bytes()), "lock": "another"}))
    assert not repeated()


@slow
def test_a_quick_pass_keeps_what_only_the_full_form_found(radeon, cli, short_full_form):
    prefix = radeon(Fault("gru", scale=2))
    assert not verify(prefix, mend=False).passed
    assert verify(prefix, quick=True).passed
    assert "gru float32" in cli("doctor", "-p", prefix).stdout


def test_an_environment_that_cannot_be_written_is_still_checked(radeon):
    prefix = radeon()
    # Root may write anywhere, but not over a folder.
    put(state_dir(prefix) / "check.json" / "in the way")
    assert verify(prefix, quick=True).passed


@slow
def test_anothers_environment_is_checked_under_the_users_variables_and_left_alone(radeon, site, monkeypatch):
    prefix = radeon(
        Fault("conv2d", "env.get('MIOPEN_DEBUG_CONV_DIRECT') == '0'", error="No suitable algorithm was found")
    )
    shutil.rmtree(prefix / "etc")
    shutil.copytree(site, prefix / "lib/python3.12/site-packages", ignore=shutil.ignore_patterns("*.py"))
    monkeypatch.setenv("MIOPEN_DEBUG_CONV_DIRECT", "0")
    report = verify(prefix, quick=True)
    assert [found.code for found in report.findings] == ["miopen-no-solver"]
    assert not (prefix / "etc").exists()
