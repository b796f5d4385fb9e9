"""Attention over isobit's own cache, for packed sequences."""

import dataclasses
import itertools
from collections.abc import Sequence

import torch
from torch import Tensor

import isobit
from isobit.models import operators
from isobit.models.blocks import Attention
from isobit.models.classes import is_plain
from isobit.models.leaves import Norm
from isobit.models.linear import rounding_for
from isobit.models.stack import LanguageModel

PAGE_TOKENS = 128


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE_TOKENS)


class Cache:
    """Each layer has the same pages. Those that a window has passed are not reused."""

    def __init__(self, model: LanguageModel, pages: int) -> None:
        self.pages, self.device = pages, model.device
        self.layers = {
            each.layer_idx: isobit.attention_cache(
                pages, PAGE_TOKENS, each.kv_heads, each.head_dim, device=self.device
            )
            for each in model.stack.attentions()
        }

    @staticmethod
    def page_bytes(model: LanguageModel) -> int:
        return sum(each.nbytes for layer in Cache(model, 1).layers.values() for each in layer)


@dataclasses.dataclass(frozen=True)
class Chunk:
    """Some neighbouring tokens of a sequence, from position `first` on."""

    tokens: Sequence[int]
    first: int
    pages: Sequence[int]


def slot_of(pages: Sequence[int], position: int) -> int:
    return pages[position // PAGE_TOKENS] * PAGE_TOKENS + position % PAGE_TOKENS


def table_of(pages: Sequence[Sequence[int]], rows: int, columns: int) -> Tensor:
    table = [[*each, *[0] * columns][:columns] for each in [*pages, *[[]] * (rows - len(pages))]]
    return torch.tensor(table, dtype=torch.int32, device="cpu")


@dataclasses.dataclass
class Paged:
    """A `blocks.Context` for activations of [tokens, width]. `slots` is int64, the rest int32."""

    cache: Cache
    positions: Tensor
    slots: Tensor
    q_offsets: Tensor
    kv_lengths: Tensor
    page_table: Tensor
    router_logits: list[Tensor] | None = dataclasses.field(default=None, kw_only=True)

    @staticmethod
    def of(cache: Cache, chunks: Sequence[Chunk]) -> "Paged":
        counts = [len(each.tokens) for each in chunks]
        lengths = [each.first + len(each.tokens) for each in chunks]
        table = table_of([each.pages for each in chunks], len(chunks), pages_for(max(lengths)))
        spans = zip(chunks, lengths, strict=True)
        positions = [torch.arange(each.first, stop, device="cpu") for each, stop in spans]
        pages = torch.cat([table[i, at // PAGE_TOKENS] for i, at in enumerate(positions)])
        flat = torch.cat(positions)
        slots = pages.long() * PAGE_TOKENS + flat % PAGE_TOKENS
        offsets, ends = (
            torch.tensor(each, dtype=torch.int32, device="cpu")
            for each in ([0, *itertools.accumulate(counts)], lengths)
        )
        places = flat.int(), slots, offsets, ends, table
        return Paged(cache, *(each.to(cache.device) for each in places))

    def attend(self, layer: Attention, qkv: Tensor) -> Tensor:
        cache, norms = self.cache.layers[layer.layer_idx], layer.head_norms()
        plain = [each for each in norms if is_plain(each, Norm) and not each.rule.is_centred]
        forms = {(each.rule, each.weight.dtype) for each in plain}
        if layer.rotation is None or len(plain) < len(norms) or len(forms) > 1:
            q, k, v = layer.prepare(qkv, self.positions)
            operators.append(k, v, cache, self.slots)
        else:
            rope = self.positions, layer.rotation.frequencies, layer.rotation.gain
            head_norms = (plain[0].weight, plain[1].weight, plain[0].rule) if plain else None
            q = operators.prepare_and_append(*layer.split(qkv), cache, self.slots, rope, head_norms)
        places = self.q_offsets, self.kv_lengths, self.page_table
        return operators.paged_attention(q, cache, *places, layer.rule, layer.own_sinks())


@dataclasses.dataclass(frozen=True)
class Stream:
    """The last layer's output for some tokens, as a sum."""

    x: Tensor
    residual: Tensor | None

    def logits(self, model: LanguageModel, rows: slice | Tensor = slice(None)) -> Tensor:
        residual = None if self.residual is None else self.residual[rows]
        rounding = rounding_for([model.part("lm_head")])
        return model.logits(model.stack.finish(self.x[rows], residual, rounding))


def feed(model: LanguageModel, ids: Tensor, context: Paged) -> Stream:
    return Stream(*model.stack.run(model.stack.embed(ids), context))


def feed_chunks(model: LanguageModel, cache: Cache, chunks: Sequence[Chunk]) -> Stream:
    ids = [token for chunk in chunks for token in chunk.tokens]
    context = Paged.of(cache, chunks)
    return feed(model, torch.tensor(ids, dtype=torch.int32, device=cache.device), context)
