"""The platform that vLLM would have chosen, with isobit's worker and options."""

from typing import Any

import torch
from vllm.platforms import builtin_platform_plugins
from vllm.utils.import_utils import resolve_obj_by_qualname

from isobit_vllm import NAME


def _own_platform() -> Any:
    found = [name for kind in ("cuda", "rocm", "cpu") if (name := builtin_platform_plugins[kind]())]
    if len(found) != 1:
        raise RuntimeError(f"isobit needs one of vLLM's CUDA, ROCm and CPU platforms, not {found}")
    return resolve_obj_by_qualname(found[0])


_Own: Any = _own_platform()


class Platform(_Own):
    """This is imported while vLLM's own modules wait for it, so it imports those late."""

    simple_compile_backend = "eager"

    @property
    def supported_dtypes(self) -> list[torch.dtype]:
        """vLLM gives a float32 checkpoint the first, and `from_pretrained` leaves it as it is."""
        return [torch.float32, torch.bfloat16, torch.float16]

    @classmethod
    def apply_config_platform_defaults(cls, vllm_config: Any) -> None:
        from isobit_vllm import options

        super().apply_config_platform_defaults(vllm_config)
        if vllm_config.model_config is not None:
            options.require_supported(vllm_config)
            options.choose_graphs(vllm_config)
            vllm_config.load_config.load_format = NAME
            vllm_config.parallel_config.worker_cls = options.WORKER
