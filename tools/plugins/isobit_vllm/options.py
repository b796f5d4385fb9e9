"""What the plug-in refuses of vLLM's options, and what it chooses among them."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from vllm import envs
from vllm.config import CompilationMode, CUDAGraphMode

from isobit.library import InvalidArgument
from isobit.models.architectures import ARCHITECTURES
from isobit_vllm import NAME

WORKER = "isobit_vllm.worker.Worker"
LANGUAGE_MODELS = [
    *(name.removesuffix("Model").removesuffix("Text") + "ForCausalLM" for name in ARCHITECTURES),
    "GPT2LMHeadModel",
    "Gemma3ForConditionalGeneration",
]
LANGUAGE_MODELS.remove("GPT2ForCausalLM")

# By vLLM's config and its field, the values that are taken.
_TAKEN: dict[str, dict[str, tuple[object, ...]]] = {
    "model_config": dict(
        runner_type=("generate",),
        model_impl=("auto", "vllm"),
        quantization=(None, NAME),
        hf_config_path=(None,),
        hf_overrides=(None, {}),
        disable_sliding_window=(False,),
        enable_prompt_embeds=(False,),
        logits_processors=(None, []),
        logprobs_mode=("raw_logprobs", "raw_logits"),
    ),
    "load_config": dict(load_format=("auto", "hf", "safetensors", NAME), download_dir=(None,)),
    "cache_config": dict(cache_dtype=("auto",)),
    "attention_config": dict(backend=(None,)),
    "parallel_config": dict(
        worker_cls=("auto", WORKER),
        pipeline_parallel_size=(1,),
        prefill_context_parallel_size=(1,),
        decode_context_parallel_size=(1,),
        enable_expert_parallel=(False,),
        use_ubatching=(False,),
    ),
    "speculative_config": dict(method=("ngram",), rejection_sample_method=("standard",)),
    "weight_transfer_config": dict(backend=("nccl", "ipc")),
}
_ABSENT = ("lora_config", "kv_transfer_config", "watermark_config")


@dataclasses.dataclass(frozen=True)
class Loading:
    """The arguments of `isobit.from_pretrained` that are under "isobit" in `additional_config`."""

    precision: Any = "standard"
    gptq_zeros: str | None = None
    assume_harmless: Any = ()

    @staticmethod
    def of(config: Any) -> "Loading":
        additional = config.additional_config
        given = additional.get(NAME, {}) if isinstance(additional, dict) else {}
        known = [field.name for field in dataclasses.fields(Loading)]
        if not isinstance(given, dict) or given.keys() - known:
            raise InvalidArgument(
                f"additional_config's {NAME!r} is {given!r}; its keys may be {', '.join(known)}"
            )
        return Loading(**given)


def _refusals(config: Any) -> Iterator[str]:
    model = config.model_config
    if model.architecture not in LANGUAGE_MODELS:
        yield f"the architecture {model.architecture}: it has {', '.join(LANGUAGE_MODELS)}"
    for name, fields in _TAKEN.items():
        if (section := getattr(config, name)) is None:
            continue
        for field, taken in fields.items():
            if (value := getattr(section, field)) not in taken:
                yield f"{name}.{field} = {value!r}: it takes {' or '.join(map(repr, taken))}"
    yield from (f"a {name}" for name in _ABSENT if getattr(config, name) is not None)
    if model.is_moe and config.parallel_config.data_parallel_size > 1:
        yield "parallel_config.data_parallel_size above 1 for a model with experts"
    if (
        config.offload_config.uva.cpu_offload_gb
        or config.offload_config.prefetch.offload_group_size
    ):
        yield "an offload_config"
    if config.use_v2_model_runner:
        yield "VLLM_USE_V2_MODEL_RUNNER"
    if envs.VLLM_BATCH_INVARIANT:
        yield "VLLM_BATCH_INVARIANT, which it does not need"


def require_supported(config: Any) -> None:
    if refusals := list(_refusals(config)):
        raise InvalidArgument(f"isobit's plug-in refuses {'; and '.join(refusals)}")
    Loading.of(config)


def choose_graphs(config: Any) -> None:
    """There is nothing of torch's to compile, and one graph can hold a whole step."""
    compilation = config.compilation_config
    compilation.mode = CompilationMode.NONE
    if config.parallel_config.tensor_parallel_size > 1:  # As in isobit.generate.
        compilation.cudagraph_mode = CUDAGraphMode.NONE
    elif compilation.cudagraph_mode not in (CUDAGraphMode.NONE, CUDAGraphMode.FULL_DECODE_ONLY):
        compilation.cudagraph_mode = CUDAGraphMode.FULL
    config.kernel_config.enable_flashinfer_autotune = False
