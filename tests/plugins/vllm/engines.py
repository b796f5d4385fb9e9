"""Requests that go both to a vLLM engine and to isobit.generate, and their answers.

As a program, it writes an engine's answers to `smol_requests` into the file that it is given.
"""

import contextlib
import dataclasses
import functools
import json
import random
import sys
from pathlib import Path

import vllm

import isobit

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GUESSING = dict(method="ngram", num_speculative_tokens=3, prompt_lookup_min=1, prompt_lookup_max=3)
WHOLE_PROMPTS = dict(
    enable_chunked_prefill=False, enable_prefix_caching=False, max_num_batched_tokens=2048
)
_OPTIONS = [
    dict(temperature=0.8, top_p=0.95),
    dict(temperature=0.0),
    dict(temperature=1.0),
    dict(temperature=1.3, top_k=20, top_p=0.9),
    dict(temperature=0.7, min_p=0.1),
]


@dataclasses.dataclass
class Request:
    prompt: list[int]
    max_tokens: int
    seed: int
    temperature: float
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0

    def options(self):
        given = {name: value for name, value in vars(self).items() if name != "prompt"}
        return given | dict(logprobs=0, ignore_eos=True)


def requests(count=33, longest=150, most_new=12, vocabulary=200):
    """The first is the longest, and every third starts as it does."""
    draw = random.Random(count)
    first = draw.choices(range(2, vocabulary), k=longest)
    made = [Request(first, most_new, -5, **_OPTIONS[0])]
    for index in range(1, count):
        prompt = first[: draw.randrange(longest)] if index % 3 == 0 else []
        prompt += draw.choices(range(2, vocabulary), k=draw.randint(1, longest // 8))
        options = _OPTIONS[index % len(_OPTIONS)]
        made.append(Request(prompt, draw.randint(1, most_new), draw.getrandbits(63), **options))
    return made


def answer(tokens, logprobs):
    """In a form whose equality is that of the bits."""
    return list(tokens), [each.hex() for each in logprobs]


def expected(model, given):
    names = dict(seeds="seed", max_new_tokens="max_tokens")
    names |= {name: name for name in ("temperature", "top_k", "top_p", "min_p")}
    options = {ours: [getattr(each, theirs) for each in given] for ours, theirs in names.items()}
    prompts = [each.prompt for each in given]
    runs = isobit.generate(model, prompts, **options, eos_token_id=[], progress=False)
    assert all(run.logprobs.isfinite().all() for run in runs)
    return [answer(run.tokens, run.logprobs.tolist()) for run in runs]


def smol_requests():
    return requests(longest=64, most_new=6, vocabulary=49152)


@functools.cache
def smol_answers():
    return expected(isobit.from_pretrained(SMOL, "cpu"), smol_requests())


def outputs(engine, given, **changes):
    options = [vllm.SamplingParams(**each.options() | changes) for each in given]
    prompts = [dict(prompt_token_ids=each.prompt) for each in given]
    return engine.generate(prompts, options, use_tqdm=False)


def answer_in(output):
    run = output.outputs[0]
    pairs = zip(run.token_ids, run.logprobs, strict=True)
    return answer(run.token_ids, [found[token].logprob for token, found in pairs])


def served(engine, given, **changes):
    return [answer_in(each) for each in outputs(engine, given, **changes)]


def counter(engine, name):
    return sum(each.value for each in engine.get_metrics() if each.name == f"vllm:{name}")


@contextlib.contextmanager
def started(model, **options):
    """Prompts are cut into chunks, and prefixes are shared, unless the options say otherwise."""
    settings = dict(max_model_len=256, max_num_seqs=40, max_num_batched_tokens=48, block_size=16)
    settings |= dict(kv_cache_memory_bytes=1 << 26, skip_tokenizer_init=True)
    settings |= dict(gpu_memory_utilization=0.05)  # The share that must be free at the start.
    engine = vllm.LLM(str(model), disable_log_stats=False, **settings | options)
    try:
        yield engine
    finally:
        engine.llm_engine.engine_core.shutdown()


if __name__ == "__main__":
    from vllm.model_executor.models.llama import LlamaForCausalLM

    # Or vLLM would start a process to look at this class, which is slow.
    vllm.ModelRegistry.register_model("LlamaForCausalLM", LlamaForCausalLM)
    # Its CPU runner fails on a request that has a seed and is cut into chunks.
    with started(SMOL, block_size=32, enforce_eager=True, **WHOLE_PROMPTS) as alone:
        Path(sys.argv[1]).write_text(json.dumps(served(alone, smol_requests())))
