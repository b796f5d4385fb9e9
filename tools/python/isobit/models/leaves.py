"""The converted modules that make one call each. Their weights are still parameters."""

import torch
from torch import Tensor, nn

from isobit.models import operators
from isobit.models.classes import Converted, call, is_plain
from isobit.models.operators import Activations, NormRule


class Norm(Converted):
    """`result` is the type of its output. None is that of x."""

    weight: Tensor
    rule: NormRule
    result: torch.dtype | None

    def apply_to(
        self, x: Tensor, residual: Tensor | None, rounding: str | None
    ) -> tuple[Activations, Tensor]:
        weights = self.weight, self._parameters.get("bias")
        return operators.norm(x, residual, *weights, self.rule, self.result or x.dtype, rounding)

    def forward(self, x: Tensor) -> Activations:
        return self.apply_to(x, None, None)[0]


def add_and_normalize(
    norm: nn.Module, x: Tensor, residual: Tensor | None, rounding: str | None
) -> tuple[Activations, Tensor]:
    """The norm of x + residual, in linear's rounded form if that may be, and the sum."""
    if is_plain(norm, Norm):
        return norm.apply_to(x, residual, rounding)
    total = x if residual is None else operators.add(x, residual)
    return call(norm, total), total


class Activation(Converted):
    kind: str

    def forward(self, x: Tensor) -> Activations:
        return operators.activation(x, self.kind, None, None, x.dtype)


class Embedding(Converted):
    """`result` is the type of its output. None is that of the table."""

    weight: Tensor
    scale: float
    result: torch.dtype | None

    def forward(self, ids: Tensor) -> Tensor:
        return operators.embedding(ids, self.weight, self.scale, self.result or self.weight.dtype)
