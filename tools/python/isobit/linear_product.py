"""The exact product. docs/operators/linear.md gives its arithmetic, and how to shard K."""

import dataclasses

import torch
from torch import Tensor

from isobit.library import InvalidArgument
from isobit.linear_weight import LinearWeight
from isobit.ops import linear as ops


@dataclasses.dataclass(frozen=True, eq=False)
class Rounded:
    """Activations on the grid, for several products to share."""

    data: Tensor
    shape: tuple[int, ...]
    dtype: torch.dtype  # That products give unless they are told otherwise.
    precision: str


def linear_round(x: Tensor, precision: str = "standard") -> Rounded:
    """`linear` gives the same bits for the result as for x, [..., K]."""
    return Rounded(ops.linear_round(x, precision), tuple(x.shape), x.dtype, precision)


def linear_steps(x: Tensor) -> Tensor:
    """What the other shards of K need to know of x: float32 [..., ceil(K / 128)]."""
    return ops.linear_round(x, "standard", None, True)


def linear(
    x: Tensor | Rounded,
    weight: LinearWeight,
    bias: Tensor | None = None,
    dtype: torch.dtype | None = None,
    expert_ids: Tensor | None = None,
    shard_steps: Tensor | None = None,
) -> Tensor:
    """x @ weight.T + bias. A row's bits depend on nothing but that row and the weight.

    Args:
        x: [..., K], in float32, float16 or bfloat16.
        bias: [N], or [experts, N].
        dtype: Of the result, [..., N]. The default is that of `x`.
        expert_ids: For a weight of experts: [...], or [..., top_k] for a result of
            [..., top_k, N]. A negative id gives a row of zeros, and too large a one a row of NaNs.
        shard_steps: For a shard of K: every shard's `linear_steps`, stacked, with zeros after
            shorter ones. The result is then integer totals, to sum and give to `linear_finish`.
    """
    if not isinstance(weight, LinearWeight):
        raise InvalidArgument(f"weight is a {type(weight).__name__}; make a LinearWeight of it")
    if not isinstance(x, Rounded):
        return ops.linear(x, weight.data, *weight.layout, bias, dtype, expert_ids, shard_steps)
    if x.precision != weight.precision:
        raise InvalidArgument(f"x has {x.precision} precision, but the weight {weight.precision}")
    rest = bias, dtype or x.dtype, expert_ids, shard_steps, x.shape
    return ops.linear(x.data, weight.data, *weight.layout, *rest)


def linear_finish(
    totals: Tensor,
    weight: LinearWeight,
    shard_steps: Tensor,
    dtype: torch.dtype,
    bias: Tensor | None = None,
    expert_ids: Tensor | None = None,
) -> Tensor:
    """The whole product, from the sum of the shards' totals and any one shard's weight."""
    return ops.linear_finish(
        totals, shard_steps, weight.data, *weight.layout, dtype, bias, expert_ids
    )
