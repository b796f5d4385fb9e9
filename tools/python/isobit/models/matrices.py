"""Where the matrices that `convert` packs come from."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Protocol, Unpack

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from isobit.library import InvalidArgument
from isobit.linear_weight import LinearWeight, Options
from isobit.models import quantized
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


def of_linear(module: Any) -> Callable[[], Matrix] | None:
    """How to read a module that is a linear layer in a form that isobit knows."""
    if reader := quantized.reader_of(module):
        # The module itself will have become ours by the time that it is read.
        twin = object.__new__(type(module))
        vars(twin).update(vars(module))
        vars(twin).update(
            {e: dict(vars(module)[e]) for e in ("_parameters", "_buffers", "_modules")}
        )
        return lambda: Held(*reader(twin))
    kind, weight = stock_class(module), own_tensors(module).get("weight")
    if kind is None or weight is None or type(weight) not in (Tensor, nn.Parameter):
        return None
    if weight.dtype in FLOATS and (kind in (nn.Linear, Conv1D) or kind.__name__ == "FP8Linear"):
        return functools.partial(dense, weight, kind is Conv1D)
    return None
