"""Attention's gradient in float32, for a few queries at a time so that memory stays small."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from isobit.models.gradients import without_autocast

_MOST_SCORES = 1 << 25


def _some_queries(
    given: Tensor,
    qkv: tuple[Tensor, Tensor, Tensor],
    sinks: Tensor | None,
    rule: tuple[float, int, float],
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The queries are at the last keys' positions. For q, k, v and the sinks."""
    (scale, window, cap), (q, k, v) = rule, (each.float() for each in qkv)
    q, given = (each.unflatten(1, (k.shape[1], -1)) for each in (q, given.float()))
    scores = torch.einsum("qhgd,khd->hgqk", q, k) * scale
    slope: Any = scale
    if cap:
        squashed = (scores / cap).tanh()
        scores, slope = squashed * cap, (1 - squashed.square()) * scale
    keys = torch.arange(len(k), device=k.device)
    distance = keys[len(k) - len(q) :, None] - keys
    scores.masked_fill_((distance < 0) | (distance >= (window or len(k))), -torch.inf)
    total = scores.logsumexp(-1, keepdim=True)
    sink = total.new_tensor(-torch.inf) if sinks is None else sinks.view(k.shape[1], -1, 1, 1)
    total = total.logaddexp(sink)
    shares = scores.sub_(total).exp_()
    pulls = torch.einsum("qhgd,khd->hgqk", given, v)
    mean = (shares * pulls).sum(-1, keepdim=True)
    of_scores = pulls.sub_(mean).mul_(shares).mul_(slope)
    return (
        torch.einsum("hgqk,khd->qhgd", of_scores, k).flatten(1, 2),
        torch.einsum("hgqk,qhgd->khd", of_scores, q),
        torch.einsum("hgqk,qhgd->khd", shares, given),
        -((sink - total).exp() * mean).sum((2, 3)).flatten(),
    )


# Its loops depend on the offsets, so torch.compile has to take it whole.
@torch.library.custom_op("isobit_gradients::attention", mutates_args=())  # type: ignore[untyped-decorator, unused-ignore]
def _backward(
    given: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    sinks: Tensor | None,
    q_offsets: Tensor,
    kv_offsets: Tensor,
    scale: float,
    window: int,
    cap: float,
) -> list[Tensor]:
    of_q, of_k, of_v, of_sinks = totals = _zeros(q, k, v)
    spans = (itertools.pairwise(each.tolist()) for each in (q_offsets, kv_offsets))
    for (first, end), (first_key, end_key) in zip(*spans, strict=True):
        step = max(_MOST_SCORES // (q.shape[1] * max(end_key - first_key, 1)), 1)
        for start in range(first, end, step):
            rows = slice(start, min(start + step, end))
            oldest = start + end_key - end - window + 1 if window else 0
            keys = slice(max(oldest, first_key), rows.stop + end_key - end)
            qkv = q[rows], k[keys], v[keys]
            found = _some_queries(given[rows], qkv, sinks, (scale, window, cap))
            for total, part in zip(
                (of_q[rows], of_k[keys], of_v[keys], of_sinks), found, strict=True
            ):
                total += part
    return totals


def _zeros(q: Tensor, k: Tensor, v: Tensor) -> list[Tensor]:
    shapes = q.shape, k.shape, v.shape, q.shape[1:2]
    return [q.new_zeros(shape, dtype=torch.float32) for shape in shapes]


_backward.register_fake(lambda given, q, k, v, *_: _zeros(q, k, v))


class _Attention(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(ctx: Any, exact: Any, spans: Any, rule: Any, *tensors: Any) -> Any:
        ctx.rule = rule.scale, rule.window or 0, rule.softcap or 0.0
        ctx.save_for_backward(*tensors, spans.q_offsets, spans.kv_offsets)
        q, k, v, sinks = tensors
        return exact(q, k, v, spans, rule, sinks)

    @staticmethod
    @without_autocast
    def backward(ctx: Any, given: Tensor) -> tuple[Tensor | None, ...]:
        found = zip(
            _backward(given, *ctx.saved_tensors, *ctx.rule), ctx.needs_input_grad[3:], strict=True
        )
        return None, None, None, *(each if needs else None for each, needs in found)


def attend(exact: Callable[..., Tensor], *inputs: Any) -> Tensor:
    """`exact` has the arguments of `operators.attention`."""
    q, k, v, spans, rule, sinks = inputs
    out: Tensor = _Attention.apply(exact, spans, rule, q, k, v, sinks)  # type: ignore[no-untyped-call, unused-ignore]
    return out
