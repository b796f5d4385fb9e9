"""The operators of `linear`, on bare tensors. isobit.LinearWeight and isobit.linear use them."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from isobit import capi
from isobit.library import InvalidArgument, choose
from isobit.ops.binding import inside, run
from isobit.ops.call import Call, ceil_div, in_range, require_shape, require_type, sizes
from isobit.ops.lut import Fields
from isobit.ops.matmul import checked_ids, needed, slice_fields, source_fields
from isobit.ops.registry import operator

# The fields of isobit_linear_weight, in its order.
Layout = tuple[str, int, int, int, str, int, bool]
LAYOUT = "format", "outputs", "inputs", "block_size", "precision", "experts", "reordered"

_VALUES = {
    "dense": (torch.float32, torch.float16, torch.bfloat16),
    "fp8": (torch.float8_e4m3fn,),
    "int8": (torch.int8,),
    "int4": (torch.int32,),
    "int4_asymmetric": (torch.int32,),
}
_LABELS = {"packed": "the packed weight", "y_dtype": "dtype", "shards.steps": "shard_steps"}


def _weight_fields(packed: Tensor, *layout: object) -> Fields:
    return inside("weight", **dict(zip(LAYOUT, layout, strict=True))) | {"packed": packed}


def _value_fields(
    values: Tensor,
    scales: Tensor | None,
    format: str,
    shape: Sequence[int],
    block: tuple[int, int],
    zero_points: Tensor | None,
) -> Fields:
    require_type("the weight", values.dtype, _VALUES[format])
    words = ceil_div(shape[1], 8) if format.startswith("int4") else shape[1]
    require_shape("the weight", values, (shape[0], words))
    if format == "dense":
        return {"values": values, "values_dtype": values.dtype}
    across = 1 if block[1] <= 0 else ceil_div(shape[1], block[1])
    rows = in_range("the rows of a block", block[0], 1, 1 << 56)
    require_shape("scales", needed("scales", scales, format), (ceil_div(shape[0], rows), across))
    require_shape("zero_points", zero_points, (ceil_div(shape[0], 8), across))
    return dict(values=values, block_scales=scales, block_rows=rows, zero_points=zero_points)


@operator(mutates=("packed", "own_steps"))
def linear_pack(
    packed: Tensor | None,
    own_steps: Tensor | None,
    codes: Tensor,
    scales: Tensor | None,
    format: str,
    shape: Sequence[int],
    block_size: int = 0,
    precision: str = "standard",
    experts: int = 0,
    reordered: bool = False,
    expert: int = 0,
    n_range: Sequence[int] | None = None,
    k_range: Sequence[int] | None = None,
    steps: Tensor | None = None,
    block_rows: int = 1,
    table: Tensor | None = None,
    nested_table: Tensor | None = None,
    nested_absmax: Tensor | None = None,
    nested_block_size: int = 256,
    nested_offset: float = 0.0,
    zeros: Tensor | None = None,
    g_idx: Tensor | None = None,
    gptq_format: str = "v1",
) -> None:
    """Writes one matrix of `packed`, or else a shard's `own_steps`."""
    choose("format", format, capi.LINEAR_FORMATS)
    given = slice_fields(format, shape, block_size, n_range, k_range)
    given |= inside("weight", precision=precision, experts=experts, reordered=reordered)
    given.update(packed=packed, own_steps=own_steps, steps=steps, expert=expert)
    given["packed_bytes"] = None if packed is None else packed.numel()
    if format in _VALUES:
        given |= _value_fields(codes, scales, format, shape, (block_rows, block_size), zeros)
        given["g_idx"] = g_idx
    else:
        nested = nested_table, nested_absmax, nested_block_size, nested_offset
        given |= source_fields(
            codes, scales, format, shape, block_size, table, nested, zeros, g_idx, gptq_format
        )
    run(Call("linear_pack", codes), given, labels={"absmax_codes": "absmax"})


@operator()
def linear_expand(
    packed: Tensor,
    format: str,
    outputs: int,
    inputs: int,
    block_size: int,
    precision: str,
    experts: int,
    reordered: bool,
    dtype: torch.dtype,
) -> Tensor:
    """LinearWeight.expand."""
    layout = format, outputs, inputs, block_size, precision, experts, reordered
    given = _weight_fields(packed, *layout) | {"dtype": dtype}
    shape = (experts, outputs, inputs) if experts else (outputs, inputs)
    return run(Call("linear_expand", packed), given, "out", shapes={"out": shape}, labels=_LABELS)


def _shard_fields(steps: Tensor | None, rows: Sequence[int]) -> tuple[Fields, Fields]:
    """What to give, and the shape to take it for."""
    if steps is None:
        return {}, {}
    if steps.dim() < 2 or steps.shape[1:-1] != tuple(rows):
        wanted = ", ".join(map(str, ["shards", *rows, "chunks"]))
        raise InvalidArgument(f"shard_steps has shape {list(steps.shape)}; it must be [{wanted}]")
    return {"shards.steps": steps}, {"shards.steps": (len(steps), math.prod(rows), steps.shape[-1])}


@operator()
def linear_round(
    x: Tensor,
    precision: str = "standard",
    shard_steps: Tensor | None = None,
    only_steps: bool = False,
) -> Tensor:
    """The bytes of isobit.linear_round, or isobit.linear_steps."""
    given, shapes = _shard_fields(shard_steps, sizes("x", x, "...", "K")[:-1])
    given.update(x=x, precision=precision)
    result = "own_steps" if only_steps else "rounded"
    return run(Call("linear_round", x), given, result, shapes=shapes, labels=_LABELS)


def _require_ids(experts: int, expert_ids: Tensor | None) -> None:
    if bool(experts) != (expert_ids is not None):
        raise InvalidArgument("expert_ids must be given for a weight of experts, and for no other")


@operator()
def linear(
    x: Tensor,
    packed: Tensor,
    format: str,
    outputs: int,
    inputs: int,
    block_size: int,
    precision: str,
    experts: int,
    reordered: bool,
    bias: Tensor | None = None,
    dtype: torch.dtype | None = None,
    expert_ids: Tensor | None = None,
    shard_steps: Tensor | None = None,
    rounded_shape: Sequence[int] | None = None,
) -> Tensor:
    """isobit.linear. With a rounded_shape, `x` is the rounded form of a tensor of that shape."""
    call = Call("linear", x)
    shape = sizes("x", x, "...", "K") if rounded_shape is None else rounded_shape
    *rows, width = shape
    if width != inputs:
        raise InvalidArgument(f"x has shape {list(shape)}, but the weight has {inputs} inputs")
    layout = format, outputs, inputs, block_size, precision, experts, reordered
    given, shapes = _shard_fields(shard_steps, rows)
    given |= _weight_fields(packed, *layout) | {"x" if rounded_shape is None else "rounded": x}
    totals = torch.int64 if precision == "high" else torch.int32
    given.update(bias=bias, y_dtype=dtype or (x.dtype if shard_steps is None else totals))
    _require_ids(experts, expert_ids)
    if expert_ids is not None:
        top_k = [expert_ids.shape[-1]] if expert_ids.dim() > len(rows) else []
        rows += top_k
        given["expert_ids"] = checked_ids(call, expert_ids, experts, tuple(rows))
        given["top_k"] = math.prod(top_k)
        if given["top_k"] == 0:  # Which the library would take for 1.
            return call.empty((*rows, outputs), given["y_dtype"])
    given["rows"] = math.prod(rows)
    require_shape("bias", bias, (experts, outputs) if experts else (outputs,))
    return run(call, given, "y", shapes=shapes | {"y": (*rows, outputs)}, labels=_LABELS)


@operator()
def linear_finish(
    totals: Tensor,
    shard_steps: Tensor,
    packed: Tensor,
    format: str,
    outputs: int,
    inputs: int,
    block_size: int,
    precision: str,
    experts: int,
    reordered: bool,
    dtype: torch.dtype,
    bias: Tensor | None = None,
    expert_ids: Tensor | None = None,
) -> Tensor:
    """isobit.linear_finish."""
    call = Call("linear_finish", totals)
    *rows, _ = sizes("totals", totals, "...", "N")
    kind = torch.int64 if precision == "high" else torch.int32
    call.check("totals", totals, (kind,), (*rows, outputs))
    has_top_k = expert_ids is not None and totals.dim() == shard_steps.dim()
    layout = format, outputs, inputs, block_size, precision, experts, reordered
    given, shapes = _shard_fields(shard_steps, rows[:-1] if has_top_k else rows)
    given |= _weight_fields(packed, *layout)
    given.update(totals=totals, bias=bias, y_dtype=dtype, rows=math.prod(rows))
    _require_ids(experts, expert_ids)
    if expert_ids is not None:
        given["expert_ids"] = checked_ids(call, expert_ids, experts, tuple(rows))
        given["top_k"] = rows[-1] if has_top_k else 1
    require_shape("bias", bias, (experts, outputs) if experts else (outputs,))
    shapes.update(totals=(math.prod(rows), outputs), y=(*rows, outputs))
    return run(call, given, "y", shapes=shapes, labels=_LABELS)
