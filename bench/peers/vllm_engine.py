#!/usr/bin/env python3
"""Times vLLM with the plug-in beside its default and batch-invariant modes, and checks the bits.

The model has Llama-3-8B's shapes and random weights. Needs a GPU with 80 GB, 16 GB in the
temporary folder, vLLM, and the installed package. Each mode has a process of its own. All three
hold their models at once, and are timed in turns.
"""

import argparse
import concurrent.futures
import contextlib
import json
import multiprocessing
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file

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
# The cache holds the largest load, and three such engines fit on the GPU.
ENGINE: dict[str, Any] = dict(max_model_len=8192, max_num_batched_tokens=8192, max_num_seqs=256)
ENGINE |= dict(kv_cache_memory_bytes=5 << 30, gpu_memory_utilization=0.2)
TINY_ENGINE = ENGINE | dict(max_model_len=256, kv_cache_memory_bytes=1 << 26, enforce_eager=True)
# Requests, the tokens of each prompt, and the new tokens of each.
Load = tuple[int, int, int]
LOADS = [(1, 128, 128), (16, 128, 128), (128, 128, 128), (32, 1024, 128), (8, 4096, 1)]
TINY_LOADS = [(1, 16, 4), (4, 32, 4)]
SAMPLING: dict[str, Any] = {"temperature": 0.8, "top_p": 0.95}
CHECKED, CHECKED_TOKENS, TURNS = 4, 8, 3


def prompts_of(lengths: list[int]) -> list[list[int]]:
    draw = random.Random(0)
    return [draw.choices(range(256), k=length) for length in lengths]


def mixed_prompts() -> list[list[int]]:
    """The first few are checked on the CPU."""
    return prompts_of([9, 130, 1, 40, *range(5, 150, 5)])


def complete(llm: Any, prompts: list[list[int]], first_seed: int = 0, **options: Any) -> list[Any]:
    import vllm

    seeds = range(first_seed, first_seed + len(prompts))
    settings = [vllm.SamplingParams(seed=seed, ignore_eos=True, **options) for seed in seeds]
    done = llm.generate([{"prompt_token_ids": e} for e in prompts], settings, use_tqdm=False)
    return [each.outputs[0] for each in done]


def answers(llm: Any) -> list[list[Any]]:
    """The checked requests' tokens and log-probabilities: each alone, and among the others."""
    prompts, options = mixed_prompts(), SAMPLING | dict(max_tokens=CHECKED_TOKENS, logprobs=0)
    alone = [complete(llm, [prompts[at]], at, **options)[0] for at in range(CHECKED)]

    def answer(run: Any) -> list[Any]:
        pairs = zip(run.token_ids, run.logprobs, strict=True)
        return [list(run.token_ids), [found[token].logprob for token, found in pairs]]

    return [list(map(answer, e)) for e in (alone, complete(llm, prompts, **options)[:CHECKED])]


def seconds(llm: Any, requests: int, length: int, count: int) -> float:
    """Without top-p, whose cost on a random model's flat logits would say little."""
    prompts = prompts_of([length] * requests)
    start = time.perf_counter()
    complete(llm, prompts, max_tokens=count, temperature=1.0)
    return time.perf_counter() - start


def serve(variables: dict[str, str], options: dict[str, Any], pipe: Any) -> None:
    os.environ.update(LOCAL | variables)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    from vllm import LLM

    llm = LLM(pipe.recv(), skip_tokenizer_init=True, enable_prefix_caching=False, **options)
    try:
        while task := pipe.recv():
            pipe.send(task[0](llm, *task[1:]))
    finally:
        llm.llm_engine.engine_core.shutdown()


class Engine:
    """Waits to be told the model's folder. One that fails leaves the others to be measured."""

    def __init__(self, variables: dict[str, str], options: dict[str, Any]) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        context.Process(target=serve, args=(variables, options, theirs)).start()
        theirs.close()

    def tell(self, message: object) -> None:
        with contextlib.suppress(OSError):
            self.pipe.send(message)

    def ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self.tell((function, *arguments))
        with contextlib.suppress(EOFError, OSError):
            return self.pipe.recv()
        return None


def save_random_model(folder: Path, sizes: dict[str, Any], device: str) -> None:
    """A file for each tensor, so that several threads can write."""
    sizes = SIZES | sizes | dict(head_dim=128, architectures=["LlamaForCausalLM"], dtype="bfloat16")
    (config := transformers.LlamaConfig(**sizes)).save_pretrained(folder)
    with torch.device("meta"):
        model: Any = transformers.LlamaForCausalLM
        shapes = {name: each.shape for name, each in model(config).state_dict().items()}
    files = {name: f"{name}.safetensors" for name in shapes}

    def save(seed: int, name: str) -> None:
        weight = torch.ones(shapes[name], dtype=torch.bfloat16, device=device)
        if weight.dim() > 1:
            weight.normal_(std=0.02, generator=torch.Generator(device).manual_seed(seed))
        save_file({name: weight.cpu()}, folder / files[name])

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(save, range(len(files)), files))
    index = {"metadata": {}, "weight_map": files}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    torch.cuda.empty_cache()


def answers_on_cpu(folder: Path) -> list[Any]:
    model, prompts = isobit.from_pretrained(folder, "cpu"), mixed_prompts()[:CHECKED]
    runs = isobit.generate(model, prompts, CHECKED_TOKENS, eos_token_id=[], **SAMPLING)
    return [[run.tokens, run.logprobs.tolist()] for run in runs]


def check_bits(engines: dict[str, Engine], on_cpu: list[Any]) -> bool:
    """Whether every engine answers, and the plug-in as the CPU does."""
    is_sound = True
    for mode, engine in engines.items():
        if (found := engine.ask(answers)) is None:
            is_sound = False
            continue
        alone, among = found
        steady, right = (sum(map(list.__eq__, among, other)) for other in (alone, on_cpu))
        print(f"{mode}: of {CHECKED} answers, {steady} are the same alone, and {right} on the CPU")
        is_sound &= mode != "isobit" or alone == among == on_cpu
    return is_sound


def time_load(engines: dict[str, Engine], load: Load, turns: int) -> bool:
    """Prints a row: the median, and half the range. Returns whether every engine ran."""
    requests, length, count = load
    for engine in engines.values():
        engine.ask(seconds, requests, length, min(count, 8))
    times = [[each.ask(seconds, *load) for each in engines.values()] for _ in range(turns)]

    def cell(*own: float) -> str:
        rates = [requests * (length + count) / each for each in own if each]
        if len(rates) < turns:
            return "failed"
        return f"{statistics.median(rates):.0f} ± {(max(rates) - min(rates)) / 2:.0f}"

    print(f"| {requests}, {length}, {count} | {' | '.join(map(cell, *times))} |", flush=True)
    return all(map(all, times))


def compare(engines: dict[str, Engine], folder: Path, tiny: bool, turns: int) -> bool:
    save_random_model(folder, TINY if tiny else LARGE, "cpu" if tiny else "cuda")
    for engine in engines.values():
        engine.tell(str(folder))
    # These wait until every engine has started, so that nothing else runs during a timing.
    is_sound = check_bits(engines, answers_on_cpu(folder))
    print("Tokens/s, with the prompts' tokens:", "tiny" if tiny else torch.cuda.get_device_name())
    print(f"\n| Requests, prompt, new | {' | '.join(engines)} |\n|---|{'---|' * len(engines)}")
    have_run = [time_load(engines, load, turns) for load in (TINY_LOADS if tiny else LOADS)]
    return is_sound and all(have_run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="try the script out, on any device")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    args = parser.parse_args()
    engines = {e: Engine(MODES[e], TINY_ENGINE if args.tiny else ENGINE) for e in args.modes}
    try:
        with tempfile.TemporaryDirectory() as name:
            is_sound = compare(engines, Path(name), args.tiny, TURNS)
    finally:
        for engine in engines.values():
            engine.tell(None)
    raise SystemExit(not is_sound)


if __name__ == "__main__":
    main()
