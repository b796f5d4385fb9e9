"""loading_processes.py FOLDER: two processes share FOLDER/nf4, and each saves its logits."""

import os
import sys

import pytest
import tiny_models
import torch
import torch.distributed as dist

import isobit


def as_shard(rank, folder, load):
    dist.init_process_group("gloo", f"file://{folder}/meet", rank=rank, world_size=2)
    models = [
        load(f"{folder}/{name}", "cpu", group=dist.group.WORLD) for name in ("nf4", "earlier")
    ]
    isobit.load_weights(models[1], f"{folder}/nf4")
    ids = tiny_models.tokens(20)
    torch.save([tiny_models.logits(each, ids) for each in models], f"{folder}/{rank}.pt")
    with pytest.raises(isobit.Error, match="sharded model has no gradients"):
        models[0](torch.tensor([ids])).logits.sum().backward()
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    sys.modules["bitsandbytes"] = None
    torch.set_num_threads(1)
    shared = sys.argv[1], isobit.from_pretrained
    torch.multiprocessing.start_processes(as_shard, shared, 2, start_method="fork")
