"""Decode steps whose every input is on the device, so that a graph can repeat them."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from isobit.models import operators, paged
from isobit.models.operators import Sampling
from isobit.models.paged import Cache, Paged
from isobit.models.stack import LanguageModel


@dataclasses.dataclass(eq=False)
class Request:
    """One prompt's progress. The cache holds the first `cached` of `tokens`."""

    tokens: list[int]  # The prompt's, and then the new ones.
    most_new: int
    options: dict[str, Any]  # By the fields of Sampling.
    logprobs: list[float] = dataclasses.field(default_factory=list)
    pages: list[int] = dataclasses.field(default_factory=list)
    cached: int = 0
    has_ended: bool = False

    @property
    def left(self) -> int:
        return 0 if self.has_ended else self.most_new - len(self.logprobs)

    @property
    def pages_needed(self) -> int:
        return paged.pages_for(len(self.tokens) + self.left - 1)


def sampling_of(requests: Sequence[Request], rows: int, device: torch.device | str) -> Sampling:
    """Rows past the requests are greedy."""
    columns = {}
    for name, dtype in Sampling.TYPES.items():
        values = [each.options[name] for each in requests] + [0] * (rows - len(requests))
        columns[name] = torch.tensor(values, dtype=dtype, device=device)
    return Sampling(**columns)


class Decoder:
    """Steps for up to `rows` sequences of up to `columns` pages. Spare rows touch nothing."""

    def __init__(self, cache: Cache, rows: int, columns: int) -> None:
        def zeros(*shape: int) -> Tensor:
            return torch.zeros(shape, dtype=torch.int32, device=cache.device)

        # What changes from step to step is in one tensor, so that one copy sets it.
        self.places, self.results = zeros(4 * rows), zeros(2, rows)
        slots, positions, lengths = self.places.split([2 * rows, rows, rows])
        offsets = torch.arange(rows + 1, dtype=torch.int32, device=cache.device)
        slots = slots.view(torch.int64).fill_(-1)
        self.context = Paged(cache, positions, slots, offsets, lengths, zeros(rows, columns))
        self.sampling = sampling_of([], rows, cache.device)
        self.next: list[tuple[Request, int]] = []  # What the device is ready to go on with.
        self.graph: torch.cuda.CUDAGraph | None = None

    def _step(self, model: LanguageModel) -> None:
        logits = paged.feed(model, self.results[0], self.context).logits(model)
        tokens, logprobs = operators.sample(logits, self.context.kv_lengths, self.sampling)
        self.results[0].copy_(tokens)
        self.results[1].copy_(logprobs.view(torch.int32))

    def capture(self, model: LanguageModel, pool: Any) -> None:
        """Before any request, while a step still changes nothing in the cache."""
        with torch.cuda.device(self.places.device):
            self._step(model)
            graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
            with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
                self._step(model)
        self.graph = graph

    def _take(self, requests: Sequence[Request]) -> None:
        table, spare = self.context.page_table, len(self.results[0]) - len(requests)
        last = [each.tokens[-1] for each in requests] + [0] * spare
        self.results[0].copy_(torch.tensor(last, dtype=torch.int32, device="cpu"))
        table.copy_(paged.table_of([each.pages for each in requests], *table.shape))
        given = sampling_of(requests, len(table), "cpu")
        for name in Sampling.TYPES:
            getattr(self.sampling, name).copy_(getattr(given, name))

    def _places(self, requests: Sequence[Request], steps: int) -> Tensor:
        spare, slots, others = len(self.results[0]) - len(requests), [], []
        for step in range(steps):
            positions = [each.cached + step for each in requests]
            pairs = zip(requests, positions, strict=True)
            slots.append([paged.slot_of(e.pages, at) for e, at in pairs] + [-1] * spare)
            others.append(positions + [0] * spare + [at + 1 for at in positions] + [0] * spare)
        wide = torch.tensor(slots, dtype=torch.int64, device="cpu").view(torch.int32)
        return torch.cat([wide, torch.tensor(others, dtype=torch.int32, device="cpu")], 1)

    def run(
        self, model: LanguageModel, requests: Sequence[Request], steps: int
    ) -> tuple[Tensor, Tensor]:
        """Tokens and log-probabilities, [steps, rows] on the host. It waits once, at the end."""
        if self.next != [(each, each.cached) for each in requests]:
            self._take(requests)
        self.next = [(each, each.cached + steps) for each in requests]
        results = self.results.new_empty((steps, *self.results.shape))
        for places, result in zip(
            self._places(requests, steps).to(results.device), results, strict=True
        ):
            self.places.copy_(places)
            if self.graph is None:
                self._step(model)
            else:
                self.graph.replay()
            result.copy_(self.results)
        results = results.cpu()
        return results[:, 0], results[:, 1].view(torch.float32)
