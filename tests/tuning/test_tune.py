"""`ai-rocm tune` with the real torch on the CPU, and with the dressed one and planted times."""

import os

import pytest

from ai_rocm.environment.model import Environment
from ai_rocm.settings import measured
from ai_rocm.settings.activation import environment_for
from ai_rocm.settings.facts import facts_for
from ai_rocm.settings.miopen_files import miopen_paths
from ai_rocm.tuning.timing import Conditions, Timer
from support.amd_index import hip_devices
from support.dressed_torch import Fault, dressed_site, faults
from support.hooked import add_import_hook, rocm_prefix, save
from support.paths import CHECKOUT
from support.real_env import cpu_environment
from support.results import run

# Time is lost on the clock alone, and so much of it that a busy machine cannot blur the difference.
# Without hipBLASLt it is lost always; with rocBLAS alone, only in the second process that tries it.
PLANTED_TIME = """\
import os, pathlib, time
choice, lost, real = os.environ.get("TORCH_BLAS_PREFER_HIPBLASLT"), 0, time.perf_counter
time.perf_counter = lambda: real() + lost
processes = pathlib.Path(__file__).with_name(f"processes with {choice}")
with processes.open("a") as file:
    file.write(".")
is_slow = choice is None or (choice == "0" and processes.read_text() == "..")

def lose_some():
    global lost
    lost += 1000 * is_slow
"""


@pytest.fixture(autouse=True)
def beside_other_tests(monkeypatch):
    """Threads that spin while they wait crawl on a busy machine."""
    monkeypatch.setenv("OMP_WAIT_POLICY", "PASSIVE")


def borrowing(prefix, *folders):
    """Gives `prefix` the kept environment's Python and packages, `folders` before those, and the hook."""
    lender = Environment.at(cpu_environment())
    run(lender.python, "-m", "venv", "--without-pip", prefix).ok()
    site = Environment.at(prefix).site
    (site / "borrowed.pth").write_text(
        "".join(f"{folder}\n" for folder in (CHECKOUT / "src", *folders, lender.site))
    )
    (site / "torch-2.13.0.dist-info").mkdir()
    add_import_hook(site)
    return prefix


@pytest.fixture
def radeon(tmp_path, monkeypatch):
    """Returns the prefix and the function that plants faults."""
    prefix = borrowing(
        rocm_prefix(tmp_path / "env", described=True), dressed_site(tmp_path / "site", ["gfx1100"])
    )
    save(prefix, profile="inference", dtype="fp32")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")

    def plant(*planted):
        for name, value in (hip_devices("gfx1100") | faults(*planted)).items():
            monkeypatch.setenv(name, value)

    return prefix, plant


def by_title(result):
    return {each["title"]: each for each in result.ok().json["candidates"]}


@pytest.mark.rocm
def test_it_finds_a_planted_gain_ignores_planted_noise_and_saves_the_winner(radeon, cli, tmp_path):
    prefix, plant = radeon
    (Environment.at(prefix).site / "planted_time.py").write_text(PLANTED_TIME)
    plant(Fault("linear", when="__import__('planted_time').lose_some()"))
    measured.save(prefix, "tune", {"AI_ROCM_TORCH_OFF": "miopen"}, "an earlier run")

    found = by_title(cli("tune", "--only", "matrices", "--minutes", "30", "--yes", "--json", "-p", prefix))
    assert found["hipBLASLt"]["outcome"] == "won"
    assert found["rocBLAS alone"]["outcome"] == "within the noise"
    assert found["rocBLAS alone"]["steady"]["gain"] > 1.1
    after = environment_for(prefix)
    assert (after["TORCH_BLAS_PREFER_HIPBLASLT"], after["AI_ROCM_TORCH_OFF"]) == ("1", "miopen")
    assert "matrix products ran" in cli("config", "-p", prefix).stdout
    assert list(miopen_paths(prefix).user_db.parent.iterdir()) == []


@pytest.mark.rocm
def test_wrong_results_and_a_crash_lose_and_the_users_settings_are_not_tried(radeon, cli):
    prefix, plant = radeon
    plant(
        Fault("conv2d", when="not torch.backends.cudnn.enabled", scale=0.9),
        Fault("conv2d", when="env['MIOPEN_FIND_MODE'] == '5'", exit=3),
    )
    save(prefix, profile="inference", dtype="fp32", AI_ROCM_TORCH_OFF="none")
    assert "a setting of yours" in cli("tune", "--only", "attention", "-p", prefix).ok().stdout
    save(prefix, profile="inference", dtype="fp32")
    found = by_title(
        cli("tune", "--only", "convolutions", "--minutes", "30", "--yes", "--json", "-p", prefix)
    )
    assert [found[f"MIOpen {what}"]["outcome"] for what in ("off", "searches", "guesses")] == [
        "failed",
        "failed",
        "skipped",
    ]
    assert "is off by" in found["MIOpen off"]["detail"]
    assert "status 3" in found["MIOpen searches"]["detail"]
    assert measured.read(prefix) == []


@pytest.mark.rocm
def test_a_hang_ends_at_the_timeout(radeon, tmp_path):
    prefix, plant = radeon
    plant(Fault("import", delay=3600))
    timing = Timer(facts_for(prefix), Conditions(training=False), tmp_path / "scratch")({}, ["attention"], 1)
    assert timing.failure == "no answer in 1 s"


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.skipif(os.cpu_count() < 2, reason="one processor leaves no choice")
def test_on_the_cpu_it_times_training_with_other_thread_counts_and_saves_nothing_unasked(
    cli, tmp_path, monkeypatch
):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    prefix = rocm_prefix(tmp_path / "env", None, backend="cpu", rocm=None)
    borrowing(prefix)
    said = cli("tune", "--minutes", "30", "-p", prefix).ok().stdout
    assert "Training in float32 on CPU" in said
    assert "x, first call" in said
    assert "failed" not in said
    assert measured.read(prefix) == []


@pytest.mark.parametrize(
    ("backend", "options", "said"),
    [
        ("cuda", [], "tunes ROCm and CPU"),
        ("cpu", ["--only", "attention"], "It has: threads"),
        ("rocm", ["--minutes", "nan"], "not a number of minutes"),
    ],
)
def test_what_cannot_be_tuned_is_refused(backend, options, said, cli, tmp_path):
    result = cli("tune", *options, "-p", rocm_prefix(tmp_path / "env", backend=backend))
    assert (result.status, said in result.stderr) == (2, True)
