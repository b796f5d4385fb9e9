"""Attention for transformers' batches, masks and caches.

Attention's bits depend on where a key lies in its sequence. So padding is never masked: the real
tokens are gathered to the front, and the padding lies after the last sequence.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import cache_utils

from isobit.library import InvalidArgument
from isobit.models import operators
from isobit.models.blocks import Attention
from isobit.models.operators import AttentionRule, Spans


def _offsets(real: Tensor) -> Tensor:
    return pad(real.sum(-1).cumsum(0), (1, 0)).int()


def _real_first(real: Tensor) -> Tensor:
    return (~real).flatten().int().argsort(stable=True)


def _rows(x: Tensor, order: Tensor | None) -> Tensor:
    """Of [batch, tokens, heads, D], whatever its strides."""
    return x.flatten(0, 1) if order is None else x[order // x.shape[1], order % x.shape[1]]


def _columns(mask: Tensor, first: int | Tensor, count: int) -> Tensor:
    columns = torch.arange(count, device=mask.device) + first
    return mask[:, columns.clamp(max=mask.shape[1] - 1)]


@dataclasses.dataclass
class Visible:
    """Which of a batch's queries, and which keys of those that a cache gives back, are real."""

    spans: Spans
    real_queries: Tensor | None = None
    query_order: Tensor | None = None
    key_order: Tensor | None = None

    @staticmethod
    def of(
        like: Tensor, mask: Tensor | None, past: int | Tensor, keys: int, first_key: int
    ) -> "Visible":
        """`like` is [batch, queries, ...]. The keys start at column `first_key` of the mask."""
        (batch, queries), device = like.shape[:2], like.device
        rows = torch.arange(batch + 1, dtype=torch.int32, device=device)
        dropped = torch.full_like(rows[1:], first_key) if first_key else None
        if mask is None and isinstance(past, int) and first_key + keys == past + queries:
            return Visible(Spans(rows * queries, rows * keys, dropped))
        is_written = torch.arange(keys, device=device) + first_key < past + queries
        if mask is None:
            real = is_written.expand(batch, keys)
            return Visible(
                Spans(rows * queries, _offsets(real), dropped), None, None, _real_first(real)
            )
        asking, real = _columns(mask, past, queries), _columns(mask, first_key, keys) & is_written
        dropped = mask[:, :first_key].sum(-1).int() if first_key else None
        spans = Spans(_offsets(asking), _offsets(real), dropped)
        return Visible(spans, asking, _real_first(asking), _real_first(real))

    def attend(
        self, q: Tensor, k: Tensor, v: Tensor, rule: AttentionRule, sinks: Tensor | None
    ) -> Tensor:
        """Each is [batch, tokens, heads, D]. Padding gives zeros."""
        packed = _rows(q, self.query_order), _rows(k, self.key_order), _rows(v, self.key_order)
        out = operators.attention(*packed, self.spans, rule, sinks)
        if self.real_queries is None:
            return out.view(*q.shape[:2], *out.shape[1:])
        places = (self.real_queries.flatten().cumsum(0) - 1).clamp(min=0).view(q.shape[:2])
        return out[places].masked_fill(~self.real_queries[..., None, None], 0)


def _documents(positions: Tensor) -> Visible:
    """transformers starts a new sequence wherever a position is not one more than the last."""
    starts = pad(positions.diff() != 1, (1, 0), value=True).flatten()
    places = torch.arange(len(starts), dtype=torch.int32, device=starts.device)
    # A compiled graph has fixed shapes, so there the sequences that do not exist are empty.
    is_compiled = torch.compiler.is_compiling()
    firsts = places.where(starts, len(starts)).sort().values if is_compiled else places[starts]
    offsets = pad(firsts, (0, 1), value=len(starts))
    return Visible(Spans(offsets, offsets, None))


def new_cache(config: Any) -> Any:
    return cache_utils.DynamicCache(config=config)


def _checked(mask: Any, batch: int, columns: int | Tensor) -> Tensor:
    if not isinstance(mask, Tensor) or mask.dim() != 2:
        raise InvalidArgument("a converted model takes an attention_mask of [batch, tokens] alone")
    if len(mask) != batch or isinstance(columns, int) and mask.shape[1] < columns:
        wanted = f"[{batch}, {columns}], with the cache's tokens"
        raise InvalidArgument(f"attention_mask is {list(mask.shape)}; it must be {wanted}")
    return mask != 0


class Padded:
    """A `blocks.Context` for activations of [batch, tokens, width]."""

    def __init__(
        self,
        x: Tensor,
        mask: Any,
        positions: Tensor | None,
        cache: Any,
        windows: Sequence[int | None],
    ) -> None:
        batch, tokens = x.shape[:2]
        past = 0 if cache is None else cache.get_seq_length() + 0  # A static cache's will change.
        self.x, self.cache, self.past, self.has_positions = x, cache, past, positions is not None
        self.mask = None if mask is None else _checked(mask, batch, past + tokens).to(x.device)
        self.router_logits: list[Tensor] | None = None
        self.visible: dict[tuple[int, int], Visible] = {}
        if positions is not None:
            positions = positions.expand(batch, tokens)
            if mask is None and cache is None:
                self.visible[tokens, 0] = _documents(positions)
        elif self.mask is not None:
            positions = (_columns(self.mask.cumsum(-1), past, tokens) - 1).clamp(min=0)
        else:
            positions = (torch.arange(tokens, device=x.device) + past).expand(batch, tokens)
        self.positions = positions.to(x.device, torch.int32).contiguous()
        if cache is not None and not torch.compiler.is_compiling():
            self._keep_visible_keys(windows)

    def _keep_visible_keys(self, windows: Sequence[int | None]) -> None:
        """A sliding cache counts padding, so padding after a token would push real keys out."""
        layers, mask = self.cache.layers, self.mask
        sliding = [i for i, each in enumerate(layers) if each.is_sliding]
        has_gaps = sliding and mask is not None and bool((mask[:, :-1] & ~mask[:, 1:]).any())
        for index in (i for i in sliding if has_gaps or windows[i] is None):
            layer = layers[index]
            if type(layer) is cache_utils.DynamicSlidingWindowLayer and not self._first_key(index):
                layers[index] = cache_utils.DynamicLayer()  # type: ignore[no-untyped-call, unused-ignore]
                if layer.get_seq_length():
                    layers[index].update(layer.keys, layer.values)
            elif self._has_lost_keys(self._first_key(index), windows[index]):
                raise InvalidArgument(
                    f"layer {index}'s sliding cache has dropped keys that are still visible, to "
                    "keep padding; pad on the left, or use transformers.DynamicCache()"
                )

    def _first_key(self, layer: int) -> int:
        return int(self.cache.get_mask_sizes(self.x.shape[1], layer)[1])

    def _has_lost_keys(self, first_key: int, window: int | None) -> bool:
        if self.mask is None or window is None:
            return first_key > 0
        past = int(self.past)
        is_short = self.mask[:, first_key:past].sum(-1) < window - 1
        asks = self.mask[:, past : past + self.x.shape[1]].any(-1)
        return bool((self.mask[:, :first_key].any(-1) & is_short & asks).any())

    def longest(self, limit: int) -> int:
        """The longest sequence, or any length up to `limit` where shapes show that it is short."""
        if (
            torch.compiler.is_compiling()
            or self.x.is_cuda
            and torch.cuda.is_current_stream_capturing()
        ):
            return 0
        is_short = not self.has_positions and self.past + self.x.shape[1] <= limit
        return 0 if is_short else int(self.positions.max()) + 1

    def attend(self, layer: Attention, qkv: Tensor) -> Tensor:
        q, k, v = layer.prepare(qkv, self.positions)
        sizes = q.shape[1], 0
        if self.cache is not None:
            sizes = self.cache.get_mask_sizes(q.shape[1], layer.layer_idx)
            held = self.cache.update(k.transpose(1, 2), v.transpose(1, 2), layer.layer_idx)
            if held[0].dtype != k.dtype:
                raise InvalidArgument(f"the cache holds {held[0].dtype}, but keys are {k.dtype}")
            sizes = held[0].shape[2], sizes[1] - max(held[0].shape[2] - sizes[0], 0)
            if sizes != (q.shape[1], 0) or not isinstance(self.past, int) or self.past:
                k, v = (each.transpose(1, 2) for each in held)
        if sizes not in self.visible:
            self.visible[sizes] = Visible.of(q, self.mask, self.past, *sizes)
        return self.visible[sizes].attend(q, k, v, layer.rule, layer.own_sinks())

    def fill_padding(self, x: Tensor) -> Tensor:
        """Padding repeats the token before it, so that a row's last logits are its last token's."""
        if self.mask is None:
            return x
        batch, tokens = x.shape[:2]
        places = torch.arange(tokens, device=x.device) * _columns(self.mask, self.past, tokens)
        return x[torch.arange(batch, device=x.device)[:, None], places.cummax(-1).values]
