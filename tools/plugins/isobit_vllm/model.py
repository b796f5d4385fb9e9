"""A converted transformers model, behind the calls that vLLM makes of a model."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from vllm.distributed import get_tp_group
from vllm.logger import init_logger

from isobit.library import InvalidArgument
from isobit.models import loading, operators, training
from isobit.models.paged import Stream
from isobit.models.stack import LanguageModel, language_model
from isobit_vllm.attention import Layer, Pages, Step
from isobit_vllm.options import Loading

_log = init_logger("vllm.isobit")


def _most_of_any_worker(count: int) -> int:
    counts = torch.tensor([count], device="cpu")
    if get_tp_group().world_size > 1:
        dist.all_reduce(counts, dist.ReduceOp.MAX, get_tp_group().cpu_group)
    return int(counts)


class Model(nn.Module):
    """`converted` is not a child, since vLLM moves its children's tensors as it updates weights."""

    converted: LanguageModel

    def __init__(self, *, vllm_config: Any, prefix: str = "") -> None:
        super().__init__()
        config, workers = vllm_config.model_config, get_tp_group()
        self.loading, self.compilation = Loading.of(vllm_config), vllm_config.compilation_config
        converted = loading.from_pretrained(
            config.model,
            workers.device,
            dtype=config.dtype,
            revision=config.revision,
            group=workers.device_group if workers.world_size > 1 else None,
            **vars(self.loading),
        )
        object.__setattr__(self, "converted", language_model(converted.requires_grad_(False)))
        stack = self.converted.stack
        if stack.most_positions is not None and config.max_model_len > stack.most_positions:
            raise InvalidArgument(
                f"max_model_len is {config.max_model_len}, but isobit takes at most "
                f"{stack.most_positions} tokens with this model"
            )
        self.pages = Pages()
        for attention in stack.attentions():
            layer = Layer(attention, self.pages, _most_of_any_worker(attention.kv_heads))
            self.compilation.static_forward_context[layer.name] = layer
        _log.info("isobit does all of this model's arithmetic, as %s", config.dtype)

    def embed_input_ids(self, input_ids: Tensor) -> Tensor:
        return self.converted.stack.embed(input_ids)

    def forward(
        self,
        input_ids: Tensor,
        positions: Tensor,
        intermediate_tensors: None = None,
        inputs_embeds: None = None,
    ) -> Any:
        """A float32 row for each token. vLLM passes those that need logits to `compute_logits`.

        A step that fits in a graph gives the last norm's output, [tokens, width]. A larger one
        leaves the last MLP to be done for those rows alone, and shows it by [tokens, 1, width].
        """
        stack, step = self.converted.stack, Step(self.pages, positions.int())
        x = stack.embed(input_ids)
        if len(x) <= (self.compilation.max_cudagraph_capture_size or 0):
            return stack.finish(*stack.run(x, step), None)
        last = stack.each_layer()[-1]
        return operators.add(*last.run_attention(*stack.run(x, step, stop=-1), step))[:, None]

    def compute_logits(self, hidden_states: Tensor) -> Tensor:
        if hidden_states.dim() == 2:
            return self.converted.logits(hidden_states)
        last = self.converted.stack.each_layer()[-1]
        return Stream(*last.run_mlp(hidden_states[:, 0], None)).logits(self.converted)

    def load_weights(self, weights: training.Weights) -> None:
        options = self.loading
        training.load_weights(
            self.converted,
            weights,
            gptq_zeros=options.gptq_zeros,
            assume_harmless=options.assume_harmless,
        )
