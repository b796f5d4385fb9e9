#!/usr/bin/env python3
"""Times lut_dequantize beside bitsandbytes, and checks that the bits are the same.

Needs a GPU, and torch and bitsandbytes from PyPI.
"""

import functools
from typing import Any

import bitsandbytes
import torch
from bitsandbytes import functional

import harness
from harness import Args
from isobit import capi

SHAPES = [(4096, 4096), (14336, 4096), (28672, 8192)]


def scale_args(state: Any) -> dict[str, Any]:
    if not state.nested:
        return {"absmax": state.absmax}
    return {
        "absmax_codes": state.absmax,
        "nested_table": state.state2.code,
        "nested_absmax": state.state2.absmax,
        "nested_block_size": state.state2.blocksize,
        "nested_offset": float(state.offset),
    }


def compare(
    isobit: harness.Isobit, shape: tuple[int, int], table: str, nested: bool, ceiling: float
) -> None:
    moved = shape[0] * shape[1] * (2 + 1 / 2 + (1 if nested else 4) / 64)
    ours, theirs = [], []
    for _ in range(harness.set_count(moved)):
        out = torch.randn(shape, dtype=torch.bfloat16, device="cuda")
        codes, state = functional.quantize_4bit(
            out, blocksize=64, quant_type=table, compress_statistics=nested
        )
        args = Args(
            capi.lut_dequantize_args,
            format=capi.LUT_FORMATS[table],
            dtype=out.dtype,
            codes=codes,
            block_size=64,
            count=out.numel(),
            out=out,
            **scale_args(state),
        )
        ours.append(isobit.bind("lut_dequantize", args))
        theirs.append(functools.partial(functional.dequantize_4bit, codes, state, out=out))
        ours[-1]()
        if not harness.same_bits(out, functional.dequantize_4bit(codes, state)):
            raise SystemExit(f"{table} {shape}: the bits differ from bitsandbytes'")
    peer, time = harness.graph_time_us(theirs), harness.graph_time_us(ours)
    print(
        f"| {table.upper()}{', nested' if nested else ''} | {shape[0]} × {shape[1]} | {peer:.1f} "
        f"| {time:.1f} | {peer / time:.2f}× | {moved / time / ceiling:.1%} |"
    )


def main() -> None:
    isobit = harness.Isobit(harness.argument_parser(__doc__).parse_args())
    ceiling = harness.copy_ceiling()
    print(f"{torch.cuda.get_device_name()}, copy ceiling {ceiling / 1e6:.2f} TB/s\n")
    print(f"| Format | Weight | bitsandbytes {bitsandbytes.__version__}, µs ", end="")
    print("| isobit, µs | Speed-up | Of the copy ceiling |\n|---|---|---|---|---|---|")
    for table, nested in [("nf4", False), ("nf4", True), ("fp4", False)]:
        for shape in SHAPES:
            compare(isobit, shape, table, nested, ceiling)


if __name__ == "__main__":
    main()
