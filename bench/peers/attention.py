#!/usr/bin/env python3
"""Times attention beside FlashAttention-2 and cuDNN, and measures its error beside the first's.

Our times include the cache write, and the peers' do not. Our pages have 16 tokens, in a random
order. With --cpu it is timed beside torch in f32. Needs torch from PyPI.
"""

import functools
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

import harness
import isobit

HEADS, KV_HEADS, PAGE = 32, 8, 16
# Sequences, their queries and keys, and the width.
WORK = [(2, 4096, 4096, 128), (1, 1, 1024, 128), (1, 1, 8192, 128), (16, 1, 2048, 128)]
MORE_WORK = [(64, 1, 4096, 128), (1, 512, 512, 128), (2, 4096, 4096, 64), (2, 4096, 4096, 256)]
CPU_WORK = [(1, 1024, 1024, 128), (1, 1024, 1024, 64), *WORK[1:]]


def peer(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """All are [sequences, heads, tokens, width]."""
    return scaled_dot_product_attention(q, k, v, is_causal=q.shape[2] > 1, enable_gqa=True)


def ours(q: Tensor, k: Tensor, v: Tensor) -> Callable[[], Tensor]:
    """One step of a sequence whose earlier keys are in the cache."""
    (sequences, _, queries, width), keys, device = q.shape, k.shape[2], q.device
    table = torch.randperm(sequences * keys // PAGE, device=device).view(sequences, -1)
    slots = (table[..., None] * PAGE + torch.arange(PAGE, device=device)).flatten(1)
    cache, steps = isobit.attention_cache(table.numel(), PAGE, k.shape[1], width, device=device)

    def packed(heads: Tensor, first: int = 0) -> Tensor:
        return heads[:, :, first:].transpose(1, 2).flatten(0, 1).contiguous()

    isobit.attention_append(packed(k), packed(v), cache, steps, slots.flatten())
    new = (
        packed(k, -queries),
        packed(v, -queries),
        cache,
        steps,
        slots[:, -queries:].flatten().clone(),
    )
    offsets = queries * torch.arange(sequences + 1, device=device, dtype=torch.int32)
    attend = functools.partial(
        isobit.attention,
        packed(q),
        offsets,
        cache=cache,
        cache_steps=steps,
        page_table=table.int(),
        kv_lengths=torch.full_like(offsets[1:], keys),
    )

    def step() -> Tensor:
        isobit.attention_append(*new)
        return attend()

    return step


def inputs(work: tuple[int, ...], dtype: torch.dtype, device: str) -> list[Tensor]:
    sequences, queries, keys, width = work
    shapes = (HEADS, queries), (KV_HEADS, keys), (KV_HEADS, keys)
    return [torch.randn(sequences, *each, width, dtype=dtype, device=device) for each in shapes]


def time_on_gpu() -> None:
    print("sequences, queries, keys, width: FlashAttention-2, cuDNN and isobit in us")
    for work in WORK + MORE_WORK:
        count = harness.set_count(4 * work[0] * work[2] * work[3] * KV_HEADS)
        sets = [inputs(work, torch.bfloat16, "cuda") for _ in range(count)]
        times = []
        for backend in SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION:
            with sdpa_kernel(backend):
                times.append(harness.graph_time_us([functools.partial(peer, *s) for s in sets], 9))
        times.append(harness.graph_time_us([ours(*each) for each in sets], 9))
        print(work, *(f"{each:.1f}" for each in times), flush=True)


def measure_errors() -> None:
    print("keys, the scores' deviation, one key's share: FlashAttention-2's error and ours")
    cases = [(keys, spread, 0.0) for keys in (128, 4096, 32768) for spread in (0.2, 1, 3)]
    cases += [(keys, 1, share) for keys in (4096, 32768) for share in (0.5, 0.9, 0.99, 0.999)]
    for keys, spread, share in [*cases, (4096, 1, 0.99999)]:
        q, k, v = inputs((4, 1, keys, 128), torch.float32, "cuda")
        q *= spread
        if share:  # One direction of the queries picks out the first key.
            q[..., 0], k[..., 0], k[:, :, 0] = 8, 0, 0
            score = torch.tensor(share / (1 - share) * keys).log() + spread**2 / 2
            k[:, :, 0, 0] = score * 128**0.5 / 8
        q, k, v = q.bfloat16(), k.bfloat16(), v.bfloat16()
        exact = peer(q.double(), k.double(), v.double())
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            results = peer(q, k, v), ours(q, k, v)().view_as(q)
        errors = [((each - exact).norm() / exact.norm()).item() for each in results]
        print(keys, spread, share, *(f"{each:.2e}" for each in errors), flush=True)


def time_on_cpu() -> None:
    print(
        f"sequences, queries, keys, width: torch, isobit in ms on {torch.get_num_threads()} threads"
    )
    for work in CPU_WORK:
        tensors = inputs(work, torch.float32, "cpu")
        calls: list[harness.Call] = [functools.partial(peer, *tensors), ours(*tensors)]
        times: list[list[float]] = [[], []]
        for _ in range(7):
            for call, taken in zip(calls, times, strict=True):
                start = time.perf_counter()
                call()
                taken.append(1e3 * (time.perf_counter() - start))
        print(work, *(f"{statistics.median(each):.2f}" for each in times), flush=True)


def main() -> None:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("--cpu", action="store_true")
    args = parser.parse_args()
    harness.use_in_package(args)
    torch.manual_seed(0)
    if args.cpu:
        time_on_cpu()
    else:
        time_on_gpu()
        measure_errors()


if __name__ == "__main__":
    main()
