#!/usr/bin/env python3
"""Times the norms, RoPE and the activations beside torch, on Llama-3-8B's shapes in bf16.

A second table has the forms that write linear's rounded input, beside the two separate calls.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

import harness

import isobit  # isort: skip

HIDDEN, INNER, HEADS, WIDTH = 4096, 14336, 40, 128  # The heads of queries and keys together.
EPS = 1e-5
Step = Callable[..., Any]


class Work(NamedTuple):
    name: str
    inputs: list[tuple[int, ...]]  # Each one's shape for a token.
    ours: Step
    theirs: Step
    dtype: torch.dtype = torch.bfloat16


def rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """As transformers does it, from tables that were made beforehand."""
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


def add_and_normalize(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    total = x + residual
    return functional.rms_norm(total, [HIDDEN], weight, EPS), total


def plain_work(tokens: int, device: str) -> list[Work]:
    weight, bias = (torch.randn(HIDDEN, device=device).bfloat16() for _ in range(2))
    positions = torch.arange(tokens, device=device, dtype=torch.int32) + 100
    inv_freq, _ = isobit.rope_frequencies(WIDTH, 5e5, device=device)
    angles = (positions[:, None, None] * inv_freq).repeat(1, 1, 2)
    tables = {"cos": angles.cos().bfloat16(), "sin": angles.sin().bfloat16()}
    row, inner = (HIDDEN,), (INNER,)
    return [
        Work(
            "`rms_norm`",
            [row],
            lambda x: isobit.rms_norm(x, weight, EPS),
            lambda x: functional.rms_norm(x, row, weight, EPS),
        ),
        Work(
            "`rms_norm` with a residual",
            [row, row],
            lambda x, residual: isobit.rms_norm(x, weight, EPS, residual=residual),
            partial(add_and_normalize, weight=weight),
        ),
        Work(
            "`layer_norm`",
            [row],
            lambda x: isobit.layer_norm(x, weight, bias, EPS),
            lambda x: functional.layer_norm(x, row, weight, bias, EPS),
        ),
        Work(
            "`rope`",
            [(HEADS, WIDTH)],
            lambda x: isobit.rope(x, positions, inv_freq),
            partial(rotated, **tables),
        ),
        Work(
            "`silu` with `up`",
            [inner] * 2,
            isobit.activation,
            lambda x, up: functional.silu(x) * up,
        ),
        Work("`gelu`", [inner], partial(isobit.activation, kind="gelu"), functional.gelu),
    ]


def fused_work(device: str) -> list[Work]:
    """As a converted model calls them. `theirs` is the separate calls."""
    weight = torch.randn(HIDDEN, device=device).bfloat16()
    activation = partial(isobit.activation, dtype=torch.float32)

    def norm(x: Tensor, residual: Tensor, rounded: str | None = None) -> Any:
        return isobit.rms_norm(x, weight, EPS, residual=residual, rounded=rounded)[0]

    def both(name: str, size: int, step: Step, dtype: torch.dtype) -> Work:
        fused = partial(step, rounded="standard")
        return Work(name, [(size,)] * 2, fused, lambda *x: isobit.linear_round(step(*x)), dtype)

    return [
        both("`rms_norm` of an f32 stream", HIDDEN, norm, torch.float32),
        both("`silu` with `up`", INNER, activation, torch.bfloat16),
    ]


def cpu_time_us(calls: list[harness.Call]) -> float:
    def seconds() -> float:
        start = time.perf_counter()
        for call in calls:
            call()
        return time.perf_counter() - start

    return 1e6 * statistics.median(seconds() for _ in range(5)) / len(calls)


def times_us(work: Work, steps: list[Step], tokens: int, device: str) -> tuple[list[float], int]:
    """And the bytes of the inputs. Results are kept, so that they rotate as the inputs do."""
    first = [torch.randn(tokens, *shape, device=device).to(work.dtype) for shape in work.inputs]
    size = sum(each.nbytes for each in first)
    sets = [[each.clone() for each in first] for _ in range(harness.set_count(1.5 * size))]
    kept: dict[int, Any] = {}

    def call(step: Step, index: int) -> None:
        kept[index] = step(*sets[index])

    timer = cpu_time_us if device == "cpu" else harness.graph_time_us
    return [timer([partial(call, step, i) for i in range(len(sets))]) for step in steps], size


def tensors_of(result: Any) -> list[Tensor]:
    return list(result) if isinstance(result, tuple) else [result]


def checked_output_bytes(work: Work, device: str, tokens: int) -> int:
    inputs = [torch.randn(tokens, *shape, device=device).bfloat16() for shape in work.inputs]
    ours = tensors_of(work.ours(*inputs))
    torch.testing.assert_close(ours, tensors_of(work.theirs(*inputs)), rtol=0.03, atol=0.05)
    return sum(each.nbytes for each in ours)


def main() -> None:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--tokens", type=int, nargs="+", default=[1, 16, 4096])
    parser.add_argument("--compile", action="store_true", help="give torch's steps to its compiler")
    args = parser.parse_args()
    harness.use_in_package(args)
    device = args.device
    ceiling = harness.copy_ceiling() if device == "cuda" else float("nan")
    name = torch.cuda.get_device_name() if device == "cuda" else "CPU"
    print(f"{name}, torch {torch.__version__}, copy ceiling {ceiling / 1e6:.2f} TB/s\n")

    print("| Work | Tokens | Fused, µs | Separate |\n|---|---|---|---|")
    for work in fused_work(device):
        for tokens in args.tokens:
            (fused, separate), _ = times_us(work, [work.ours, work.theirs], tokens, device)
            print(f"| {work.name} | {tokens} | {fused:.2f} | {separate:.2f} |", flush=True)

    print("\n| Work | Tokens | isobit, µs | Of the ceiling | torch |\n|---|---|---|---|---|")
    for tokens in args.tokens:
        for work in plain_work(tokens, device):
            written = checked_output_bytes(work, device, tokens)
            peer = torch.compile(work.theirs, dynamic=False) if args.compile else work.theirs
            (ours, theirs), read = times_us(work, [work.ours, peer], tokens, device)
            share = (read + written) / ours / ceiling
            print(
                f"| {work.name} | {tokens} | {ours:.2f} | {share:.0%} | {theirs:.2f} |", flush=True
            )


if __name__ == "__main__":
    main()
