"""RoPE's frequencies, from a transformers config."""

from typing import Any

import torch
from torch import Tensor

from isobit.models import operators
from isobit.models.classes import Converted


class Rotation(Converted):
    """`most_positions` is where transformers would change the frequencies, if it ever would."""

    bits: Tensor

    def __init__(self, frequencies: Tensor, gain: float, most_positions: int | None) -> None:
        super().__init__()
        # As integers, which a change of the model's type leaves alone.
        self.register_buffer("bits", frequencies.view(torch.int32), persistent=False)
        self.gain, self.most_positions = gain, most_positions

    @property
    def frequencies(self) -> Tensor:
        return self.bits.view(torch.float32)

    def forward(self, x: Tensor, positions: Tensor) -> Tensor:
        return operators.rope(x, positions, self.frequencies, self.gain)


def rotation_of(config: Any, parameters: dict[str, Any], pairs: int) -> Rotation:
    raise NotImplementedError
