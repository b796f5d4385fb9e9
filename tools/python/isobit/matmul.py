"""Products with 4-bit weights. docs/operators/matmul.md gives the arithmetic and the shapes.

Pack a checkpoint's tensors once, and free them. Each `pack_*` can take part of the weight:
`n_range` is (start, stop) among its outputs, and `k_shard` is (index, count), one of 1, 2, 4 or 8
equal shards of its inputs.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from isobit import capi
from isobit.library import Error, InvalidArgument, choose
from isobit.ops import matmul as ops
from isobit.ops.call import sizes
from isobit.ops.gptq import checked_group_size, evident_group_size

Pair = tuple[int, int]


@dataclasses.dataclass(frozen=True, eq=False)
class PackedWeight:
    """An [outputs, inputs] matrix or a stack of them, in a layout private to this release."""

    data: Tensor
    format: str
    outputs: int
    inputs: int
    block_size: int
    shards: int = 0  # How many shards of K this is one of. 0 for a weight that is not one.

    def to(self, device: torch.device | str) -> "PackedWeight":
        return dataclasses.replace(self, data=self.data.to(device=device))

    def layout(self) -> tuple[str, int, int, int, int]:
        """The fields after `data`."""
        return self.format, self.outputs, self.inputs, self.block_size, self.shards


def _pack(
    codes: Tensor,
    scales: Tensor | None,
    format: str,
    shape: Sequence[int],
    block_size: int,
    n_range: Pair | None,
    k_shard: Pair | None,
    **rest: Any,
) -> PackedWeight:
    index, count = k_shard or (0, 1)
    if len(shape) != 2:
        raise InvalidArgument(f"shape is {list(shape)}; it must be [N, K]")
    if count not in (1, 2, 4, 8) or not 0 <= index < count or shape[1] % count != 0:
        raise InvalidArgument(
            f"k_shard is {k_shard}; it must be (index, count), with a count of 1, 2, 4 or 8 that "
            f"divides K ({shape[1]})"
        )
    inputs = shape[1] // count
    k_range = index * inputs, (index + 1) * inputs
    data = ops.matmul_pack(codes, scales, format, shape, block_size, n_range, k_range, **rest)
    outputs = n_range[1] - n_range[0] if n_range else shape[0]
    return PackedWeight(data, format, outputs, inputs, block_size, count if k_shard else 0)


def pack_lut(
    codes: Tensor,
    absmax: Tensor,
    shape: Sequence[int],
    format: str = "nf4",
    block_size: int = 64,
    *,
    table: Tensor | None = None,
    nested_table: Tensor | None = None,
    nested_absmax: Tensor | None = None,
    nested_block_size: int = 256,
    nested_offset: float = 0.0,
    n_range: Pair | None = None,
    k_shard: Pair | None = None,
) -> PackedWeight:
    """Packs an "nf4", "fp4" or "table_16" weight of `shape` [N, K]. See `lut_dequantize`."""
    choose("format", format, {name: capi.LUT_FORMATS[name] for name in ("nf4", "fp4", "table_16")})
    return _pack(
        *(codes, absmax, format, shape, block_size, n_range, k_shard),
        table=table,
        nested_table=nested_table,
        nested_absmax=nested_absmax,
        nested_block_size=nested_block_size,
        nested_offset=nested_offset,
    )


def _whole_groups(
    qzeros: Tensor, scales: Tensor, g_idx: Tensor | None, inputs: int, size: int
) -> tuple[Tensor, Tensor, Tensor | None, int]:
    """The same layer in smaller groups, because the product takes no partial one."""
    piece = math.gcd(inputs, size)
    if piece % 32 != 0:
        raise InvalidArgument(
            f"K ({inputs}) and group_size ({size}) must be multiples of 32 for the product"
        )
    if qzeros.shape[:1] != scales.shape[:1]:
        raise InvalidArgument(f"qzeros has shape {list(qzeros.shape)}; it needs each group's row")
    if g_idx is not None:
        rows = torch.arange(inputs, dtype=g_idx.dtype, device=g_idx.device)
        groups, order = g_idx.sort(stable=True)
        if not torch.equal(groups, rows // size):
            raise InvalidArgument(f"g_idx does not put {inputs} rows in groups of {size}")
        g_idx = torch.empty_like(rows).scatter_(0, order, rows // piece)
    source = torch.arange(0, inputs, piece, device=scales.device) // size
    return qzeros[source.to(qzeros.device)], scales[source], g_idx, piece


def gptq_sizes(
    qweight: Tensor, scales: Tensor, g_idx: Tensor | None, format: str, group_size: int | None
) -> tuple[int, int, int]:
    """N, K and the group size of a 4-bit layer."""
    groups, outputs = sizes("scales", scales, "G", "N")
    inputs = sizes("qweight", qweight, "rows", "columns")[0] * (1 if format == "awq" else 8)
    if group_size is None:
        group_size = evident_group_size(inputs, groups)
    if group_size is None and g_idx is not None:
        group_size = int((g_idx == 0).sum())
    size = checked_group_size(group_size, inputs, groups) if inputs else -1
    return outputs, inputs, size


def pack_gptq(
    qweight: Tensor,
    qzeros: Tensor,
    scales: Tensor,
    g_idx: Tensor | None = None,
    format: str = "v1",
    *,
    group_size: int | None = None,
    n_range: Pair | None = None,
    k_shard: Pair | None = None,
) -> PackedWeight:
    """Packs a 4-bit GPTQ or AWQ layer. See `gptq_dequantize`. A g_idx makes it synchronise."""
    outputs, inputs, size = gptq_sizes(qweight, scales, g_idx, format, group_size)
    if len(scales) == 1:
        size = -1 if inputs % 64 == 0 else inputs
    elif inputs % size != 0:
        qzeros, scales, g_idx, size = _whole_groups(qzeros, scales, g_idx, inputs, size)
    return _pack(
        *(qweight, scales, "gptq", (outputs, inputs), size, n_range, k_shard),
        qzeros=qzeros,
        g_idx=g_idx,
        gptq_format=format,
    )


def pack_mxfp4(
    codes: Tensor, scales: Tensor, *, n_range: Pair | None = None, k_shard: Pair | None = None
) -> PackedWeight:
    """Packs a gpt-oss weight, or all its experts at once. See `mxfp4_dequantize`."""
    if scales.dim() == 3 and codes.shape[:1] == scales.shape[:1]:
        experts = zip(codes, scales, strict=True)
        return stack_experts([pack_mxfp4(*e, n_range=n_range, k_shard=k_shard) for e in experts])
    outputs, blocks = sizes("scales", scales, "N", "K / 32")
    return _pack(codes, scales, "mxfp4", (outputs, 32 * blocks), 32, n_range, k_shard)


def pack_ggml(
    blocks: Tensor,
    shape: Sequence[int],
    type: str,
    *,
    n_range: Pair | None = None,
    k_shard: Pair | None = None,
) -> PackedWeight:
    """Packs a "q4_0", "iq4_nl" or "mxfp4" tensor of `shape` [N, K]. See `ggml_dequantize`."""
    choose("type", type, capi.GGML_TABLE_TYPES)
    return _pack(blocks, None, f"ggml_{type}", shape, 32, n_range, k_shard)


def stack_experts(experts: Sequence[PackedWeight]) -> PackedWeight:
    """One weight for a mixture-of-experts layer, to use with `expert_ids`."""
    layouts = {expert.layout() for expert in experts}
    if len(layouts) != 1 or any(expert.data.dim() != 1 for expert in experts):
        raise InvalidArgument("experts must be single matrices of one format and shape")
    return PackedWeight(torch.stack([expert.data for expert in experts]), *layouts.pop())


def lut_matmul(
    x: Tensor,
    weight: PackedWeight,
    bias: Tensor | None = None,
    dtype: torch.dtype | None = None,
    expert_ids: Tensor | None = None,
) -> Tensor:
    """x @ weight.T + bias. A row's bits depend on nothing but that row and the weight.

    Args:
        x: [..., K], in float32, float16 or bfloat16.
        weight: If it is a shard of K, the result is a float32 partial for `matmul_combine`, which
            also takes the bias.
        bias: [N], or [experts, N].
        dtype: Of the result, [..., N]. The default is that of `x`.
        expert_ids: For stacked experts: [...], or [..., top_k] for a result of [..., top_k, N]. A
            negative id gives a row of zeros, and too large a one a row of NaNs.
    """
    if not isinstance(weight, PackedWeight):
        raise InvalidArgument(f"weight is a {type(weight).__name__}; give it to a pack_* first")
    w = weight  # Spelt out, since a call of layout() would add a tenth to this one's cost.
    return ops.lut_matmul(
        x, w.data, w.format, w.outputs, w.inputs, w.block_size, w.shards, bias, dtype, expert_ids
    )


class Linear(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """A linear layer over a packed weight. It moves between devices, but has no state_dict."""

    weight: Tensor

    def __init__(self, weight: PackedWeight, bias: Tensor | None = None) -> None:
        super().__init__()
        self.layout = weight.layout()
        self.in_features, self.out_features = weight.inputs, weight.outputs
        self.register_buffer("weight", weight.data, persistent=False)
        if bias is not None and not isinstance(bias, torch.nn.Parameter):
            bias = torch.nn.Parameter(bias, requires_grad=False)
        self.bias = bias

    def forward(self, x: Tensor) -> Tensor:
        return ops.lut_matmul(x, self.weight, *self.layout, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}, format={self.layout[0]}"

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        raise Error(
            "an isobit.Linear cannot be saved, because its packed layout is private to one "
            "release; keep the checkpoint that it came from"
        )
