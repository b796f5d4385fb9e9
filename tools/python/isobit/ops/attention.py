"""Attention and its cache. docs/operators/attention.md gives the arithmetic.

A head's width is a multiple of 8, up to 256. Offsets, lengths, pages and positions are int32, and
stay on the device, so a captured graph follows their changes.
"""

import math

import torch
from torch import Tensor

from isobit.library import InvalidArgument
from isobit.ops.binding import run
from isobit.ops.call import Call, in_range, sizes
from isobit.ops.registry import operator

_RUN = 8


def attention_cache(
    pages: int,
    page_size: int,
    kv_heads: int,
    width: int,
    value_width: int | None = None,
    device: torch.device | str | None = None,
) -> tuple[Tensor, Tensor]:
    """Allocates `cache` and `cache_steps`. The first dimension of each counts the pages."""
    value_width = width if value_width is None else value_width
    for name, size in ("width", width), ("value_width", value_width):
        if in_range(name, size, _RUN, 256) % _RUN:
            raise InvalidArgument(f"{name} is {size}; it must be a multiple of {_RUN}")
    heads = in_range("pages", pages, 1, 2**31 - 1), in_range("kv_heads", kv_heads, 1, 1024)
    row = in_range("page_size", page_size, 1, 2**24) * (width + value_width)
    return (
        torch.empty(*heads, row, dtype=torch.float16, device=device),
        torch.empty(*heads, 2 * page_size, dtype=torch.float32, device=device),
    )


def _in_whole_runs(call: Call, tensor: Tensor | None) -> Tensor | None:
    if tensor is None or not call.is_real or all(each % _RUN == 0 for each in tensor.stride()[:-1]):
        return tensor
    call.check("a head", tensor, None)
    return call.contiguous(tensor)


def _page_size(cache_steps: Tensor) -> int:
    steps: int = sizes("cache_steps", cache_steps, "pages", "kv_heads", "2 * page_size")[2]
    return steps // 2


@operator(mutates=("cache", "cache_steps"))
def attention_append(
    k: Tensor,
    v: Tensor,
    cache: Tensor,
    cache_steps: Tensor,
    slots: Tensor,
    q: Tensor | None = None,
    k_norm: Tensor | None = None,
    q_norm: Tensor | None = None,
    eps: float = 1e-6,
    weight_offset: float = 0.0,
    inv_freq: Tensor | None = None,
    positions: Tensor | None = None,
    layout: str = "half",
    gain: float = 1.0,
) -> Tensor:
    """Writes `k` and `v` [T, kv_heads, width] into a cache from `attention_cache`.

    Args:
        slots: int64 [T]: page * page_size + place. A token with a negative one is left out.
        q: [T, heads, width], to go through the same steps as `k`.
        k_norm, q_norm: [width], to apply `rms_norm` to each head first.
        inv_freq, positions: To apply `rope` next.

    Returns:
        `q` after those steps, or without it an empty tensor.
    """
    call = Call("attention_append", k)
    heads = {name: _in_whole_runs(call, each) for name, each in {"k": k, "v": v, "q": q}.items()}
    given = {"cache": cache, "cache_steps": cache_steps, "page_size": _page_size(cache_steps)}
    given |= {"slots": slots, "k_norm": k_norm, "q_norm": q_norm, "eps": eps, "gain": gain}
    given |= {"weight_offset": weight_offset, "inv_freq": inv_freq, "layout": layout}
    if positions is not None and inv_freq is None:
        raise InvalidArgument("positions is set, but inv_freq is None")
    return run(call, heads | given | {"positions": positions}, "q_out")


@operator()
def attention(
    q: Tensor,
    q_offsets: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    kv_offsets: Tensor | None = None,
    kv_lengths: Tensor | None = None,
    kv_positions: Tensor | None = None,
    cache: Tensor | None = None,
    cache_steps: Tensor | None = None,
    page_table: Tensor | None = None,
    page_offsets: Tensor | None = None,
    page_indices: Tensor | None = None,
    last_page_lengths: Tensor | None = None,
    scale: float | None = None,
    causal: bool = True,
    window: int = 0,
    softcap: float = 0.0,
    sinks: Tensor | None = None,
    dtype: torch.dtype | None = None,
    value_width: int | None = None,
) -> Tensor:
    """Attention for B packed sequences, whose queries are their last positions.

    The keys come in one of three forms, which give the same bits:
        `cache`, `cache_steps`, `page_table` [B, columns] and `kv_lengths` [B], as in vLLM.
        The cache, `page_offsets` [B + 1], `page_indices` and `last_page_lengths` [B], as in
        FlashInfer.
        Plain `k` and `v` [S, kv_heads, width] and `kv_offsets` [B + 1]. With `kv_lengths`, a
        sequence may end before the next starts. `kv_positions` [B] gives the position of each
        one's first key, if earlier ones have been dropped.

    Args:
        q: [T, heads, width].
        q_offsets: [B + 1], from 0.
        scale: 1 / sqrt(width) by default.
        window: The keys that a causal query sees, its own included. 0 for all.
        sinks: float32 [heads].
        dtype: Of the result, which has q's by default.
        value_width: Of a cache whose values are not as wide as its keys.

    Returns:
        [T, heads, value_width]. A query that sees no key gives zeros.
    """
    call = Call("attention", q)
    width = sizes("q", q, "T", "heads", "width")[2]
    heads = {name: _in_whole_runs(call, each) for name, each in {"q": q, "k": k, "v": v}.items()}
    given: dict[str, object] = {"q_offsets": q_offsets, "kv_offsets": kv_offsets, "sinks": sinks}
    given |= {"kv_lengths": kv_lengths, "kv_positions": kv_positions, "page_table": page_table}
    given |= {"page_offsets": page_offsets, "page_indices": page_indices, "cache": cache}
    given |= {"last_page_lengths": last_page_lengths, "cache_steps": cache_steps}
    given |= {"causal": causal, "window": window, "softcap": softcap, "out_dtype": dtype}
    given["scale"] = 1 / math.sqrt(max(int(width), 1)) if scale is None else scale
    if cache is not None:
        if cache_steps is None:
            raise InvalidArgument("cache_steps is None, but a cache needs it")
        given["page_size"] = _page_size(cache_steps)
        value_width = width if value_width is None else value_width
    given["value_width"] = value_width
    return run(call, heads | given, "out", labels={"out_dtype": "dtype"})
