"""The quantized product's operators, on bare tensors. isobit.matmul is their interface."""

import ctypes
import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from isobit import capi
from isobit.library import InvalidArgument, choose, load
from isobit.ops import gptq, lut
from isobit.ops.call import F32, FLOATS, I32, I64, U8, Call, float_code, in_range, int32, sizes
from isobit.ops.registry import operator

_ALIGNMENT = 16


@functools.lru_cache(maxsize=4096)
def _describe(format: str, outputs: int, inputs: int, block_size: int) -> tuple[capi.Struct, int]:
    """A checked matmul_weight, and the size of one packed matrix."""
    weight = capi.matmul_weight(
        format=choose("format", format, capi.MATMUL_FORMATS),
        outputs=outputs,
        inputs=inputs,
        block_size=block_size,
    )
    return weight, load().size("matmul_packed_bytes", ctypes.byref(weight))


@functools.lru_cache(maxsize=4096)
def _workspace_bytes(layout: tuple[str, int, int, int], rows: int, experts: int) -> int:
    weight, _ = _describe(*layout)
    args = capi.lut_matmul_args(weight=ctypes.addressof(weight), rows=rows, experts=experts)
    return load().size("lut_matmul_workspace_bytes", ctypes.byref(args))


def _require_elements(name: str, held: int, shape: Sequence[int]) -> None:
    if held != math.prod(shape):
        raise InvalidArgument(f"shape is {list(shape)}, but {name} holds {held} elements")


def _needed(name: str, tensor: Tensor | None, format: str) -> Tensor:
    if tensor is None:
        raise InvalidArgument(f"format {format!r} needs {name}")
    return tensor


@operator()
def matmul_pack(
    codes: Tensor,
    scales: Tensor | None,
    format: str,
    shape: Sequence[int],
    block_size: int,
    n_range: Sequence[int] | None = None,
    k_range: Sequence[int] | None = None,
    table: Tensor | None = None,
    nested_table: Tensor | None = None,
    nested_absmax: Tensor | None = None,
    nested_block_size: int = 256,
    nested_offset: float = 0.0,
    qzeros: Tensor | None = None,
    g_idx: Tensor | None = None,
    gptq_format: str = "v1",
) -> Tensor:
    """The packed bytes of part of an [N, K] weight. `format` is a key of capi.MATMUL_FORMATS."""
    call = Call("matmul_pack", codes)
    if len(shape) != 2:
        raise InvalidArgument(f"shape is {list(shape)}; it must be [N, K]")
    first_output, outputs = gptq.span("n_range", n_range, shape[0])
    first_input, inputs = gptq.span("k_range", k_range, shape[1])
    weight, size = _describe(format, int(outputs), int(inputs), int(block_size))
    fields: dict[str, Any] = {"table": lut.read_table(call, format, table)}
    if format.startswith("ggml_"):
        fields["codes"] = call.read("blocks", codes, U8)
        _require_elements("blocks", lut.ggml_elements(codes, format.removeprefix("ggml_")), shape)
    elif format == "mxfp4":
        scales = _needed("scales", scales, format)
        fields |= lut.read_mxfp4(call, codes, scales)
        call.check("scales", scales, None, (shape[0], shape[1] // 32))
        _require_elements("codes", 2 * codes.numel(), shape)
    elif format == "gptq":
        qzeros, scales = _needed("qzeros", qzeros, format), _needed("scales", scales, format)
        call.check("scales", scales, None, (*scales.shape[:1], shape[0]))
        source = gptq.read_weight(
            call, codes, qzeros, scales, g_idx, gptq_format, 4, block_size, shape[1]
        )
        if call.is_real:
            held = capi.gptq_weight(**source | {"group_size": block_size})
            fields["gptq"] = ctypes.addressof(held)
    else:
        fields["codes"] = call.read("codes", codes, None)
        _require_elements("codes", 2 * lut.byte_count(codes), shape)
        blocks = lut.block_count("block_size", math.prod(shape), block_size)
        nested = nested_table, nested_absmax, nested_block_size, nested_offset
        fields |= lut.read_scales(call, blocks, _needed("absmax", scales, format), *nested)
    packed = call.empty((size,), torch.uint8)
    if call.is_real:
        fields.update(first_output=first_output, first_input=first_input, source_inputs=shape[1])
        fields.update(weight=ctypes.addressof(weight), packed=packed.data_ptr(), packed_bytes=size)
        call.finish(capi.matmul_pack_args(**fields))
    return packed


def _read_bias(call: Call, bias: Tensor | None, shape: tuple[int, ...]) -> dict[str, int]:
    if bias is None:
        return {}
    address = call.read("bias", bias, FLOATS, shape)
    return {"bias": address, "bias_dtype": float_code("bias", bias.dtype)}


def _read_expert_ids(call: Call, ids: Tensor, experts: int) -> dict[str, int]:
    call.check("expert_ids", ids, (*I32, *I64))
    in_range("the number of experts", experts, 1, 4096)
    if ids.dtype == torch.int64:  # As torch.topk gives them.
        ids = call.keep(ids.clamp(-1, experts).int())
    return {"expert_ids": call.read("expert_ids", ids, I32), "experts": experts}


def _read_rows(call: Call, x: Tensor) -> dict[str, int]:
    """A slice of columns, such as a shard of K, needs no copy."""
    if call.is_real and x.dim() == 2 and x.stride(1) == 1 and x.stride(0) > x.shape[1]:
        call.check("x", x, FLOATS)
        return {"x": x.data_ptr(), "x_stride": x.stride(0)}
    return {"x": call.read("x", x, FLOATS)}


@operator()
def lut_matmul(
    x: Tensor,
    packed: Tensor,
    format: str,
    outputs: int,
    inputs: int,
    block_size: int,
    shards: int = 0,
    bias: Tensor | None = None,
    dtype: torch.dtype | None = None,
    expert_ids: Tensor | None = None,
) -> Tensor:
    """isobit.lut_matmul, given the fields of a PackedWeight."""
    call = Call("lut_matmul", x)
    layout = format, int(outputs), int(inputs), int(block_size)
    weight, size = _describe(*layout)
    *rows, width = sizes("x", x, "...", "K")
    if width != inputs:
        raise InvalidArgument(f"x has shape {list(x.shape)}, but the weight has {inputs} inputs")
    fields = _read_rows(call, x)
    experts: tuple[int, ...] = ()
    if expert_ids is not None:
        experts = (sizes("the stacked weight", packed, "experts", "bytes")[0],)
        top_k = expert_ids.shape[-1:] if expert_ids.dim() > len(rows) else ()
        call.check("expert_ids", expert_ids, None, (*rows, *top_k))
        fields.update(_read_expert_ids(call, expert_ids, *experts), top_k=math.prod(top_k))
        rows += top_k
    elif packed.dim() == 2:
        raise InvalidArgument("the weight is a stack of experts, so expert_ids is needed")
    fields["packed"] = call.read("the packed weight", packed, U8, (*experts, size))
    fields |= _read_bias(call, bias, (*experts, outputs))
    dtype = dtype or (torch.float32 if shards else x.dtype)
    fields.update(x_dtype=float_code("x", x.dtype), y_dtype=float_code("dtype", dtype))
    y = call.empty((*rows, outputs), dtype)
    if call.is_real:
        if fields["packed"] % _ALIGNMENT != 0:
            fields["packed"] = call.keep(packed.clone()).data_ptr()
        count = math.prod(rows)
        needed = _workspace_bytes(layout, count, fields.get("experts", 0))
        args = capi.lut_matmul_args(
            weight=ctypes.addressof(weight),
            shards=int32("shards", shards),
            rows=count,
            y=y.data_ptr(),
            workspace=call.workspace(needed),
            workspace_bytes=needed,
            **fields,
        )
        call.finish(args)
    return y


@operator()
def matmul_combine(
    partials: Tensor,
    dtype: torch.dtype,
    bias: Tensor | None = None,
    expert_ids: Tensor | None = None,
    experts: int = 0,
) -> Tensor:
    """Adds the partials of K's shards in the order that gives the bits of the whole product.

    Args:
        partials: float32 [shards, ..., N], in order along K, as an all-gather leaves them.
        dtype: Of the result, [..., N].
        bias: [N], or [experts, N].
        expert_ids: As given to `lut_matmul`, if any were.
        experts: Their number, if there are expert_ids.
    """
    call = Call("matmul_combine", partials)
    if partials.dim() < 2:
        raise InvalidArgument(
            f"partials has shape {list(partials.shape)}; it needs [shards, ..., N]"
        )
    shards, *rows, outputs = partials.shape
    fields = {"partials": call.read("partials", partials, F32)}
    if expert_ids is not None:
        call.check("expert_ids", expert_ids, None, tuple(rows))
        fields |= _read_expert_ids(call, expert_ids, experts)
    fields |= _read_bias(call, bias, (outputs,) if expert_ids is None else (experts, outputs))
    fields["y_dtype"] = float_code("dtype", dtype)
    y = call.empty((*rows, outputs), dtype)
    if call.is_real:
        fields.update(shards=shards, rows=math.prod(rows), outputs=outputs, y=y.data_ptr())
        call.finish(capi.matmul_combine_args(**fields))
    return y
