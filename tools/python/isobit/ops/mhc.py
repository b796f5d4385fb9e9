"""Manifold-constrained hyper-connections. docs/operators/mhc.md gives the arithmetic.

A token has n streams of width H, in float16 or bfloat16. "..." is any leading dimensions.
"""

from collections.abc import Callable

from torch import Tensor

from isobit.ops.binding import inside, run
from isobit.ops.call import Call
from isobit.ops.described import described
from isobit.ops.registry import operator

mhc_pre: Callable[..., tuple[Tensor, Tensor, Tensor, Tensor]] = described(
    "mhc_pre",
    """Computes a sublayer's input, and the gates that `mhc_post` needs after it.

    Args:
        residual: [..., n, H].
        fn: float32 [2n + n * n, n * H].
        scale: float32 [3].
        base: float32 [2n + n * n].
        norm_weight: [H], to apply RMSNorm to layer_input.
        pre_in: float32 [..., n], to collapse the streams in place of this call's `pre`.
        projection: "f32", or "grid" for exact sums of 16-bit integers.
        packed_fn: `mhc_pack(fn, n)`. Without it, each call on the grid packs fn.
        packed_fn_ready: promises that no unfinished work writes packed_fn, as after a
            `torch.cuda.synchronize()`. A GPU may then read it early.

    Returns:
        pre and post, float32 [..., n]; comb, float32 [..., n, n]; and layer_input, [..., H].
    """,
)


mhc_post: Callable[..., Tensor] = described(
    "mhc_post",
    """Mixes a sublayer's output `x` [..., H] into `residual`, and returns the new streams.

    `post` and `comb` are those of `mhc_pre`.
    """,
)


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
    projection: str = "f32",
    packed_fn: Tensor | None = None,
    packed_fn_ready: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """`mhc_post` and then `mhc_pre`, with the same bits and one pass less over the streams.

    Returns:
        The new streams, and then what `mhc_pre` returns for them.
    """
    given = inside("post", residual=residual, x=x, post=post, comb=comb)
    given |= inside("pre", residual=residual, fn=fn, scale=scale, base=base, pre_in=pre_in)
    given |= inside("pre", rms_eps=rms_eps, hc_eps=hc_eps, sinkhorn_iters=sinkhorn_iters)
    given |= inside("pre", post_mult=post_mult, norm_weight=norm_weight, norm_eps=norm_eps)
    given |= inside("pre", projection=projection, packed_fn=packed_fn)
    given |= inside("pre", packed_fn_ready=packed_fn_ready)
    results = "post.out", "pre.pre", "pre.post", "pre.comb", "pre.layer_input"
    call = Call("mhc_post_pre", residual)
    out, *gates, layer_input = run(call, given, *results, same={"pre.residual": "post.out"})
    return out, *gates, layer_input


mhc_head: Callable[..., Tensor] = described(
    "mhc_head",
    """Collapses `residual` [..., n, H] to [..., H], after the last layer.

    As `mhc_pre`, with fn [n, n * H], scale [1] and base [n].
    """,
)


mhc_pack: Callable[..., Tensor] = described(
    "mhc_pack",
    """Puts the `fn` of `mhc_pre` or `mhc_head` on the grid, and returns bytes for `packed_fn`.""",
)
