"""Dequantization by look-up table. docs/operators/lut.md gives the arithmetic."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from isobit import capi
from isobit.library import InvalidArgument, choose
from isobit.ops.binding import run
from isobit.ops.call import Call, ceil_div, in_range, require_shape, sizes
from isobit.ops.registry import operator

GGML_BLOCK_BYTES = {"q4_0": 18, "iq4_nl": 18, "mxfp4": 17}
GGML_BLOCK_BYTES |= dict(q4_1=20, q5_0=22, q5_1=24, q8_0=34, q4_k=144, q5_k=176, q6_k=210)
Fields = dict[str, Any]


def byte_count(tensor: Tensor) -> int:
    """Tensor.nbytes refuses symbolic shapes."""
    return int(tensor.element_size()) * tensor.numel()  # type: ignore[no-any-return, unused-ignore]


def block_count(name: str, elements: int, block_size: int) -> int:
    if block_size < 1:
        raise InvalidArgument(f"{name} is {block_size}; it must be positive")
    return ceil_div(elements, block_size)


def scale_fields(
    blocks: int,
    absmax: Tensor,
    nested_table: Tensor | None,
    nested_absmax: Tensor | None,
    nested_block_size: int,
    nested_offset: float,
) -> Fields:
    """bitsandbytes' scales, plain or nested.

    The library would take more of them than it reads, but that is the sign of a wrong block size.
    """
    require_shape("absmax", absmax, blocks)
    if nested_table is None and nested_absmax is None:
        return {"absmax": absmax}
    if nested_table is None or nested_absmax is None:
        raise InvalidArgument("nested scales need both nested_table and nested_absmax")
    groups = block_count("nested_block_size", blocks, nested_block_size)
    require_shape("nested_absmax", nested_absmax, groups)
    return {
        "absmax_codes": absmax,
        "nested_table": nested_table,
        "nested_absmax": nested_absmax,
        "nested_block_size": nested_block_size,
        "nested_offset": nested_offset,
    }


def ggml_block_size(type: str) -> int:
    return 256 if type.endswith("_k") else 32


def ggml_elements(blocks: Tensor, type: str) -> int:
    choose("type", type, capi.GGML_TYPES)
    size = GGML_BLOCK_BYTES[type]
    if blocks.numel() % size != 0:
        raise InvalidArgument(f"blocks has {blocks.numel()} bytes, but a {type} block has {size}")
    count = ggml_block_size(type) * (blocks.numel() // size)
    return count  # type: ignore[no-any-return, unused-ignore]


def _decode(call: Call, given: Fields, shape: Sequence[int], first: int, held: int) -> Tensor:
    """Elements `first` onward, of a tensor that has `held`."""
    count = math.prod(shape)
    if any(size < 0 for size in shape) or count > held:
        raise InvalidArgument(f"shape is {list(shape)}, but the input holds {held} elements")
    given = given | {"first": in_range("first", first, 0, held - count), "count": count}
    return run(call, given, "out", shapes={"out": shape}, labels={"absmax_codes": "absmax"})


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
    choose("format", format, capi.LUT_FORMATS)
    held = byte_count(codes) * (1 if format in ("table_256", "int8_rows") else 2)
    blocks = block_count("block_size", held, block_size)
    given: Fields = dict(
        codes=codes, format=format, block_size=block_size, dtype=dtype, table=table
    )
    given |= scale_fields(
        blocks, absmax, nested_table, nested_absmax, nested_block_size, nested_offset
    )
    return _decode(Call("lut_dequantize", codes), given, shape, first, held)


@operator()
def ggml_dequantize(
    blocks: Tensor,
    shape: Sequence[int],
    type: str,
    dtype: torch.dtype = torch.bfloat16,
    first: int = 0,
) -> Tensor:
    """Decodes a GGUF tensor's uint8 blocks.

    `type` is "q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q4_k", "q5_k", "q6_k", "iq4_nl" or "mxfp4".
    The result has `shape`, and holds the flattened tensor's elements from `first` on.
    """
    given = dict(blocks=blocks, type=type, dtype=dtype)
    return _decode(
        Call("ggml_dequantize", blocks), given, shape, first, ggml_elements(blocks, type)
    )


def require_mxfp4(codes: Tensor, scales: Tensor) -> None:
    shape = sizes("scales", scales, "...", "N", "K / 32")
    flat = codes.dim() == scales.dim()
    require_shape("codes", codes, (*shape[:-1], 16 * shape[-1]) if flat else (*shape, 16))


@operator()
def mxfp4_dequantize(
    codes: Tensor, scales: Tensor, dtype: torch.dtype = torch.bfloat16, transpose: bool = False
) -> Tensor:
    """Decodes gpt-oss's MXFP4 to [..., N, K], or to [..., K, N] with `transpose`.

    Args:
        codes: uint8 [..., N, K / 32, 16] or [..., N, K / 2].
        scales: uint8 or float8_e8m0fnu [..., N, K / 32].
    """
    require_mxfp4(codes, scales)
    given = dict(codes=codes, scales=scales, dtype=dtype, transpose=transpose)
    return run(Call("mxfp4_dequantize", codes), given, "out")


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
    *rows, blocks = sizes("scales", scales, "...", "K / 16")
    require_shape("codes", codes, (*rows, 8 * blocks))
    given = dict(
        codes=codes, scales=scales, tensor_scale=tensor_scale, scaling=scaling, dtype=dtype
    )
    return _decode(
        Call("nvfp4_dequantize", codes), given, (*rows, 16 * blocks), 0, 2 * codes.numel()
    )
