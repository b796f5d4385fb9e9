"""Quantization to `lut_dequantize`'s formats. docs/operators/quantize.md gives the arithmetic."""

import ctypes

import torch
from torch import Tensor

from isobit import capi
from isobit.library import choose, load
from isobit.ops.call import DTYPES, F32, FLOATS, Call, ceil_div, size_query
from isobit.ops.lut import block_count, codes_per_byte, read_table
from isobit.ops.registry import operator

_FORMATS = {name: code for name, code in capi.LUT_FORMATS.items() if name != "int8_rows"}


def dynamic_table(device: torch.device | str | None = None) -> Tensor:
    """bitsandbytes' float32 [256] table, for 8-bit codes and nested scales."""
    entries = (ctypes.c_float * 256).from_address(load().functions["lut_dynamic_table"]())
    return torch.tensor(list(entries), dtype=torch.float32, device=device)


def _workspace(call: Call, blocks: int) -> dict[str, int]:
    size = size_query("lut_quantize_workspace_bytes", blocks)
    return {"workspace": call.workspace(size), "workspace_bytes": size}


@operator()
def lut_quantize(
    x: Tensor, format: str = "nf4", block_size: int = 64, table: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Quantizes the flattened `x` to "nf4", "fp4", or a `table` as "table_16" or "table_256".

    Returns:
        The packed codes, uint8, and absmax, one float32 for each block.
    """
    call = Call("lut_quantize", x)
    fields = {
        "format": choose("format", format, _FORMATS),
        "x": call.read("x", x, FLOATS),
        "table": read_table(call, format, table),
    }
    blocks = block_count("block_size", x.numel(), block_size)
    codes = call.empty((ceil_div(x.numel(), codes_per_byte(format)),), torch.uint8)
    absmax = call.empty((blocks,), torch.float32)
    if call.is_real:
        fields.update(dtype=DTYPES[x.dtype], count=x.numel(), block_size=block_size)
        fields.update(codes=codes.data_ptr(), absmax=absmax.data_ptr())
        call.finish(capi.lut_quantize_args(**fields, **_workspace(call, blocks)))
    return codes, absmax


@operator()
def lut_nest_scales(
    absmax: Tensor, nested_table: Tensor, nested_block_size: int = 256
) -> tuple[Tensor, Tensor, Tensor]:
    """Quantizes `lut_quantize`'s absmax in its turn. `nested_table` is usually `dynamic_table()`.

    Returns:
        absmax as uint8 codes, nested_absmax, and nested_offset as a float32 of shape [].
    """
    call = Call("lut_nest_scales", absmax)
    blocks = absmax.numel()
    fields = {
        "absmax": call.read("absmax", absmax, F32),
        "nested_table": call.read("nested_table", nested_table, F32, 256),
    }
    groups = block_count("nested_block_size", blocks, nested_block_size)
    codes, nested = call.empty((blocks,), torch.uint8), call.empty((groups,), torch.float32)
    offset = call.empty((), torch.float32)
    if call.is_real:
        if blocks == 0:  # The C call is then a no-op.
            offset.zero_()
        fields.update(blocks=blocks, nested_block_size=nested_block_size)
        fields.update(absmax_codes=codes.data_ptr(), nested_absmax=nested.data_ptr())
        fields.update(_workspace(call, blocks), nested_offset=offset.data_ptr())
        call.finish(capi.lut_nest_scales_args(**fields))
    return codes, nested, offset
