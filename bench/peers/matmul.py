#!/usr/bin/env python3
"""Times lut_matmul beside bitsandbytes, torch's int4 kernel, and dequantizing followed by cuBLAS.

Every time of ours includes rounding the activations. Needs a GPU, and torch and bitsandbytes from
PyPI.
"""

import functools
from typing import Any

import bitsandbytes
import torch
from bitsandbytes import functional

import harness
import isobit

SHAPES = [(4096, 4096), (14336, 4096), (28672, 8192)]
GROUP = 128


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.bfloat16, device="cuda")


def words(*shape: int) -> torch.Tensor:
    return torch.randint(-(2**31), 2**31, shape, dtype=torch.int32, device="cuda")


def read_ceiling() -> float:
    """Bytes read in a microsecond."""
    source = torch.randn(1 << 29, device="cuda")
    return 8 * int(source.nbytes) / harness.median_us(lambda: [source.sum() for _ in range(8)], 9)


def time_each(call: Any, x: torch.Tensor, weights: list[Any]) -> float:
    return harness.graph_time_us([functools.partial(call, x, weight) for weight in weights])


def fused(x: torch.Tensor, weight: Any) -> Any:
    return bitsandbytes.matmul_4bit(x, weight[0].t(), weight[1])


def through_cublas(x: torch.Tensor, weight: Any) -> torch.Tensor:
    return torch.nn.functional.linear(x, functional.dequantize_4bit(*weight))


def compare_nf4(shape: tuple[int, int], ceiling: float) -> list[str]:
    """Prints the rows for small batches, and returns those for large ones."""
    size = shape[0] * shape[1] * 9 / 16
    theirs = [
        functional.quantize_4bit(normal(*shape), blocksize=64, quant_type="nf4")
        for _ in range(harness.set_count(size))
    ]
    ours = [isobit.pack_lut(codes.flatten(), state.absmax, shape) for codes, state in theirs]
    large = []
    for rows in (1, 4, 16, 64, 256, 1024, 1793, 4096):
        x = normal(rows, shape[1])
        expected = through_cublas(x, theirs[0]).float()
        if (isobit.lut_matmul(x, ours[0]) - expected).norm() > 0.01 * expected.norm():
            raise SystemExit(f"{shape}, M = {rows}: the result is not bitsandbytes'")
        peer = time_each(fused if rows <= 16 else through_cublas, x, theirs)
        time = time_each(isobit.lut_matmul, x, ours)
        start = f"| {shape[0]} × {shape[1]} | {rows} | {peer:.1f} | {time:.1f}"
        if rows <= 16:
            print(f"{start} | {peer / time:.2f}× | {size / time / ceiling:.0%} |", flush=True)
        else:
            large.append(f"{start} | {time / peer:.2f}× |")
    return large


def torch_int4(x: torch.Tensor, weight: Any) -> Any:
    return torch.ops.aten._weight_int4pack_mm(x, weight[0], GROUP, weight[1])


def compare_gptq(shape: tuple[int, int]) -> None:
    outputs, inputs = shape
    groups = inputs // GROUP
    theirs, ours = [], []
    for _ in range(harness.set_count(outputs * inputs / 2)):
        codes = words(inputs // 8, outputs)
        ours.append(isobit.pack_gptq(codes, words(groups, outputs // 8), normal(groups, outputs)))
        plain = codes.view(torch.uint8).view(outputs, inputs // 2)
        packed = torch.ops.aten._convert_weight_to_int4pack(plain, 8)
        theirs.append((packed, normal(groups, outputs, 2)))
    for rows in (1, 4, 16):
        x = normal(rows, inputs)
        peer, time = time_each(torch_int4, x, theirs), time_each(isobit.lut_matmul, x, ours)
        print(f"| {outputs} × {inputs} | {rows} | {peer:.1f} | {time:.1f} | {peer / time:.2f}× |")


def heading(*columns: str) -> None:
    print(f"\n| Weight | M | {' | '.join(columns)} |\n{'|---' * (len(columns) + 2)}|")


def main() -> None:
    harness.use_in_package(harness.argument_parser(__doc__).parse_args())
    ceiling = read_ceiling()
    print(f"{torch.cuda.get_device_name()}, read ceiling {ceiling / 1e6:.2f} TB/s")
    print(f"bitsandbytes {bitsandbytes.__version__}, torch {torch.__version__}")
    heading("bitsandbytes, µs", "isobit, µs", "Speed-up", "Of the read ceiling")
    large = [row for shape in SHAPES for row in compare_nf4(shape, ceiling)]
    heading("Dequantize and cuBLAS, µs", "isobit, µs", "Cost")
    print("\n".join(large))
    heading("torch int4, µs", "isobit GPTQ, µs", "Speed-up")
    for shape in SHAPES:
        compare_gptq(shape)


if __name__ == "__main__":
    main()
