#!/usr/bin/env python3
"""Times gptq_dequantize beside GPTQModel's Triton kernel on the GPU, and beside the torch
expression on the CPU, and checks that the bits are the same.

Needs torch from PyPI, and for the GPU table triton and gptqmodel. Only one file of gptqmodel is
loaded, so its unpacked source archive on PYTHONPATH will do.
"""

import argparse
import ctypes
import dataclasses
import functools
import importlib
import importlib.util
import statistics
import sys
import time
import types
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

import harness
from harness import Args, Call
from isobit import capi

SHAPES = [(4096, 4096), (4096, 14336), (8192, 28672)]
THREADS = [1, 2, 4, 8, 16]
GROUP_SIZE = 128
KN, NK = capi.GPTQ_LAYOUTS["kn"], capi.GPTQ_LAYOUTS["nk"]


@dataclasses.dataclass
class Layer:
    bits: int
    qweight: torch.Tensor
    qzeros: torch.Tensor
    scales: torch.Tensor
    g_idx: torch.Tensor
    out: torch.Tensor


def random_layer(shape: tuple[int, int], bits: int, act_order: bool, device: str) -> Layer:
    def words(rows: int, columns: int) -> torch.Tensor:
        return torch.randint(-(1 << 31), 1 << 31, (rows, columns), dtype=torch.int32, device=device)

    k, n = shape
    order = (torch.randperm if act_order else torch.arange)(k, dtype=torch.int32, device=device)
    return Layer(
        bits,
        words(k * bits // 32, n),
        words(k // GROUP_SIZE, n * bits // 32),
        torch.randn(k // GROUP_SIZE, n, dtype=torch.float16, device=device) / 64,
        order // GROUP_SIZE,
        torch.empty(shape, dtype=torch.float16, device=device),
    )


def bind(isobit: harness.Isobit, layer: Layer, layout: int) -> Call:
    """A call with a plan, which writes to layer.out."""
    k, n = layer.out.shape
    tensors = {name: getattr(layer, name) for name in ("qweight", "qzeros", "scales", "g_idx")}
    weight = Args(
        capi.gptq_weight,
        format=capi.GPTQ_FORMATS["v2"],
        bits=layer.bits,
        scale_dtype=torch.float16,
        rows=k,
        columns=n,
        group_size=GROUP_SIZE,
        **tensors,
    )
    buffer, plan = torch.empty_like(layer.g_idx), ctypes.c_void_p()
    planned = Args(capi.gptq_plan_args, weight=weight, buffer=buffer, buffer_bytes=4 * k)
    arguments = isobit.handle, ctypes.byref(planned.struct), None, ctypes.byref(plan)
    isobit.library.call("gptq_plan_create", *arguments)
    args = Args(
        capi.gptq_dequantize_args,
        weight=weight,
        plan=plan,
        layout=layout,
        dtype=torch.float16,
        row_count=k,
        column_count=n,
        out=layer.out,
    )
    args.values["the plan's buffer"] = buffer
    return isobit.bind("gptq_dequantize", args)


def checked_calls(
    isobit: harness.Isobit, layers: Sequence[Layer], layout: int, expected: torch.Tensor
) -> list[Call]:
    """One call for each layer. The first layer must come out as `expected`."""
    calls = [bind(isobit, layer, layout) for layer in layers]
    layers[0].out.fill_(float("nan"))
    calls[0]()
    if not harness.same_bits(
        layers[0].out, expected if layout == KN else expected.t().contiguous()
    ):
        raise SystemExit(
            f"{layers[0].bits} bits, {expected.shape}: the bits differ from the peer's"
        )
    return calls


def load_triton_peer() -> Any:
    """GPTQModel's kernel file, without the package's own start-up and its many dependencies."""
    found = importlib.util.find_spec("gptqmodel")
    if found is None or found.origin is None:
        raise SystemExit("gptqmodel is not installed")
    for name in ("", ".nn_modules", ".nn_modules.triton_utils", ".utils", ".utils.torch"):
        stub = sys.modules[f"gptqmodel{name}"] = types.ModuleType(f"gptqmodel{name}")
        vars(stub).update(
            __path__=[str(Path(found.origin).parent.joinpath(*name.split(".")))], HAS_XPU=False
        )
    return importlib.import_module("gptqmodel.nn_modules.triton_utils.dequant")


def triton_call(peer: Any, layer: Layer) -> torch.Tensor:
    tensors = layer.qweight, layer.scales, layer.qzeros, layer.g_idx
    out: torch.Tensor = peer.dequant(torch.float16, *tensors, layer.bits, 32, 2**layer.bits - 1)
    return out


def gpu_table(args: argparse.Namespace) -> None:
    isobit, peer, ceiling = harness.Isobit(args), load_triton_peer(), harness.copy_ceiling()
    print(f"{torch.cuda.get_device_name()}, copy ceiling {ceiling / 1e6:.2f} TB/s\n")
    print("| Bits | K × N | Triton, µs | [K, N], µs | Speed-up | Of copy | [N, K], µs | Of copy |")
    print("|---" * 8 + "|")
    for bits in (4, 3, 2, 8):
        for act_order in (False, True):
            for k, n in SHAPES:
                moved = (k + k // GROUP_SIZE) * n * (2 + bits / 8)
                count = harness.set_count(moved)
                layers = [random_layer((k, n), bits, act_order, "cuda") for _ in range(count)]
                # A result is held until its layer's next turn, so outputs rotate as ours do.
                held: dict[int, torch.Tensor] = {}

                def theirs(layer: Layer, held: dict[int, torch.Tensor] = held) -> None:
                    held[id(layer)] = triton_call(peer, layer)

                triton = harness.graph_time_us([functools.partial(theirs, x) for x in layers])
                expected = triton_call(peer, layers[0])
                kn, nk = (
                    harness.graph_time_us(checked_calls(isobit, layers, layout, expected))
                    for layout in (KN, NK)
                )
                print(
                    f"| {bits}{', act-order' if act_order else ''} | {k} × {n} | {triton:.1f} "
                    f"| {kn:.1f} | {triton / kn:.2f}× | {moved / kn / ceiling:.1%} "
                    f"| {nk:.1f} | {moved / nk / ceiling:.1%} |",
                    flush=True,
                )


def torch_expression(layer: Layer, index: torch.Tensor) -> torch.Tensor:
    """Unpacks to int8 and gathers by `index`, a g_idx that is already converted to int64."""
    shifts = torch.arange(0, 32, layer.bits, dtype=torch.int32)
    mask = 2**layer.bits - 1
    zeros = ((layer.qzeros[:, :, None] >> shifts).to(torch.int8) & mask).reshape(layer.scales.shape)
    codes = (layer.qweight[:, None, :] >> shifts[:, None]).to(torch.int8) & mask
    return layer.scales[index] * (codes.reshape(layer.out.shape) - zeros[index])


def median_ms(calls: Sequence[Call]) -> float:
    calls[-1]()
    times = []
    for call in calls:
        start = time.perf_counter()
        call()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times)


def cpu_table(args: argparse.Namespace) -> None:
    layers = [random_layer(SHAPES[0], 4, True, "cpu") for _ in range(8)]
    for layer in layers:
        layer.out.fill_(1)
    expression = [functools.partial(torch_expression, x, x.g_idx.long()) for x in layers[:5]]
    expected = expression[0]()
    copies = [
        functools.partial(ctypes.memmove, a.out.data_ptr(), b.out.data_ptr(), a.out.nbytes)
        for a, b in zip(layers, layers[4:] + layers[:4], strict=True)
    ]
    print(f"4 bits, act-order, 4096 × 4096; memcpy on one thread: {median_ms(copies * 3):.2f} ms\n")
    print("| Threads | torch, ms | [K, N], ms | Speed-up | [N, K], ms |\n" + "|---" * 5 + "|")
    for threads in THREADS:
        isobit = harness.Isobit(args, "cpu", threads)
        kn, nk = (median_ms(checked_calls(isobit, layers, x, expected) * 3) for x in (KN, NK))
        torch.set_num_threads(threads)
        peer = median_ms(expression)
        torch.set_num_threads(1)  # Its idle threads spin for a while.
        print(f"| {threads} | {peer:.1f} | {kn:.2f} | {peer / kn:.1f}× | {nk:.2f} |", flush=True)


def main() -> None:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("--only", choices=["gpu", "cpu"])
    args = parser.parse_args()
    if args.only != "gpu":
        cpu_table(args)
    if args.only != "cpu":
        gpu_table(args)


if __name__ == "__main__":
    main()
