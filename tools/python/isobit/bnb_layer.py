"""The layer that `patch` makes of a bitsandbytes Linear4bit. This imports bitsandbytes."""

import copy
from typing import Any

import bitsandbytes
import torch
from torch import Tensor

from isobit.bnb import pack_4bit
from isobit.library import InvalidArgument
from isobit.matmul import Linear, PackedWeight
from isobit.ops import matmul as ops

# Typed as Any, so that this file checks alike with bitsandbytes and without.
_layers: Any = bitsandbytes.nn
Original: Any = _layers.Linear4bit

# From hip/ops/matmul/layout.h.
_HEADER_BYTES = 128
_TILE_OUTPUTS = 16


def unpack(weight: PackedWeight) -> tuple[Tensor, Tensor]:
    """The codes and the plain scales of an NF4 or FP4 weight, as bitsandbytes holds them."""
    chunk = min(weight.block_size, 64)
    tiles, chunks = -(-weight.outputs // _TILE_OUTPUTS), weight.inputs // chunk
    parts = [_TILE_OUTPUTS * chunk // 2, _TILE_OUTPUTS * 4]
    records = weight.data[_HEADER_BYTES:][: tiles * chunks * sum(parts)].view(tiles, chunks, -1)
    codes, scales = (
        part.unflatten(2, (_TILE_OUTPUTS, -1)).transpose(1, 2).flatten(0, 1)[: weight.outputs]
        for part in records.split(parts, 2)
    )
    once_a_block = scales[:, :: weight.block_size // chunk].contiguous()
    return (codes << 4 | codes >> 4).flatten(), once_a_block.view(torch.float32).flatten()


def _fingerprint(weight: Any) -> list[tuple[int, int]]:
    return [
        (tensor.data_ptr(), 0 if tensor.is_inference() else tensor._version)
        for tensor in (weight, weight.quant_state.absmax)
    ]


class Linear4bit(Linear, Original):  # type: ignore[misc]
    """Holds the packed weight alone, and is still a Linear4bit to peft and to a model's own code.

    Reading `weight` rebuilds the original. It stays while it is read between one call and the next,
    and the layer follows changes to it. Assigning to `weight` packs the new one.
    """

    packed: Tensor

    @classmethod
    def take_over(cls, layer: Any) -> None:
        """Changes a bitsandbytes layer in place, so that its hooks and its parents stay."""
        weight = layer.weight
        cls._pack(layer, weight)
        del layer.weight
        # With no cycle left, the weight is freed now and not at some later collection.
        weight.module = layer.quant_state = None
        layer.__class__ = cls

    def _pack(self, weight: Any) -> None:
        if weight.is_meta:
            raise InvalidArgument("its weight is offloaded, or not loaded yet")
        state: Any = getattr(weight, "quant_state", None) or self.quant_state
        if state is None:
            raise InvalidArgument("it is not quantized yet; move it to its device first")
        packed = pack_4bit(weight, state)
        # Nested scales cannot be had back from their expansion, but they are small.
        state = copy.copy(state)
        if not state.nested:
            state.absmax = state.absmax.new_empty(0)
        state.state2 = copy.copy(state.state2)
        state.to("cpu")
        self.register_buffer("packed", packed.data, persistent=False)
        self.layout = packed.layout()
        self._stored = weight.dtype, weight.shape, state
        self._rebuilt: Any = None

    def _rebuild(self, device: torch.device) -> Any:
        dtype, shape, state = self._stored
        state = copy.deepcopy(state)
        codes, absmax = unpack(PackedWeight(self.packed.to(device), *self.layout))
        if not state.nested:
            state.absmax = absmax.clone()
        state.to(device)
        options = state.blocksize, state.nested, state.quant_type, dtype
        return _layers.Params4bit(codes.view(dtype).view(shape), False, state, *options, None, True)

    def _pack_any_change(self) -> None:
        weight = self._rebuilt
        if weight is not None and _fingerprint(weight) != self._packed_from[0]:
            self._pack(weight)
            self._hold(weight)

    def _hold(self, weight: Any) -> None:
        self._rebuilt = weight
        # Holding the tensors keeps their addresses from being used again.
        self._packed_from: Any = _fingerprint(weight), weight.data, weight.quant_state.absmax.data

    def release(self) -> None:
        """Frees the original weight, if it has been rebuilt."""
        self._pack_any_change()
        self._rebuilt = self._packed_from = None

    @property
    def weight(self) -> Tensor:  # type: ignore[override, unused-ignore]
        if self._rebuilt is None:
            with torch.inference_mode(False):  # An inference tensor would not count its changes.
                self._hold(self._rebuild(self.packed.device))
        self._was_read = True
        weight: Tensor = self._rebuilt
        return weight

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "weight":
            super().__setattr__(name, value)
        elif getattr(value, "quant_state", None) is None:
            raise InvalidArgument("a patched layer's weight must be a quantized Params4bit")
        else:
            self._pack(value)
            self.release()

    def forward(self, x: Tensor) -> Tensor:
        if self._rebuilt is not None and not torch.compiler.is_compiling():
            if self._was_read:
                self._pack_any_change()
                self._was_read = False
            else:
                self.release()
        return ops.lut_matmul(x, self._buffers["packed"], *self.layout, self.bias)  # type: ignore[arg-type, unused-ignore]

    def _apply(self, *args: Any, **kwargs: Any) -> Any:
        self.release()
        return Original._apply(self, *args, **kwargs)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        """On the CPU, since a GPU may not have room for the model twice."""
        self._pack_any_change()
        weight = self._rebuild(torch.device("cpu"))
        destination[prefix + "weight"] = weight if keep_vars else weight.data
        torch.nn.Module._save_to_state_dict(self, destination, prefix, keep_vars)
        for name, tensor in weight.quant_state.as_dict(packed=True).items():
            destination[f"{prefix}weight.{name}"] = tensor
