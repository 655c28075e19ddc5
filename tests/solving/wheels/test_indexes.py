import pytest

from ai_rocm.solving.wheels.indexes import is_torch_index


@pytest.mark.parametrize(
    ("address", "is_passed_over"),
    [
        ("mirror.invalid/whl/cu130", True),
        ("mirror.invalid/whl/rocm7.2", True),
        ("mirror.invalid/rocm/whl/gfx1151", True),
        ("mirror.invalid/onnxruntime-cuda-12/simple", True),
        # Passing over one of these would take its packages' names from the public index.
        ("barracuda.invalid/simple", False),
        ("nexus.invalid/repository/rocm-team/simple", False),
        ("me:cuda@nexus.invalid/simple", False),
    ],
)
def test_only_an_index_of_another_torch_is_passed_over(address, is_passed_over):
    assert is_torch_index(f"https://{address}") == is_passed_over
