"""Where the matrices that `convert` packs come from."""

import dataclasses
import functools
import sys
from collections.abc import Callable
from typing import Any, Protocol, Unpack

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from isobit import bnb
from isobit.library import InvalidArgument
from isobit.linear_weight import LinearWeight, Options
from isobit.models.classes import own_tensors, stock_class

FLOATS = (torch.float32, torch.float16, torch.bfloat16)


class Matrix(Protocol):
    """A weight in any format, outputs first: [N, K] or [experts, N, K]."""

    def pack(self, device: torch.device, **options: Unpack[Options]) -> LinearWeight:
        """It may be called several times, for different ranges."""


# By its name in the unquantized model's state_dict, such as "model.layers.0.mlp.up_proj.weight" or
# "model.layers.0.mlp.experts.gate_up_proj". Each is asked for when it is needed, and not kept.
Matrices = Callable[[str], Matrix]


@dataclasses.dataclass(frozen=True)
class Held:
    """A matrix whose tensors are in memory: the arguments of a method of LinearWeight."""

    method: Callable[..., LinearWeight]
    arguments: tuple[Any, ...]

    def pack(self, device: torch.device, **options: Unpack[Options]) -> LinearWeight:
        moved = (e.detach().to(device) if isinstance(e, Tensor) else e for e in self.arguments)
        return self.method(*moved, **options)


def dense(weight: Tensor, is_transposed: bool = False) -> Matrix:
    if weight.is_meta:
        raise InvalidArgument("its weight is offloaded, or not loaded yet")
    return Held(LinearWeight.dense, (weight.mT if is_transposed else weight,))


def _four_bit(layer: Any) -> Matrix:
    """`layer` is a copy, since the module itself has become ours by the time that it is read."""
    weight = layer.weight  # A patched layer rebuilds it.
    state = getattr(weight, "quant_state", None) or layer.quant_state
    if state is None or weight.is_meta:
        raise InvalidArgument("it is not quantized yet; move it to its device first")
    source = weight.data, bnb._plain_scales(state), state.shape, state.quant_type, state.blocksize
    if hasattr(layer, "release"):
        layer.release()
    return Held(LinearWeight.lut, source)


def _copy(module: nn.Module) -> nn.Module:
    twin = object.__new__(type(module))
    vars(twin).update(vars(module), _buffers=dict(module._buffers), _modules={})
    return twin


def _scaled(layer: Any) -> Matrix:
    block = layer.block_size and tuple(layer.block_size)
    return Held(LinearWeight.scaled, (layer.weight, layer.weight_scale_inv.float(), block))


def _is_four_bit(module: nn.Module) -> bool:
    layers = sys.modules.get("bitsandbytes.nn")
    if layers is None or "forward" in vars(module):
        return False
    is_patched = type(module).__module__ == "isobit.bnb_layer"
    return is_patched or type(module).forward is layers.Linear4bit.forward


def of_linear(module: Any) -> Callable[[], Matrix] | None:
    """How to read a module that is a linear layer in a form that isobit knows."""
    if _is_four_bit(module):
        return functools.partial(_four_bit, _copy(module))
    kind, weight = stock_class(module), own_tensors(module).get("weight")
    if kind is None or weight is None:
        return None
    is_fp8 = kind.__name__ == "FP8Linear"
    if is_fp8 and weight.dtype == torch.float8_e4m3fn:
        return functools.partial(_scaled, _copy(module))
    is_plain = type(weight) in (Tensor, nn.Parameter) and weight.dtype in FLOATS
    if is_plain and (is_fp8 or kind in (nn.Linear, Conv1D)):
        return functools.partial(dense, weight, kind is Conv1D)
    return None
