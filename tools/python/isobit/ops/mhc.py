"""Manifold-constrained hyper-connections. docs/operators/mhc.md gives the arithmetic.

A token has n streams of width H, in float16 or bfloat16. "..." is any leading dimensions.
"""

import ctypes
import math
from typing import Any

import torch
from torch import Tensor

from isobit import capi
from isobit.ops.call import DTYPES, F32, FLOATS, HALVES, Call, in_range, int32, size_query, sizes
from isobit.ops.registry import operator

Fields = dict[str, Any]


def _read_streams(call: Call, residual: Tensor) -> Fields:
    *tokens, streams, hidden = sizes("residual", residual, "...", "n", "H")
    return {
        "residual": call.read("residual", residual, HALVES),
        "dtype": DTYPES[residual.dtype],
        "streams": in_range("residual's number of streams", streams, 1, 8),
        "tokens": math.prod(tokens),
        "hidden": hidden,
    }


def _read_post(call: Call, x: Tensor, residual: Tensor, post: Tensor, comb: Tensor) -> Fields:
    *tokens, streams, hidden = residual.shape
    return {
        "x": call.read("x", x, (residual.dtype,), (*tokens, hidden)),
        "post": call.read("post", post, F32, (*tokens, streams)),
        "comb": call.read("comb", comb, F32, (*tokens, streams, streams)),
    }


def _read_projection(
    call: Call, residual: Tensor, fn: Tensor, scale: Tensor, base: Tensor
) -> Fields:
    streams, hidden = residual.shape[-2:]
    rows, scales = (streams, 1) if call.name == "mhc_head" else (streams * (2 + streams), 3)
    return {
        "fn": call.read("fn", fn, F32, (rows, streams * hidden)),
        "scale": call.read("scale", scale, F32, scales),
        "base": call.read("base", base, F32, (rows,)),
    }


def _read_norm(call: Call, residual: Tensor, weight: Tensor | None, eps: float) -> Fields:
    if weight is None:
        return {}
    address = call.read("norm_weight", weight, FLOATS, (residual.shape[-1],))
    return {"norm_weight": address, "norm_dtype": DTYPES[weight.dtype], "norm_eps": eps}


def _new_layer_input(call: Call, residual: Tensor, fields: Fields) -> Tensor:
    """Also adds it and a workspace to `fields`."""
    layer_input = call.empty((*residual.shape[:-2], residual.shape[-1]), residual.dtype)
    if call.is_real:
        size = size_query("mhc_workspace_bytes", fields["tokens"], *residual.shape[-2:])
        fields.update(
            layer_input=layer_input.data_ptr(), workspace=call.workspace(size), workspace_bytes=size
        )
    return layer_input


def _new_gates(
    call: Call, residual: Tensor, pre_in: Tensor | None, fields: Fields
) -> tuple[Tensor, Tensor, Tensor]:
    """Also adds them to `fields`."""
    shape = tuple(residual.shape[:-1])
    fields["pre_in"] = call.read("pre_in", pre_in, F32, shape)
    pre, post = call.empty(shape, torch.float32), call.empty(shape, torch.float32)
    comb = call.empty((*shape, shape[-1]), torch.float32)
    if call.is_real:
        fields.update(pre=pre.data_ptr(), post=post.data_ptr(), comb=comb.data_ptr())
    return pre, post, comb


def _options(rms_eps: float, hc_eps: float, sinkhorn_iters: int, post_mult: float) -> Fields:
    iters = int32("sinkhorn_iters", sinkhorn_iters)
    return {"rms_eps": rms_eps, "hc_eps": hc_eps, "sinkhorn_iters": iters, "post_mult": post_mult}


@operator()
def mhc_pre(
    residual: Tensor,
    fn: Tensor,
    scale: Tensor,
    base: Tensor,
    rms_eps: float = 1e-6,
    hc_eps: float = 1e-6,
    sinkhorn_iters: int = 20,
    post_mult: float = 2.0,
    norm_weight: Tensor | None = None,
    norm_eps: float = 1e-6,
    pre_in: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Computes a sublayer's input, and the gates that `mhc_post` needs after it.

    Args:
        residual: [..., n, H].
        fn: float32 [2n + n * n, n * H].
        scale: float32 [3].
        base: float32 [2n + n * n].
        norm_weight: [H], to apply RMSNorm to layer_input.
        pre_in: float32 [..., n], to collapse the streams in place of this call's `pre`.

    Returns:
        pre and post, float32 [..., n]; comb, float32 [..., n, n]; and layer_input, [..., H].
    """
    call = Call("mhc_pre", residual)
    fields = _read_streams(call, residual) | _read_projection(call, residual, fn, scale, base)
    fields |= _read_norm(call, residual, norm_weight, norm_eps)
    fields |= _options(rms_eps, hc_eps, sinkhorn_iters, post_mult)
    gates = _new_gates(call, residual, pre_in, fields)
    layer_input = _new_layer_input(call, residual, fields)
    if call.is_real:
        call.finish(capi.mhc_pre_args(**fields))
    return *gates, layer_input


@operator()
def mhc_post(x: Tensor, residual: Tensor, post: Tensor, comb: Tensor) -> Tensor:
    """Mixes a sublayer's output `x` [..., H] into `residual`, and returns the new streams.

    `post` and `comb` are those of `mhc_pre`.
    """
    call = Call("mhc_post", residual)
    fields = _read_streams(call, residual) | _read_post(call, x, residual, post, comb)
    out = call.empty(residual.shape, residual.dtype)
    if call.is_real:
        call.finish(capi.mhc_post_args(out=out.data_ptr(), **fields))
    return out


@operator()
def mhc_post_pre(
    x: Tensor,
    residual: Tensor,
    post: Tensor,
    comb: Tensor,
    fn: Tensor,
    scale: Tensor,
    base: Tensor,
    rms_eps: float = 1e-6,
    hc_eps: float = 1e-6,
    sinkhorn_iters: int = 20,
    post_mult: float = 2.0,
    norm_weight: Tensor | None = None,
    norm_eps: float = 1e-6,
    pre_in: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """`mhc_post` and then `mhc_pre`, with the same bits and one pass less over the streams.

    Returns:
        The new streams, and then what `mhc_pre` returns for them.
    """
    call = Call("mhc_post_pre", residual)
    streams = _read_streams(call, residual)
    post_fields = streams | _read_post(call, x, residual, post, comb)
    fields = streams | _read_projection(call, residual, fn, scale, base)
    fields |= _read_norm(call, residual, norm_weight, norm_eps)
    fields |= _options(rms_eps, hc_eps, sinkhorn_iters, post_mult)
    out = call.empty(residual.shape, residual.dtype)
    gates = _new_gates(call, residual, pre_in, fields)
    layer_input = _new_layer_input(call, residual, fields)
    if call.is_real:
        fields["residual"] = post_fields["out"] = out.data_ptr()
        first, second = capi.mhc_post_args(**post_fields), capi.mhc_pre_args(**fields)
        both = capi.mhc_post_pre_args(post=ctypes.addressof(first), pre=ctypes.addressof(second))
        call.finish(both)
    return out, *gates, layer_input


@operator()
def mhc_head(
    residual: Tensor,
    fn: Tensor,
    scale: Tensor,
    base: Tensor,
    rms_eps: float = 1e-6,
    hc_eps: float = 1e-6,
    norm_weight: Tensor | None = None,
    norm_eps: float = 1e-6,
) -> Tensor:
    """Collapses `residual` [..., n, H] to [..., H], after the last layer.

    As `mhc_pre`, with fn [n, n * H], scale [1] and base [n].
    """
    call = Call("mhc_head", residual)
    fields = _read_streams(call, residual) | _read_projection(call, residual, fn, scale, base)
    fields |= _read_norm(call, residual, norm_weight, norm_eps)
    layer_input = _new_layer_input(call, residual, fields)
    if call.is_real:
        call.finish(capi.mhc_head_args(rms_eps=rms_eps, hc_eps=hc_eps, **fields))
    return layer_input
