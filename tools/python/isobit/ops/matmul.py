"""The quantized product's operators, on bare tensors. isobit.matmul is their interface."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from isobit import capi
from isobit.library import InvalidArgument, choose
from isobit.ops import gptq, lut
from isobit.ops.binding import inside, run
from isobit.ops.call import U8, Call, in_range, require_shape, require_type, sizes
from isobit.ops.registry import operator


def _require_elements(name: str, held: int, shape: Sequence[int]) -> None:
    if held != math.prod(shape):
        raise InvalidArgument(f"shape is {list(shape)}, but {name} holds {held} elements")


def needed(name: str, tensor: Tensor | None, format: str) -> Tensor:
    if tensor is None:
        raise InvalidArgument(f"format {format!r} needs {name}")
    return tensor


def slice_fields(
    format: str,
    shape: Sequence[int],
    block_size: int,
    n_range: Sequence[int] | None,
    k_range: Sequence[int] | None,
) -> lut.Fields:
    """Those that say which part of a source is packed, for either product."""
    if len(shape) != 2:
        raise InvalidArgument(f"shape is {list(shape)}; it must be [N, K]")
    first_output, outputs = gptq.span("n_range", n_range, shape[0])
    first_input, inputs = gptq.span("k_range", k_range, shape[1])
    given = inside("weight", format=format, outputs=outputs, inputs=inputs, block_size=block_size)
    given.update(first_output=first_output, first_input=first_input, source_inputs=shape[1])
    return given


def source_fields(
    codes: Tensor,
    scales: Tensor | None,
    format: str,
    shape: Sequence[int],
    block_size: int,
    table: Tensor | None,
    nested: tuple[Tensor | None, Tensor | None, int, float],
    qzeros: Tensor | None,
    g_idx: Tensor | None,
    gptq_format: str,
) -> lut.Fields:
    """Those of a 4-bit source, for either product."""
    given: lut.Fields = {"codes": codes, "table": table}
    if format.startswith("ggml_"):
        require_type("blocks", codes.dtype, U8)
        _require_elements("blocks", lut.ggml_elements(codes, format.removeprefix("ggml_")), shape)
    elif format == "mxfp4":
        given["scales"] = needed("scales", scales, format)
        lut.require_mxfp4(codes, given["scales"])
        require_type("codes", codes.dtype, U8)
        require_shape("scales", scales, (shape[0], shape[1] // 32))
        _require_elements("codes", 2 * codes.numel(), shape)
    elif format == "gptq":
        qzeros, scales = needed("qzeros", qzeros, format), needed("scales", scales, format)
        require_shape("scales", scales, (*scales.shape[:1], shape[0]))
        source = gptq.weight_fields(
            given.pop("codes"), qzeros, scales, g_idx, gptq_format, 4, block_size, shape[1]
        )
        given |= inside("gptq", **source | {"group_size": block_size})
    else:
        _require_elements("codes", 2 * lut.byte_count(codes), shape)
        blocks = lut.block_count("block_size", math.prod(shape), block_size)
        given |= lut.scale_fields(blocks, needed("absmax", scales, format), *nested)
    return given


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
    choose("format", format, capi.MATMUL_FORMATS)
    given = slice_fields(format, shape, block_size, n_range, k_range)
    nested = nested_table, nested_absmax, nested_block_size, nested_offset
    given |= source_fields(
        codes, scales, format, shape, block_size, table, nested, qzeros, g_idx, gptq_format
    )
    return run(Call("matmul_pack", codes), given, "packed", labels={"absmax_codes": "absmax"})


def checked_ids(call: Call, ids: Tensor, experts: int, shape: tuple[int, ...]) -> Tensor:
    call.check("expert_ids", ids, (torch.int32, torch.int64), shape)
    in_range("the number of experts", experts, 1, 4096)
    if ids.dtype == torch.int64:  # As torch.topk gives them.
        ids = call.do(lambda ids: ids.clamp(-1, experts).int(), [ids])
    return ids


def _expert_fields(call: Call, ids: Tensor, experts: int, shape: tuple[int, ...]) -> lut.Fields:
    return {"expert_ids": checked_ids(call, ids, experts, shape), "experts": experts}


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
    *rows, width = sizes("x", x, "...", "K")
    if width != inputs:
        raise InvalidArgument(f"x has shape {list(x.shape)}, but the weight has {inputs} inputs")
    given = inside("weight", format=format, outputs=outputs, inputs=inputs, block_size=block_size)
    given.update(x=x, packed=packed, shards=shards, bias=bias)
    given["y_dtype"] = dtype or (torch.float32 if shards else None)
    experts: tuple[int, ...] = ()
    if expert_ids is not None:
        experts = (sizes("the stacked weight", packed, "experts", "bytes")[0],)
        top_k = expert_ids.shape[-1:] if expert_ids.dim() > len(rows) else ()
        rows += top_k
        given |= _expert_fields(call, expert_ids, experts[0], tuple(rows))
        given["top_k"] = math.prod(top_k)
        if given["top_k"] == 0:  # Which the library would take for 1.
            return call.empty((*rows, outputs), given["y_dtype"] or x.dtype)
    elif packed.dim() == 2:
        raise InvalidArgument("the weight is a stack of experts, so expert_ids is needed")
    require_shape("bias", bias, (*experts, outputs))
    labels = {"packed": "the packed weight", "y_dtype": "dtype"}
    return run(call, given, "y", shapes={"y": (*rows, outputs)}, labels=labels)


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
    given: lut.Fields = dict(partials=partials, y_dtype=dtype, bias=bias)
    if expert_ids is not None:
        given |= _expert_fields(call, expert_ids, experts, tuple(rows))
    require_shape("bias", bias, (outputs,) if expert_ids is None else (experts, outputs))
    shapes = {"partials": (shards, math.prod(rows), outputs), "y": (*rows, outputs)}
    return run(call, given, "y", shapes=shapes, labels={"y_dtype": "dtype"})
