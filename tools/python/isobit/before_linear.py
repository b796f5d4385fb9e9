"""The norms and `activation`, which can round their result for `linear` as they make it.

Each returns y. With `rounded`, a precision, it returns `linear_round(y, rounded)` in y's place, and
with `keep_y` both, y first. A norm with a residual returns the sum last.
"""

from typing import Any

import torch
from torch import Tensor

from isobit.linear_product import Rounded
from isobit.ops import elementwise, norm


def _as_rows(x: Tensor) -> Tensor:
    """The operators read a slice in place only if it is a matrix."""
    return x if x.dim() <= 2 or x.is_contiguous() else x.flatten(0, -2)


def _heads_of(x: Tensor, may_split: bool) -> int:
    """How many rows lie side by side, as the heads of q do within a fused product."""
    if not may_split or x.dim() < 3 or x.is_contiguous() or x.stride(-2) != x.shape[-1]:
        return 1
    return x.shape[-2] if 1 <= x.shape[-2] <= 1 << 14 else 1


def _inputs(x: Tensor, other: Tensor | None, heads: int = 1) -> tuple[Tensor, Tensor | None]:
    if heads > 1:
        return _as_rows(x.flatten(-2)), None
    if other is None:
        return _as_rows(x), None
    if x.dim() <= 2 or other.shape != x.shape or (x.is_contiguous() and other.is_contiguous()):
        return x, other
    return x.flatten(0, -2), other.flatten(0, -2)


def _results(
    made: tuple[Tensor, ...],
    shape: tuple[int, ...],
    dtype: torch.dtype,
    rounded: str | None,
    keep_y: bool,
) -> Any:
    y, data, *total = made
    results: list[Tensor | Rounded] = []
    if rounded is None or keep_y:
        results.append(y if y.dim() == len(shape) else y.view(shape))
    if rounded is not None:
        results.append(Rounded(data, shape, dtype, rounded))
    results += [each if each.dim() == len(shape) else each.view(shape) for each in total]
    return results[0] if len(results) == 1 else tuple(results)


def rms_norm(
    x: Tensor,
    weight: Tensor | None,
    eps: float = 1e-6,
    *,
    residual: Tensor | None = None,
    weight_offset: float = 0.0,
    dtype: torch.dtype | None = None,
    sum_dtype: torch.dtype | None = None,
    rounded: str | None = None,
    keep_y: bool = False,
) -> Any:
    """x / sqrt(mean(x * x) + eps) * (weight + weight_offset), along the last dimension.

    Args:
        x: [..., H], in float32, float16 or bfloat16. Each other tensor may have its own type.
        weight: [H]. None stands for ones.
        residual: Like x. Their sum is rounded to `sum_dtype`, and takes the place of x.
        dtype: Of y. Like `sum_dtype`, it is that of x by default.
        rounded: "standard" or "high", to return `linear_round(y, rounded)` in the place of y.
        keep_y: Return y too, before its rounded form.

    Returns:
        y, or with a residual (y, sum).
    """
    heads = _heads_of(x, residual is None and rounded is None)
    rows, added = _inputs(x, residual, heads)
    options = heads, dtype, sum_dtype, rounded, keep_y
    made = norm.rms_norm(rows, weight, eps, added, weight_offset, *options)
    kept = made[:2] if residual is None else made
    return _results(kept, tuple(x.shape), dtype or x.dtype, rounded, keep_y)


def layer_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    residual: Tensor | None = None,
    dtype: torch.dtype | None = None,
    sum_dtype: torch.dtype | None = None,
    rounded: str | None = None,
    keep_y: bool = False,
) -> Any:
    """(x - mean(x)) / sqrt(variance(x) + eps) * weight + bias. The rest is as in `rms_norm`."""
    heads = _heads_of(x, residual is None and rounded is None)
    rows, added = _inputs(x, residual, heads)
    made = norm.layer_norm(rows, weight, bias, eps, added, heads, dtype, sum_dtype, rounded, keep_y)
    kept = made[:2] if residual is None else made
    return _results(kept, tuple(x.shape), dtype or x.dtype, rounded, keep_y)


def activation(
    x: Tensor,
    up: Tensor | None = None,
    kind: str = "silu",
    *,
    interleaved: bool = False,
    dtype: torch.dtype | None = None,
    rounded: str | None = None,
    keep_y: bool = False,
) -> Any:
    """f(x), or f(x) * up. `dtype`, `rounded` and `keep_y` are as in `rms_norm`.

    Args:
        kind: "silu", "gelu", "gelu_tanh", "relu2" or "swiglu_oai".
        interleaved: x holds the gate in its even columns and up in its odd ones, as gpt-oss's does.
    """
    made = elementwise.activation(*_inputs(x, up), kind, interleaved, dtype, rounded, keep_y)
    shape = (*x.shape[:-1], x.shape[-1] // 2 if interleaved else x.shape[-1])
    return _results(made, shape, dtype or x.dtype, rounded, keep_y)
