"""Reads other libraries' quantized linear layers. None of those libraries is imported here.

Only weights are read. A layer that would also quantize its activations no longer does.
"""

import contextlib
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from isobit import bnb
from isobit.library import InvalidArgument
from isobit.linear_product import linear
from isobit.linear_weight import LinearWeight
from isobit.models.classes import own_tensors, stock_class

# A static method of LinearWeight, and its arguments.
Source = tuple[Callable[..., LinearWeight], tuple[Any, ...]]

INVERSE_OF_127 = float.fromhex("0x1.020408p-7")
_NOT_QUANTIZED = "it is not quantized yet; move it to its device first"


def _four_bit(layer: Any) -> Source:
    weight = layer.weight  # A patched layer rebuilds it.
    state = getattr(weight, "quant_state", None) or layer.quant_state
    if state is None or weight.is_meta:
        raise InvalidArgument(_NOT_QUANTIZED)
    source = weight.data, bnb._plain_scales(state), state.shape, state.quant_type, state.blocksize
    if hasattr(layer, "release"):
        layer.release()
    return LinearWeight.lut, source


def _eight_bit(layer: Any) -> Source:
    scales = layer.state.SCB if layer.weight.SCB is None else layer.weight.SCB
    if scales is None:
        raise InvalidArgument(_NOT_QUANTIZED)
    return LinearWeight.scaled, (layer.weight.data, scales * INVERSE_OF_127)


def _fp8(layer: Any) -> Source:
    block = layer.block_size and tuple(layer.block_size)
    return LinearWeight.scaled, (layer.weight, layer.weight_scale_inv.float(), block)


def _compressed(layer: Any) -> Source:
    scheme, tensors = layer.quantization_scheme.weights, own_tensors(layer)
    scales, size = tensors["weight_scale"].float(), scheme.group_size or -1
    shape, codes = (layer.out_features, layer.in_features), tensors.get("weight_packed")
    if scheme.num_bits == 4:
        zeros = None if scheme.symmetric else tensors["weight_zero_point"]
        return LinearWeight.int4, (codes, scales, shape, size, zeros, tensors.get("weight_g_idx"))
    # Packed bytes have an offset of 128.
    values = tensors["weight"] if codes is None else (codes.view(torch.int8) ^ -128)[:, : shape[1]]
    block = scheme.block_structure or ((1, size) if size > 0 else None)
    return LinearWeight.scaled, (values, scales, block and tuple(block))


def _is_compressed(module: Any) -> bool:
    scheme = getattr(getattr(module, "quantization_scheme", None), "weights", None)
    tensors = own_tensors(module)
    if scheme is None or type(module) is not nn.Linear or "weight_scale" not in tensors:
        return False
    dtype = tensors.get("weight_packed", tensors.get("weight", tensors["weight_scale"])).dtype
    if scheme.num_bits == 4:
        return bool(dtype == torch.int32)
    is_plain = scheme.num_bits == 8 and scheme.symmetric and "weight_g_idx" not in tensors
    return bool(is_plain and dtype in (torch.float8_e4m3fn, torch.int8, torch.int32))


def keep_compressed(model: nn.Module) -> None:
    """compressed-tensors has a hook that would expand every weight in the first forward pass."""
    if handle := vars(model).pop("ct_decompress_hook", None):
        for name, module in model.named_modules():
            if hasattr(module, "quantization_scheme") and not _is_compressed(module):
                raise InvalidArgument(f"{name}'s scheme is one that only from_pretrained may take")
        handle.remove()


def _gptq(layer: Any) -> Source:
    """Libraries keep zeros in different ways, so the layer's own output has to show which."""
    tensors = layer.qweight, layer.qzeros, layer.scales, getattr(layer, "g_idx", None)
    x = torch.randn(4, layer.in_features, generator=torch.Generator().manual_seed(0), device="cpu")
    x = x.to(layer.scales)
    with torch.no_grad():
        expected = layer.forward(x).float() - layer.forward(0 * x).float()
    for format in ("v2", "v1", "awq"):
        source = *tensors, format, layer.group_size
        with contextlib.suppress(InvalidArgument):
            found = linear(x, LinearWeight.gptq(*source), dtype=torch.float32)
            if found.shape == expected.shape and (found - expected).norm() < expected.norm() / 30:
                return LinearWeight.gptq, source
    raise InvalidArgument(
        "its codes are not laid out as a checkpoint's; use isobit.from_pretrained"
    )


def _is_gptq(module: Any) -> bool:
    has_sizes = all(hasattr(module, e) for e in ("in_features", "out_features", "group_size"))
    has_codes = {"qweight", "qzeros", "scales"} <= own_tensors(module).keys()
    return has_sizes and has_codes and 4 in (getattr(module, e, 0) for e in ("bits", "w_bit"))


def reader_of(module: Any) -> Callable[[Any], Source] | None:
    if _is_compressed(module):  # Whose library gives each layer a forward of its own.
        return _compressed
    if "forward" in vars(module):
        return None
    if layers := sys.modules.get("bitsandbytes.nn"):
        is_patched = type(module).__module__ == "isobit.bnb_layer"
        if is_patched or type(module).forward is layers.Linear4bit.forward:
            return _four_bit
        if type(module).forward is layers.Linear8bitLt.forward:
            return _eight_bit
    if getattr(stock_class(module), "__name__", "") == "FP8Linear":
        return _fp8 if module.weight.dtype == torch.float8_e4m3fn else None
    return _gptq if _is_gptq(module) else None
