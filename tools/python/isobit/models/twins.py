"""The functions of `operators` in torch's float32 arithmetic, for their gradients alone."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_OAI_ALPHA, _OAI_LIMIT = 1.702, 7.0


def embedding(ids: Tensor, table: Tensor, scale: float, *_: object) -> Tensor:
    return functional.embedding(ids, table).float() * scale


def add(x: Tensor, other: Tensor, factor: float = 1.0, *_: object) -> Tensor:
    return x.float() + other.float() * factor


def soft_cap(x: Tensor, cap: float) -> Tensor:
    return (x.float() / cap).tanh() * cap


def norm(
    x: Tensor, residual: Tensor | None, weight: Tensor, bias: Tensor | None, rule: Any, *_: object
) -> Tensor | tuple[Tensor, Tensor]:
    total = x.float() if residual is None else add(x, residual)
    y = total - total.mean(-1, keepdim=True) if rule.is_centred else total
    y = y * (y.square().mean(-1, keepdim=True) + rule.eps).rsqrt()
    y = y * (weight.float() + rule.weight_offset)
    y = y if bias is None else y + bias.float()
    return y if residual is None else (y, total)


def activation(x: Tensor, kind: str, gating: str | None, *_: object) -> Tensor:
    x = x.float()
    up: Any = 1.0
    if gating is not None:
        x, up = x.chunk(2, -1) if gating == "halves" else (x[..., ::2], x[..., 1::2])
    if kind == "swiglu_oai":
        x = x.clamp(max=_OAI_LIMIT)
        y, up = x * (_OAI_ALPHA * x).sigmoid(), up.clamp(-_OAI_LIMIT, _OAI_LIMIT) + 1
    elif kind.startswith("gelu"):
        y = functional.gelu(x, approximate="tanh" if kind == "gelu_tanh" else "none")
    else:
        y = functional.silu(x) if kind == "silu" else x.relu().square()
    gated: Tensor = y * up
    return gated


def rope(x: Tensor, positions: Tensor, frequencies: Tensor, gain: float) -> Tensor:
    angles, pairs = positions[..., None, None] * frequencies, len(frequencies)
    cos, sin = angles.cos() * gain, angles.sin() * gain
    first, second, rest = x.float().tensor_split([pairs, 2 * pairs], -1)
    return torch.cat([first * cos - second * sin, first * sin + second * cos, rest], -1)


def route_weights(logits: Tensor, ids: Tensor, weights: Tensor, normalize: bool) -> Tensor:
    if normalize:
        return logits.float().gather(-1, ids.long()).softmax(-1)
    return logits.float().softmax(-1).gather(-1, ids.long())


def expert_sum(outputs: Tensor, weights: Tensor, *_: object) -> Tensor:
    return (outputs.float() * weights[..., None]).sum(-2)


def token_logprobs(logits: Tensor, tokens: Tensor) -> Tensor:
    return logits.float().log_softmax(-1).gather(-1, tokens.long()[..., None])[..., 0]
