"""The converted modules that hold matrices: linear layers, routers and experts."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from transformers.pytorch_utils import Conv1D

from isobit.models import operators
from isobit.models.classes import Converted, call, is_plain
from isobit.models.operators import Activations
from isobit.models.packed import Packed
from isobit.models.sharding import Range


def _cat(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(list(parts), -1)


def _rows_of(bias: Tensor | None, rows: Sequence[Range]) -> Tensor | None:
    return None if bias is None else _cat([bias[..., start:stop] for start, stop in rows])


class Product(Converted):
    """x @ weight.T + bias. The bias is still a parameter, whole on every process.

    Attributes:
        packed: Has this module's outputs at `columns`, and perhaps its siblings' beside them.
        rows: Which of the original's outputs those are. All, unless the model is sharded.
        result: The type of y. None is that of x.
        weight_dtype: That of the model.
    """

    packed: Packed
    columns: Range
    rows: tuple[Range, ...]
    result: torch.dtype | None
    weight_dtype: torch.dtype

    def own_bias(self) -> Tensor | None:
        return _rows_of(self._parameters.get("bias"), self.rows)

    def multiply(self, x: Activations) -> Tensor:
        bias, (start, stop), width = self.own_bias(), self.columns, self.packed.width
        if stop - start == width:
            return operators.linear(x, self.packed, bias, self.result)
        bias = None if bias is None else pad(bias, (start, width - stop))
        return operators.linear(x, self.packed, bias, self.result)[..., start:stop].contiguous()

    def expand(self) -> Tensor:
        """The values that this process multiplies by, outputs first."""
        parts = [each.expand(self.weight_dtype) for each in self.packed.weights()]
        return torch.cat(parts)[slice(*self.columns)]

    @property
    def weight(self) -> Tensor:
        """The parameter if it is kept, and otherwise a copy of what the packed weight holds."""
        kept: Tensor | None = self._parameters.get("weight")
        if kept is not None:
            return kept
        return self.expand().T if isinstance(self, Conv1D) else self.expand()

    def forward(self, x: Activations) -> Tensor:
        return self.multiply(x)


class Linear(Product, nn.Linear):  # type: ignore[misc, override, unused-ignore]
    """What a linear layer in any format becomes."""


class TransposedLinear(Product, Conv1D):  # type: ignore[misc, unused-ignore]
    """What GPT-2's linear layers become."""


class Adapter(Converted):
    """Adds something to the output of its child `base_layer`."""

    base_layer: nn.Module

    def adapt(self, x: Tensor, y: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        return self.adapt(x, call(self.base_layer, x))


def _are_fused(modules: Sequence[nn.Module]) -> bool:
    products = [each for each in modules if is_plain(each, Product)]
    return len(products) == len(modules) and all(e.packed is products[0].packed for e in products)


def rounding_for(modules: Sequence[nn.Module]) -> str | None:
    """The precision of the rounded form that `project` can take in place of x, if there is one."""
    first = modules[0]
    if torch.is_grad_enabled():  # The rounded form has no gradient.
        return None
    if isinstance(first, Product) and _are_fused(modules) and first.packed.takes_rounded:
        return first.packed.precision
    return None


def project(x: Activations, modules: Sequence[nn.Module]) -> Tensor:
    """The outputs of sibling layers side by side: from one product, unless one must be called."""
    bases = [each.base_layer if is_plain(each, Adapter) else each for each in modules]
    products = [each for each in bases if isinstance(each, Product)]
    if not _are_fused(bases):
        return _cat([call(each, x) for each in modules])
    own = [each.own_bias() for each in products]  # torch 2.13 cannot compile a `:=` here.
    biases = [each for each in own if each is not None]
    bias = _cat(biases) if biases else None
    y = operators.linear(x, products[0].packed, bias, products[0].result)
    if not any(isinstance(each, Adapter) for each in modules):
        return y
    assert isinstance(x, Tensor)
    widths = [stop - start for start, stop in (each.columns for each in products)]
    pairs = zip(modules, y.split(widths, -1), strict=True)
    return _cat([e.adapt(x, part) if isinstance(e, Adapter) else part for e, part in pairs])


class Router(Product):
    """Gives the logits, the chosen experts' weights and their ids, as transformers' routers do."""

    top_k: int
    normalize: bool

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:  # type: ignore[override, unused-ignore]
        logits = self.multiply(x.flatten(0, -2))
        ids, weights = operators.route(logits, self.top_k, self.normalize)
        return logits, weights, ids


class Experts(Converted):
    """Has the form of transformers' interface for experts. Their biases are still parameters.

    Attributes:
        gate_up, down: Packed from the parameters gate_up_proj and down_proj.
        kind: Of the activation.
        is_concatenated: False if the gate's outputs and up's take turns.
        inner, result: The types of gate_up's outputs and of the sum. None is that of x.
    """

    gate_up: Packed
    down: Packed
    kind: str
    is_concatenated: bool
    inner: torch.dtype | None
    result: torch.dtype | None

    def hidden(self, x: Tensor, ids: Tensor) -> Tensor:
        rows = [piece.rows for piece in self.gate_up.pieces]
        bias = _rows_of(self._parameters.get("gate_up_proj_bias"), rows)
        both = operators.linear(x, self.gate_up, bias, self.inner, ids)
        gating: Any = "halves" if self.is_concatenated else "pairs"
        return cast(Tensor, operators.activation(both, self.kind, gating, None))

    def forward(self, x: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
        bias = self._parameters.get("down_proj_bias")
        outputs = operators.linear(self.hidden(x, ids), self.down, bias, self.inner, ids)
        return operators.expert_sum(outputs, weights.float(), self.result or x.dtype)
