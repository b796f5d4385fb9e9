"""What the peer benchmarks share: isobit through ctypes, and the method of bench/timing.h."""

import argparse
import ctypes
import math
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

Call = Callable[[], object]

GPU, CPU = 1, 2
DTYPES = {torch.float32: 1, torch.float16: 2, torch.bfloat16: 3, torch.int32: 5, torch.int64: 6}
POINTER = ctypes.c_void_p


def struct(*fields: tuple[str, Any]) -> Callable[..., ctypes.Structure]:
    """A constructor for an argument struct. It sets struct_size, and takes tensors as pointers."""
    layout = [("struct_size", ctypes.c_size_t), *fields]
    kind = type("Args", (ctypes.Structure,), {"_fields_": layout})

    def make(**values: Any) -> ctypes.Structure:
        unknown = values.keys() - {name for name, _ in fields}
        if unknown:
            raise TypeError(f"no such fields: {unknown}")
        plain = {k: v.data_ptr() if torch.is_tensor(v) else v for k, v in values.items()}
        made: ctypes.Structure = kind(struct_size=ctypes.sizeof(kind), **plain)
        made.tensors = values  # Keeps them alive.
        return made

    return make


context_options = struct(
    ("backend", ctypes.c_int32),
    ("device", ctypes.c_int32),
    ("cpu_threads", ctypes.c_int64),
    ("tuning_file", ctypes.c_char_p),
)


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--library", type=Path, default=Path("build/lib/libisobit.so"))
    parser.add_argument("--tuning", type=Path, help="a file from 'isobit tune'")
    return parser


class Isobit:
    """The shared library and one context."""

    def __init__(self, args: argparse.Namespace, backend: int = GPU, threads: int = 0) -> None:
        self.library = ctypes.CDLL(str(args.library.resolve()))
        self.library.isobit_last_error.restype = ctypes.c_char_p
        self.on_gpu = backend == GPU
        self.context = POINTER()
        tuning = bytes(args.tuning) if args.tuning and self.on_gpu else None
        options = context_options(backend=backend, cpu_threads=threads, tuning_file=tuning)
        create = self.library.isobit_context_create
        self.check(create(ctypes.byref(options), ctypes.byref(self.context)))

    def check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self.library.isobit_last_error().decode())

    def bind(self, name: str, args: ctypes.Structure) -> Call:
        """A call of isobit_NAME, on whichever stream is current when it is made."""
        function = getattr(self.library, f"isobit_{name}")

        def call() -> None:
            stream = torch.cuda.current_stream().cuda_stream if self.on_gpu else None
            self.check(function(self.context, ctypes.byref(args), POINTER(stream)))

        return call


def set_count(bytes_per_set: float) -> int:
    """How many sets of buffers to rotate over."""
    return min(64, math.ceil(300e6 / bytes_per_set))


def median_us(work: Call, repeats: int = 31) -> float:
    start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    times: list[float] = []
    for _ in range(repeats + 1):
        start.record()
        work()
        stop.record()
        stop.synchronize()
        times.append(1e3 * start.elapsed_time(stop))
    return statistics.median(times[1:])


def graph_time_us(calls: Sequence[Call]) -> float:
    """The time of one call, given one for each set of buffers."""
    rounds = math.ceil(16 / len(calls))
    for call in calls:
        call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for call in list(calls) * rounds:
            call()
    return median_us(graph.replay) / (rounds * len(calls))


def copy_ceiling() -> float:
    """Bytes read plus bytes written in a microsecond."""
    source = torch.randint(0, 256, (1 << 30,), dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    return 16 * (1 << 30) / median_us(lambda: [target.copy_(source) for _ in range(8)], 9)


def same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    return bool(torch.equal(a.flatten().view(torch.uint8), b.flatten().view(torch.uint8)))
