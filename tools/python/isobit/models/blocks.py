"""The sequence of operators in a layer, for every architecture and every kind of cache.

Tensors are [..., width], with any leading dimensions. Each block finds its children by name at each
call. It fuses those that are plain, and calls one that has a hook or a wrapper: the bits are equal.
"""

from typing import Any, Protocol

import torch
from torch import Tensor, nn

from isobit.models import operators
from isobit.models.architectures import AttentionParts, FeedForwardParts, LayerParts
from isobit.models.classes import Converted, call, is_plain
from isobit.models.leaves import Activation, add_and_normalize
from isobit.models.linear import project, rounding_for
from isobit.models.operators import Activations, AttentionRule
from isobit.models.rotation import Rotation


class Context(Protocol):
    """What a forward pass knows of its sequences, and where it keeps their keys and values."""

    positions: Tensor  # int32, with the leading dimensions of the activations.
    router_logits: list[Tensor] | None  # Where to put them, if they are wanted.

    def attend(self, layer: "Attention", qkv: Tensor) -> Tensor:
        """Does what `layer.prepare` does, stores the keys and values, and gives [..., Hq, D]."""


class Block(Converted):
    def part(self, name: str) -> nn.Module:
        module: nn.Module = self._modules[name]  # type: ignore[assignment, unused-ignore]
        return module

    def rounding(self) -> str | None:
        """The precision of the rounded form that `forward` can take, if there is one."""
        return None


class Attention(Block):
    """`heads` and `kv_heads` are this process's, and its first query head is `first_head`."""

    parts: AttentionParts
    layer_idx: int
    rule: AttentionRule
    rotation: Rotation | None
    head_dim: int
    first_head: int
    heads: int
    kv_heads: int

    def rounding(self) -> str | None:
        return rounding_for([self.part(name) for name in self.parts.inputs])

    def head_norms(self) -> list[nn.Module]:
        return [self.part(name) for name in self.parts.head_norms]

    def own_sinks(self) -> Tensor | None:
        sinks: Tensor | None = self._parameters.get("sinks")
        return None if sinks is None else sinks[self.first_head :][: self.heads].float()

    def split(self, qkv: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        heads = qkv.unflatten(-1, (-1, self.head_dim))
        q, k, v = heads.split([self.heads, self.kv_heads, self.kv_heads], -2)
        return q, k, v

    def prepare(self, qkv: Tensor, positions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The queries, keys and values that attention takes, each [..., heads, D]."""
        q, k, v = self.split(qkv)
        if norms := self.head_norms():
            q, k = call(norms[0], q), call(norms[1], k)
        if self.rotation is not None:
            q, k = self.rotation(q, positions), self.rotation(k, positions)
        return q, k, v

    def forward(self, x: Activations, context: Context) -> tuple[Tensor, None]:
        qkv = project(x, [self.part(name) for name in self.parts.inputs])
        return call(self.part(self.parts.output), context.attend(self, qkv).flatten(-2)), None


class FeedForward(Block):
    parts: FeedForwardParts

    def rounding(self) -> str | None:
        return rounding_for([self.part(name) for name in self.parts.inputs])

    def forward(self, x: Activations) -> Tensor:
        inner = project(x, [self.part(name) for name in self.parts.inputs])
        function, output = self.part(self.parts.activation), self.part(self.parts.output)
        if is_plain(function, Activation):
            gating: Any = "halves" if self.parts.is_gated else None
            hidden = operators.activation(inner, function.kind, gating, rounding_for([output]))
        elif self.parts.is_gated:
            gate, up = inner.float().chunk(2, -1)
            hidden = operators.multiply(call(function, gate), up)
        else:
            hidden = call(function, inner.float())
        y: Tensor = call(output, hidden)
        return y


class Mixture(Block):
    router_name: str

    def forward(self, x: Tensor, router_logits: list[Tensor] | None = None) -> Tensor:
        rows = x.flatten(0, -2)
        logits, weights, ids = call(self.part(self.router_name), rows)
        if router_logits is not None:
            router_logits.append(logits)
        y: Tensor = call(self.part("experts"), rows, ids, weights)
        return y.view(x.shape)


def _rounding_of(block: nn.Module) -> str | None:
    return block.rounding() if is_plain(block, Block) else None


class Layer(Block):
    parts: LayerParts

    def run_attention(
        self, x: Tensor, residual: Tensor | None, context: Context
    ) -> tuple[Tensor, Tensor]:
        parts = self.parts
        norm, attention = self.part(parts.before_attention), self.part(parts.attention)
        normed, residual = add_and_normalize(norm, x, residual, _rounding_of(attention))
        x, _ = attention(normed, context)
        if parts.after_attention:
            x = call(self.part(parts.after_attention), x)
        return x, residual

    def run_mlp(
        self, x: Tensor, residual: Tensor | None, router_logits: list[Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        """The rest of the layer, in which no token sees another."""
        parts = self.parts
        norm, mlp = self.part(parts.before_mlp), self.part(parts.mlp)
        normed, residual = add_and_normalize(norm, x, residual, _rounding_of(mlp))
        y = mlp(normed, router_logits) if isinstance(mlp, Mixture) else call(mlp, normed)
        x = y[0] if isinstance(y, tuple) else y
        if parts.after_mlp:
            x = call(self.part(parts.after_mlp), x)
        return x, residual

    def step(self, x: Tensor, residual: Tensor | None, context: Context) -> tuple[Tensor, Tensor]:
        """The stream is x + residual, before and after. The next norm does the adding."""
        return self.run_mlp(*self.run_attention(x, residual, context), context.router_logits)

    def can_be_stepped(self) -> bool:
        """Gradient checkpointing happens in a layer's call."""
        is_recomputed = self.training and getattr(self, "gradient_checkpointing", False)
        return not (is_recomputed and torch.is_grad_enabled())

    def forward(self, stream: Tensor, context: Context) -> Tensor:
        return operators.add(*self.step(stream, None, context))
