"""Dequantization of GPTQ and AWQ weights. docs/operators/gptq.md gives the arithmetic."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from isobit.library import InvalidArgument
from isobit.ops.binding import inside, run
from isobit.ops.call import Call, ceil_div, sizes
from isobit.ops.registry import operator


def weight_fields(
    qweight: Tensor,
    qzeros: Tensor,
    scales: Tensor,
    g_idx: Tensor | None,
    format: str,
    bits: int,
    group_size: int | None,
    in_features: int | None,
) -> dict[str, Any]:
    """Those of a gptq_weight."""
    if bits not in (2, 3, 4, 8):
        raise InvalidArgument(f"bits is {bits}; it must be 2, 3, 4 or 8")
    groups = sizes("scales", scales, "G", "N")[0]
    rows = sizes("qweight", qweight, "rows", "columns")[0]
    if in_features is not None:
        rows = in_features
    elif g_idx is not None:
        rows = g_idx.numel()
    elif format != "awq":
        rows = rows * 32 // bits
    size = _group_size(group_size, rows, groups, indexed=g_idx is not None)
    tensors = dict(scales=scales, qweight=qweight, qzeros=qzeros, g_idx=g_idx)
    return dict(tensors, format=format, bits=bits, rows=rows, group_size=size)


def evident_group_size(rows: int, groups: int) -> int | None:
    """The size that the shapes show, or None if a larger one would fit with a partial last group.

    A power of two is taken to be meant, as it is by the libraries that write these checkpoints.
    """
    if groups == 0 or rows % groups != 0:
        return None
    size = int(rows) // int(groups)
    if groups == 1 or size.bit_count() == 1:
        return size
    next_usual = min(1 << size.bit_length(), size // 32 * 32 + 32)
    return None if ceil_div(rows, next_usual) == groups else size


def checked_group_size(given: int | None, rows: int, groups: int) -> int:
    if given is None:
        if (size := evident_group_size(rows, groups)) is None:
            raise InvalidArgument(
                f"group_size is needed: the shapes do not show how {groups} groups share {rows} "
                "rows; the checkpoint's configuration has it"
            )
        return size
    size = rows if given == -1 else given
    if size < 1 or ceil_div(rows, size) != groups:
        raise InvalidArgument(f"group_size is {given}, but {rows} rows have {groups} groups")
    return size


def _group_size(given: int | None, rows: int, groups: int, indexed: bool) -> int:
    if groups == 0 and rows > 0:
        raise InvalidArgument("scales has no groups")
    if indexed or rows == 0:
        return -1 if rows == 0 else 0
    return checked_group_size(given, rows, groups)


def span(name: str, bounds: Sequence[int] | None, size: int) -> tuple[int, int]:
    """The first and the count of (start, stop). None is everything."""
    if bounds is None:
        return 0, size
    if len(bounds) != 2 or not 0 <= bounds[0] <= bounds[1] <= size:
        raise InvalidArgument(f"{name} is {list(bounds)}; it must be (start, stop) within {size}")
    return bounds[0], bounds[1] - bounds[0]


@operator()
def gptq_dequantize(
    qweight: Tensor,
    qzeros: Tensor,
    scales: Tensor,
    g_idx: Tensor | None = None,
    format: str = "v1",
    bits: int = 4,
    group_size: int | None = None,
    dtype: torch.dtype | None = None,
    layout: str = "nk",
    in_features: int | None = None,
    k_range: Sequence[int] | None = None,
    n_range: Sequence[int] | None = None,
) -> Tensor:
    """Decodes a GPTQ or AWQ layer of K inputs and N outputs, from its checkpoint's tensors.

    Args:
        qweight: int32 [K * bits / 32, N]; for AWQ, [K, N / 8].
        qzeros: int32 [G, N * bits / 32].
        scales: [G, N].
        g_idx: int32 [K]. Leave it out unless the layer has act-order: that is faster.
        format: "v1", "v1_gptqmodel", "v2" or "awq".
        group_size: Needed only if there is no g_idx and the last group may be partial.
        dtype: Of the result. The default is that of `scales`.
        layout: "nk" gives [N, K], as a linear layer holds it, and "kn" gives [K, N].
        in_features: K. Needed only if there is no g_idx and qweight's last word is padded.
        k_range: (start, stop), for a shard of the inputs.
        n_range: Likewise, of the outputs.
    """
    weight = weight_fields(qweight, qzeros, scales, g_idx, format, bits, group_size, in_features)
    given = inside("weight", **weight) | dict(layout=layout, dtype=dtype or scales.dtype)
    given["first_row"], given["row_count"] = span("k_range", k_range, weight["rows"])
    given["first_column"], given["column_count"] = span("n_range", n_range, scales.shape[1])
    return run(
        Call("gptq_dequantize", qweight), given, "out", labels={"weight.rows": "in_features"}
    )
