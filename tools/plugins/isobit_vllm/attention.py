"""isobit's attention on vLLM's pages, with the same code for the CPU and for GPUs.

vLLM gives each head of a page one run of bytes. `cache` is its start, and `cache_steps` the rest.
"""

import dataclasses
from typing import Any

import torch
from torch import Tensor, nn
from vllm.forward_context import get_forward_context
from vllm.model_executor.layers.attention_layer_base import AttentionLayerBase
from vllm.v1.attention import backend
from vllm.v1.kv_cache_interface import FullAttentionSpec, SlidingWindowSpec
from vllm.v1.kv_cache_layout import KVCacheLayout

from isobit.library import InvalidArgument
from isobit.models import paged
from isobit.models.blocks import Attention
from isobit.ops.attention import attention_cache


def _name_of(attention: Attention) -> str:
    """vLLM takes the number in it for the layer's."""
    return f"layers.{attention.layer_idx}.attention"


class Pages(paged.Cache):
    """A cache whose layers are views of vLLM's memory, once vLLM has some."""

    def __init__(self) -> None:
        self.layers = {}


class Builder(backend.AttentionMetadataBuilder):
    """A step's places are views of buffers that vLLM keeps, so a graph follows their changes."""

    _cudagraph_support = backend.AttentionCGSupport.ALWAYS

    def __init__(self, kv_cache_spec: Any, layer_names: Any, vllm_config: Any, device: Any) -> None:
        super().__init__(kv_cache_spec, layer_names, vllm_config, device)

    def build(
        self, common_prefix_len: int, common_attn_metadata: Any, fast_build: bool = False
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """In the order of `Paged`. For a graph, max_seq_len is the most that the model takes."""
        step = common_attn_metadata
        columns = max(-(-step.max_seq_len // self.kv_cache_spec.block_size), 1)
        table = step.block_table_tensor[:, :columns]
        return step.slot_mapping, step.query_start_loc, step.seq_lens, table


class Backend(backend.AttentionBackend):
    @staticmethod
    def get_name() -> str:
        return "ISOBIT"

    @staticmethod
    def get_impl_cls() -> Any:
        raise NotImplementedError("isobit's attention is not for vLLM's own layers")

    @staticmethod
    def get_builder_cls() -> type[Builder]:
        return Builder

    @classmethod
    def get_preferred_block_size(cls, default_block_size: int) -> int:
        return paged.PAGE_TOKENS

    @classmethod
    def supported_kv_cache_layouts(cls) -> tuple[Any, ...]:
        """Each layer's pages lie together, which keeps them within attention's 64 GiB."""
        return (KVCacheLayout.LBHNC,)


class Layer(nn.Module, AttentionLayerBase):
    """Asks vLLM for one layer's pages. vLLM wants the same `kv_heads` from every worker."""

    def __init__(self, attention: Attention, pages: Pages, kv_heads: int) -> None:
        super().__init__()
        self.name, self.index, self.pages = _name_of(attention), attention.layer_idx, pages
        self.own_heads, self.kv_heads = attention.kv_heads, kv_heads
        self.width, self.window = attention.head_dim, attention.rule.window
        token = attention_cache(1, 1, 1, self.width, device="meta")
        self.value_bytes, self.step_bytes = (each.nbytes for each in token)

    def get_attn_backend(self) -> type[Backend]:
        return Backend

    def get_kv_cache_spec(self, vllm_config: Any) -> Any:
        if (tokens := vllm_config.cache_config.block_size) % 2:  # A head must start on 16 bytes.
            raise InvalidArgument(f"block_size is {tokens}, and isobit needs an even one")
        sizes = dict(block_size=tokens, num_kv_heads=self.kv_heads, head_size=self.width)
        sizes |= dict(dtype=torch.uint8, state_content_bytes=self.value_bytes + self.step_bytes)
        if self.window:
            return SlidingWindowSpec(**sizes, sliding_window=self.window)
        return FullAttentionSpec(**sizes)

    @property
    def kv_cache(self) -> Tensor:
        """Bytes, [pages, heads, tokens, bytes]. vLLM frees them by setting an empty tensor."""
        return self._memory

    @kv_cache.setter
    def kv_cache(self, memory: Tensor) -> None:
        self._memory = memory
        self.pages.layers.pop(self.index, None)
        if isinstance(memory, Tensor) and memory.numel():
            pages, heads, tokens, _ = memory.shape
            runs = memory.view(pages, heads, -1)[:, : self.own_heads]
            values, steps = runs.split([tokens * self.value_bytes, tokens * self.step_bytes], -1)
            self.pages.layers[self.index] = values.view(torch.float16), steps.view(torch.float32)

    _memory = torch.empty(0, device="cpu")


@dataclasses.dataclass
class Step:
    """A `blocks.Context`. Layers with different windows have different pages."""

    pages: Pages
    positions: Tensor
    router_logits: list[Tensor] | None = None

    def attend(self, layer: Attention, qkv: Tensor) -> Tensor:
        places = get_forward_context().attn_metadata
        if not places:  # vLLM is measuring a step's memory, or warming up.
            return torch.zeros_like(layer.split(qkv)[0])
        return paged.Paged(self.pages, self.positions, *places[_name_of(layer)]).attend(layer, qkv)
