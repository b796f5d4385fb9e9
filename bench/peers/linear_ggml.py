#!/usr/bin/env python3
"""Times linear on the CPU beside ggml's own product, at the shapes of SmolLM2-135M.

ggml quantizes normal values, and both sides multiply the same blocks by f32 rows, with the rounding
of x included. A turn goes through enough copies of a weight to empty the caches, and each figure is
the best turn. It also checks that ggml_dequantize gives ggml's values. Needs the folder of a
llama.cpp build that holds libggml-base.so and libggml-cpu.so.
"""

import argparse
import ctypes
import time
from collections.abc import Callable
from ctypes import c_bool, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import torch

from harness import Args, Call, Isobit, argument_parser
from isobit import capi
from linear_cpu import pack, product

# The type, N and K, and how many such products a token of the Q4_K_M file takes.
PRODUCTS = [
    ("q5_0", 576, 576, 60),
    ("q5_0", 192, 576, 46),
    ("q8_0", 192, 576, 14),
    ("q5_0", 1536, 576, 60),
    ("q4_k", 576, 1536, 16),
    ("q6_k", 576, 1536, 14),
    ("q8_0", 49152, 576, 1),
    ("q4_1", 1536, 576, 0),
    ("q5_1", 1536, 576, 0),
    ("q5_k", 576, 1536, 0),
    ("q4_0", 1536, 576, 0),
    ("f16", 1536, 576, 0),
]
TYPES = capi.GGML_TYPES | {"f32": 0, "f16": 1}
BYTES_IN_A_TURN = 100e6


class ArenaOptions(ctypes.Structure):
    _fields_ = (("bytes", c_size_t), ("memory", c_void_p), ("no_data", c_bool))


class Ggml:
    """Python's integers pass as 64 bits, and come back so."""

    def __init__(self, folder: Path) -> None:
        self.libraries = [
            ctypes.CDLL(str(folder / f"libggml-{part}.so"), ctypes.RTLD_GLOBAL)
            for part in ("base", "cpu")
        ]
        self("ggml_cpu_init")

    def __call__(self, name: str, *values: Any) -> int:
        function = getattr(self.libraries[1], name)
        function.restype = c_int64
        plain = [each.data_ptr() if torch.is_tensor(each) else each for each in values]
        return int(function(*(c_int64(v) if isinstance(v, int) else v for v in plain)))

    def quantize(self, kind: str, values: torch.Tensor) -> torch.Tensor:
        n, k = values.shape
        blocks = torch.empty(n, self("ggml_row_size", TYPES[kind], k), dtype=torch.uint8)
        self("ggml_quantize_chunk", TYPES[kind], values, blocks, 0, n, k, 0)
        return blocks

    def tensor(self, arena: int, kind: str, data: torch.Tensor, k: int) -> int:
        made = self("ggml_new_tensor_2d", arena, TYPES[kind], k, len(data))
        ctypes.memmove(self("ggml_get_data", made), data.data_ptr(), data.nbytes)
        return made

    def products(
        self,
        arena: int,
        kind: str,
        blocks: torch.Tensor,
        x: torch.Tensor,
        copies: int,
        threads: int,
    ) -> Call:
        graph, k = self("ggml_new_graph", arena), x.shape[1]
        rows = self.tensor(arena, "f32", x, k)
        for _ in range(copies):
            result = self("ggml_mul_mat", arena, self.tensor(arena, kind, blocks, k), rows)
            self("ggml_build_forward_expand", graph, result)
        return lambda: self("ggml_graph_compute_with_ctx", arena, graph, c_int(threads))


def checked_values(
    isobit: Isobit, ggml: Ggml, kind: str, blocks: torch.Tensor, k: int
) -> torch.Tensor:
    if kind == "f16":
        return blocks.view(torch.float16).float()
    theirs, ours = torch.empty(2, len(blocks), k)
    ggml(f"dequantize_row_{kind.replace('k', 'K')}", blocks, theirs, theirs.numel())
    given = dict(type=TYPES[kind], blocks=blocks, dtype=ours.dtype, count=ours.numel(), out=ours)
    isobit.bind("ggml_dequantize", Args(capi.ggml_dequantize_args, **given))()
    if not torch.equal(theirs.view(torch.int32), ours.view(torch.int32)):
        raise SystemExit(f"{kind}: ggml_dequantize does not give ggml's values")
    return theirs


def best_times(calls: list[Call], clock: Callable[[], float], turns: int) -> list[float]:
    def taken(call: Call) -> float:
        time.sleep(0.02)  # The other side's threads spin for a while.
        start = clock()
        call()
        return clock() - start

    times = [[taken(call) for call in calls] for _ in range(turns)]
    return [min(each) for each in zip(*times, strict=True)]


def compare(
    isobit: Isobit, ggml: Ggml, options: argparse.Namespace, kind: str, n: int, k: int, m: int
) -> list[float]:
    """The seconds for one product of ggml's and of ours, and our relative error."""
    blocks = ggml.quantize(kind, torch.randn(n, k))
    format, source = f"ggml_{kind}", dict[str, object](codes=blocks)
    if kind == "f16":
        format, source = "dense", dict(values=blocks, values_dtype=torch.float16)
    weight = Args(capi.linear_weight, format=capi.LINEAR_FORMATS[format], outputs=n, inputs=k)
    packed = pack(isobit, weight, **source)
    copies = max(1, min(int(BYTES_IN_A_TURN / blocks.nbytes) * 8 // max(m, 8), 1000))
    x, y = torch.randn(m, k), torch.empty(m, n)
    own = [product(isobit, weight, packed.clone(), x, y) for _ in range(copies)]
    arena = ggml("ggml_init", ArenaOptions(1 << 30))
    calls: list[Call] = [ggml.products(arena, kind, blocks, x, copies, options.threads)]
    calls.append(lambda: [call() for call in own])
    # One thread's own time does not count what else the machine is doing.
    clock = time.thread_time if options.threads == 1 else time.perf_counter
    times = best_times(calls, clock, options.turns)
    ggml("ggml_free", arena)
    exact = x.double() @ checked_values(isobit, ggml, kind, blocks, k).double().T
    error = float((y - exact).norm() / exact.norm())
    if not error < 3e-3:
        raise SystemExit(f"{kind}: the product is wrong at {m} x {n} x {k}")
    return [*(each / copies for each in times), error]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("ggml", type=Path, help="the folder of ggml's libraries")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=9)
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 512])
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    isobit, ggml = Isobit(options, "cpu", options.threads), Ggml(options.ggml)
    for m in options.rows:
        print(f"\n| M = {m}, threads = {options.threads} | ggml, µs | linear, µs | Its error |")
        print("|---|---|---|---|")
        total = torch.zeros(2)
        for kind, n, k, count in PRODUCTS:
            if n > 4096 and m > 1:
                continue  # A prompt needs logits for its last token alone.
            *times, error = compare(isobit, ggml, options, kind, n, k, m)
            total += 1e6 * count * torch.tensor(times)
            cells = " | ".join(f"{1e6 * each:.1f}" for each in times)
            print(f"| {kind}, {n} × {k} | {cells} | {error:.1e} |", flush=True)
        print(f"| The products of Q4_K_M | {total[0]:.0f} | {total[1]:.0f} | |")


if __name__ == "__main__":
    main()
