"""tensor_parallel.py PROCESSES FILE: shards one product over gloo, by N and by K."""

import os
import sys

import torch
import torch.distributed as dist

import isobit
from isobit.examples import bits

N, K = 96, 2048


def all_gather(mine: torch.Tensor) -> list[torch.Tensor]:
    everyones = [torch.empty_like(mine) for _ in range(dist.get_world_size())]
    dist.all_gather(everyones, mine)
    return everyones


def check(rank: int, ranks: int, rendezvous: str) -> None:
    dist.init_process_group("gloo", f"file://{rendezvous}", rank=rank, world_size=ranks)
    torch.manual_seed(0)
    source = (*isobit.lut_quantize(torch.randn(N, K)), (N, K))
    x, bias = torch.randn(7, K).bfloat16(), torch.randn(N)
    mine = rank * N // ranks, (rank + 1) * N // ranks
    rows = isobit.pack_lut(*source, n_range=mine)
    columns = isobit.pack_lut(*source, k_shard=(rank, ranks))

    # Rounding to bf16 would hide most differences in the order of a sum.
    for dtype in (torch.float32, torch.bfloat16):
        whole = isobit.lut_matmul(x, isobit.pack_lut(*source), bias, dtype)
        by_n = all_gather(isobit.lut_matmul(x, rows, bias[slice(*mine)], dtype))
        assert bits(torch.cat(by_n, -1)) == bits(whole)
        partials = all_gather(isobit.lut_matmul(x.chunk(ranks, -1)[rank], columns))
        assert bits(isobit.matmul_combine(torch.stack(partials), dtype, bias)) == bits(whole)
    print(f"rank {rank} has the unsharded bits", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    count = int(sys.argv[1])
    # Forking saves each process an import of torch, and nothing has started a thread yet.
    torch.multiprocessing.start_processes(check, (count, sys.argv[2]), count, start_method="fork")
