"""Quantization to `lut_dequantize`'s formats. docs/operators/quantize.md gives the arithmetic."""

import ctypes
from collections.abc import Callable

import torch
from torch import Tensor

from isobit.library import load
from isobit.ops.binding import run
from isobit.ops.call import Call
from isobit.ops.described import described
from isobit.ops.registry import operator


def dynamic_table(device: torch.device | str | None = None) -> Tensor:
    """bitsandbytes' float32 [256] table, for 8-bit codes and nested scales."""
    entries = (ctypes.c_float * 256).from_address(load().functions["lut_dynamic_table"]())
    return torch.tensor(list(entries), dtype=torch.float32, device=device)


lut_quantize: Callable[..., tuple[Tensor, Tensor]] = described(
    "lut_quantize",
    """Quantizes the flattened `x` to "nf4", "fp4", or a `table` as "table_16" or "table_256".

    Returns:
        The packed codes, uint8, and absmax, one float32 for each block.
    """,
)


@operator()
def lut_nest_scales(
    absmax: Tensor, nested_table: Tensor, nested_block_size: int = 256
) -> tuple[Tensor, Tensor, Tensor]:
    """Quantizes `lut_quantize`'s absmax in its turn. `nested_table` is usually `dynamic_table()`.

    Returns:
        absmax as uint8 codes, nested_absmax, and nested_offset as a float32 of shape [].
    """
    call = Call("lut_nest_scales", absmax)
    given = dict(absmax=absmax, nested_table=nested_table, nested_block_size=nested_block_size)
    results = "absmax_codes", "nested_absmax", "nested_offset"
    codes, nested, offset = run(call, given, *results, shapes={"nested_offset": ()})
    if call.is_real and absmax.numel() == 0:  # The library then writes nothing.
        call.do(Tensor.zero_, [offset])
    return codes, nested, offset
