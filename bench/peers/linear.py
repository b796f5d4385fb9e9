#!/usr/bin/env python3
"""Times linear beside cuBLAS, Humming, bitsandbytes and torch's grouped product.

Every time of ours includes rounding the activations. Needs a GPU, and from PyPI torch, and
humming-kernels and bitsandbytes for their parts.
"""

import functools
import json
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

import harness
import isobit
from isobit import LinearWeight

SHAPES = [(4096, 4096), (14336, 4096), (28672, 8192)]
ROWS = [1, 16, 64, 256, 1024, 4096]
GROUP = 128

Product = Callable[[torch.Tensor], Any]
# The peer's product, linear and perhaps lut_matmul, for one new weight of a shape.
Maker = Callable[[int, int], tuple[Product, ...]]


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.bfloat16, device="cuda")


def ours(weight: LinearWeight) -> Product:
    return lambda x: isobit.linear(x, weight)


def dense(outputs: int, inputs: int) -> tuple[Product, ...]:
    values = normal(outputs, inputs)
    return lambda x: torch.nn.functional.linear(x, values), ours(LinearWeight.dense(values))


def gptq(outputs: int, inputs: int) -> tuple[Product, ...]:
    from humming.layer import HummingLayer
    from humming.tune import get_heuristics_config

    codes = (3 * normal(inputs, outputs) + 8).round().clamp(1, 15).int()
    scales = normal(inputs // GROUP, outputs).abs() / 4 + 1
    shifts = torch.arange(0, 32, 4, device="cuda")[:, None]
    qweight = (codes.view(-1, 8, outputs) << shifts).sum(1).int()
    qzeros = torch.full((len(scales), outputs // 8), 0x77777777, device="cuda").int()
    weight = LinearWeight.gptq(qweight, qzeros, scales)
    config = {"dtype": "int4", "group_size": GROUP}
    layer = HummingLayer(
        shape_n=outputs, shape_k=inputs, weight_config=config, torch_dtype=torch.bfloat16
    ).cuda()
    layer.load_from_unquantized(weight.expand(torch.bfloat16))
    layer.transform()
    # Its own choices, but only for our sizes: it would take minutes to compile them all.
    choices = get_heuristics_config(layer.humming_config)
    used = [each for each in choices if any(each[0] <= rows <= each[1] for rows in ROWS)]
    packed = isobit.pack_gptq(qweight, qzeros, scales)
    peer = functools.partial(layer, tuning_config=json.dumps(used))
    return peer, ours(weight), lambda x: isobit.lut_matmul(x, packed)


def nf4(outputs: int, inputs: int) -> tuple[Product, ...]:
    import bitsandbytes

    values = normal(outputs, inputs)
    codes, state = bitsandbytes.functional.quantize_4bit(values, blocksize=64, quant_type="nf4")
    weight = LinearWeight.lut(codes.flatten(), state.absmax, values.shape)
    return lambda x: bitsandbytes.matmul_4bit(x, codes.t(), state), ours(weight)


def time_rested(calls: Sequence[harness.Call]) -> float:
    """Large products run at the power limit, so each would be slowed by the one timed before it."""
    torch.cuda.synchronize()
    time.sleep(0.2)
    return harness.graph_time_us(calls, repeats=7)


def time_each(products: list[Product], x: torch.Tensor, rows: int) -> float:
    calls = [functools.partial(product, x) for product in products]
    return time_rested(calls) if rows >= 256 else harness.graph_time_us(calls)


def require_near(got: torch.Tensor, expected: torch.Tensor, tolerance: float, what: str) -> None:
    if not (got.float() - expected.float()).norm() <= tolerance * expected.float().norm():
        raise SystemExit(f"{what}: the result is not the peer's")


def compare(peer: str, make: Maker, bits: float, shapes: list[tuple[int, int]]) -> None:
    names = f"{peer} / linear" + " / lut_matmul" * (make is gptq)
    print(f"\n| µs: {names} | M = {' | '.join(map(str, ROWS))} |")
    print("|---" * (len(ROWS) + 1) + "|")
    ratios = []
    for outputs, inputs in shapes:
        sets = [
            make(outputs, inputs) for _ in range(harness.set_count(outputs * inputs * bits / 8))
        ]
        cells = []
        for rows in ROWS:
            x = normal(rows, inputs)
            # Humming quantizes the values again, which may move them by half a step.
            tolerance = 0.2 if make is gptq else 0.01
            require_near(sets[0][1](x), sets[0][0](x), tolerance, f"{peer}, M = {rows}")
            times = [time_each(list(each), x, rows) for each in zip(*sets, strict=True)]
            cells.append(" / ".join(f"{t:.1f}" if t < 100 else f"{t:.0f}" for t in times))
            if rows >= 64 and (outputs, inputs) in SHAPES[1:]:
                ratios.append(times[1] / times[0])
        print(f"| {outputs} × {inputs} | {' | '.join(cells)} |", flush=True)
    mean = statistics.geometric_mean(ratios)
    print(f"From 64 rows on, two larger shapes: {mean:.2f}× its time, at worst {max(ratios):.2f}×")


def compare_experts() -> None:
    """torch gets its rows sorted by expert for free. Ours routes them within the time."""
    experts, outputs, inputs, top_k = 128, 1536, 2048, 8
    values = normal(experts, outputs, inputs)
    weight = LinearWeight.dense(values)
    print("\n| Tokens | torch's grouped product, µs | isobit, µs |\n|---|---|---|")
    for tokens in (16, 4096):
        x = normal(tokens, inputs)
        ids = torch.rand(tokens, experts, device="cuda").topk(top_k).indices.int()
        order = ids.flatten().argsort()
        ends = ids.flatten().bincount(minlength=experts).cumsum(0).int()
        peer = functools.partial(torch._grouped_mm, x[order // top_k], values.mT, ends)
        own = functools.partial(isobit.linear, x, weight, expert_ids=ids)
        require_near(own().flatten(0, 1)[order], peer(), 0.01, f"{tokens} tokens")
        times = [time_rested([call]) for call in (peer, own)]
        print(f"| {tokens} | {times[0]:.0f} | {times[1]:.0f} |", flush=True)


def compare_packing() -> None:
    print("\n| bf16 weight | Copy, µs | Packing again, µs |\n|---|---|---|")
    for shape in SHAPES[1:]:
        values = normal(*shape)
        copy = functools.partial(torch.empty_like(values).copy_, values)
        pack = functools.partial(LinearWeight.dense, values, out=LinearWeight.dense(values))
        times = [harness.graph_time_us([call], repeats=7) for call in (copy, pack)]
        print(f"| {shape[0]} × {shape[1]} | {times[0]:.0f} | {times[1]:.0f} |", flush=True)


def main() -> None:
    parts: dict[str, Callable[[], None]] = {
        "dense": lambda: compare("cuBLAS", dense, 16, [*SHAPES, (5003, 3001)]),
        "gptq": lambda: compare("Humming", gptq, 4, SHAPES),
        "nf4": lambda: compare("bitsandbytes", nf4, 4.5, SHAPES),
        "experts": compare_experts,
        "packing": compare_packing,
    }
    parser = harness.argument_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    harness.use_in_package(args)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    with torch.no_grad():
        for part in args.parts:
            parts[part]()


if __name__ == "__main__":
    main()
