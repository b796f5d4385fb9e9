"""Weights for `isobit.linear`. docs/operators/linear.md gives the formats and the arithmetic."""

import ctypes
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypedDict, Unpack

import torch
from torch import Tensor

from isobit import capi
from isobit.library import InvalidArgument, choose, load
from isobit.matmul import gptq_sizes
from isobit.ops import linear as ops
from isobit.ops.call import sizes
from isobit.ops.gptq import span
from isobit.ops.lut import ggml_block_size


class Options(TypedDict, total=False):
    """What every way of packing takes."""

    precision: str  # "standard" or "high".
    n_range: tuple[int, int]  # The start and stop of the outputs to pack.
    k_range: tuple[int, int]  # Likewise of the inputs.
    # For a shard of K: given its int32 steps, [N] or [experts, N], the largest of all shards'.
    largest_steps: Callable[[Tensor], Tensor]
    out: "LinearWeight"  # An earlier packing to overwrite.


@dataclasses.dataclass(frozen=True, eq=False)
class LinearWeight:
    """An [outputs, inputs] matrix on the grid, or one for each expert.

    Make one with a static method. A first dimension of experts on its tensors gives the grouped
    form. The bytes are the same on every device, and private to linear_pack's numerics revision.
    """

    data: Tensor
    layout: ops.Layout

    @property
    def outputs(self) -> int:
        return self.layout[1]

    @property
    def inputs(self) -> int:
        return self.layout[2]

    @property
    def precision(self) -> str:
        return self.layout[4]

    def to(self, device: torch.device | str) -> "LinearWeight":
        return LinearWeight(self.data.to(device=device), self.layout)

    def expand(self, dtype: torch.dtype = torch.float32) -> Tensor:
        """The values that products use: [N, K] or [experts, N, K]."""
        return ops.linear_expand(self.data, *self.layout, dtype)

    @staticmethod
    def dense(weight: Tensor, **options: Unpack[Options]) -> "LinearWeight":
        """From float32, float16 or bfloat16 [N, K]."""
        shape = sizes("weight", weight, "...", "N", "K")[-2:]
        return _pack("dense", shape, 0, weight.dim() > 2, options, codes=weight, scales=None)

    @staticmethod
    def scaled(
        weight: Tensor,
        scales: Tensor,
        block: tuple[int, int] | None = None,
        **options: Unpack[Options],
    ) -> "LinearWeight":
        """From float8_e4m3fn or int8 [N, K].

        `scales` is [ceil(N / rows), ceil(K / columns)] for a `block` of (rows, columns). Without
        one it has a value for the whole matrix, or for each output.
        """
        *experts, outputs, inputs = sizes("weight", weight, "...", "N", "K")
        if block is None:
            scales = scales.reshape(*experts, -1, 1)
            block = max(outputs, 1) if scales.shape[-2] == 1 else 1, -1
        format = "int8" if weight.dtype == torch.int8 else "fp8"
        source: dict[str, Any] = dict(codes=weight, scales=scales, block_rows=block[0])
        return _pack(format, (outputs, inputs), block[1], bool(experts), options, **source)

    @staticmethod
    def int4(
        packed: Tensor,
        scales: Tensor,
        shape: Sequence[int],
        group_size: int,
        zero_points: Tensor | None = None,
        g_idx: Tensor | None = None,
        **options: Unpack[Options],
    ) -> "LinearWeight":
        """From compressed-tensors' weight_packed and its kin. A group_size of -1 is a whole row."""
        format = "int4" if zero_points is None else "int4_asymmetric"
        source = dict(codes=packed, scales=scales, zeros=zero_points, g_idx=g_idx)
        return _pack(format, shape, group_size, packed.dim() > 2, options, **source)

    @staticmethod
    def gptq(
        qweight: Tensor,
        qzeros: Tensor,
        scales: Tensor,
        g_idx: Tensor | None = None,
        format: str = "v1",
        group_size: int | None = None,
        **options: Unpack[Options],
    ) -> "LinearWeight":
        """From a 4-bit GPTQ or AWQ layer. See `gptq_dequantize`. A g_idx makes it synchronise."""
        stacked = qweight.dim() > 2
        one = (qweight[0], scales[0], None) if stacked else (qweight, scales, g_idx)
        *shape, size = gptq_sizes(*one, format, group_size)
        source = dict(codes=qweight, scales=scales, zeros=qzeros, g_idx=g_idx, gptq_format=format)
        size = -1 if size >= shape[1] else size
        return _pack("gptq", shape, size, stacked, options, **source)

    @staticmethod
    def lut(
        codes: Tensor,
        absmax: Tensor,
        shape: Sequence[int],
        format: str = "nf4",
        block_size: int = 64,
        table: Tensor | None = None,
        nested_table: Tensor | None = None,
        nested_absmax: Tensor | None = None,
        nested_block_size: int = 256,
        nested_offset: float = 0.0,
        **options: Unpack[Options],
    ) -> "LinearWeight":
        """From one "nf4", "fp4" or "table_16" matrix of `shape` [N, K]. See `lut_dequantize`."""
        choose("format", format, dict.fromkeys(("nf4", "fp4", "table_16"), 0))
        source: dict[str, Any] = dict(codes=codes, scales=absmax, table=table)
        source.update(nested_table=nested_table, nested_absmax=nested_absmax)
        source.update(nested_block_size=nested_block_size, nested_offset=nested_offset)
        return _pack(format, shape, block_size, False, options, **source)

    @staticmethod
    def mxfp4(codes: Tensor, scales: Tensor, **options: Unpack[Options]) -> "LinearWeight":
        """From a gpt-oss weight. See `mxfp4_dequantize`."""
        *experts, outputs, blocks = sizes("scales", scales, "...", "N", "K / 32")
        shape = outputs, 32 * blocks
        return _pack("mxfp4", shape, 32, bool(experts), options, codes=codes, scales=scales)

    @staticmethod
    def ggml(
        blocks: Tensor, shape: Sequence[int], type: str, **options: Unpack[Options]
    ) -> "LinearWeight":
        """From one GGUF matrix of `shape` [N, K]. See `ggml_dequantize`."""
        choose("type", type, capi.GGML_TYPES)
        size = ggml_block_size(type)
        return _pack(f"ggml_{type}", shape, size, False, options, codes=blocks, scales=None)


def packed_size(layout: ops.Layout) -> int:
    fields: dict[str, Any] = dict(zip(ops.LAYOUT, layout, strict=True))
    fields["format"] = capi.LINEAR_FORMATS[layout[0]]
    fields["precision"] = choose("precision", layout[4], capi.PRECISIONS)
    return load().size("linear_packed_bytes", ctypes.byref(capi.linear_weight(**fields)))


def _each_expert(source: dict[str, Any]) -> list[dict[str, Any]]:
    tensors = {name: each for name, each in source.items() if isinstance(each, Tensor)}
    counts = {tuple(each.shape[:1]) for each in tensors.values()}
    if len(counts) != 1 or counts == {(0,)}:
        raise InvalidArgument("the tensors must all start with the same number of experts, not 0")
    experts = range(len(source["codes"]))
    return [source | {name: each[e] for name, each in tensors.items()} for e in experts]


def _pack(
    format: str,
    shape: Sequence[int],
    block_size: int,
    stacked: bool,
    options: Options,
    **source: Any,
) -> LinearWeight:
    if len(shape) != 2:
        raise InvalidArgument(f"shape is {list(shape)}; it must be [N, K]")
    matrices = _each_expert(source) if stacked else [source]
    g_idx = source.get("g_idx")
    reordered = g_idx is not None and bool((g_idx.diff() < 0).any())
    kind = block_size, len(matrices) * stacked, reordered
    return pack_each(format, shape, *kind, source["codes"].device, matrices.__getitem__, options)


def pack_each(
    format: str,
    shape: Sequence[int],
    block_size: int,
    experts: int,
    reordered: bool,
    device: torch.device,
    source_of: Callable[[int], dict[str, Any]],
    options: Options,
) -> LinearWeight:
    """Asks for one expert's arguments of linear_pack at a time, so that only those take memory."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    ranges = options.get("n_range"), options.get("k_range")
    outputs, inputs = (
        span("n_range", ranges[0], shape[0])[1],
        span("k_range", ranges[1], shape[1])[1],
    )
    kind = block_size, options.get("precision", "standard"), experts, reordered
    layout = format, outputs, inputs, *kind
    count = max(experts, 1)

    weight = options.get("out") or LinearWeight(
        torch.empty(packed_size(layout), dtype=torch.uint8, device=device), layout
    )
    if weight.layout != layout:
        raise InvalidArgument(f"out was packed as {weight.layout}, but this weight is {layout}")

    def pack(expert: int, packed: Tensor | None, own: Tensor | None, steps: Tensor | None) -> None:
        rest = dict(source_of(expert))
        start = packed, own, rest.pop("codes"), rest.pop("scales"), format, shape
        with torch.no_grad():
            ops.linear_pack(*start, *kind, expert, *ranges, steps, **rest)

    steps = None
    if largest := options.get("largest_steps"):
        own = torch.zeros(count, outputs, dtype=torch.float32, device=device)
        for expert in range(count):
            pack(expert, None, own[expert], None)
        steps = (
            largest((own if experts else own[0]).view(torch.int32)).view(torch.float32).view_as(own)
        )
    for expert in range(count):
        pack(expert, weight.data, None, None if steps is None else steps[expert])
    return weight
