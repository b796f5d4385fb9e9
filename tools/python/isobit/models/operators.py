"""Every operator call of a converted model's forward pass is made here.

Tensors may have any leading dimensions. A `rounding` is None for a plain result, or else the
precision of linear's rounded form: the bits of the product that follows are the same either way.
Arguments are positional, and those that require a gradient get one.
"""

import dataclasses
from typing import Any, ClassVar, Literal, TypeAlias

import torch
from torch import Tensor

import isobit
from isobit.linear_product import Rounded
from isobit.linear_weight import LinearWeight
from isobit.models import attention_gradient, gradients, twins
from isobit.models.packed import Packed
from isobit.models.sharding import CHUNK, Split

Activations: TypeAlias = Tensor | Rounded
LayerCache = tuple[Tensor, Tensor]  # What isobit.attention_cache gives.
_library: Any = isobit  # Most of its operators are made from their descriptions.


@dataclasses.dataclass(frozen=True)
class NormRule:
    eps: float
    weight_offset: float = 0.0
    is_centred: bool = False  # For layer_norm.


@dataclasses.dataclass(frozen=True)
class AttentionRule:
    """Attention is causal."""

    scale: float
    window: int | None = None
    softcap: float | None = None

    def keywords(self) -> dict[str, Any]:
        return dict(scale=self.scale, window=self.window or 0, softcap=self.softcap or 0.0)


@dataclasses.dataclass(frozen=True)
class Spans:
    """Packed sequences, in int32. Each one's queries are its last positions.

    Attributes:
        q_offsets, kv_offsets: [sequences + 1]. Rows may follow the last, and play no part.
        kv_positions: The position of each one's first key, if a sliding cache has dropped some.
    """

    q_offsets: Tensor
    kv_offsets: Tensor
    kv_positions: Tensor | None


@dataclasses.dataclass(frozen=True)
class Sampling:
    """A value for each row."""

    seeds: Tensor
    temperature: Tensor
    top_k: Tensor
    top_p: Tensor
    min_p: Tensor

    TYPES: ClassVar[dict[str, torch.dtype]] = dict(
        seeds=torch.int64,
        temperature=torch.float32,
        top_k=torch.int32,
        top_p=torch.float32,
        min_p=torch.float32,
    )


def _sum_over_shards(
    x: Tensor, weight: LinearWeight, split: Split, bias: Any, dtype: torch.dtype, ids: Any
) -> Tensor:
    steps = split.stack(isobit.linear_steps(x), -(-max(split.widths) // CHUNK))
    totals = split.sum(isobit.linear(x, weight, expert_ids=ids, shard_steps=steps))
    return isobit.linear_finish(totals, weight, steps, dtype, bias, ids)


def linear(
    x: Activations,
    packed: Packed,
    bias: Tensor | None,
    dtype: torch.dtype | None,
    expert_ids: Tensor | None = None,
) -> Tensor:
    """`bias` has a value for each of `packed`'s outputs. A dtype of None is that of x."""
    kept = packed.refresh()
    if not gradients.are_wanted(x, bias, *kept):
        return _linear(x, packed, bias, dtype, expert_ids)

    def exact(x: Tensor, bias: Tensor | None) -> Tensor:
        return _linear(x, packed, bias, dtype, expert_ids)

    assert isinstance(x, Tensor)
    weights = None if packed.is_sharded else packed.weights()
    return gradients.product(exact, weights, packed.model_dtype, (x, bias, expert_ids), kept)


def _linear(
    x: Activations,
    packed: Packed,
    bias: Tensor | None,
    dtype: torch.dtype | None,
    expert_ids: Tensor | None,
) -> Tensor:
    weights = packed.weights()
    if packed.inputs is not None:
        assert isinstance(x, Tensor)
        if packed.sums:
            rest = bias, dtype or x.dtype, expert_ids
            return _sum_over_shards(x, weights[0], packed.inputs, *rest)
        x = packed.inputs.gather(x)
    if packed.outputs is not None:
        mine = None if bias is None else bias[..., slice(*packed.outputs.mine())]
        return packed.outputs.gather(isobit.linear(x, weights[0], mine, dtype, expert_ids))
    if len(weights) == 1:
        return isobit.linear(x, weights[0], bias, dtype, expert_ids)
    widths = [each.outputs for each in weights]
    biases = [None] * len(weights) if bias is None else bias.split(widths, -1)
    pairs = zip(weights, biases, strict=True)
    return torch.cat([isobit.linear(x, *pair, dtype, expert_ids) for pair in pairs], -1)


@gradients.like(twins.embedding)
def embedding(ids: Tensor, table: Tensor, scale: float, dtype: torch.dtype) -> Tensor:
    y: Tensor = _library.embedding(ids, table, scale=scale, dtype=dtype)
    return y


@gradients.like(twins.add)
def add(
    x: Tensor, other: Tensor, factor: float = 1.0, dtype: torch.dtype = torch.float32
) -> Tensor:
    y: Tensor = _library.add(x, other, factor=factor, dtype=dtype)
    return y


def multiply(x: Tensor, other: Tensor) -> Tensor:
    """One multiplication of torch's, for an activation that somebody has hooked or replaced."""
    return x.float() * other.float()


@gradients.like(twins.soft_cap)
def soft_cap(x: Tensor, cap: float) -> Tensor:
    y: Tensor = _library.soft_cap(x, cap)
    return y


def norm(
    x: Tensor,
    residual: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    rule: NormRule,
    dtype: torch.dtype,
    rounding: str | None,
) -> tuple[Activations, Tensor]:
    """The norm over the last dimension of x + residual, and that sum in float32 or else x."""
    result = _norm(x, residual, weight, bias, rule, dtype, rounding)
    return (result, x) if residual is None else result


@gradients.like(twins.norm)
def _norm(
    x: Tensor,
    residual: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    rule: NormRule,
    dtype: torch.dtype,
    rounding: str | None,
) -> Any:
    options: dict[str, Any] = dict(eps=rule.eps, residual=residual, dtype=dtype, rounded=rounding)
    options["sum_dtype"] = torch.float32
    if rule.is_centred:
        return _library.layer_norm(x, weight, bias, **options)
    return _library.rms_norm(x, weight, weight_offset=rule.weight_offset, **options)


@gradients.like(twins.activation)
def activation(
    x: Tensor,
    kind: str,
    gating: Literal["halves", "pairs"] | None,
    rounding: str | None,
    dtype: torch.dtype = torch.float32,
) -> Activations:
    """`gating` says how x holds the gate and up, if it has both."""
    x, up = x.chunk(2, -1) if gating == "halves" else (x, None)
    options = dict(kind=kind, interleaved=gating == "pairs", dtype=dtype, rounded=rounding)
    y: Activations = _library.activation(x, up=up, **options)
    return y


@gradients.like(twins.rope)
def rope(x: Tensor, positions: Tensor, frequencies: Tensor, gain: float) -> Tensor:
    """Of [..., heads, D], in the `half` layout."""
    y: Tensor = _library.rope(x.flatten(0, -3), positions.flatten(), frequencies, gain=gain)
    return y.view(x.shape)


def attention(
    q: Tensor, k: Tensor, v: Tensor, spans: Spans, rule: AttentionRule, sinks: Tensor | None
) -> Tensor:
    """Over plain keys and values. Each is [rows, heads, D], and nothing is changed in place."""
    if gradients.are_wanted(q, k, v, sinks):
        return attention_gradient.attend(_attention, q, k, v, spans, rule, sinks)
    return _attention(q, k, v, spans, rule, sinks)


def _attention(
    q: Tensor, k: Tensor, v: Tensor, spans: Spans, rule: AttentionRule, sinks: Tensor | None
) -> Tensor:
    places = dict(kv_offsets=spans.kv_offsets, kv_positions=spans.kv_positions)
    out: Tensor = _library.attention(
        q, spans.q_offsets, k, v, **places, **rule.keywords(), sinks=sinks
    )
    return out


def route(logits: Tensor, top_k: int, normalize: bool) -> tuple[Tensor, Tensor]:
    """The ids and the weights, by softmax."""
    ids, weights = _library.route(logits.detach(), top_k, score="softmax", normalize=normalize)
    return ids, _from_logits(logits, ids, weights, normalize)


@gradients.like(twins.route_weights)
def _from_logits(logits: Tensor, ids: Tensor, weights: Tensor, normalize: bool) -> Tensor:
    return weights


@gradients.like(twins.expert_sum)
def expert_sum(outputs: Tensor, weights: Tensor, dtype: torch.dtype) -> Tensor:
    """Of [tokens, top_k, width] and [tokens, top_k]."""
    y: Tensor = _library.expert_sum(outputs, weights, dtype=dtype)
    return y


@gradients.like(twins.token_logprobs)
def token_logprobs(logits: Tensor, tokens: Tensor) -> Tensor:
    """Of [..., vocabulary] and [...]."""
    y: Tensor = _library.token_logprobs(logits, tokens)
    return y


# The rest are for `generate` and `score` alone, which have no gradients.


def append(k: Tensor, v: Tensor, cache: LayerCache, slots: Tensor) -> None:
    _library.attention_append(k, v, *cache, slots)


def prepare_and_append(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cache: LayerCache,
    slots: Tensor,
    rope: tuple[Tensor, Tensor, float],
    head_norms: tuple[Tensor, Tensor, NormRule] | None,
) -> Tensor:
    """The norms of q's and k's heads, `rope` and `append` in one launch. It gives the new q."""
    options: dict[str, Any] = dict(zip(("positions", "inv_freq", "gain"), rope, strict=True))
    if head_norms is not None:
        q_norm, k_norm, rule = head_norms
        options.update(q_norm=q_norm, k_norm=k_norm, eps=rule.eps, weight_offset=rule.weight_offset)
    turned: Tensor = _library.attention_append(k, v, *cache, slots, q, **options)
    return turned


def paged_attention(
    q: Tensor,
    cache: LayerCache,
    q_offsets: Tensor,
    kv_lengths: Tensor,
    page_table: Tensor,
    rule: AttentionRule,
    sinks: Tensor | None,
) -> Tensor:
    options = rule.keywords() | dict(cache=cache[0], cache_steps=cache[1], sinks=sinks)
    out: Tensor = _library.attention(
        q, q_offsets, kv_lengths=kv_lengths, page_table=page_table, **options
    )
    return out


def sample(logits: Tensor, positions: Tensor, sampling: Sampling) -> tuple[Tensor, Tensor]:
    """The tokens that go at `positions`, and their log-probabilities."""
    tokens, logprobs = _library.sample(logits, positions=positions, **vars(sampling))
    return tokens, logprobs
