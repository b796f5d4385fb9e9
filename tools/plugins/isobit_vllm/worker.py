"""vLLM's worker for this device, with isobit's sampling and weight updates."""

from typing import Any

from vllm.platforms import current_platform
from vllm.utils.import_utils import resolve_obj_by_qualname
from vllm.v1.worker.block_table import ComputeSlotMappingKernel

from isobit.library import InvalidArgument
from isobit.models.checkpoint import locate
from isobit_vllm.sampling import Sampler
from isobit_vllm.speculation import Verifier

_name = "cpu_worker.CPUWorker" if current_platform.is_cpu() else "gpu_worker.Worker"
_Own: Any = resolve_obj_by_qualname(f"vllm.v1.worker.{_name}")


class Worker(_Own):
    def init_device(self) -> None:
        super().init_device()
        runner = self.model_runner
        with runner.jit_warmup_registry.activate():
            runner.sampler = Sampler(runner)
            if self.speculative_config is not None:
                runner.rejection_sampler = Verifier(runner.sampler)
        # vLLM would spend most of a first start compiling the sampling kernels that these replace.
        wanted = runner.jit_warmup_registry._registrations
        for kernel in [each for each in wanted if not isinstance(each, ComputeSlotMappingKernel)]:
            del wanted[kernel]

    def reload_weights(
        self,
        weights_iterator: Any = None,
        weights_path: str | None = None,
        is_checkpoint_format: bool = True,
    ) -> None:
        if not is_checkpoint_format:
            raise InvalidArgument(
                "isobit packs weights itself, so is_checkpoint_format must be True"
            )
        config, model = self.model_config, self.model_runner.get_model()
        if weights_iterator is not None:
            model.load_weights(weights_iterator)
        elif weights_path is None:
            model.load_weights(locate(config.model, config.revision))
        else:
            model.load_weights(weights_path)
            config.model, config.revision = weights_path, None

    def sleep(self, level: int = 1) -> None:
        if level > 1:
            raise InvalidArgument("sleep's level 2 would lose tables that no checkpoint holds")
        super().sleep(level)
