"""The mHC calls with the arguments and results of vllm.model_executor.layers.mhc's operators.

n_splits and tile_n tune vLLM's kernels, and are ignored. post_mix is [..., n, 1], as it is there.
"""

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
