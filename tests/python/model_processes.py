"""model_processes.py FOLDER: prints each tiny model's digest for CPU targets and for shards."""

import json
import os
import sys
from pathlib import Path

import tiny_models
import torch
import torch.distributed as dist

import isobit
import isobit.models.conversion  # noqa: F401

LENGTH = 30


def report(folder, title, models, **options):
    digests = {
        n: tiny_models.digest(isobit.convert(m, **options), LENGTH) for n, m in models.items()
    }
    held = sum(each.numel() for each in models["llama"].buffers() if each.dtype == torch.uint8)
    Path(folder, f"{title}.json").write_text(json.dumps({"digests": digests, "bytes": held}))


def on_target(_, target, folder, models):
    os.environ["ISOBIT_CPU_TARGET"] = target
    try:
        isobit.library.Context(isobit.library.load(), "cpu")
    except isobit.Error:  # This processor lacks it.
        return
    report(folder, target, models)


def as_shard(rank, ranks, folder, models):
    dist.init_process_group("gloo", f"file://{folder}/meet{ranks}", rank=rank, world_size=ranks)
    report(folder, f"{rank} of {ranks}", models, group=dist.group.WORLD)
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    shared = sys.argv[1], {name: tiny_models.plain(name) for name in tiny_models.CONFIGS}
    # Forking saves each process its imports, and nothing has started a thread or a context yet.
    start = torch.multiprocessing.start_processes
    for name in ("portable", "avx2", "avx512", "neon"):
        start(on_target, (name, *shared), 1, start_method="fork")
    for count in (2, 4):
        start(as_shard, (count, *shared), count, start_method="fork")
