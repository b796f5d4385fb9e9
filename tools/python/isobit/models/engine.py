"""Schedules prompts and decode steps over a paged cache. No choice made here changes a bit."""

import collections
import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from isobit.library import Error, InvalidArgument
from isobit.models import operators, paged
from isobit.models.classes import is_watched
from isobit.models.decoding import Decoder, Request, sampling_of
from isobit.models.packed import Packed
from isobit.models.paged import Cache, Chunk
from isobit.models.stack import LanguageModel

_GRAPH_STEPS = 16  # Between two looks at the tokens. Up to as many may follow an end token.
_SHARE_OF_FREE_MEMORY = 0.6
_ADAPTER_STATE = ("_active_adapter", "_disable_adapters", "merged_adapters", "scaling")

_kept: "weakref.WeakKeyDictionary[LanguageModel, Engine]" = weakref.WeakKeyDictionary()


def _power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _is_sharded(model: LanguageModel) -> bool:
    return any(isinstance(each, Packed) and each.is_sharded for each in model.modules())


def _baked_in(model: LanguageModel) -> list[object] | None:
    """What a graph would hold fixed, or None if Python has to run in every step."""
    found: list[object] = []
    for module in model.modules():
        is_outer = module is model or module is model.stack
        is_shared = type(module) is Packed and module.is_sharded
        if is_shared or is_watched(module) and not is_outer:
            return None
        tensors = itertools.chain(module._parameters.values(), module._buffers.values())
        found += [(each.data_ptr(), each.dtype) for each in tensors if each is not None]
        found.append(type(module))
        if _ADAPTER_STATE[0] in vars(module):
            found.append(repr([vars(module).get(name) for name in _ADAPTER_STATE]))
    return found


def _most_pages(model: LanguageModel) -> int | None:
    """Processes that share a model must agree, so there only `cache_tokens` sets a limit."""
    if model.device.type != "cuda" or _is_sharded(model):
        return None
    spare = torch.cuda.memory_reserved(model.device) - torch.cuda.memory_allocated(model.device)
    free = torch.cuda.mem_get_info(model.device)[0] + spare
    return int(_SHARE_OF_FREE_MEMORY * free) // Cache.page_bytes(model)


def release(model: LanguageModel) -> None:
    _kept.pop(model, None)


class Engine:
    """A cache and its decoders. One with graphs is kept for the model's next call."""

    def __init__(self, model: LanguageModel, pages: int, baked_in: list[object] | None) -> None:
        self.cache, self.baked_in, self.is_at_limit = Cache(model, pages), baked_in, False
        self.pool: Any = baked_in and torch.cuda.graph_pool_handle()
        self.decoders: dict[tuple[int, int], Decoder] = {}

    @staticmethod
    def take(model: LanguageModel, needs: list[int], limit: int | None, graphs: bool) -> "Engine":
        """`needs` has the pages of each sequence that could run at once, the most first."""
        if limit is not None and limit < needs[0]:
            raise InvalidArgument(f"cache_tokens must be at least {needs[0] * paged.PAGE_TOKENS}")
        baked_in = _baked_in(model) if graphs and model.device.type == "cuda" else None
        wanted = min(sum(needs), limit or sum(needs))
        old = _kept.pop(model, None) if baked_in else None
        if old is not None and old.baked_in == baked_in:
            pages = old.cache.pages
            if pages <= (limit or pages) and pages >= (needs[0] if old.is_at_limit else wanted):
                return old
        del old
        most = limit or _most_pages(model)
        pages = _power_of_two(wanted) if baked_in else wanted  # Growing costs the graphs.
        engine = Engine(model, pages if most is None else max(min(pages, most), needs[0]), baked_in)
        engine.is_at_limit = limit is None and engine.cache.pages < pages
        return engine

    def keep(self, model: LanguageModel) -> None:
        if self.baked_in:
            _kept[model] = self

    def _decoder(self, model: LanguageModel, requests: Sequence[Request]) -> Decoder:
        rows, columns = len(requests), max(len(each.pages) for each in requests)
        if self.baked_in:
            rows, columns = min(_power_of_two(rows), -(-rows // 16) * 16), _power_of_two(columns)
        if (rows, columns) not in self.decoders:
            decoder = Decoder(self.cache, rows, columns)
            if self.baked_in:
                decoder.capture(model, self.pool)
            self.decoders[rows, columns] = decoder
        return self.decoders[rows, columns]

    def _read_prompts(
        self, model: LanguageModel, requests: Sequence[Request], budget: int
    ) -> tuple[list[Request], Tensor, Tensor]:
        """One chunk. It gives the requests whose prompts it ends, and their first tokens."""
        chunks, ended, rows, used = [], [], [], 0
        for request in requests:
            if not (part := request.tokens[request.cached : request.cached + budget - used]):
                break
            chunks.append(Chunk(part, request.cached, request.pages))
            request.cached += len(part)
            used += len(part)
            if request.cached == len(request.tokens):
                ended.append(request)
                rows.append(used - 1)
        stream, device = paged.feed_chunks(model, self.cache, chunks), self.cache.device
        if not ended:
            return [], torch.empty(1, 0), torch.empty(1, 0)
        logits = stream.logits(model, torch.tensor(rows, device=device))
        places = torch.tensor([each.cached for each in ended], dtype=torch.int32, device=device)
        tokens, logprobs = operators.sample(logits, places, sampling_of(ended, len(ended), device))
        return ended, tokens[None].cpu(), logprobs[None].cpu()

    def run(
        self,
        model: LanguageModel,
        requests: Sequence[Request],
        ends: set[int],
        sizes: tuple[int, int],
        report: Callable[[int, int], None],
    ) -> None:
        """`sizes` are the most sequences in a step and the most tokens in a chunk.

        `report` is told how many tokens a step has made, and how many end tokens have saved.
        """
        waiting, running = collections.deque(requests), list[Request]()
        free = list(reversed(range(self.cache.pages)))
        while waiting or running:
            while waiting and len(running) < sizes[0] and waiting[0].pages_needed <= len(free):
                running.append(waiting.popleft())
                running[-1].pages = [free.pop() for _ in range(running[-1].pages_needed)]
            if reading := [each for each in running if not each.logprobs]:
                moved, tokens, logprobs = self._read_prompts(model, reading, sizes[1])
            else:
                steps = min(_GRAPH_STEPS if self.baked_in else 1, *(e.left for e in running))
                moved = running
                tokens, logprobs = self._decoder(model, running).run(model, running, steps)
            made = sum(len(each.logprobs) for each in moved)
            for request, *new in zip(moved, tokens.T.tolist(), logprobs.T.tolist(), strict=False):
                _extend(request, new[0], new[1], ends)
            free += [page for each in running if not each.left for page in each.pages]
            running = [each for each in running if each.left]
            made = sum(len(each.logprobs) for each in moved) - made
            report(made, sum(e.most_new - len(e.logprobs) for e in moved if e.has_ended))


def _extend(request: Request, tokens: list[int], logprobs: list[float], ends: set[int]) -> None:
    for token, logprob in zip(tokens, logprobs, strict=True):
        if token < 0:
            raise Error(f"the logits after {len(request.tokens)} tokens hold a NaN or an infinity")
        request.cached = len(request.tokens)
        request.tokens.append(token)
        request.logprobs.append(logprob)
        if token in ends:
            request.has_ended = True
            return
