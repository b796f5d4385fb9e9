"""A mixture of experts' first and last steps. docs/operators/routing.md gives the arithmetic."""

from collections.abc import Callable

from torch import Tensor

from isobit.ops.described import described

route: Callable[..., tuple[Tensor, Tensor]] = described(
    "route",
    """Chooses each token's `top_k` experts, best first. A tie goes to the lower id.

    Args:
        logits: [..., E], in float32, float16 or bfloat16.
        score: "softmax" or "sigmoid".
        normalize: Divides the weights by their sum. A softmax is then one over the chosen logits.
        bias: float32 [E]. It is added to the scores for the choice, and not for the weights.
        scale: Multiplies the weights last.
        groups: The experts form this many runs, and the best `top_groups` take part. 0 is all.

    Returns:
        expert_ids, int32 [..., top_k], and weights, float32 [..., top_k].
    """,
)


expert_sum: Callable[..., Tensor] = described(
    "expert_sum",
    """Adds up the experts' outputs for each token, in the order in which they were chosen.

    Args:
        x: [..., top_k, H] or [tokens * top_k, H], as `linear` gives it for a weight of experts.
        weights: float32 [..., top_k].
        dtype: Of the result, [..., H]. The default is that of `x`.
    """,
)
