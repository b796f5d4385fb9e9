#!/usr/bin/env python3
"""Times state_gather beside one index_select for each layer, at Granite 4.0 tiny's sizes.

Needs a GPU, and torch from PyPI.
"""

import ctypes
import functools
from collections.abc import Sequence

import torch

import harness
from harness import Args
from isobit import capi

WIDTHS = [9984, 393216] * 36  # Of f32: 39 KiB of convolution state and 1.5 MiB of SSM state.


def host_buffer(isobit: harness.Isobit, kind: str, count: int) -> torch.Tensor:
    return torch.empty(isobit.library.size(f"state_{kind}_bytes", count), dtype=torch.uint8)


def make_plan(isobit: harness.Isobit, source: torch.Tensor, in_place: bool) -> torch.Tensor:
    count = len(source)
    plan = host_buffer(isobit, "plan", count)
    args = Args(
        capi.state_plan_args,
        rows=count,
        count=count,
        gathered_count=0 if in_place else count,
        source=source.cpu(),
        plan=plan,
        plan_bytes=len(plan),
    )
    isobit.library.call("state_plan_write", ctypes.byref(args.struct))
    return plan.cuda()


def run_all(calls: Sequence[harness.Call]) -> None:
    for call in calls:
        call()


class Cache:
    """Every layer's states, and the ways to gather them."""

    def __init__(self, isobit: harness.Isobit, sequences: int) -> None:
        self.isobit = isobit
        self.states = [torch.randn((sequences, width), device="cuda") for width in WIDTHS]
        self.gathered = [torch.empty_like(states) for states in self.states]
        self.layers = [
            Args(
                capi.state_layer,
                states=states,
                rows=sequences,
                row_bytes=states[0].nbytes,
                gathered=gathered,
                gathered_rows=sequences,
            )
            for states, gathered in zip(self.states, self.gathered, strict=True)
        ]
        table = host_buffer(isobit, "table", len(WIDTHS))
        array = b"".join(bytes(layer.struct) for layer in self.layers)
        isobit.library.call("state_table_write", array, len(WIDTHS), table.data_ptr(), len(table))
        self.table = table.cuda()

    def index_select(self, source: torch.Tensor) -> None:
        for states, gathered in zip(self.states, self.gathered, strict=True):
            torch.index_select(states, 0, source, out=gathered)

    def one_launch(self, plan: torch.Tensor, in_place: bool) -> harness.Call:
        args = Args(capi.state_gather_args, plan=plan, table=self.table, in_place=in_place)
        return self.isobit.bind("state_gather", args)

    def per_layer(self, plan: torch.Tensor) -> harness.Call:
        args = [Args(capi.state_gather_args, plan=plan, layer=layer) for layer in self.layers]
        return functools.partial(run_all, [self.isobit.bind("state_gather", a) for a in args])

    def check(self, call: harness.Call, source: torch.Tensor, in_place: bool) -> None:
        expected = [states.index_select(0, source) for states in self.states]
        for gathered in self.gathered:
            gathered.fill_(1)
        call()
        if not all(map(harness.same_bits, expected, self.states if in_place else self.gathered)):
            raise SystemExit("the bits differ from index_select's")


def compare(isobit: harness.Isobit, sequences: int, ceiling: float) -> None:
    moved = 2 * sequences * 4 * sum(WIDTHS)
    caches = [Cache(isobit, sequences) for _ in range(harness.set_count(moved))]
    still = torch.arange(sequences, dtype=torch.int32, device="cuda")
    ring = still.roll(1)
    peer = harness.graph_time_us([functools.partial(c.index_select, ring) for c in caches])
    forms = [("one launch", ring, False), ("a call for each layer", ring, False)]
    forms += [("in place, every row moves", ring, True)] if sequences > 1 else []
    for form, source, in_place in [*forms, ("in place, nothing moves", still, True)]:
        plan = make_plan(isobit, source, in_place)
        calls = [
            c.per_layer(plan) if "layer" in form else c.one_launch(plan, in_place) for c in caches
        ]
        caches[0].check(calls[0], source, in_place)
        time = harness.graph_time_us(calls)
        ratios = "|" if source is still else f"{peer / time:.2f}× | {moved / time / ceiling:.1%}"
        print(f"| {sequences} | {form} | {peer:.1f} | {time:.2f} | {ratios} |", flush=True)


def main() -> None:
    isobit = harness.Isobit(harness.argument_parser(__doc__).parse_args())
    ceiling = harness.copy_ceiling()
    print(f"{torch.cuda.get_device_name()}, copy ceiling {ceiling / 1e6:.2f} TB/s\n")
    print(f"| Sequences | Form | `index_select`, torch {torch.__version__}, µs ", end="")
    print("| isobit, µs | Speed-up | Of the copy ceiling |\n|---|---|---|---|---|---|")
    for sequences in (1, 16):
        compare(isobit, sequences, ceiling)


if __name__ == "__main__":
    main()
