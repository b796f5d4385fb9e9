"""The general steps of a tensor graph. docs/operators/tensor.md gives the arithmetic.

Floats are float32, float16 or bfloat16, and `dtype` is the result's. The first four take up to four
dimensions with any strides.
"""

from typing import Any

import torch
from torch import Tensor

from isobit.library import InvalidArgument
from isobit.ops.binding import run
from isobit.ops.call import Call, require_shape, sizes
from isobit.ops.registry import operator

_LABELS = {"y_dtype": "dtype"}


def _padded(name: str, tensor: Tensor, rank: int = 4) -> tuple[int, ...]:
    """Its shape, after as many dimensions of 1 as it lacks."""
    if tensor.dim() > rank:
        given = list(tensor.shape)
        raise InvalidArgument(f"{name} has shape {given}; it may have up to {rank} dimensions")
    return (*[1] * (rank - tensor.dim()), *tensor.shape)


def _rows_for(table: Tensor, ids: Tensor) -> tuple[int, ...]:
    """The shape that has a row of the table for each id."""
    *leading, _, width = sizes("table", table, "...", "R", "W")
    return (*leading, sizes("ids", ids, "...", "N")[-1], width)


@operator()
def copy(x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """A contiguous copy of floats or of int32. Floats may become another float type."""
    given = dict(x=x, y_dtype=dtype or x.dtype)
    shapes = {"x": _padded("x", x), "y": x.shape}
    return run(Call("copy", x), given, "y", shapes=shapes, labels=_LABELS)


@operator()
def gather_rows(table: Tensor, ids: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """The rows of table [..., R, W] that ids [..., N] name, as [..., N, W].

    The ids are int32 or int64, and repeat along a leading dimension of the table that theirs
    divides. One that is out of range gives a row of NaNs, or of 2**31 - 1 in int32.
    """
    given = dict(table=table, ids=ids, y_dtype=dtype or table.dtype)
    shapes = {"table": _padded("table", table), "ids": _padded("ids", ids, 3)}
    shapes["y"] = _rows_for(table, ids)
    return run(Call("gather_rows", table), given, "y", shapes=shapes, labels=_LABELS)


@operator(mutates=["table"])
def scatter_rows(table: Tensor, ids: Tensor, x: Tensor) -> None:
    """Writes x [..., N, W] to the rows of table [..., R, W] that ids [..., N] name.

    The ids are as for `gather_rows`, but those of one matrix must be distinct. A row whose id is
    out of range is left out.
    """
    require_shape("x", x, _rows_for(table, ids))
    shapes = {"table": _padded("table", table), "ids": _padded("ids", ids, 3), "x": _padded("x", x)}
    run(Call("scatter_rows", table), dict(table=table, ids=ids, x=x), shapes=shapes)


@operator()
def arithmetic(x: Tensor, other: Tensor, kind: str, dtype: torch.dtype | None = None) -> Tensor:
    """x and other under "add", "subtract", "multiply" or "divide", with the shape of x.

    `other` repeats along each dimension of x that its own divides, counting from the last.
    """
    given: dict[str, Any] = dict(x=x, other=other, kind=kind, y_dtype=dtype or x.dtype)
    shapes = {"x": _padded("x", x), "other": _padded("other", other), "y": x.shape}
    return run(Call("arithmetic", x), given, "y", shapes=shapes, labels=_LABELS)


@operator()
def clamp(x: Tensor, low: float, high: float, dtype: torch.dtype | None = None) -> Tensor:
    """x, kept from low to high. A NaN stays a NaN."""
    given = dict(x=x, low=low, high=high, y_dtype=dtype or x.dtype)
    return run(Call("clamp", x), given, "y", labels=_LABELS)


@operator()
def softmax(x: Tensor, scale: float = 1.0, dtype: torch.dtype | None = None) -> Tensor:
    """The softmax of x * scale, along the last dimension."""
    given = dict(x=x, scale=scale, y_dtype=dtype or x.dtype)
    return run(Call("softmax", x), given, "y", labels=_LABELS)


@operator()
def sum_rows(x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """The sums along the last dimension, which the result lacks."""
    return run(Call("sum_rows", x), dict(x=x, y_dtype=dtype or x.dtype), "y", labels=_LABELS)


@operator()
def argsort(x: Tensor, descending: bool = False) -> Tensor:
    """The int32 columns that sort each row of up to 4096. It is stable, and NaNs come last."""
    return run(Call("argsort", x), dict(x=x, descending=descending), "ids")
