import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ai_rocm
from ai_rocm import Job, estimate_memory
from ai_rocm.runtime.alternatives import alternatives, needs_bitsandbytes
from ai_rocm.runtime.memory import METHODS
from support.mock_torch import GIB
from support.model_configs import LLAMA_8B, LLAMA_8B_PARAMETERS, MEASURED_RUNS


@pytest.mark.parametrize("name", MEASURED_RUNS)
def test_the_measured_runs_are_met_within_15_percent(name):
    run = MEASURED_RUNS[name]
    estimate = estimate_memory(run, Job("qlora", batch=2, length=512, rank=16))
    assert estimate.trainable_parameters == int(run["trainable_parameters"])
    assert estimate.peak_bytes == pytest.approx(float(run["peak_reserved_gib"]) * GIB, rel=0.15)
    assert estimate.peak_bytes == sum(estimate.parts.values())


def test_the_cache_follows_the_key_heads_not_the_query_heads():
    parts = estimate_memory(LLAMA_8B, Job(length=8192)).parts
    assert (parts["kv_cache"], parts["weights"], parts["gradients"]) == (GIB, 2 * LLAMA_8B_PARAMETERS, 0)


def test_only_unfused_attention_grows_with_the_square_of_the_length():
    def growth(fused):
        jobs = (Job(length=length, fused_attention=fused) for length in (16384, 32768))
        short, long = (estimate_memory(LLAMA_8B, job).parts["activations"] for job in jobs)
        return long / short

    assert (growth(True), round(growth(False))) == (2, 4)


def test_full_tuning_in_float32_takes_16_bytes_a_parameter():
    parts = estimate_memory(LLAMA_8B, Job("full", bits=32)).parts
    assert parts["weights"] + parts["gradients"] + parts["optimizer"] == 16 * LLAMA_8B_PARAMETERS


@pytest.mark.parametrize(
    ("stored", "bits"),
    [({"load_in_4bit": True}, 4), ({"quant_method": "gptq", "bits": 4}, 4), ({"quant_method": "fp8"}, 8)],
)
def test_a_model_stored_quantized_is_counted_so(stored, bits):
    estimate = estimate_memory({**LLAMA_8B, "quantization_config": stored})
    assert estimate == estimate_memory(LLAMA_8B, Job(bits=bits))


@pytest.mark.parametrize(
    "config", [{**LLAMA_8B, "model_type": "novel"}, {"model_type": "novel", "text_config": LLAMA_8B}]
)
def test_an_unknown_architecture_is_said_to_be_unknown(config):
    with pytest.warns(UserWarning, match="does not know the architecture 'novel'"):
        assert estimate_memory(config).parameters == LLAMA_8B_PARAMETERS
    with pytest.raises(ai_rocm.BadInput, match="cannot be told from its config"):
        ai_rocm.model_size(config)


@pytest.mark.parametrize(
    ("job", "problem"),
    [
        (Job("dora"), "Choose from inference"),
        (Job(batch=0), "batch must be"),
        (Job(length=10**400), "length must be"),
        (Job("full", bits=4), "Choose from 16, 32"),
        (Job("lora", targets=["query"]), "Choose from q_proj, k_proj"),
    ],
)
def test_an_impossible_job_is_refused(job, problem):
    with pytest.raises(ai_rocm.BadInput, match=problem):
        estimate_memory(LLAMA_8B, job)


FIELDS = [*LLAMA_8B, "head_dim", "num_experts", "mlp_only_layers", "text_config", "quantization_config"]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3), st.lists, max_leaves=3
)


@pytest.mark.filterwarnings("ignore:ai-rocm does not know")
@given(st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=2))
def test_a_damaged_config_gives_an_estimate_or_names_the_field(damage):
    try:
        assert estimate_memory({**LLAMA_8B, **damage}, Job("qlora")).peak_bytes > 0
    except ai_rocm.BadInput as error:
        assert any(f'"{field}"' in error.message for field in damage)


@given(st.sampled_from(METHODS), st.integers(1, 64), st.integers(1, 99999), st.integers(1, 99), st.booleans())
def test_every_alternative_fits_and_asks_for_no_more(method, batch, length, gib, quantize):
    shape = ai_rocm.model_shape(LLAMA_8B)
    job = estimate_memory(shape, Job(method, batch, length)).job
    found = alternatives(shape, job, gib * GIB, quantize=quantize)
    assert found or gib < (8 if quantize else 20)
    for other in found:
        assert other.peak_bytes <= gib * GIB and other.job.batch <= batch and other.job.length <= length
        assert quantize or not needs_bitsandbytes(other.job)


def test_the_size_of_any_model_comes_from_its_files(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "novel"}')
    for number, shape in enumerate(([3, 5], [7])):
        header = json.dumps({"__metadata__": {}, "w": {"dtype": "F32", "shape": shape}}).encode()
        (tmp_path / f"model-{number}.safetensors").write_bytes(len(header).to_bytes(8, "little") + header)
    assert ai_rocm.model_size(tmp_path) == 2 * 22
    (tmp_path / "model-0.safetensors").write_text("version 1: a pointer, not the file")
    with pytest.raises(ai_rocm.BadInput, match="not a safetensors file"):
        ai_rocm.model_size(tmp_path)


HYBRID = {"hidden_size": 2048, "num_attention_heads": 16, "num_hidden_layers": 40, "vocab_size": 248320}


def test_only_a_hybrids_attention_layers_fill_the_cache_and_experts_need_no_dense_width():
    config = {"model_type": "qwen3_5_moe", "text_config": HYBRID}
    estimate = ai_rocm.estimate_memory(config, ai_rocm.Job(length=1000))
    assert estimate.parameters == 34_660_610_688  # as transformers builds it
    assert estimate.parts["kv_cache"] == 1000 * 10 * 2 * 2 * 256 * 2


@pytest.mark.parametrize(
    "unlike",
    [
        {"n_routed_experts": 128},
        {"mamba_d_state": 128},
        {"kv_lora_rank": 512},
        {"layer_types": ["conv", "full_attention"]},
    ],
)
def test_an_unknown_model_that_is_not_built_like_llama_is_refused(unlike):
    with pytest.raises(ai_rocm.BadInput, match="cannot count the architecture 'novel'"):
        ai_rocm.estimate_memory({**LLAMA_8B, "model_type": "novel", **unlike})


def test_an_unknown_kind_of_layer_is_refused():
    with pytest.raises(ai_rocm.BadInput, match="layers_block_type"):
        ai_rocm.model_shape({**HYBRID, "model_type": "nemotron_h", "hybrid_override_pattern": "M*Q"})
