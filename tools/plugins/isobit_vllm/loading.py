"""Takes the reading of checkpoints, plain or quantized, out of vLLM's hands."""

from typing import Any

import torch
from vllm.model_executor.layers.quantization import register_quantization_config
from vllm.model_executor.layers.quantization.base_config import QuantizationConfig
from vllm.model_executor.model_loader import BaseModelLoader, register_model_loader
from vllm.model_executor.models import ModelRegistry

from isobit.models.checkpoint import locate
from isobit.models.matrices import FLOATS
from isobit_vllm import NAME
from isobit_vllm.model import Model
from isobit_vllm.options import LANGUAGE_MODELS


class Quantization(QuantizationConfig):
    """Claims every quantized checkpoint, so that the limits of vLLM's kernels do not apply."""

    def get_name(self) -> str:
        return NAME

    def get_supported_act_dtypes(self) -> list[torch.dtype]:
        return list(FLOATS)

    @classmethod
    def get_min_capability(cls) -> int:
        return 0

    @staticmethod
    def get_config_filenames() -> list[str]:
        return []

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Quantization":
        return cls()

    @classmethod
    def override_quantization_method(
        cls, hf_quant_cfg: dict[str, Any], user_quant: str | None, hf_config: Any = None
    ) -> str | None:
        return NAME if user_quant in (None, NAME, hf_quant_cfg.get("quant_method")) else None

    def get_quant_method(self, layer: Any, prefix: str) -> None:
        """There are no layers of vLLM's."""


class Loader(BaseModelLoader):
    def download_model(self, model_config: Any) -> None:
        locate(model_config.model, model_config.revision)

    def load_weights(self, model: Model, model_config: Any) -> None:
        model.load_weights(locate(model_config.model, model_config.revision))

    def load_model(self, vllm_config: Any, model_config: Any, prefix: str = "") -> Model:
        return Model(vllm_config=vllm_config)


def register() -> None:
    register_quantization_config(NAME)(Quantization)
    register_model_loader(NAME)(Loader)
    for architecture in LANGUAGE_MODELS:
        ModelRegistry.register_model(architecture, Model)
