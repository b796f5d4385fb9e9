"""Log-probabilities and sampling. docs/operators/sampling.md gives the arithmetic.

Logits are [..., V], in float32, float16 or bfloat16, and -inf masks a token. A row that holds a
NaN or +inf, or is wholly masked, gives NaNs and the token -1.
"""

from collections.abc import Callable

from torch import Tensor

from isobit.ops.binding import run
from isobit.ops.call import Call
from isobit.ops.described import described
from isobit.ops.registry import operator

log_softmax: Callable[..., Tensor] = described(
    "log_softmax", """Every token's log-probability: float32 [..., V]."""
)


@operator()
def token_logprobs(logits: Tensor, tokens: Tensor) -> Tensor:
    """The bits of `log_softmax` at `tokens`, without the memory for all the others.

    Args:
        tokens: int32 or int64, [...] or [..., n]. One that is out of range gives NaN.

    Returns:
        float32, of the shape of `tokens`.
    """
    shapes: dict[str, tuple[int, ...]] = {"logprobs": tokens.shape}
    if tokens.dim() < logits.dim():
        shapes["tokens"] = (*tokens.shape, 1)
    given = dict(logits=logits, tokens=tokens)
    return run(Call("token_logprobs", logits), given, "logprobs", shapes=shapes)


sample: Callable[..., tuple[Tensor, Tensor]] = described(
    "sample",
    """Draws one token for each row. Its random number depends on its seed and position alone.

    Args:
        seeds: int64 [...].
        positions: int32 [...].
        temperature: float32 [...]. 0 takes the largest logit.
        top_k: int32 [...]. Keeps exactly k tokens, or all if k is 0. Ties go to the lower id.
        top_p: float32 [...]. Keeps the fewest whose share of those reaches p.
        min_p: float32 [...]. Keeps those at least this fraction as likely as the best.

    Returns:
        tokens, int32 [...], and their logprob, float32 [...], with the bits of `log_softmax`.
    """,
)
