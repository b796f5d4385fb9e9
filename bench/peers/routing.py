#!/usr/bin/env python3
"""Times route and expert_sum beside the same steps in torch's own operators.

Needs a GPU, and torch from PyPI.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

import harness
import isobit

DEVICE = "cuda"


def softmax_route(logits: Tensor, top_k: int) -> tuple[Tensor, Tensor]:
    values, ids = logits.topk(top_k)
    return ids, values.softmax(-1)


def grouped_route(logits: Tensor, top_k: int, bias: Tensor) -> tuple[Tensor, Tensor]:
    scores = logits.sigmoid()
    groups = (scores + bias).unflatten(-1, (8, -1))
    dropped = groups.topk(2).values.sum(-1).topk(4, largest=False).indices
    merits = groups.scatter(1, dropped[..., None].expand(-1, -1, groups.shape[-1]), -torch.inf)
    ids = merits.flatten(1).topk(top_k).indices
    weights = scores.gather(1, ids)
    return ids, weights / weights.sum(-1, keepdim=True) * 2.5


def torch_sum(x: Tensor, weights: Tensor) -> Tensor:
    return (x * weights[..., None]).sum(1).to(x.dtype)


def report(name: str, works: Sequence[Callable[[Tensor], Any]], sets: Sequence[Tensor]) -> None:
    times = (harness.graph_time_us([functools.partial(w, x) for x in sets], 11) for w in works)
    print(f"| {len(sets[0])} | {name} | {' | '.join(f'{t:.1f}' for t in times)} |", flush=True)


def compare_route(tokens: int, experts: int, top_k: int, grouped: bool) -> None:
    count = harness.set_count(4 * tokens * experts)
    sets = torch.randn(count, tokens, experts, device=DEVICE).unbind()
    peer = functools.partial(softmax_route, top_k=top_k)
    ours = functools.partial(isobit.route, top_k=top_k, normalize=True)
    if grouped:
        bias = torch.randn(experts, device=DEVICE) / 8
        peer = functools.partial(grouped_route, top_k=top_k, bias=bias)
        ours = functools.partial(
            ours, score="sigmoid", bias=bias, scale=2.5, groups=8, top_groups=4
        )
    # A last bit decides some choices, so only the first tokens are held to torch's.
    torch.testing.assert_close(ours(sets[0][:16]), peer(sets[0][:16]), check_dtype=False)
    name = f"`route`, {top_k} of {experts}" + ", sigmoid with bias and groups" * grouped
    report(name, [peer, ours], sets)


def compare_sum(tokens: int, top_k: int, hidden: int) -> None:
    count = harness.set_count(2 * tokens * top_k * hidden)
    sets = torch.randn(count, tokens, top_k, hidden, device=DEVICE).bfloat16().unbind()
    weights = torch.randn(tokens, top_k, device=DEVICE).softmax(-1)
    peer, ours = (functools.partial(f, weights=weights) for f in (torch_sum, isobit.expert_sum))
    torch.testing.assert_close(ours(sets[0]), peer(sets[0]))
    row = weights.bfloat16()[:, None]
    name = f"`expert_sum`, {top_k} rows of {hidden} in bf16"
    report(name, [peer, ours], sets)
    report(f"{name}, beside `bmm`", [functools.partial(torch.bmm, row), ours], sets)


def main() -> None:
    harness.use_in_package(harness.argument_parser(__doc__).parse_args())
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    print("| Tokens | Work | torch, µs | isobit, µs |\n|---|---|---|---|")
    for tokens in (1, 4096):
        compare_route(tokens, 8, 2, False)
        compare_route(tokens, 128, 8, False)
        compare_route(tokens, 256, 8, True)
        compare_sum(tokens, 8, 2048)


if __name__ == "__main__":
    main()
