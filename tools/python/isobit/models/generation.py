"""isobit.generate and isobit.score. docs/models.md has examples."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from isobit.models import arguments, engine, operators, paged, training
from isobit.models.arguments import Prompt, Tokens
from isobit.models.decoding import Request
from isobit.models.stack import LanguageModel, language_model

_MOST_LOGITS = 1 << 27  # That `score` holds at once.


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    """What `generate` made of one prompt.

    Attributes:
        prompt: Its token ids.
        tokens: The new ones, with the end token if one came.
        logprobs: Theirs, as float32 on the CPU, before temperature or any cut.
        text: The new tokens without special ones, if a tokenizer was given or needed.
    """

    prompt: list[int]
    tokens: list[int]
    logprobs: Tensor
    text: str | None


def _end_tokens(model: Any, given: int | Iterable[int] | None) -> set[int]:
    if given is None:
        given = getattr(model.generation_config, "eos_token_id", None)
    ids = [] if given is None else given if isinstance(given, Iterable) else [given]
    return {arguments.whole("eos_token_id", each, 0) for each in ids}


def _complete(
    model: LanguageModel, requests: list[Request], ends: set[int], settings: dict[str, Any]
) -> None:
    sizes, limit = (settings["batch_size"], settings["chunk_tokens"]), settings["cache_tokens"]
    needs = sorted((each.pages_needed for each in requests), reverse=True)[: sizes[0]]
    limit = limit and limit // paged.PAGE_TOKENS
    total = sum(each.left for each in requests)
    with tqdm(
        desc="Generating", total=total, unit="token", disable=not settings["progress"]
    ) as bar:

        def report(made: int, saved: int) -> None:
            bar.total -= saved
            bar.update(made)

        runner = engine.Engine.take(model, needs, limit, settings["graphs"])
        runner.run(model, requests, ends, sizes, report)
        runner.keep(model)


@torch.inference_mode(False)  # type: ignore[untyped-decorator, unused-ignore]
@torch.no_grad()  # type: ignore[untyped-decorator, unused-ignore]
def generate(
    model: nn.Module,
    prompts: Iterable[Prompt],
    max_new_tokens: int | Sequence[int] = 64,
    *,
    seeds: int | Sequence[int] | None = None,
    temperature: float | Sequence[float] | None = None,
    top_k: int | Sequence[int] = 0,
    top_p: float | Sequence[float] = 1.0,
    min_p: float | Sequence[float] = 0.0,
    eos_token_id: int | Iterable[int] | None = None,
    tokenizer: Any = None,
    batch_size: int = 64,
    chunk_tokens: int = 4096,
    cache_tokens: int | None = None,
    graphs: bool = True,
    progress: bool = True,
) -> list[Run]:
    """Continues each prompt. A run depends on its prompt, seed and options, and on nothing else.

    The arguments from `max_new_tokens` to `min_p` take one value, or one for each prompt. Those
    from `batch_size` on change no bit.

    Args:
        prompts: Lists of token ids, or strings.
        seeds: The default is each prompt's index.
        temperature: 0 takes the likeliest token. The default is 1 with seeds, and 0 without.
        top_k, top_p, min_p: As for `isobit.sample`.
        eos_token_id: The tokens that end a run. The default is the model's, and [] is none.
        tokenizer: For strings. The default is the one that lies with the model.
        batch_size: The most sequences in a step.
        chunk_tokens: The most tokens of prompts in a step.
        cache_tokens: The most tokens in the cache. The default fits the GPU's free memory.
        graphs: Whether a GPU's decode steps are graphs. They and their cache are then kept for the
            next call, until `isobit.release_cache`.
    """
    inner = language_model(model)
    training.repack(inner)
    reader = Tokens(inner, tokenizer)
    read = [reader.of(f"prompts[{i}]", each) for i, each in enumerate(arguments.listed(prompts))]
    if temperature is None:
        temperature = 0.0 if seeds is None else 1.0
    given = dict(temperature=temperature, top_k=top_k, top_p=top_p, min_p=min_p)
    given.update(seeds=range(len(read)) if seeds is None else seeds, max_new_tokens=max_new_tokens)
    requests = [
        Request(list(prompt), options.pop("max_new_tokens"), options)
        for prompt, options in zip(read, arguments.for_each(given, len(read)), strict=True)
    ]
    for request in requests:
        inner.stack.require_length(len(request.tokens) + request.most_new - 1)
    settings = dict(
        batch_size=arguments.whole("batch_size", batch_size, 1),
        chunk_tokens=arguments.whole("chunk_tokens", chunk_tokens, 1),
        cache_tokens=None
        if cache_tokens is None
        else arguments.whole("cache_tokens", cache_tokens, 1),
        graphs=graphs,
        progress=progress,
    )
    ends = _end_tokens(inner, eos_token_id)
    if wanted := [each for each in requests if each.left]:
        _complete(inner, wanted, ends, settings)
    runs = []
    for prompt, request in zip(read, requests, strict=True):
        tokens = request.tokens[len(prompt) :]
        logprobs = torch.tensor(request.logprobs, dtype=torch.float32, device="cpu")
        runs.append(Run(prompt, tokens, logprobs, reader.text(tokens)))
    return runs


@torch.no_grad()  # type: ignore[untyped-decorator, unused-ignore]
def score(
    model: nn.Module, tokens: Prompt, *, tokenizer: Any = None, chunk_tokens: int = 4096
) -> Tensor:
    """The log-probability of every token after the first, as float32 on the CPU.

    They have the bits that `generate` gives, whatever `chunk_tokens` is. `tokens` is a list of ids
    or a string.
    """
    inner = language_model(model)
    training.repack(inner)
    ids = Tokens(inner, tokenizer).of("tokens", tokens)
    step, count = arguments.whole("chunk_tokens", chunk_tokens, 1), len(ids) - 1
    inner.stack.require_length(count)
    cache = paged.Cache(inner, paged.pages_for(len(ids)))
    targets = torch.tensor(ids[1:], dtype=torch.int32, device=cache.device)
    result = torch.empty(count, dtype=torch.float32, device=cache.device)
    rows = max(_MOST_LOGITS // inner.config.vocab_size, 1)
    for first in range(0, count, step):
        chunk = paged.Chunk(ids[first : min(first + step, count)], first, range(cache.pages))
        stream = paged.feed_chunks(inner, cache, [chunk])
        for start in range(0, len(chunk.tokens), rows):
            logits = stream.logits(inner, slice(start, start + rows))
            part = slice(first + start, first + start + len(logits))
            result[part] = operators.token_logprobs(logits, targets[part])
    return result.cpu()


def release_cache(model: nn.Module) -> None:
    """Frees the cache and the graphs that `generate` has kept for this model."""
    engine.release(language_model(model))
