"""What would break equality is refused at start-up, by name."""

import pytest
import tiny_models
import transformers
import vllm
from engines import started

import isobit_vllm

# The error may come wrapped in one of pydantic's, which is a ValueError too.
REFUSED = {
    "cache_dtype = 'fp8'": dict(kv_cache_dtype="fp8"),
    "quantization = 'fp8'": dict(quantization="fp8"),
    "load_format = 'dummy'": dict(load_format="dummy"),
    "logprobs_mode = 'processed_logprobs'": dict(logprobs_mode="processed_logprobs"),
    "hf_overrides = ": dict(hf_overrides=dict(rms_norm_eps=0.1)),
    "disable_sliding_window = True": dict(disable_sliding_window=True),
    "enable_prompt_embeds = True": dict(enable_prompt_embeds=True),
    "worker_cls = 'other.Worker'": dict(worker_cls="other.Worker"),
    "a lora_config": dict(enable_lora=True),
    "an offload_config": dict(cpu_offload_gb=1),
    "method = 'ngram_gpu'": dict(
        speculative_config=dict(method="ngram_gpu", num_speculative_tokens=2)
    ),
    "its keys may be precision": dict(additional_config=dict(isobit=dict(precison="high"))),
}


def configure(folder, **options):
    return vllm.EngineArgs(str(folder), skip_tokenizer_init=True, **options).create_engine_config()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("llama")
    tiny_models.plain("llama").save_pretrained(path)
    return path


@pytest.mark.parametrize("message", REFUSED)
def test_options(folder, message):
    with pytest.raises(ValueError, match=message):
        configure(folder, **REFUSED[message])


def test_other_architectures(tmp_path):
    from isobit_vllm.model import Model

    # Or vLLM would start a process to look at its own class, which is slow.
    vllm.ModelRegistry.register_model("OPTForCausalLM", Model)
    transformers.OPTConfig(architectures=["OPTForCausalLM"]).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="refuses the architecture OPTForCausalLM"):
        configure(tmp_path)


def test_the_other_runner(folder, monkeypatch):
    vllm.envs.disable_envs_cache()
    monkeypatch.setenv("VLLM_USE_V2_MODEL_RUNNER", "1")
    with pytest.raises(ValueError, match="refuses VLLM_USE_V2_MODEL_RUNNER"):
        configure(folder)


def test_lengths_at_which_the_rotation_would_change(tmp_path):
    rope = dict(rope_type="dynamic", rope_theta=1e4, factor=4.0)
    model = tiny_models.plain("llama", rope_parameters=rope, max_position_embeddings=64)
    model.save_pretrained(tmp_path)
    message = "max_model_len is 256, but isobit takes at most 64"
    with pytest.raises(ValueError, match=message), started(tmp_path):
        pass


def test_other_releases(monkeypatch):
    monkeypatch.setattr(vllm.version, "__version__", "0.320.1")
    assert isobit_vllm.platform() is None
    with pytest.raises(RuntimeError, match="for vLLM 0.32, and this is 0.320.1"):
        isobit_vllm.register()
    monkeypatch.setenv("ISOBIT_VLLM", "0")
    isobit_vllm.register()


def test_other_values_of_the_setting(monkeypatch):
    monkeypatch.setenv("ISOBIT_VLLM", "yes")
    with pytest.raises(RuntimeError, match="ISOBIT_VLLM is 'yes'"):
        isobit_vllm.register()


def test_a_platform_that_was_passed_over(monkeypatch):
    from vllm.platforms.cpu import CpuPlatform

    monkeypatch.setattr(vllm.platforms, "_current_platform", CpuPlatform())
    with pytest.raises(RuntimeError, match="passed over isobit's platform"):
        isobit_vllm.register()
