#!/usr/bin/env python3
"""Times the host's part of one eager call, on inputs so small that the device keeps up.

Needs the isobit package, and torch and bitsandbytes from PyPI. It uses the GPU if there is one.
"""

import statistics
import timeit

import bitsandbytes
import torch

import isobit
from harness import Call
from isobit.examples import examples


def median_us(call: Call) -> float:
    def batch() -> float:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return timeit.timeit(call, number=100)

    return 1e4 * statistics.median(batch() for _ in range(21))


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.randn(1, 64, dtype=torch.bfloat16, device=device)
    theirs = bitsandbytes.nn.LinearNF4(64, 64, False, torch.bfloat16, False).to(device)
    stored = theirs.weight.data, theirs.weight.quant_state
    ours, given = isobit.Linear(isobit.pack_4bit(*stored)), examples(device)
    calls: dict[str, Call] = {
        "`torch.add`": lambda: torch.add(x, x),
        "`isobit.Linear`": lambda: ours(x),
        "bitsandbytes' `Linear4bit`": lambda: theirs(x),
        "`isobit.dequantize_4bit`": lambda: isobit.dequantize_4bit(*stored),
        "bitsandbytes' `dequantize_4bit`": lambda: bitsandbytes.functional.dequantize_4bit(*stored),
        "`isobit.mhc_pre`": lambda: isobit.mhc_pre(**given["mhc_pre"]),
        "`isobit.mhc_post`": lambda: isobit.mhc_post(**given["mhc_post"]),
    }
    print(f"{device}, torch {torch.__version__}\n\n| Call | µs |\n|---|---|")
    with torch.no_grad():
        for name, call in calls.items():
            print(f"| {name} | {median_us(call):.0f} |")


if __name__ == "__main__":
    main()
