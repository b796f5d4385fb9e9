"""What the peer benchmarks share: C API calls, and the method of tools/isobit/speed/timing.h."""

import argparse
import ctypes
import math
import os
import statistics
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

# So that a checkout needs no installed package.
sys.path.append(str(Path(__file__).resolve().parents[2] / "tools" / "python"))

# The package describes its operators as it is imported, so it needs the library by then.
_LIBRARY = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
_LIBRARY.add_argument(
    "--library", type=Path, default=os.environ.get("ISOBIT_LIBRARY", "build/lib/libisobit.so")
)
os.environ["ISOBIT_LIBRARY"] = str(_LIBRARY.parse_known_args()[0].library.resolve())

from isobit import capi  # noqa: E402
from isobit.library import Context, Library  # noqa: E402
from isobit.ops.call import DTYPES  # noqa: E402

Call = Callable[[], object]


class Args:
    """A struct of the C API that takes tensors and other Args as fields, and keeps them alive."""

    def __init__(self, kind: type[capi.Struct], **values: Any) -> None:
        self.values = values
        pointers = {field[0] for field in kind._fields_ if field[1] is capi.TYPES["ptr"]}

        def plain(name: str, value: Any) -> Any:
            if isinstance(value, Args):
                return ctypes.addressof(value.struct) if name in pointers else value.struct
            if isinstance(value, torch.dtype):
                return DTYPES[value]
            return value.data_ptr() if torch.is_tensor(value) else value

        self.struct: capi.Struct = kind(**{k: plain(k, v) for k, v in values.items()})


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, parents=[_LIBRARY])
    parser.add_argument("--tuning", type=Path, help="a file from 'isobit tune'")
    return parser


def use_in_package(args: argparse.Namespace) -> None:
    """Has the package's operators use the tuning file that was named."""
    if args.tuning:
        os.environ["ISOBIT_TUNING_FILE"] = str(args.tuning)


class Isobit(Context):
    """A context for calls that write to buffers of the benchmark's choosing."""

    def __init__(self, args: argparse.Namespace, backend: str = "gpu", threads: int = 0) -> None:
        self.on_gpu = backend == "gpu"
        tuning = args.tuning if self.on_gpu else None
        super().__init__(Library(args.library), backend, 0, threads, tuning)

    def bind(self, name: str, args: Args) -> Call:
        """A call of isobit_NAME, on whichever stream is current when it is made."""

        def call() -> None:
            stream = torch.cuda.current_stream().cuda_stream if self.on_gpu else None
            self.launch(name, args.struct, stream)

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


def graph_time_us(calls: Sequence[Call], repeats: int = 31) -> float:
    """The time of one call, given one for each set of buffers."""
    rounds = math.ceil(16 / len(calls))
    for call in calls:
        call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for call in list(calls) * rounds:
            call()
    return median_us(graph.replay, repeats) / (rounds * len(calls))


def copy_ceiling() -> float:
    """Bytes read plus bytes written in a microsecond."""
    source = torch.randint(0, 256, (1 << 30,), dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    return 16 * (1 << 30) / median_us(lambda: [target.copy_(source) for _ in range(8)], 9)


def same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    return bool(torch.equal(a.flatten().view(torch.uint8), b.flatten().view(torch.uint8)))
