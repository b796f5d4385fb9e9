"""Dequantization by look-up table. docs/operators/lut.md gives the arithmetic."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from isobit import capi
from isobit.library import InvalidArgument, choose
from isobit.ops.call import F32, U8, Call, ceil_div, float_code, in_range, sizes
from isobit.ops.registry import operator

GGML_BLOCK_BYTES = {"q4_0": 18, "iq4_nl": 18, "mxfp4": 17}
E8M0 = (torch.uint8, torch.float8_e8m0fnu)
E4M3 = (torch.uint8, torch.float8_e4m3fn)
_TABLE_ENTRIES = {"table_16": 16, "table_256": 256}


def byte_count(tensor: Tensor) -> int:
    """Tensor.nbytes refuses symbolic shapes."""
    return int(tensor.element_size()) * tensor.numel()  # type: ignore[no-any-return, unused-ignore]


def codes_per_byte(format: str) -> int:
    return 1 if format in ("table_256", "int8_rows") else 2


def read_table(call: Call, format: str, table: Tensor | None) -> int:
    if (table is None) == (format in _TABLE_ENTRIES):
        raise InvalidArgument(f"format {format!r} {'needs a' if table is None else 'has no'} table")
    return call.read("table", table, F32, _TABLE_ENTRIES.get(format))


def block_count(name: str, elements: int, block_size: int) -> int:
    if block_size < 1:
        raise InvalidArgument(f"{name} is {block_size}; it must be positive")
    return ceil_div(elements, block_size)


def read_scales(
    call: Call,
    blocks: int,
    absmax: Tensor,
    nested_table: Tensor | None,
    nested_absmax: Tensor | None,
    nested_block_size: int,
    nested_offset: float,
) -> dict[str, Any]:
    """The struct fields for bitsandbytes' scales, plain or nested."""
    if nested_table is None and nested_absmax is None:
        return {"absmax": call.read("absmax", absmax, F32, blocks)}
    if nested_table is None or nested_absmax is None:
        raise InvalidArgument("nested scales need both nested_table and nested_absmax")
    groups = block_count("nested_block_size", blocks, nested_block_size)
    return {
        "absmax_codes": call.read("absmax", absmax, U8, blocks),
        "nested_table": call.read("nested_table", nested_table, F32, 256),
        "nested_absmax": call.read("nested_absmax", nested_absmax, F32, groups),
        "nested_block_size": nested_block_size,
        "nested_offset": nested_offset,
    }


def ggml_elements(blocks: Tensor, type: str) -> int:
    choose("type", type, capi.GGML_TYPES)
    size = GGML_BLOCK_BYTES[type]
    if blocks.numel() % size != 0:
        raise InvalidArgument(f"blocks has {blocks.numel()} bytes, but a {type} block has {size}")
    return 32 * (blocks.numel() // size)  # type: ignore[no-any-return, unused-ignore]


def _output(call: Call, shape: Sequence[int], dtype: torch.dtype, first: int, held: int) -> Tensor:
    """For elements `first` onward, of a tensor that has `held`."""
    float_code("dtype", dtype)
    if any(size < 0 for size in shape) or math.prod(shape) > held:
        raise InvalidArgument(f"shape is {list(shape)}, but the input holds {held} elements")
    in_range("first", first, 0, held - math.prod(shape))
    return call.empty(shape, dtype)


def _range_fields(out: Tensor, first: int) -> dict[str, int]:
    dtype = float_code("dtype", out.dtype)
    return {"dtype": dtype, "first": first, "count": out.numel(), "out": out.data_ptr()}


@operator()
def lut_dequantize(
    codes: Tensor,
    absmax: Tensor,
    shape: Sequence[int],
    format: str = "nf4",
    block_size: int = 64,
    dtype: torch.dtype = torch.bfloat16,
    table: Tensor | None = None,
    nested_table: Tensor | None = None,
    nested_absmax: Tensor | None = None,
    nested_block_size: int = 256,
    nested_offset: float = 0.0,
    first: int = 0,
) -> Tensor:
    """Decodes bitsandbytes' formats: out[i] = table[code[i]] * absmax[i // block_size].

    Args:
        codes: The whole tensor's packed bytes, as any type and shape.
        absmax: One for each block: float32, or uint8 codes if the scales are nested.
        shape: Of the result, which holds the flattened tensor's elements from `first` on.
        format: "nf4", "fp4", "table_16", "table_256", or "int8_rows" (LLM.int8, where absmax is
            SCB and block_size is the number of columns).
        table: float32, for the two table formats.
        nested_table: float32 [256], for nested scales.
        nested_absmax: float32, one for each nested_block_size blocks.
    """
    call = Call("lut_dequantize", codes)
    format_code = choose("format", format, capi.LUT_FORMATS)
    held = byte_count(codes) * codes_per_byte(format)
    blocks = block_count("block_size", held, block_size)
    fields = read_scales(
        call, blocks, absmax, nested_table, nested_absmax, nested_block_size, nested_offset
    )
    fields.update(codes=call.read("codes", codes, None), table=read_table(call, format, table))
    out = _output(call, shape, dtype, first, held)
    if call.is_real:
        fields.update(_range_fields(out, first))
        call.finish(capi.lut_dequantize_args(format=format_code, block_size=block_size, **fields))
    return out


@operator()
def ggml_dequantize(
    blocks: Tensor,
    shape: Sequence[int],
    type: str,
    dtype: torch.dtype = torch.bfloat16,
    first: int = 0,
) -> Tensor:
    """Decodes a GGUF tensor's uint8 blocks, of `type` "q4_0", "iq4_nl" or "mxfp4".

    The result has `shape`, and holds the flattened tensor's elements from `first` on.
    """
    call = Call("ggml_dequantize", blocks)
    address = call.read("blocks", blocks, U8)
    out = _output(call, shape, dtype, first, ggml_elements(blocks, type))
    if call.is_real:
        fields = _range_fields(out, first)
        call.finish(capi.ggml_dequantize_args(type=capi.GGML_TYPES[type], blocks=address, **fields))
    return out


def read_mxfp4(call: Call, codes: Tensor, scales: Tensor) -> dict[str, int]:
    shape = sizes("scales", scales, "...", "N", "K / 32")
    flat = codes.dim() == scales.dim()
    codes_shape = (*shape[:-1], 16 * shape[-1]) if flat else (*shape, 16)
    return {
        "codes": call.read("codes", codes, U8, codes_shape),
        "scales": call.read("scales", scales, E8M0),
    }


@operator()
def mxfp4_dequantize(
    codes: Tensor, scales: Tensor, dtype: torch.dtype = torch.bfloat16, transpose: bool = False
) -> Tensor:
    """Decodes gpt-oss's MXFP4 to [..., N, K], or to [..., K, N] with `transpose`.

    Args:
        codes: uint8 [..., N, K / 32, 16] or [..., N, K / 2].
        scales: uint8 or float8_e8m0fnu [..., N, K / 32].
    """
    call = Call("mxfp4_dequantize", codes)
    fields = read_mxfp4(call, codes, scales)
    fields.update(dtype=float_code("dtype", dtype), transpose=transpose)
    *matrices, rows, blocks = scales.shape
    columns = 32 * blocks
    out = call.empty((*matrices, columns, rows) if transpose else (*matrices, rows, columns), dtype)
    if call.is_real:
        fields.update(matrices=math.prod(matrices), rows=rows, columns=columns)
        call.finish(capi.mxfp4_dequantize_args(out=out.data_ptr(), **fields))
    return out


@operator()
def nvfp4_dequantize(
    codes: Tensor,
    scales: Tensor,
    tensor_scale: Tensor,
    scaling: str,
    dtype: torch.dtype = torch.bfloat16,
) -> Tensor:
    """Decodes NVFP4 to [..., K].

    Args:
        codes: uint8 [..., K / 2].
        scales: uint8 or float8_e4m3fn [..., K / 16], not swizzled.
        tensor_scale: One float32.
        scaling: "multiply" for ModelOpt's weight_scale_2, or "divide" for compressed-tensors'
            weight_global_scale.
    """
    call = Call("nvfp4_dequantize", codes)
    *rows, blocks = sizes("scales", scales, "...", "K / 16")
    fields = {
        "scaling": choose("scaling", scaling, capi.NVFP4_SCALINGS),
        "codes": call.read("codes", codes, U8, (*rows, 8 * blocks)),
        "scales": call.read("scales", scales, E4M3),
        "tensor_scale": call.read("tensor_scale", tensor_scale, F32, 1),
    }
    out = _output(call, (*rows, 16 * blocks), dtype, 0, 2 * codes.numel())
    if call.is_real:
        call.finish(capi.nvfp4_dequantize_args(**fields, **_range_fields(out, 0)))
    return out
