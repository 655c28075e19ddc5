import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ai_rocm.doctor.findings import SEVERITIES, catalogue, recognise
from ai_rocm.layout import PACKAGE_DIR
from ai_rocm.machine.model import GPU_PROBLEMS, MACHINE_PROBLEMS

# Written after the reports that findings.toml cites; the guard's own refusals are in test_guard.py.
SAMPLES = {
    "no-device": "RuntimeError: No HIP\xa0GPUs are available",
    "no-kernel-for-card": "HIP error: device kernel image is invalid\nSearch for `hipErrorInvalidImage'",
    "dll-blocked": "ImportError: DLL load failed, Error status 0xC0E90002",
    "dll-missing": "OSError: [WinError 126] Le module sp\u00e9cifi\u00e9 est introuvable.",
    "system-library-missing": "OSError: libatomic.so.1: cannot open shared object file",
    "access-violation": "Process finished with exit code -1073741819",
    "gpu-reset": "RuntimeError: HIP error: unspecified launch failure",
    "out-of-memory": "\x1b[31mtorch.OutOfMemoryError: HIP \x1b[1mout of memory.\x1b[0m",
    "kfd-refused": "Unable to open /dev/kfd read-write: Permission denied\nNo HIP GPUs are available",
    "miopen-lacks-headers": "HIPRTC_ERROR_COMPILATION\n'type_traits' file not found",
    "miopen-compile-failed": "MIOpen Error: Code object build failed.\nmiopenStatusUnknownError",
    "miopen-no-solver": "MIOpen Error: No suitable algorithm was found to execute the required convolution",
    "miopen-bad-variable": "what(): Invalid value for env variable",
    "miopen-failed": "RuntimeError: miopenStatusInternalError",
    "miopen-db-damaged": "MIOpen(HIP): Error [Prefetch] Ill-formed record: key not found: a.ufdb.txt#3",
    "miopen-folder-unwritable": "MIOpen Error: sqlite_db.cpp: attempt to write a readonly database",
    "no-distributed": "ModuleNotFoundError: No module named 'torch._C._distributed_c10d'",
    "torchvision-mismatch": "RuntimeError: operator torchvision::nms does not exist",
    "path-limit-reached": "FileNotFoundError: [WinError 206] Der Dateiname ist zu lang",
    "directml-bfloat16": "[F dml_util.cc:118] Invalid or unsupported data type BFloat16.",
    "directml-inference-mode": "RuntimeError: Cannot set version_counter for inference tensor",
    "directml-mask-overflow": "RuntimeError: value cannot be converted to type uint8_t without overflow",
    "directml-uses-cpu": "'aten::lerp' is not currently supported on the DML backend and will fall back",
    "guard-refused": "    The user requested (constraint) torch==2.13.0+rocm10.0.0",
    "c-compiler-missing": "RuntimeError: Failed to find C compiler. Please specify via CC",
    "other-python": "ModuleNotFoundError: No module named 'torch'",
    "torch-replaced": "AssertionError: Torch not compiled with CUDA enabled",
    "rocm-package-missing": "ModuleNotFoundError: No module named 'rocm_sdk'",
    "two-openmp-runtimes": "OMP: Error #15: Initializing libiomp5md.dll, but found libomp140",
}


@pytest.mark.parametrize("code", [code for code, entry in catalogue().items() if "signs" in entry])
def test_a_known_error_is_recognised_as_itself_alone(code):
    [found] = recognise(f"\u0130\u0130 before\n{SAMPLES[code]}\nafter")
    assert found.code == code
    assert found.evidence[0] in re.sub(r"\x1b\[\d+m", "", SAMPLES[code]).replace("\xa0", " ")


@pytest.mark.parametrize(
    "text",
    [
        "step 4551: loss 0.126",
        "[WinError 1260] blocked",
        "OMP: Error #151",
        "No module named 'torchsde'",
        "The user requested (constraint) numpy==1.26.4",
        "The user requested (constraint) torchmetrics==1.0",
        "Because a depends on torch>=2 and you require torch==1.13",
        "django: database disk image is malformed",
    ],
)
def test_lookalikes_are_not_recognised(text):
    assert recognise(text) == []


@given(st.text(), st.text())
def test_evidence_is_one_short_printable_line_whatever_surrounds_it(before, after):
    [found] = recognise(f"{before * 30} hipErrorInvalidImage {after * 30}")
    assert found.evidence[0].isprintable()
    assert "hipErrorInvalidImage" in found.evidence[0]
    assert len(found.evidence[0]) <= 240


def test_every_entry_is_whole():
    for entry in catalogue().values():
        assert entry["severity"] in SEVERITIES
        assert entry["title"] and entry["remedy"]
        assert set(entry.get("explains", ())) <= catalogue().keys()


def test_the_catalogue_has_exactly_the_codes_that_the_source_can_give():
    folders = ("doctor", "machine", "settings")
    files = [file for name in folders for file in (PACKAGE_DIR / name).rglob("*.py")]
    files += [PACKAGE_DIR / "prefix" / "safety.py", PACKAGE_DIR / "cli" / "commands" / "doctor.py"]
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    given = set(re.findall(r'(?:finding\(|Failed\(|Notice\(|code=)\s*"([a-z-]+)"', source))
    given |= {*GPU_PROBLEMS, *MACHINE_PROBLEMS, *re.findall(r'"(path-[a-z-]+)"', source)}
    assert given - catalogue().keys() == {
        "no-such-card",
        "receipt-broken",
    }  # The doctor has its own for these.
    assert [
        code for code, entry in catalogue().items() if "signs" not in entry and f'"{code}"' not in source
    ] == []


@pytest.mark.parametrize("code", ["wheels-for-another-card", "no-kernel-for-card", "wrong-card"])
def test_a_remedy_that_promises_a_new_choice_forgets_the_old_one(code):
    assert "`ai-rocm install --redetect`" in catalogue()[code]["remedy"]
