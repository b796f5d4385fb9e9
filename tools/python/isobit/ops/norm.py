"""The norms on bare tensors. isobit.rms_norm and isobit.layer_norm use them."""

import math
from typing import Any

import torch
from torch import Tensor

from isobit.library import InvalidArgument
from isobit.ops.binding import run
from isobit.ops.call import Call, require_shape, sizes
from isobit.ops.elementwise import results_of, with_gaps
from isobit.ops.registry import operator


def _normalise(
    name: str,
    x: Tensor,
    residual: Tensor | None,
    heads: int,
    dtypes: tuple[torch.dtype | None, torch.dtype | None],
    results: list[str],
    **given: Any,
) -> tuple[Tensor, Tensor, Tensor]:
    *rows, columns = sizes("x", x, "...", "H")
    if heads < 1 or columns % heads != 0:
        raise InvalidArgument(f"heads is {heads}; it must divide a row of x ({columns})")
    require_shape("residual", residual, tuple(x.shape))
    given.update(x=x, residual=residual, rows=math.prod(rows), heads=heads, width=columns // heads)
    given.update(y_dtype=dtypes[0] or x.dtype, sum_dtype=dtypes[1] or x.dtype)
    call, names = Call(name, x), results if residual is None else [*results, "sum"]
    made = run(call, given, *names, labels={"y_dtype": "dtype", "precision": "rounded"})
    y, rounded, total = with_gaps(call, made, names, "y", "rounded", "sum")
    return y, rounded, total


@operator()
def rms_norm(
    x: Tensor,
    weight: Tensor | None,
    eps: float,
    residual: Tensor | None = None,
    weight_offset: float = 0.0,
    heads: int = 1,
    dtype: torch.dtype | None = None,
    sum_dtype: torch.dtype | None = None,
    rounded: str | None = None,
    keep_y: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """y, the bytes of its rounded form, and the sum. Those that were not asked for are empty."""
    given = dict(weight=weight, eps=eps, weight_offset=weight_offset, precision=rounded)
    results = results_of(rounded, keep_y)
    return _normalise("rms_norm", x, residual, heads, (dtype, sum_dtype), results, **given)


@operator()
def layer_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    residual: Tensor | None = None,
    heads: int = 1,
    dtype: torch.dtype | None = None,
    sum_dtype: torch.dtype | None = None,
    rounded: str | None = None,
    keep_y: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns what `rms_norm` does."""
    given = dict(weight=weight, bias=bias, eps=eps, precision=rounded)
    results = results_of(rounded, keep_y)
    return _normalise("layer_norm", x, residual, heads, (dtype, sum_dtype), results, **given)
