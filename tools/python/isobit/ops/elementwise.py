"""Operators on each element alone. docs/operators/elementwise.md gives the arithmetic.

Floats are float32, float16 or bfloat16, and `dtype` is the result's.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from isobit.library import InvalidArgument
from isobit.ops.binding import run
from isobit.ops.call import Call, require_shape, sizes
from isobit.ops.registry import operator

_LABELS = {"y_dtype": "dtype", "precision": "rounded"}


def results_of(rounded: str | None, keep_y: bool) -> list[str]:
    return ["y"] if rounded is None else ["y", "rounded"] if keep_y else ["rounded"]


def with_gaps(call: Call, made: Any, names: Sequence[str], *places: str) -> list[Tensor]:
    """A schema has a fixed number of results, so empty tensors stand for those not made."""
    found = dict(zip(names, made if len(names) > 1 else [made], strict=True))
    return [found[name] if name in found else call.empty((0,), torch.uint8) for name in places]


@operator()
def activation(
    x: Tensor,
    up: Tensor | None = None,
    kind: str = "silu",
    interleaved: bool = False,
    dtype: torch.dtype | None = None,
    rounded: str | None = None,
    keep_y: bool = False,
) -> tuple[Tensor, Tensor]:
    """y and the bytes of its rounded form, for isobit.activation. One not asked for is empty."""
    *rows, columns = sizes("x", x, "...", "H")
    if interleaved and columns % 2 != 0:
        raise InvalidArgument(f"x is interleaved, but its rows have {columns} elements")
    if not interleaved:
        require_shape("up", up, tuple(x.shape))
    given: dict[str, Any] = dict(x=x, up=up, kind=kind, interleaved=interleaved, precision=rounded)
    given.update(rows=math.prod(rows), width=columns // 2 if interleaved else columns)
    given.update(y_dtype=dtype or x.dtype)
    call, names = Call("activation", x), results_of(rounded, keep_y)
    y, data = with_gaps(call, run(call, given, *names, labels=_LABELS), names, "y", "rounded")
    return y, data


@operator()
def embedding(
    ids: Tensor, table: Tensor, scale: float = 1.0, dtype: torch.dtype | None = None
) -> Tensor:
    """table[ids] * scale, for int32 or int64 ids. One that is out of range gives a row of NaNs."""
    given = dict(ids=ids, table=table, scale=scale, y_dtype=dtype or table.dtype)
    return run(Call("embedding", table), given, "y", labels=_LABELS)


@operator()
def add(x: Tensor, other: Tensor, factor: float = 1.0, dtype: torch.dtype | None = None) -> Tensor:
    """x + other * factor. Their shapes must be equal, and their types may differ."""
    require_shape("other", other, tuple(x.shape))
    given = dict(x=x, other=other, factor=factor, y_dtype=dtype or x.dtype)
    return run(Call("add", x), given, "y", labels=_LABELS)


@operator()
def multiply(x: Tensor, factor: float, dtype: torch.dtype | None = None) -> Tensor:
    """x * factor."""
    given = dict(x=x, factor=factor, y_dtype=dtype or x.dtype)
    return run(Call("multiply", x), given, "y", labels=_LABELS)


@operator()
def soft_cap(x: Tensor, cap: float, dtype: torch.dtype | None = None) -> Tensor:
    """cap * tanh(x / cap)."""
    given = dict(x=x, cap=cap, y_dtype=dtype or x.dtype)
    return run(Call("soft_cap", x), given, "y", labels=_LABELS)
