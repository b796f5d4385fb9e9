#!/usr/bin/env python3
"""Measures the time and the peak memory of isobit.from_pretrained, beside the model that it gives.

Needs the isobit package with its command, and torch and transformers from PyPI. It uses the GPU if
there is one. Each checkpoint has Llama-3-8B's shapes with fewer layers, or is one that you name.
"""

import argparse
import concurrent.futures
import multiprocessing
import re
import subprocess
import tempfile
import time
from pathlib import Path

import torch
import transformers

import isobit
from isobit.models import command

IS_GPU = torch.cuda.is_available()


def write_llama(folder: Path, layers: int) -> None:
    sizes = dict(vocab_size=128256, hidden_size=4096, intermediate_size=14336)
    config = transformers.AutoConfig.for_model(
        "llama", **sizes, num_key_value_heads=8, num_hidden_layers=layers
    )
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    values = torch.randn(4096) / 64
    for parameter in model.to_empty(device="cpu").parameters():
        parameter.data.view(-1, 4096).copy_(values)
    model.save_pretrained(folder)


def resident(key: str) -> int:
    found = re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(found[1]) if found else 0


def measure(name: str) -> str:
    """In a new process, and above what its imports take."""
    load = isobit.from_pretrained
    torch.zeros(1, device="cuda" if IS_GPU else "cpu")
    before, start = resident("VmRSS"), time.perf_counter()
    model = load(name)
    seconds = time.perf_counter() - start
    size = sum(each.nbytes for each in [*model.parameters(), *model.buffers()])
    host = resident("VmHWM") - before
    peak = torch.cuda.max_memory_allocated() if IS_GPU else host
    cells = f"{size / 1e6:.0f} | {peak / 1e6:.0f} | {peak / size:.2f} | {seconds:.1f}"
    return cells + (f" | {host / 1e6:.0f}" if IS_GPU else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="folders, or names on the Hugging Face hub")
    parser.add_argument("--layers", type=int, default=8)
    options = parser.parse_args()
    print("| Checkpoint | Model, MB | Peak, MB | Ratio | s |" + " Host, MB |" * IS_GPU)
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        concurrent.futures.ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        models = {name: name for name in options.models}
        if not models:
            plain, small = Path(folder, "bf16"), Path(folder, "nf4")
            write_llama(plain, options.layers)
            arguments = ["quantize", plain, "-o", small, "--type", "nf4", "--backend", "cpu"]
            subprocess.run([command.find(), *map(str, arguments)], check=True, capture_output=True)
            models = {f"{options.layers} layers, {each.name}": str(each) for each in (plain, small)}
        for title, name in models.items():
            print(f"| {title} | {pool.submit(measure, name).result()} |", flush=True)


if __name__ == "__main__":
    main()
