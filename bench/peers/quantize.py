#!/usr/bin/env python3
"""Times lut_quantize beside bitsandbytes, and gives the cause of each code that differs.

Needs a GPU, and torch and bitsandbytes from PyPI.
"""

import collections
import functools
import math
from typing import Any, NamedTuple

import bitsandbytes
import torch
from bitsandbytes import functional

import harness
from harness import Args
from isobit import capi

SHAPES = [(4096, 4096), (14336, 4096), (28672, 8192)]
FORMATS = {"nf4": "nf4", "fp4": "fp4", "8-bit": "table_256"}
TYPE_NAMES = {torch.bfloat16: "bf16", torch.float16: "f16", torch.float32: "f32"}
NESTED_BLOCK = 256
# The decimal constants with which bitsandbytes' kernel separates FP4's magnitudes.
FP4_THRESHOLDS = [0.00260417, 0.0859375, 0.20833333, 0.29166667, 0.4166667, 0.583333, 0.8333333]


class Job(NamedTuple):
    table: str
    dtype: torch.dtype = torch.bfloat16
    nested: bool = False
    block_size: int = 64

    def __str__(self) -> str:
        name = self.table.upper().replace("BIT", "bit")
        return f"{name}{', nested' * self.nested} from {TYPE_NAMES[self.dtype]}"


@functools.cache
def entries_of(table: str) -> torch.Tensor:
    if table == "8-bit":
        return functional.create_dynamic_map().cuda()
    return functional.get_4bit_type(table, device="cuda")


def bind(isobit: harness.Isobit, job: Job, x: torch.Tensor) -> tuple[harness.Call, dict[str, Any]]:
    """Our call, and its buffers."""
    blocks = x.numel() // job.block_size
    size = isobit.library.size("lut_quantize_workspace_bytes", blocks)
    floats = functools.partial(torch.empty, device=x.device)
    octets = functools.partial(floats, dtype=torch.uint8)
    fields: dict[str, Any] = {
        "codes": octets(x.numel() // (1 if job.table == "8-bit" else 2)),
        "absmax": floats(blocks),
        "table": entries_of("8-bit") if job.table == "8-bit" else None,
        "workspace": octets(size),
        "workspace_bytes": size,
    }
    if job.nested:
        fields |= {
            "absmax_codes": octets(blocks),
            "nested_table": entries_of("8-bit"),
            "nested_absmax": floats(blocks // NESTED_BLOCK),
            "nested_block_size": NESTED_BLOCK,
            "nested_offset": floats(1),
        }
    args = Args(
        capi.lut_quantize_args,
        format=capi.LUT_FORMATS[FORMATS[job.table]],
        dtype=x.dtype,
        x=x,
        count=x.numel(),
        block_size=job.block_size,
        **fields,
    )
    return isobit.bind("lut_quantize", args), fields


def peer(job: Job, x: torch.Tensor) -> list[torch.Tensor]:
    """The kernels that quantize_4bit launches, without its copies of tables."""
    ops = torch.ops.bitsandbytes
    if job.table == "8-bit":
        return list(ops.quantize_blockwise(x, entries_of("8-bit"), job.block_size))
    codes, absmax = ops.quantize_4bit(x, job.block_size, job.table, torch.uint8)
    if not job.nested:
        return [codes, absmax]
    offset = absmax.mean()
    nested = ops.quantize_blockwise(absmax - offset, entries_of("8-bit"), NESTED_BLOCK)
    return [codes, absmax, offset, *nested]


def time_row(isobit: harness.Isobit, job: Job, shape: tuple[int, int], ceiling: float) -> None:
    code_bytes = 1 if job.table == "8-bit" else 1 / 2
    moved = shape[0] * shape[1] * (job.dtype.itemsize + code_bytes + 4 / job.block_size)
    sets = range(harness.set_count(moved))
    inputs = [torch.randn(shape, dtype=job.dtype, device="cuda") for _ in sets]
    # bitsandbytes quantizes on the default stream, which a graph cannot capture. Its kernels take
    # longer than Python needs to queue them, so the GPU stays busy.
    calls = inputs * math.ceil(16 / len(inputs))
    theirs = harness.median_us(lambda: [peer(job, x) for x in calls], 5) / len(calls)
    ours = harness.graph_time_us([bind(isobit, job, x)[0] for x in inputs])
    print(
        f"| {job} | {shape[0]} × {shape[1]} | {theirs:.0f} | {ours:.1f} | {theirs / ours:.1f}× "
        f"| {moved / ours / ceiling:.0%} |"
    )


def causes(
    table: str, x: torch.Tensor, absmax: torch.Tensor, ours: torch.Tensor, theirs: torch.Tensor
) -> collections.Counter[str]:
    """Why each pair of codes differs. It must be replayed exactly to count as explained."""
    at = (ours != theirs).nonzero().flatten()
    reciprocal = 1 / absmax.cpu()[at.cpu() // (x.numel() // absmax.numel())]
    x, entries = x.flatten()[at].float().cpu(), entries_of(table).cpu()
    our_entry, their_entry = entries[ours[at].long().cpu()], entries[theirs[at].long().cpu()]
    if table == "fp4":
        signs_agree = ((ours[at] ^ theirs[at]) < 8).cpu()
        x, entries = x.abs(), entries[:8]
        our_entry, their_entry = our_entry.abs(), their_entry.abs().where(signs_agree, torch.nan)
    ladder = entries.sort().values
    exact = (ladder[:-1].double() + ladder[1:].double()) / 2
    rounded = torch.tensor(FP4_THRESHOLDS) if table == "fp4" else exact.float()

    def gives(entry: torch.Tensor, factor: torch.Tensor, bounds: torch.Tensor) -> torch.Tensor:
        return ladder[torch.bucketize((x * factor).double(), bounds.double())] == entry

    def peer_gives(factor: torch.Tensor) -> torch.Tensor:
        # The 8-bit kernel sends a value on a threshold to whichever entry its search ended on.
        upward = rounded.nextafter(rounded - 1) if table == "8-bit" else rounded
        return gives(their_entry, factor, rounded) | gives(their_entry, factor, upward)

    ours_is_nearest = gives(our_entry, reciprocal, exact)
    threshold = ours_is_nearest & peer_gives(reciprocal)
    below, above = reciprocal.nextafter(reciprocal / 2), reciprocal.nextafter(reciprocal * 2)
    approximate = ours_is_nearest & ~threshold & (peer_gives(below) | peer_gives(above))
    return collections.Counter(
        threshold=int(threshold.sum()),
        reciprocal=int(approximate.sum()),
        unexplained=int((~threshold & ~approximate).sum()),
    )


def agreement_row(isobit: harness.Isobit, job: Job) -> int:
    """Returns how many differences have no explanation."""
    x = torch.randn(SHAPES[1], dtype=job.dtype, device="cuda")
    call, made = bind(isobit, job, x)
    call()
    codes, absmax, *nested = peer(job, x)
    if not harness.same_bits(absmax, made["absmax"]):
        raise SystemExit(f"{job}: absmax differs from bitsandbytes'")
    pair, table, name = [made["codes"], codes.flatten()], job.table, str(job)
    if job.nested:
        # Torch sums in another order, so bitsandbytes' kernel is given our mean.
        ulps = int(made["nested_offset"].view(torch.int32) - nested[0].view(torch.int32))
        same = float((made["absmax_codes"] == nested[1]).double().mean())
        name = f"Nested scales (torch's mean is {abs(ulps)} ulp off and gives {same:.4%})"
        x, table = absmax - made["nested_offset"], "8-bit"
        codes, absmax = peer(Job(table, block_size=NESTED_BLOCK), x)
        pair = [made["absmax_codes"], codes]
    elif table != "8-bit":
        pair = [torch.stack([packed >> 4, packed & 15], 1).flatten() for packed in pair]
    found = causes(table, x, absmax, pair[0], pair[1])
    print(
        f"| {name} | {1 - found.total() / x.numel():.4%} | {found['threshold']} "
        f"| {found['reciprocal']} | {found['unexplained']} |"
    )
    return found["unexplained"]


def main() -> None:
    isobit = harness.Isobit(harness.argument_parser(__doc__).parse_args())
    torch.manual_seed(0)
    ceiling = harness.copy_ceiling()
    print(f"{torch.cuda.get_device_name()}, copy ceiling {ceiling / 1e6:.2f} TB/s\n")
    print(f"| Format | Weight | bitsandbytes {bitsandbytes.__version__}, µs ", end="")
    print("| isobit, µs | Speed-up | Of the copy ceiling |\n|---|---|---|---|---|---|")
    for job in [Job("nf4"), Job("nf4", nested=True), Job("fp4")]:
        for shape in SHAPES:
            time_row(isobit, job, shape, ceiling)
    for job in [Job("nf4", torch.float16), Job("nf4", torch.float32), Job("8-bit", block_size=256)]:
        time_row(isobit, job, SHAPES[1], ceiling)

    print(
        "\n| Format | Equal codes | Threshold | Reciprocal | Unexplained |\n|---|---|---|---|---|"
    )
    jobs = [Job(table, dtype) for table in FORMATS for dtype in TYPE_NAMES]
    if sum(agreement_row(isobit, job) for job in [*jobs, Job("nf4", nested=True)]) > 0:
        raise SystemExit("some differences have no explanation")


if __name__ == "__main__":
    main()
