"""Forms that take bitsandbytes' own objects. It is never imported here."""

from typing import Any

import torch
from torch import Tensor

from isobit.library import InvalidArgument
from isobit.matmul import PackedWeight, Pair, pack_lut
from isobit.ops.lut import lut_dequantize
from isobit.ops.matmul import matmul_combine


def _plain_scales(state: Any) -> Tensor:
    """The offset is on the device, so the fused form would have to wait for it."""
    if getattr(state, "packing_format_for_cpu", False):
        raise InvalidArgument(
            "bitsandbytes has rearranged this weight for its CPU kernel and rounded its scales; "
            "give it to isobit before the layer's first call"
        )
    absmax: Tensor = state.absmax
    if not state.nested:
        return absmax
    inner = state.state2
    products = lut_dequantize(
        absmax, inner.absmax, absmax.shape, "table_256", inner.blocksize, torch.float32, inner.code
    )
    if not products.is_cpu:
        return products.add_(state.offset)
    # On the CPU, torch's own sum follows the thread's rounding mode.
    offset = torch.as_tensor(state.offset, dtype=torch.float32, device="cpu").reshape(1)
    return matmul_combine(products.view(1, -1, 1), torch.float32, offset).view(absmax.shape)


def _codes(packed: Tensor) -> Tensor:
    """Params4bit intercepts torch's functions."""
    return packed if type(packed) is Tensor else packed.data


def dequantize_4bit(
    A: Tensor,
    quant_state: Any = None,
    absmax: Tensor | None = None,
    out: Tensor | None = None,
    blocksize: int | None = None,
    quant_type: str = "fp4",
) -> Tensor:
    """bitsandbytes.functional.dequantize_4bit, with the bits of its GPU kernels on every device."""
    if quant_state is not None:
        absmax, shape, dtype = _plain_scales(quant_state), quant_state.shape, quant_state.dtype
        blocksize, quant_type = quant_state.blocksize, quant_state.quant_type
    elif absmax is not None and out is not None:
        shape, dtype = out.shape, out.dtype
    else:
        raise InvalidArgument("without quant_state, both absmax and out are needed")
    if out is not None and (out.shape, out.dtype, out.device) != (tuple(shape), dtype, A.device):
        raise InvalidArgument(f"out must be {dtype} {list(shape)} on {A.device}")
    result = lut_dequantize(_codes(A), absmax, shape, quant_type, blocksize or 64, dtype)
    if out is not None:
        result = out.copy_(result)
    return result.t() if A.shape[0] == 1 else result  # Its callers may pass weight.t().


def pack_4bit(
    A: Tensor, quant_state: Any, *, n_range: Pair | None = None, k_shard: Pair | None = None
) -> PackedWeight:
    """`pack_lut`, for what bitsandbytes.functional.quantize_4bit returns."""
    state = quant_state
    source = _codes(A), _plain_scales(state), state.shape, state.quant_type, state.blocksize
    return pack_lut(*source, n_range=n_range, k_shard=k_shard)
