#!/usr/bin/env python3
"""Measures converted real models on the CPU: their distance from the f32 model, and their speed.

Needs torch and transformers from PyPI, and downloads the models.
"""

import functools
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers

import harness
import isobit

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]
TEXT = Path(__file__).with_name("real_model.txt")
PROMPT, SHORT_PROMPT, STEPS, TURNS = 512, 32, 32, 5


def load(name: str, dtype: torch.dtype) -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype)


def print_distances(name: str, ids: torch.Tensor) -> None:
    def logprobs(model: Any) -> torch.Tensor:
        result: torch.Tensor = model(ids).logits[0].double().log_softmax(-1)
        return result

    exact = logprobs(load(name, torch.float32))

    def distance(model: Any) -> str:
        return f"{float((exact.exp() * (exact - logprobs(model))).sum(-1).mean()):.1e}"

    cells = [distance(load(name, torch.bfloat16))]
    for dtype, precision in [
        (torch.bfloat16, "standard"),
        (torch.float32, "standard"),
        (torch.float32, "high"),
    ]:
        cells.append(distance(isobit.convert(load(name, dtype), precision=precision)))
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def medians(works: list[Callable[[], object]]) -> list[float]:
    """They take turns, so that a busy machine slows all alike."""

    def seconds(work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    turns = [[seconds(each) for each in works] for _ in range(TURNS + 1)]
    return [statistics.median(each) for each in zip(*turns[1:], strict=True)]


def print_speeds(name: str, ids: torch.Tensor) -> None:
    plain, converted = load(name, torch.float32), isobit.convert(load(name, torch.bfloat16))

    def theirs(model: Any, length: int, count: int) -> object:
        limits = dict(max_new_tokens=count, min_new_tokens=count)
        return model.generate(ids[:, :length], do_sample=False, **limits)

    def ours(length: int, count: int) -> object:
        return isobit.generate(converted, ids[:, :length], count, eos_token_id=[], progress=False)

    ways: dict[str, Callable[[int, int], object]] = {
        "transformers in f32": functools.partial(theirs, plain),
        "Converted, `model.generate`": functools.partial(theirs, converted),
        "Converted, `isobit.generate`": ours,
    }
    sizes = [(PROMPT, 1), (SHORT_PROMPT, 1), (SHORT_PROMPT, STEPS + 1)]
    times = iter(
        medians([functools.partial(way, *each) for way in ways.values() for each in sizes])
    )
    print(f"\n| Tokens/s, {torch.get_num_threads()} threads | A prompt of {PROMPT} | Decoding |")
    print("|---|---|---|")
    for title in ways:
        prompt, start, whole = (next(times) for _ in sizes)
        print(f"| {title} | {PROMPT / prompt:.0f} | {STEPS / (whole - start):.1f} |")


def main() -> None:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("--only", choices=["distance", "speed"])
    only = parser.parse_args().only
    torch.set_grad_enabled(False)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizers: dict[str, Any] = {e: transformers.AutoTokenizer.from_pretrained(e) for e in MODELS}
    texts = {
        n: each(TEXT.read_text(), return_tensors="pt").input_ids for n, each in tokenizers.items()
    }
    if only != "speed":
        print("| Mean KL | transformers in bf16 | Converted from bf16 | From f32 | And `high` |")
        print("|---" * 5 + "|")
        for name, ids in texts.items():
            print_distances(name, ids)
    if only != "distance":
        print_speeds(MODELS[0], texts[MODELS[0]])


if __name__ == "__main__":
    main()
