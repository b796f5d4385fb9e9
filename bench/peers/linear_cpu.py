#!/usr/bin/env python3
"""Times linear on the CPU beside torch's f32 product, with the same threads.

The two take turns, and each figure is the median of their times. The rounding of x is included.
"""

import argparse
import ctypes
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial

import torch

from harness import Args, Call, Isobit, argument_parser
from isobit import capi

SHAPES = [(4096, 4096), (14336, 4096)]  # N and K.
ROWS = [1, 16, 256]
DENSE, INT4 = 32, 35  # isobit_linear_format.
GROUP = 128


def size_of(isobit: Isobit, name: str, args: Args) -> int:
    return isobit.library.size(name, ctypes.byref(args.struct))


def pack(isobit: Isobit, weight: Args, **source: object) -> torch.Tensor:
    packed = torch.empty(size_of(isobit, "linear_packed_bytes", weight), dtype=torch.uint8)
    args = Args(
        capi.linear_pack_args, weight=weight, packed=packed, packed_bytes=len(packed), **source
    )
    isobit.bind("linear_pack", args)()
    return packed


def product(
    isobit: Isobit, weight: Args, packed: torch.Tensor, x: torch.Tensor, y: torch.Tensor
) -> Call:
    args = partial(Args, capi.linear_args, weight=weight, rows=len(x))
    size = size_of(isobit, "linear_workspace_bytes", args())
    tensors = {"packed": packed, "x": x, "y": y, "workspace": torch.empty(size, dtype=torch.uint8)}
    return isobit.bind(
        "linear", args(x_dtype=x.dtype, y_dtype=y.dtype, workspace_bytes=size, **tensors)
    )


def medians_ms(calls: Sequence[Call], clock: Callable[[], float], turns: int) -> list[float]:
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(turns):
        for call, taken in zip(calls, times, strict=True):
            time.sleep(0.05)  # Torch's threads spin for a while after its call.
            call()
            for _ in range(3):
                start = clock()
                call()
                taken.append(1e3 * (clock() - start))
    return [statistics.median(taken) for taken in times]


def compare(isobit: Isobit, options: argparse.Namespace, n: int, k: int) -> None:
    w = torch.randn(n, k)
    dense = Args(capi.linear_weight, format=DENSE, outputs=n, inputs=k)
    packed_dense = pack(isobit, dense, values=w, values_dtype=w.dtype)
    int4 = Args(capi.linear_weight, format=INT4, outputs=n, inputs=k, block_size=GROUP)
    codes = torch.randint(0, 256, (n, k // 2), dtype=torch.uint8)
    scales = 1 + torch.rand(n, k // GROUP)
    packed_int4 = pack(isobit, int4, values=codes, block_scales=scales, scale_dtype=scales.dtype)
    # One thread's own time does not count what else the machine is doing.
    clock = time.thread_time if options.threads == 1 else time.perf_counter
    for m in ROWS:
        x = torch.randn(m, k)
        expected, y = torch.empty(m, n), torch.empty(m, n)
        calls: list[Call] = [
            # For one row, torch's product with a vector is its quickest.
            partial(torch.mv, w, x[0], out=expected[0])
            if m == 1
            else partial(torch.mm, x, w.T, out=expected),
            product(isobit, dense, packed_dense, x, y),
            product(isobit, int4, packed_int4, x, torch.empty(m, n)),
        ]
        peer, *ours = medians_ms(calls, clock, options.turns)
        if not (y - expected).norm() < 2e-3 * expected.norm():
            raise SystemExit(f"the two products differ at {m} x {n} x {k}")
        cells = " | ".join(f"{ms:.2f} ({ms / peer:.2f}x)" for ms in ours)
        print(f"| {n} x {k} | {m} | {peer:.2f} | {cells} |", flush=True)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(options.threads)
    isobit = Isobit(options, "cpu", options.threads)
    print(f"Milliseconds, with threads = {options.threads}\n")
    print("| N x K | M | torch f32 | dense | int4 |\n|---|---|---|---|---|")
    for n, k in SHAPES:
        compare(isobit, options, n, k)


if __name__ == "__main__":
    main()
