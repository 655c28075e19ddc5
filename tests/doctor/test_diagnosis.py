"""One error, several causes: the system, the card and the versions decide."""
# ruff: noqa: E501

import pytest

from ai_rocm.cli.output import Output
from ai_rocm.cli.views.findings import explain_failure
from ai_rocm.doctor.diagnosis import diagnose
from ai_rocm.doctor.findings import catalogue
from ai_rocm.doctor.situation import Situation
from ai_rocm.doctor.subject import read_subject
from ai_rocm.doctor.transcript import Transcript
from ai_rocm.operations.examine import causes_in
from support.paths import CHECKOUT
from support.patients import put
from support.reports import faults_in_log, machine_with

CRASH = "Windows fatal exception: access violation"
NO_DEVICE = "error 100: no ROCm-capable device is detected"
INVALID = "torch.AcceleratorError: CUDA error: invalid argument"
NO_KERNEL = "RuntimeError: HIP error: invalid device function"
MEMORY = "Memory access fault by GPU node-1"
HEALTHY = """\
** Platform: {platform}
Found comfy_kitchen backend triton: {{'available': False, 'unavailable_reason': "ImportError: No module named 'triton'"}}
no module 'xformers'. Processing without...
Total VRAM 16304 MB, total RAM 32000 MB
pytorch version: {torch}
AMD arch: {gfx}
UserWarning: Attempting to use hipBLASLt on an unsupported architecture! Overriding blas backend to hipblas
UserWarning: 1Torch was not compiled with memory efficient attention.
MIOpen(HIP): Warning [IsEnoughWorkspace] Solver <GemmFwdRest>, workspace required: 1228800
Warning: Ran out of memory when regular VAE decoding, retrying with tiled VAE decoding.
[WARNING] failed to run offload-arch: binary not found
Fatal error in launcher: Unable to create process using '"D:/a/python.exe" "C:/app/Scripts/offload-arch.exe"'
comfy-aimdo failed to load: Could not find module 'aimdo.dll' (or one of its dependencies).
UserWarning: pkg_resources is deprecated as an API.
100%|##########| 20/20 [00:05<00:00,  3.91it/s]
Prompt executed in 9.41 seconds
"""


@pytest.mark.parametrize(
    ("log", "machine", "code", "sure"),
    [
        (CRASH, "windows gfx1100", "access-violation", True),
        (CRASH, "windows gfx1031", "build-lacks-card", False),
        (f"torch 2.9.1+rocm7.2.1\n{CRASH}", "windows gfx1031", "build-lacks-card", True),
        (f"torch 2.13.0+rocm10.0.0\n{CRASH}", "windows gfx1031", "access-violation", True),
        (f"torch 2.11.0+rocm7.13.0a20260301\n{CRASH}", "windows gfx1201", "access-violation", True),
        ("using ZLUDA\nRuntimeError: CUDA unknown error", "windows gfx1100", "zluda-failed", False),
        (CRASH, "windows gfx1036 gfx1201", "integrated-gpu-first", False),
        (f"AMD arch: gfx1036\n{CRASH}", "windows gfx1036 gfx1201", "integrated-gpu-in-use", True),
        (f"AMD arch: gfx1201\n{CRASH}", "windows gfx1036 gfx1201", "access-violation", True),
        ("Device: cuda:0 AMD Radeon(TM) Graphics", "windows gfx1036 gfx1201", "integrated-gpu-in-use", True),
        (f"torch 2.13.0+rocm10.0.0\n in _int_mm\n{CRASH}", "windows gfx1030", "int8-unsupported", True),
        (NO_DEVICE, "windows gfx1100", "no-device", True),
        (NO_DEVICE, "windows gfx906", "rocm-cannot-drive-card", True),
        (NO_DEVICE, "wsl gfx1100", "wsl-runtime", False),
        (f"pytorch version: 2.9.0+cu128\n{NO_DEVICE}", "linux gfx1100", "torch-replaced", True),
        (f"{MEMORY}. Reason: Page not present", "linux gfx1151", "linux-memory-fault", False),
        (f"{MEMORY}. Reason: Page not present", "linux gfx1100", "gpu-memory-fault", True),
        (f"{MEMORY}\nFaulty UTCL2 client ID: CPF (0x4)", "linux gfx1151", "linux-memory-fault", False),
        ("start.sh: Zeile 4: 77 Speicherzugriffsfehler", "linux gfx1100", "segmentation-fault", True),
        ("start.sh: 77 \u6bb5\u9519\u8bef", "linux gfx1100", "segmentation-fault", True),
        ("CUDA device detected: None", "windows gfx1100", "zluda-failed", False),
        ("Starting ComfyUI-Zluda\nRuntimeError: No CUDA GPUs are available", "windows gfx1100", "zluda-failed", False),
        ("Starting ComfyUI-Zluda\ntorch 2.13.0+rocm10.0.0\nNo CUDA GPUs are available", "windows gfx1100", "no-device", True),
        ("[ZLUDA_TRACE] cuInit(0)\nRuntimeError: CUDA error: named symbol not found", "windows gfx1100", "zluda-failed", False),
        ("ValueError: Invalid CUDA 'device=1' requested.\ntorch.cuda.is_available(): False", "linux", "no-device", True),
        ('"onnxruntime_providers_cuda.dll" which depends on "cudnn64_9.dll"', "windows gfx1100", "needs-cuda", True),
        (MEMORY, "linux gfx1100", "gpu-memory-fault", True),
        (f"{CRASH}\nat::cuda::_scaled_mm_v2", "windows gfx1201", "faulty-build", False),
        ("RuntimeError: CUDA error: operation not supported", "windows gfx1100", "zluda-failed", False),
        ("RuntimeError: CUDA error: operation not supported\nhipErrorNotSupported", "windows gfx1100", "hip-failed", True),
        ("torch 2.9.0+cpu\nTorch is not able to use GPU", "linux gfx1100", "torch-replaced", True),
        (f"Successfully installed torch-2.5.1+rocm6.2\n{NO_KERNEL}", "linux gfx1201", "build-lacks-card", True),
        ("NotImplementedError: Could not run 'aten::x' with arguments from the 'CUDA' backend", "linux", "operation-unsupported", True),
        (MEMORY, "windows gfx1151", "gpu-memory-fault", True),
        (INVALID, "windows gfx1200", "fused-attention-broken", False),
        (INVALID, "linux gfx1200", "hip-invalid-argument", True),
        (f"in scaled_dot_product_attention\n{INVALID}", "linux gfx1200", "fused-attention-broken", True),
        ("MIOpen Error: Cannot open database file:D:\\Zo\u00eb\\.miopen\\a.ukdb", "windows", "miopen-path-not-ascii", True),
        ("MIOpen Error: Cannot open database file:D:\\Zoe\\.miopen\\a.ukdb", "windows", "miopen-folder-unwritable", True),
        ("MIOpen Error: filesystem error: cannot create directories", "linux", "miopen-folder-unwritable", True),
        ("MIOpen Error: stoul", "linux", "miopen-bad-variable", True),
        ("MIOpen Error: name.cpp:1: Bad algorithm: <invalid>", "linux", "miopen-db-damaged", True),
        ("DLL load failed: An Application Control policy has blocked this file", "windows", "dll-blocked", True),
        ("hip_utils.c:3: error: x\n-IC:\\Program Files\\AMD\\ROCm\\6.2\\include", "windows", "triton-old-sdk-headers", False),
        ("ImportError: cannot import name 'Store' from 'torch.distributed'", "windows", "no-distributed", False),
        ("OSError: libcudart.so.13: cannot open shared object file", "linux gfx1100", "needs-cuda", True),
        ("ModuleNotFoundError: No module named 'triton'", "windows gfx1100", "triton-missing", True),
        ("SafetensorError: Error while deserializing header", "linux", "model-file-damaged", True),
        (f"torch 2.5.1+rocm6.2\n{NO_KERNEL}", "linux gfx1201", "build-lacks-card", True),
        (f"torch 2.8.0+rocm6.4\n{NO_KERNEL}", "linux gfx1201", "no-kernel-for-card", True),
        (f"torch 2.8.0+rocm6.4\n{NO_KERNEL}", "linux gfx1032", "build-lacks-card", True),
        (f"torch 2.8.0+rocm6.4\nAMD arch: gfx1030\n{NO_KERNEL}", "linux gfx1032", "target-overridden", False),
        ("D:\\app-zluda\\main.py\nFound no NVIDIA driver", "windows gfx1100", "zluda-failed", True),
        ("D:\\app-zluda\\main.py\ntorch 2.13.0+rocm10.0.0\nError: HIPBLAS_STATUS_NOT_SUPPORTED", "windows gfx1100", "matrix-library-failed", True),
        (f'{CRASH}\nFile "comfy_aimdo/model_vbar.py", line 9', "windows gfx1201", "dynamic-vram-failed", False),
        (f"comfy-aimdo version: 0.4.9\n{CRASH}", "windows gfx1201", "access-violation", True),
        ("HIP error: the operation cannot be performed in the present state", "linux", "no-pcie-atomics", False),
        ("RuntimeError: HIP error: shared object initialization failed", "linux", "hip-failed", True),
        ("Fatal Python error: Aborted", "linux", "library-aborted", True),
        ("ImportError: cannot import name 'x' from 'y'", "linux", "package-versions-clash", True),
        (f'{CRASH}\nFile "torch/storage.py", line 9 in __getitem__', "windows gfx1151", "crash-reading-model", False),
        (f"{CRASH}\nat::cuda::_grouped_mm", "windows gfx1200", "faulty-build", False),
        ("ImportError: torch/lib/libtorch_hip.so: undefined symbol: _ZN3c10", "linux", "faulty-build", False),
        (f"torch 2.12.0+rocm7.14.0\n{INVALID}", "linux gfx1100", "fused-attention-broken", False),
        ("torch 2.7.0+rocm6.3\nSegmentation fault", "linux gfx1151", "build-lacks-card", True),
        (f"{MEMORY}\nFaulty UTCL2 client ID: TCP (0x8)", "linux gfx1151", "gpu-memory-fault", True),
        ("LLVM ERROR: Cannot select: intrinsic fdot2.bf16", "linux gfx1032", "bfloat16-unsupported", True),
        ("module 'torch._C' has no attribute '_CudaStreamBase'", "windows gfx1201", "torch-replaced", True),
        ("Triton Error [HIP]: Code: 209", "windows gfx1201", "no-kernel-for-card", True),
        ("Error status 0xc000012f", "windows gfx1201", "dll-missing", True),
        ("torch 2.10.0+rocm7.1\nSegmentation fault", "linux gfx1100", "segmentation-fault", True),
        ("**PyTorch Version:** 2.9.1+cpu\nRuntimeError: CUDA is not available", "windows gfx1100", "torch-replaced", True),
    ],
)  # fmt: skip
def test_the_cause_follows_from_the_error_and_the_machine(log, machine, code, sure):
    [found] = faults_in_log(log, *machine.split())
    assert (found.code, found.doubt is None) == (code, sure)
    assert found.evidence


@pytest.mark.parametrize(
    ("machine", "torch"),
    [
        ("windows gfx1201", "2.9.1+rocm7.2.1"),
        ("windows gfx1102", "2.9.1+rocm7.2.1"),
        ("windows gfx1036 gfx1100", "2.13.0+rocm10.0.0"),
        ("windows gfx1030", "2.10.0+rocm7.12.0a20260204"),
        ("windows gfx1103", "2.13.0+rocm10.0.0"),
        ("windows gfx803", "2.4.1+cpu"),
        ("linux gfx1030", "2.9.1+rocm7.2.1"),
        ("linux gfx1031", "2.9.1+rocm7.2.1"),
        ("wsl gfx1100", "2.13.0+rocm10.0.0"),
    ],
)
def test_a_healthy_log_raises_no_alarm(machine, torch):
    system, *targets = machine.split()
    log = HEALTHY.format(platform="Windows" if system == "windows" else "Linux", torch=torch, gfx=targets[-1])
    assert faults_in_log(log, system, *targets) == []


def test_a_plug_ins_missing_module_is_not_blamed_for_a_later_error():
    survived = "ModuleNotFoundError: No module named 'cv2'\nCannot import a custom node\n"
    assert faults_in_log(f"{survived}ValueError: the prompt is empty", "linux") == []


ENDINGS = {
    "no-device": "RuntimeError: CUDA is not available",
    "system-memory-full": "./start.sh: line 3: 412 Killed python main.py",
    "library-aborted": "Fatal Python error: Aborted",
    "hip-failed": "RuntimeError: HIP error: unknown error",
    "gpus-cannot-talk": "RuntimeError: NCCL error: unhandled cuda error",
    "amdsmi-failed": "KeyError: 'libamd_smi.so'",
    "operation-unsupported": "RuntimeError: this kernel is not supported on ROCm",
    "triton-missing": "ModuleNotFoundError: No module named 'triton'",
    "attention-package-needs-cuda": "ModuleNotFoundError: No module named 'flash_attn_2_cuda'",
    "directml-refused": "RuntimeError: The parameter is incorrect.",
    "torch-too-old": "AttributeError: module 'torch' has no attribute 'float4_e2m1fn_x2'",
    "model-file-damaged": "_pickle.UnpicklingError: invalid load key, '<'.",
    "compiled-part-missing": "ModuleNotFoundError: No module named 'painter._C'",
    "module-missing": "ModuleNotFoundError: No module named 'cv2'",
    "package-versions-clash": "TypeError: Encoder.__init__() got an unexpected keyword argument 'dtype'",
    "requirements-unresolvable": "ERROR: No matching distribution found for av==99",
    "package-build-failed": "ERROR: Failed building wheel for insightface",
    "python-version-unfit": "ModuleNotFoundError: No module named 'audioop'",
    "system-python-protected": "error: externally-managed-environment",
    "model-does-not-fit": "RuntimeError: mat1 and mat2 shapes cannot be multiplied (2x3 and 4x5)",
    "model-unknown": "RuntimeError: ERROR: Could not detect model type of: a.safetensors",
    "model-file-missing": "FileNotFoundError: [Errno 2] No such file or directory: 'vae.safetensors'",
    "devices-mixed": "RuntimeError: Input type (torch.cuda.HalfTensor) and weight type (torch.HalfTensor) should be the same",
    "types-mixed": "RuntimeError: Input type (float) and bias type (c10::Half) should be the same",
    "unknown-option": "main.py: error: unrecognized arguments: --fastest",
    "download-failed": "huggingface_hub.errors.GatedRepoError: 401 Client Error.",
    "file-refused": "PermissionError: [WinError 32] Der Prozess kann nicht auf die Datei zugreifen",
    "port-in-use": "OSError: [Errno 98] Address already in use",
    "text-encoding": "UnicodeDecodeError: 'cp932' codec can't decode byte 0x86",
    "rocm-package-missing": "[WARN] rocm-sdk init failed.",
    "torch-compile-failed": "torch._dynamo.exc.Unsupported: call_function on a generator",
    "shared-library-missing": "ImportError: libGL.so.1: cannot open shared object file",
    "tool-missing": "FileNotFoundError: [Errno 2] No such file or directory: 'ffmpeg'",
    "card-not-recognised": "RuntimeError: Could not detect the GPU architecture",
    "out-of-memory": "RuntimeError: tried to allocate 2.5 GiB",
    "allocator-setting-refused": "RuntimeError: Unrecognized CachingAllocator option: fast",
    "pinned-memory-failed": "RuntimeError: hipHostRegister returned 1",
    "index-out-of-range": "IndexError: index out of range in self",
    "graph-capture-failed": "RuntimeError: HIP error: operation not permitted when stream is capturing",
    "matrix-library-failed": "rocBLAS error: could not start",
    "bfloat16-unsupported": "ValueError: this card does not support bfloat16",
    "not-a-number": "ValueError: cannot convert float NaN to integer",
    "tensor-too-large": "RuntimeError: input tensor must fit into 32-bit index math",
    "miopen-failed": "RuntimeError: No invoker was registered for convolution forward",
    "media-unreadable": "PIL.UnidentifiedImageError: cannot identify image file 'cat.png'",
    "bitsandbytes-lacks-library": "AttributeError: 'NoneType' object has no attribute 'cquantize_blockwise'",
    "built-for-another-torch": "AttributeError: '_OpNamespace' '_C' object has no attribute 'rms_norm'",
    "rocm-library-missing": "RuntimeError: cannot locate libamdhip64.so",
    "torch-incomplete": "ModuleNotFoundError: No module named 'torchgen'",
    "library-loaded-twice": "CommandLine Error: Option 'fast' registered more than once!",
    "needs-cuda": "RuntimeError: this node requires an NVIDIA card",
    "no-distributed": "RuntimeError: torch.distributed is not available",
    "zluda-failed": "[ERROR] HIP SDK not found",
    "process-group-failed": "RuntimeError: use_libuv was requested but this build lacks it",
    "directml-lacks-operation": "RuntimeError: no generator for the device privateuseone",
    "onnx-provider-missing": "RuntimeError: Failed to create MIGraphXExecutionProvider",
    "onnx-failed": "Fail: [ONNXRuntimeError] : 1 : FAIL",
    "python-moved": "OSError: Unable to create process using 'python.exe offload-arch.exe'",
    "python-missing": "'python' is not recognized as an internal or external command",
    "rocm-sdk-missing": "sh: hipcc: command not found",
    "git-refused": "fatal: detected dubious ownership in repository at 'D:/app'",
    "package-record-damaged": "error: uninstall-no-record-file",
    "driver-build-failed": "dpkg: error processing package amdgpu-dkms (--configure)",
    "model-part-missing": "RuntimeError: ERROR: VAE is invalid: None",
    "weights-not-loaded": "NotImplementedError: Cannot copy out of meta tensor; no data!",
    "no-training-data": "ValueError: num_samples should be a positive integer value",
    "localhost-unreachable": "ValueError: When localhost is not accessible, a link must be made",
    "text-not-utf8": "UnicodeDecodeError: 'utf-8' codec can't decode byte 0xe9",
    "database-failed": "sqlite3.OperationalError: database is locked",
    "scripts-disabled": "start.ps1 cannot be loaded because running scripts is disabled",
    "too-many-open-files": "OSError: [Errno 24] Too many open files",
    "file-missing": "FileNotFoundError: [Errno 2] No such file or directory: 'styles.csv'",
    "input-size-refused": "ValueError: `height` and `width` have to be divisible by 16",
    "gradients-failed": "ValueError: optimizer got an empty parameter list",
    "workflow-incomplete": "Required input is missing: images",
    "settings-file-damaged": "json.decoder.JSONDecodeError: Expecting value: line 1 column 1",
    "workers-failed": "RuntimeError: DataLoader worker (pid(s) 12) exited unexpectedly",
    "window-failed": "ModuleNotFoundError: No module named '_tkinter'",
    "value-missing": "TypeError: 'NoneType' object is not subscriptable",
    "code-mistake": "NameError: name 'devise' is not defined",
    "plug-in-failed": "*** Error loading script: paint.py",
    "version-not-understood": "packaging.version.InvalidVersion: Invalid version: '7.1-nightly'",
    "bus-error": "Fatal Python error: Bus error",
    "stack-overflow": "RecursionError: maximum recursion depth exceeded",
    "torch-check-failed": 'RuntimeError: ok INTERNAL ASSERT FAILED at "a.cpp":1',
    "no-such-device": "ValueError: World size (2) is larger than the number of available GPUs (1)",
    "no-kernel-for-card": "rocblaslt error: Could not load TensileLibrary_lazy_gfx1100.dat",
    "kfd-refused": "docker: Error response from daemon: Unable to find group render",
    "float8-unsupported": "RuntimeError: the FP8 product failed",
    "ctranslate2-needs-cuda": "ValueError: the target device or backend do not support efficient float16",
    "no-such-rocm-name": "ValueError: Unknown device: rocm",
    "rocm-version-refused": "RuntimeError: Unsupported ROCm version 10.0",
    "build-needs-compiler": "error: can't find Rust compiler",
    "requirement-malformed": "ERROR: Invalid requirement: '^'",
    "system-packages-conflict": "E: Unable to locate package rocm",
    "path-invalid": "OSError: [WinError 123] Die Syntax ist falsch",
    "start-script-broken": "Art) was unexpected at this time.",
    "start-timed-out": "TimeoutError: timed out waiting for the server",
    "remote-code-refused": "ValueError: pass trust_remote_code=True to run it",
    "server-unreachable": "ConnectionRefusedError: [Errno 111] Connection refused",
    "tensor-empty": "RuntimeError: torch.cat(): expected a non-empty list of Tensors",
    "attribute-missing": "AttributeError: 'Brush' object has no attribute 'width'",
    "needs-linux": "ModuleNotFoundError: No module named 'fcntl'",
    "segmentation-fault": "the worker segfaulted",
    "symbol-missing": "app: symbol lookup error: libpaint.so: undefined symbol: omp_get_level",
    "dll-missing": "OSError: failed to load paint.dll",
    "gpu-reset": "RuntimeError: the device was lost",
    "gpu-memory-fault": "RuntimeError: illegal address",
    "triton-launcher-failed": 'File "triton/runtime/build.py", line 1\nCalledProcessError: gcc',
    "torch-install-failed": "RuntimeError: Couldn't install torch.",
}


@pytest.mark.parametrize(
    "code", [code for code, entry in catalogue().items() if entry.keys() & {"last_signs", "error_signs"}]
)
def test_an_error_that_programs_survive_counts_only_where_it_ended_one(code):
    relayed = "\nsubprocess.CalledProcessError: Command 'train' returned non-zero exit status 1."
    for log in (ENDINGS[code], ENDINGS[code] + relayed):
        assert [found.code for found in faults_in_log(log, "linux", "gfx1100")] == [code]
    assert faults_in_log(f"{ENDINGS[code]}\nRunning on local URL: x", "linux", "gfx1100") == []


def codes_in(log):
    return [found.code for found in faults_in_log(log, "linux", "gfx1100")]


@pytest.mark.parametrize(
    "log",
    [
        "GPU not detected",
        "Loading\n[ERROR] GPU not detected\nPress any key",
        "Loading\nValueError: GPU not detected",
        "- **Exception Type:** ValueError\n- **Exception Message:** GPU not detected",
        '{\n"exception_message": "GPU not\\ndetected",\n"exception_type": "ValueError"\n}',
    ],
)
def test_plain_words_count_within_an_errors_own_message(log):
    assert codes_in(log) == ["no-device"]


@pytest.mark.parametrize(
    "log",
    [
        "Loading\nGPU not detected",
        "Loading\n[WARNING] probe failed: GPU not detected",
        "[ERROR] GPU not detected\nFound it after all\nLoading\nDone",
        "Loading\nUserWarning: No module named 'triton'",
        "No module named 'sageattention'\nLoading\nLoaded\nDone",
        "got prompt\nMIOpen(HIP): Error [Search] no result\nPrompt executed in 2 seconds",
        "got prompt\nConnectionResetError: [WinError 10054] closed by the browser",
    ],
)
def test_what_a_program_says_in_passing_is_no_fault(log):
    assert codes_in(log) == []


@pytest.mark.parametrize(
    ("module", "code"),
    [
        ("torch.distributed", "no-distributed"),
        ("torch.distributed.tensor", "package-versions-clash"),
        ("aiter.jit.module_norm", "compiled-part-missing"),
        ("vllm._rocm_C", "compiled-part-missing"),
        ("torch._C", "torch-incomplete"),
        ("aiter", "module-missing"),
        ("painter._colours", "module-missing"),
    ],
)
def test_a_missing_part_of_a_package_is_told_from_a_missing_package(module, code):
    assert codes_in(f"Loading\nModuleNotFoundError: No module named '{module}'") == [code]


@pytest.mark.parametrize(
    ("log", "codes"),
    [
        ("RuntimeError: Unsupported GPU architecture: gfx1201, expected gfx90a", ["card-not-recognised"]),
        ("Your card: RDNA 1 (gfx101X)\nStatus: unsupported", ["card-not-recognised"]),
        ("Your card: RDNA 3 (gfx110X)\nStatus: supported", []),
        ("error: invalid value 'rocm7.2' for '--torch-backend <B>'\nOne\nTwo\nThree", ["rocm-version-refused"]),
    ],
)  # fmt: skip
def test_a_program_that_refuses_the_card_or_the_release_is_understood(log, codes):
    assert codes_in(log) == codes


def test_torch_compiles_failure_is_laid_to_triton_only_where_its_compiler_raised():
    failed = "SubprocException: An exception occurred in a subprocess:\n"
    frame = 'File "/env/triton/backends/amd/compiler.py", line 9, in make_llir\n'
    assert codes_in(f"Loading\n{failed}") == ["torch-compile-failed"]
    assert codes_in(failed + frame) == ["triton-compile-failed"]
    assert codes_in(f"{frame}IndexError: map::at\nSet TORCHDYNAMO_VERBOSE=1") == ["triton-compile-failed"]


@pytest.mark.parametrize(
    ("rest", "codes"),
    [
        ("Prompt executed in 2 seconds", []),
        ("AttributeError: 'Brush' object has no attribute 'width'", ["attribute-missing"]),
        (f"Sampling\n{INVALID}", ["hip-invalid-argument"]),
        ("", ["fused-attention-broken"]),
    ],
)
def test_a_kernel_that_the_program_did_without_is_not_blamed_for_what_follows(rest, codes):
    handled = "SDPA failed, falling back: HIP error: invalid argument\nSearch for `hipErrorInvalidValue'\n"
    assert codes_in(handled + rest) == codes


def test_an_unknown_exception_is_traced_back_to_the_one_that_led_to_it():
    first = "ModuleNotFoundError: No module named 'cv2'\n"
    second = "Traceback (most recent call last):\nValueError: no preview"
    assert codes_in(f"{first}During handling of the above exception\n{second}") == ["module-missing"]
    assert codes_in(first + second) == []


def test_a_job_that_failed_is_explained_though_a_later_one_worked():
    job = "got prompt\n!!! Exception during processing !!! mat1 and mat2 shapes cannot be multiplied\n"
    assert codes_in(f"{job}got prompt\nPrompt executed in 2 seconds") == ["model-does-not-fit"]


def test_what_a_library_printed_just_before_an_unknown_exception_explains_it():
    assert codes_in("Loading\nError hipErrorNotFound\nRuntimeError: no such function") == ["hip-failed"]


def test_a_memory_fault_in_torchs_own_plain_kernels_is_laid_to_linuxs_driver():
    found = diagnose(Transcript.of(MEMORY), Situation("linux", check="matmul"))
    assert [each.code for each in found] == ["linux-memory-fault"]


def test_a_plug_in_is_blamed_only_where_its_own_code_raised():
    plug_in, app = 'File "/app/custom_nodes/paint/a.py", line 1\n', 'File "/app/comfy/b.py", line 2\n'
    [found] = faults_in_log(f"{app}{plug_in}KeyError: 'brush'", "linux")
    assert (found.code, found.evidence[-1]) == ("plug-in-failed", "it arose in the plug-in paint")
    assert codes_in(f"{plug_in}{app}KeyError: 'brush'") == []


def test_what_follows_from_an_earlier_fault_is_not_named_beside_it():
    assert codes_in("HIP out of memory\nSegmentation fault") == ["out-of-memory"]


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("", {"bitsandbytes-lacks-library": "fault"}),
        ("To see the GUI go to", {"bitsandbytes-lacks-library": "warning"}),
        ("got prompt\nConfigured ROCm binary not found", {"bitsandbytes-lacks-library": "fault"}),
        (NO_KERNEL, {"bitsandbytes-lacks-library": "warning", "no-kernel-for-card": "fault"}),
    ],
)
def test_an_optional_part_that_did_not_load_is_a_warning_where_the_program_went_on(rest, expected):
    found = causes_in(f"Configured ROCm binary not found\n{rest}", None, machine_with("linux", "gfx1100"))
    assert {each.code: each.severity for each in found} == expected


def test_a_trainer_that_takes_steps_has_survived_what_came_before():
    assert faults_in_log("Could not load bitsandbytes native library\n{'loss': 1.5}", "linux") == []


def test_a_card_whose_name_linux_lacks_is_not_taken_for_the_integrated_gpu():
    assert faults_in_log("Device: cuda:0 AMD Radeon Graphics : native", "linux", "gfx1036", "gfx1100") == []


def test_the_environments_release_counts_unless_the_log_is_from_another_python(patient):
    subject, machine = read_subject(patient.prefix), machine_with("windows", "gfx1030")
    ours, theirs = (f'File "{site}/torch/nn.py"\n{CRASH}' for site in (patient.site, "D:/app/site-packages"))
    assert [found.code for found in causes_in(ours, subject, machine)] == ["access-violation"]
    assert [found.code for found in causes_in(theirs, subject, machine)] == ["build-lacks-card"]


@pytest.fixture
def explained(patient, capfd, monkeypatch):
    monkeypatch.setattr("ai_rocm.operations.examine.probe", lambda: machine_with("windows", "gfx1100"))

    def explain(output, status):
        explain_failure(patient.prefix, output, status, Output())
        printed = capfd.readouterr()
        assert printed.out == ""
        return printed.err

    return explain


def test_a_failed_program_is_explained_by_its_output_or_by_its_status_alone(explained, monkeypatch):
    assert "[out-of-memory]" in explained("HIP out of memory", 1)
    assert "[access-violation]" in explained("", 0xC0000005 - 2**32)
    assert "[segmentation-fault]" in explained("", 139)
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "-1")
    assert "[gpu-hidden]" in explained(NO_DEVICE, 1)


def test_nothing_is_said_of_an_unknown_error_of_ctrl_c_or_where_the_diagnosis_itself_fails(
    explained, patient
):
    assert explained("ValueError: the prompt is empty", 1) == ""
    assert explained("HIP out of memory\nKeyboardInterrupt", 130) == ""
    put(patient.prefix / "etc/ai-rocm/receipt.json", '{"format": 99}')
    assert explained("HIP out of memory", 1) == ""


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("bad-find-mode", "miopen-bad-variable"),
        ("bad-override", "no-device"),
        ("cut-off-record", "miopen-db-damaged"),
        ("damaged-kernel-cache", "miopen-db-damaged"),
        ("empty-switch", "miopen-bad-variable"),
        ("no-headers-kth_value", "miopen-lacks-headers"),
        ("no-headers-lstm", "miopen-lacks-headers"),
        ("no-headers-reduction", "miopen-lacks-headers"),
        ("no-solver", "miopen-no-solver"),
        ("not-a-record", "miopen-db-damaged"),
    ],
)
def test_what_the_real_miopen_printed_gets_its_cause_alone(name, code):
    log = (CHECKOUT / "tests/data/miopen" / f"{name}.log").read_text(encoding="utf-8")
    assert [found.code for found in faults_in_log(log, "linux", "gfx1100")] == [code]
