#!/usr/bin/env python3
"""Times sample and log_softmax beside torch, on f32 logits.

Needs a GPU, and torch from PyPI. With --cpu it times the CPU back end on one thread instead.
"""

import functools
import time
import timeit
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import harness
import isobit

Work = Callable[[Tensor], Any]
VOCABULARY = 128256
SETTINGS: dict[str, dict[str, Any]] = {
    "greedy": {"temperature": 0.0},
    "temperature": {"temperature": 0.8},
    "top-p": {"temperature": 0.8, "top_p": 0.95},
    "top-k and top-p": {"temperature": 0.8, "top_k": 50, "top_p": 0.95},
}


def make_logits(rows: int, vocabulary: int, peaked: bool, device: str) -> Tensor:
    """A flat row's nucleus has half of its tokens. A peaked row's has a few, as a model's does."""
    logits = torch.randn(rows, vocabulary, device=device)
    if not peaked:
        return logits
    leaders = torch.randint(vocabulary, (rows, 12), device=device)
    return (2 * logits).scatter(
        1, leaders, 20 - 0.75 * torch.arange(12.0, device=device).repeat(rows, 1)
    )


def torch_sample(
    logits: Tensor, temperature: float, top_k: int = 0, top_p: float = 1, sort: bool = True
) -> Tensor:
    if temperature == 0:
        return logits.argmax(-1)
    if top_p == 1:
        return torch.multinomial((logits / temperature).softmax(-1), 1)
    values, ids = logits.sort(descending=True) if sort else logits.topk(top_k)
    chances = (values[:, : top_k or None] / temperature).softmax(-1)
    chances.masked_fill_(chances.cumsum(-1) - chances >= top_p, 0)
    return ids.gather(1, torch.multinomial(chances, 1))


def our_sample(like: Tensor, setting: dict[str, Any]) -> Work:
    seeds = torch.arange(len(like), device=like.device)
    options = {
        name: torch.full_like(seeds, value, dtype=torch.int32 if name == "top_k" else torch.float32)
        for name, value in setting.items()
    }
    return functools.partial(isobit.sample, seeds=seeds, positions=seeds.int(), **options)


def check(logits: Tensor, drawn: tuple[Tensor, Tensor], setting: dict[str, Any]) -> None:
    tokens, logprob = drawn[0].long()[:, None], drawn[1][:, None]
    ahead = (logits > logits.gather(1, tokens)).sum(-1).max()
    kept = 1 if setting["temperature"] == 0 else setting.get("top_k", logits.shape[1])
    if ahead >= kept or not harness.same_bits(
        logprob, isobit.log_softmax(logits).gather(1, tokens)
    ):
        raise SystemExit("a token or its log-probability is wrong")


def time_us(work: Work, sets: list[Tensor]) -> float:
    calls = [functools.partial(work, logits) for logits in sets]
    if sets[0].is_cuda:
        return harness.graph_time_us(calls, 11)
    return 1e6 * sorted(timeit.repeat(calls[0], timer=time.process_time, number=1, repeat=11))[5]


def make_sets(rows: int, vocabulary: int, peaked: bool, device: str) -> list[Tensor]:
    count = harness.set_count(4 * rows * vocabulary) if device == "cuda" else 1
    return list(make_logits(count * rows, vocabulary, peaked, device).split(rows))


def compare_sampling(rows: int, device: str) -> None:
    flat, peaked = (make_sets(rows, VOCABULARY, each, device) for each in (False, True))
    for name, setting in SETTINGS.items():
        ours = our_sample(flat[0], setting)
        check(flat[0], ours(flat[0]), setting)
        peer = f"{time_us(functools.partial(torch_sample, **setting), peaked):.1f}"
        if "top_k" in setting:
            unsorted = functools.partial(torch_sample, **setting, sort=False)
            peer += f" ({time_us(unsorted, peaked):.1f} with `topk`)"
        times = f"{time_us(ours, peaked):.1f} | {time_us(ours, flat):.1f}"
        print(f"| {rows} | {name} | {peer} | {times} |", flush=True)


def compare_log_softmax(rows: int, vocabulary: int, device: str) -> None:
    sets = make_sets(rows, vocabulary, True, device)
    exact = sets[0][-64:].double().log_softmax(-1).float()
    torch.testing.assert_close(isobit.log_softmax(sets[0])[-64:], exact, atol=5e-7, rtol=2**-22)
    tokens = torch.randint(vocabulary, (rows,), device=device)
    chosen = functools.partial(isobit.token_logprobs, tokens=tokens)
    works: list[Work] = [functools.partial(torch.log_softmax, dim=-1), isobit.log_softmax, chosen]
    times = " | ".join(f"{time_us(work, sets):.1f}" for work in works)
    print(f"| {rows} × {vocabulary} | {times} |", flush=True)


def main() -> None:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("--cpu", action="store_true")
    args = parser.parse_args()
    harness.use_in_package(args)
    device = "cpu" if args.cpu else "cuda"
    torch.manual_seed(0)
    torch.set_num_threads(1)
    print(
        f"{'One thread' if args.cpu else torch.cuda.get_device_name()}, torch {torch.__version__}"
    )
    print(
        "\n| Rows | Options | torch, µs | `sample`, peaked | `sample`, flat |\n" + "|---" * 5 + "|"
    )
    for rows in (1,) if args.cpu else (1, 64):
        compare_sampling(rows, device)
    print("\n| Logits | torch, µs | `log_softmax` | `token_logprobs` |\n|---|---|---|---|")
    shapes = [(1, VOCABULARY), (64, VOCABULARY), (2048, VOCABULARY), (2048, 50257)]
    for rows, vocabulary in [(1, 50257), (128, 50257)] if args.cpu else shapes:
        compare_log_softmax(rows, vocabulary, device)


if __name__ == "__main__":
    main()
