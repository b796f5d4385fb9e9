#!/usr/bin/env python3
"""Times vLLM with the plug-in beside its default and batch-invariant modes, and checks the bits.

The model has Llama-3-8B's shapes and random weights. Needs a GPU with 48 GB, 16 GB in the
temporary folder, vLLM, and the installed package. Each mode runs in a process of its own.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
import transformers

import isobit

SIZES = dict(num_attention_heads=32, num_key_value_heads=8, max_position_embeddings=8192)
LARGE = dict(vocab_size=128256, hidden_size=4096, intermediate_size=14336, num_hidden_layers=32)
TINY = dict(vocab_size=256, hidden_size=256, intermediate_size=512, num_hidden_layers=1)
MODES = {
    "isobit": {"ISOBIT_VLLM": "1", "VLLM_BATCH_INVARIANT": "0"},
    "default": {"ISOBIT_VLLM": "0", "VLLM_BATCH_INVARIANT": "0"},
    "batch-invariant": {"ISOBIT_VLLM": "0", "VLLM_BATCH_INVARIANT": "1"},
}
LOCAL = {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1"}
LOCAL |= {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
# Requests, the tokens of each prompt, and the new tokens of each.
LOADS = [(1, 128, 256), (16, 128, 256), (128, 128, 256), (64, 1024, 128), (8, 4096, 1)]
TINY_LOADS = [(1, 16, 4), (4, 32, 4)]
SAMPLING: dict[str, Any] = {"temperature": 0.8, "top_p": 0.95}
CHECKED, CHECKED_TOKENS, REPEATS = 4, 8, 3


def prompts_of(lengths: list[int]) -> list[list[int]]:
    draw = random.Random(0)
    return [draw.choices(range(256), k=length) for length in lengths]


def mixed_prompts() -> list[list[int]]:
    """The first few are checked on the CPU."""
    return prompts_of([9, 130, 1, 40, *range(5, 150, 5)])


def complete(engine: Any, prompts: list[list[int]], count: int, **options: Any) -> list[Any]:
    import vllm

    options |= SAMPLING | {"max_tokens": count, "ignore_eos": True}
    settings = [vllm.SamplingParams(seed=seed, **options) for seed in range(len(prompts))]
    done = engine.generate([{"prompt_token_ids": e} for e in prompts], settings, use_tqdm=False)
    return [each.outputs[0] for each in done]


def seconds(engine: Any, requests: int, length: int, count: int) -> float:
    """The first run warms up."""
    prompts, times = prompts_of([length] * requests), []
    for _ in range(REPEATS + 1):
        start = time.perf_counter()
        complete(engine, prompts, count)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def measure(folder: Path, tiny: bool) -> dict[str, Any]:
    import vllm

    sizes = {"max_model_len": 256, "kv_cache_memory_bytes": 1 << 26, "enforce_eager": True}
    engine = vllm.LLM(
        str(folder),
        skip_tokenizer_init=True,
        enable_prefix_caching=False,
        **sizes if tiny else {"max_model_len": 8192},
    )
    runs = [
        [list(e.token_ids), [at[t].logprob for t, at in zip(e.token_ids, e.logprobs, strict=True)]]
        for e in complete(engine, mixed_prompts(), CHECKED_TOKENS, logprobs=0)[:CHECKED]
    ]
    times = [seconds(engine, *load) for load in (TINY_LOADS if tiny else LOADS)]
    return {"runs": runs, "seconds": times}


def save_random_model(folder: Path, tiny: bool) -> None:
    torch.manual_seed(0)
    sizes: dict[str, Any] = SIZES | (TINY if tiny else LARGE) | {"head_dim": 128}
    with torch.device("cpu" if tiny else "cuda"):
        auto: Any = transformers.AutoModelForCausalLM
        model = auto.from_config(transformers.LlamaConfig(**sizes), dtype=torch.bfloat16)
    model.save_pretrained(folder)
    del model
    torch.cuda.empty_cache()


def run_mode(mode: str, folder: Path, tiny: bool) -> dict[str, Any] | None:
    """A mode that fails leaves the others to be measured."""
    result = folder / f"{mode}.result"
    command = [sys.executable, __file__, "--result", str(result), *["--tiny"] * tiny]
    done = subprocess.run(command, env=os.environ | LOCAL | MODES[mode], stdout=sys.stderr)
    return None if done.returncode else dict(json.loads(result.read_text()))


def print_table(found: dict[str, dict[str, Any] | None], tiny: bool) -> None:
    print("CPU" if tiny else torch.cuda.get_device_name(), "in tokens/s, with the prompts' tokens")
    print(f"\n| Requests, prompt, new | {' | '.join(found)} |\n|---|{'---|' * len(found)}")
    for row, (requests, length, count) in enumerate(TINY_LOADS if tiny else LOADS):
        tokens = requests * (length + count)
        cells = [f"{tokens / e['seconds'][row]:.0f}" if e else "failed" for e in found.values()]
        print(f"| {requests}, {length}, {count} | {' | '.join(cells)} |", flush=True)


def is_as_on_cpu(folder: Path, served: list[Any]) -> bool:
    model, prompts = isobit.from_pretrained(folder, "cpu"), mixed_prompts()[:CHECKED]
    runs = isobit.generate(model, prompts, CHECKED_TOKENS, eos_token_id=[], **SAMPLING)
    is_equal = served == [[run.tokens, run.logprobs.tolist()] for run in runs]
    print("The plug-in's answers", "are the CPU's" if is_equal else "DIFFER from the CPU's")
    return is_equal


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="try the script out, on the CPU")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--result", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.result:
        args.result.write_text(json.dumps(measure(args.result.parent, args.tiny)))
        return
    with tempfile.TemporaryDirectory() as name:
        save_random_model(folder := Path(name), args.tiny)
        found = {mode: run_mode(mode, folder, args.tiny) for mode in args.modes}
        print_table(found, args.tiny)
        ours = found.get("isobit")
        if (ours and not is_as_on_cpu(folder, ours["runs"])) or not all(found.values()):
            raise SystemExit(1)


if __name__ == "__main__":
    main()
