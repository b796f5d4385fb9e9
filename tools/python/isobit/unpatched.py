"""Why `patch` has nothing for a module that holds weights.

Modules are told apart by their tensors, because each quantization library has classes of its own.
"""

import itertools

import torch
from torch import Tensor, nn

_ONLY = "patch swaps only bitsandbytes' 4-bit layers"
_LINEAR_SIZES = ("in_features", "infeatures", "nx")  # torch's, AutoGPTQ's and Conv1D's.


def _own_tensors(module: nn.Module) -> list[Tensor]:
    return list(itertools.chain(module.parameters(recurse=False), module.buffers(recurse=False)))


def _main_type(module: nn.Module) -> torch.dtype | None:
    """Of a linear layer's weight, which is its largest tensor."""
    tensors = _own_tensors(module)
    if not tensors or not any(hasattr(module, name) for name in _LINEAR_SIZES):
        return None
    return max(tensors, key=Tensor.numel).dtype


def quantized_or_experts(name: str, module: nn.Module) -> str | None:
    """For weights that a user may well expect to be swapped."""
    named_so = "expert" in type(module).__name__.lower() or name.endswith("experts")
    if named_so and any(tensor.dim() > 2 for tensor in _own_tensors(module)):
        return "its experts are one stacked tensor; see isobit.stack_experts and isobit.pack_mxfp4"
    dtype = _main_type(module)
    if dtype is None or dtype.is_floating_point and dtype.itemsize > 1:
        return None
    if dtype == torch.int32:
        return f"its weight is packed integers (W4A16), and {_ONLY}; see isobit.pack_gptq"
    return f"its weight is {dtype}, and {_ONLY}"


def unquantized(module: nn.Module) -> str | None:
    if (dtype := _main_type(module)) is None:
        return None
    return f"its weight is {dtype}, and {_ONLY}; see `isobit quantize`"
