"""The mHC calls with the arguments and results of vllm.model_executor.layers.mhc's operators.

n_splits, tile_n and fn_packed serve vLLM's kernels, and are ignored. post_mix is [..., n, 1], as it
is there.
"""

import torch
from torch import Tensor

from isobit.library import InvalidArgument
from isobit.ops import mhc


def _one_eps(hc_pre_eps: float, hc_sinkhorn_eps: float) -> float:
    if hc_pre_eps != hc_sinkhorn_eps:
        raise InvalidArgument(
            f"hc_pre_eps ({hc_pre_eps}) and hc_sinkhorn_eps ({hc_sinkhorn_eps}) must be equal, as "
            "they are in a model that has one hc_eps"
        )
    return hc_pre_eps


def _gates(post_layer_mix: Tensor, residual: Tensor) -> Tensor:
    return post_layer_mix.squeeze(-1) if post_layer_mix.dim() == residual.dim() else post_layer_mix


def mhc_pre(
    residual: Tensor,
    fn: Tensor,
    hc_scale: Tensor,
    hc_base: Tensor,
    rms_eps: float,
    hc_pre_eps: float,
    hc_sinkhorn_eps: float,
    hc_post_mult_value: float,
    sinkhorn_repeat: int,
    n_splits: int = 1,
    norm_weight: Tensor | None = None,
    norm_eps: float = 0.0,
) -> tuple[Tensor, Tensor, Tensor]:
    """MHCPreOp. Returns post_mix, comb_mix and layer_input."""
    options = rms_eps, _one_eps(hc_pre_eps, hc_sinkhorn_eps), sinkhorn_repeat, hc_post_mult_value
    _, post, comb, layer_input = mhc.mhc_pre(
        residual, fn, hc_scale, hc_base, *options, norm_weight, norm_eps
    )
    return post.unsqueeze(-1), comb, layer_input


def _first_stream(residual: Tensor) -> Tensor:
    gates = residual.new_zeros(residual.shape[:-1], dtype=torch.float32)
    gates[..., :1] = 1
    return gates


def _as_streams(x: Tensor, residual: Tensor) -> Tensor:
    """The projection sees only a token's flattened values, so any n equal parts will do."""
    if x.shape[:-1] != residual.shape[:-2] or x.shape[-1] % residual.shape[-2]:
        raise InvalidArgument(
            f"x has shape {list(x.shape)}; it must have a row for each token of residual "
            f"{list(residual.shape)}, whose width is a multiple of the number of streams"
        )
    return torch.unflatten(x, -1, (residual.shape[-2], -1))


def mhc_pre_delayed(
    residual: Tensor,
    fn: Tensor,
    hc_scale: Tensor,
    hc_base: Tensor,
    rms_eps: float,
    hc_pre_eps: float,
    hc_sinkhorn_eps: float,
    hc_post_mult_value: float,
    sinkhorn_repeat: int,
    pre_mix: Tensor | None = None,
    x: Tensor | None = None,
    norm_weight: Tensor | None = None,
    norm_eps: float = 1e-6,
    sublayer_out: Tensor | None = None,
    post_layer_mix: Tensor | None = None,
    comb_res_mix: Tensor | None = None,
    fn_packed: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """MHCPreDelayedOp. Returns the residual, post_mix, comb_mix, layer_input and the next pre_mix.

    Args:
        pre_mix: The sublayer before's, which collapses the streams. None selects the first stream.
        x: [..., K], to project in place of the streams. fn is then [2n + n * n, K].
        sublayer_out: With post_layer_mix and comb_res_mix, mixes it into the residual first.
            Without it, the residual that is returned is the caller's own.
    """
    options = rms_eps, _one_eps(hc_pre_eps, hc_sinkhorn_eps), sinkhorn_repeat, hc_post_mult_value
    collapse = norm_weight, norm_eps, _first_stream(residual) if pre_mix is None else pre_mix
    # With x, this call is only for its collapse.
    own_fn = fn if x is None else fn.new_zeros(len(fn), residual.shape[-2] * residual.shape[-1])
    rest = own_fn, hc_scale, hc_base, *options, *collapse
    if sublayer_out is None:
        pre, post, comb, layer_input = mhc.mhc_pre(residual, *rest)
    elif post_layer_mix is None or comb_res_mix is None:
        raise InvalidArgument("sublayer_out needs post_layer_mix and comb_res_mix")
    else:
        whole = sublayer_out, residual, _gates(post_layer_mix, residual), comb_res_mix, *rest
        residual, pre, post, comb, layer_input = mhc.mhc_post_pre(*whole)
    if x is not None:
        pre, post, comb, _ = mhc.mhc_pre(_as_streams(x, residual), fn, hc_scale, hc_base, *options)
    return residual, post.unsqueeze(-1), comb, layer_input, pre


def mhc_post(x: Tensor, residual: Tensor, post_layer_mix: Tensor, comb_res_mix: Tensor) -> Tensor:
    """MHCPostOp. Returns the new residual."""
    return mhc.mhc_post(x, residual, _gates(post_layer_mix, residual), comb_res_mix)


def mhc_fused_post_pre(
    x: Tensor,
    residual: Tensor,
    post_layer_mix: Tensor,
    comb_res_mix: Tensor,
    fn: Tensor,
    hc_scale: Tensor,
    hc_base: Tensor,
    rms_eps: float,
    hc_pre_eps: float,
    hc_sinkhorn_eps: float,
    hc_post_mult_value: float,
    sinkhorn_repeat: int,
    n_splits: int = 1,
    tile_n: int = 1,
    norm_weight: Tensor | None = None,
    norm_eps: float = 0.0,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """MHCFusedPostPreOp. Returns the new residual, post_mix, comb_mix and layer_input."""
    options = rms_eps, _one_eps(hc_pre_eps, hc_sinkhorn_eps), sinkhorn_repeat, hc_post_mult_value
    mixed = x, residual, _gates(post_layer_mix, residual), comb_res_mix
    out, _, post, comb, layer_input = mhc.mhc_post_pre(
        *mixed, fn, hc_scale, hc_base, *options, norm_weight, norm_eps
    )
    return out, post.unsqueeze(-1), comb, layer_input


def hc_head(
    hidden_states: Tensor,
    hc_fn: Tensor,
    hc_scale: Tensor,
    hc_base: Tensor,
    rms_norm_eps: float,
    hc_eps: float,
) -> Tensor:
    """HCHeadOp. Returns the collapsed streams."""
    return mhc.mhc_head(hidden_states, hc_fn, hc_scale, hc_base, rms_norm_eps, hc_eps)
