"""Measures each product's error on a text, to find those that need high precision."""

import contextlib
import dataclasses
import os
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

import isobit
from isobit.linear_weight import LinearWeight
from isobit.models import arguments, matrices, operators, training
from isobit.models.linear import Experts, Product, Router
from isobit.models.loading import from_pretrained
from isobit.models.packed import Packed
from isobit.models.stack import language_model
from isobit.models.stored import Part, Stored

_LEAST_GAIN = 2  # Less than this from high precision is not worth its cost.
_MOST_VALUES = 1 << 24  # Of a weight, in float64 at once.


@dataclasses.dataclass(frozen=True)
class LayerError:
    """Each error is the worst token's |y - y64| / |y64|, before y is rounded to its type."""

    name: str
    error: float
    at_high: float


@dataclasses.dataclass(frozen=True)
class PrecisionReport:
    """`layers` has the worst first. Without the original weights, only x's rounding is measured."""

    layers: list[LayerError]
    tolerance: float
    has_originals: bool

    def _needs_high(self, layer: LayerError) -> bool:
        return not layer.error <= max(self.tolerance, _LEAST_GAIN * layer.at_high)

    @property
    def needs_high(self) -> list[str]:
        """To give to `convert` or `from_pretrained` as `precision`."""
        return [each.name for each in self.layers if self._needs_high(each)]

    def __str__(self) -> str:
        shown = [e for i, e in enumerate(self.layers) if i < 5 or not e.error <= self.tolerance]
        lines = ["   error   at high  layer"]
        lines += [f"{e.error:8.1e}  {e.at_high:8.1e}  {e.name}" for e in shown]
        if not self.has_originals:
            lines.append("The weights' own rounding is not counted: give `weights` for that.")
        count = f"{len(self.needs_high) or 'None'} of {len(self.layers)} layers need high precision"
        lines.append(f"{count}: precision={self.needs_high}" if self.needs_high else f"{count}.")
        return "\n".join(lines)


def _in_float64(x: Tensor, weight: Tensor, ids: Tensor | None) -> Tensor:
    if ids is None:
        slabs = weight.split(max(_MOST_VALUES // weight.shape[1], 1))  # type: ignore[no-untyped-call, unused-ignore]
        return torch.cat([x.double() @ each.to(x.device).double().T for each in slabs], -1)
    x = x.reshape(len(ids), -1, x.shape[-1]).expand(*ids.shape, -1)
    y = x.new_empty((*ids.shape, weight.shape[1]), dtype=torch.float64)
    for expert in ids.unique():  # type: ignore[no-untyped-call, unused-ignore]
        y[ids == expert] = _in_float64(x[ids == expert], weight[int(expert)], None)
    return y


def _worst(y: Tensor, exact: Tensor) -> float:
    """A token whose output all but cancels, as a sink's values do, is judged by the usual size."""
    errors, sizes = (each.flatten(1).norm(dim=1) for each in (y - exact, exact))
    return float((errors / sizes.maximum(sizes.median()).clamp(min=1e-300)).max())


@dataclasses.dataclass
class _Meter:
    found: dict[str, Stored]
    layers: list[LayerError] = dataclasses.field(default_factory=list)

    def _source(
        self, packed: Packed, name: str, held: Callable[[], Tensor]
    ) -> tuple[Tensor, LinearWeight]:
        """The weight's values, outputs first, and their packing at high precision."""
        original = packed.originals[name]
        if name in self.found:
            values = self.found[name].plain()
            matrix = training.matrix_for(packed, name, self.found[name])
            if self.found[name].kind(original.is_transposed).format == "dense":
                values = values.to(packed.model_dtype)
            values = values.mT if original.is_transposed else values
        else:
            values = held()
            matrix = matrices.dense(values)
        return values, matrix.pack(packed.device, precision="high")

    def _measure(self, packed: Packed, name: str, x: Tensor, ids: Tensor | None) -> None:
        columns = slice(*packed.columns()[list(packed.originals).index(name)])
        values, high = self._source(
            packed,
            name,
            lambda: torch.cat([each.expand() for each in packed.weights()], -2)[..., columns, :],
        )
        exact = _in_float64(x, values, ids)
        y = operators.linear(x, packed, None, torch.float32, ids)[..., columns]
        at_high = _worst(isobit.linear(x, high, None, torch.float32, ids), exact)
        self.layers.append(LayerError(name.removesuffix(".weight"), _worst(y, exact), at_high))

    def on_product(self, module: Product, inputs: tuple[Tensor]) -> None:
        name = module.packed.pieces[module.packed.columns().index(module.columns)].name
        self._measure(module.packed, name, inputs[0].flatten(0, -2), None)

    def on_experts(self, module: Experts, inputs: tuple[Tensor, Tensor, Tensor]) -> None:
        x, ids, _ = inputs
        self._measure(module.gate_up, module.gate_up.pieces[0].name, x, ids)
        self._measure(module.down, module.down.pieces[0].name, module.hidden(x, ids), ids)


@torch.no_grad()  # type: ignore[untyped-decorator, unused-ignore]
def check_precision(
    model: nn.Module | str | os.PathLike[str],
    text: arguments.Prompt,
    *,
    weights: training.Weights | None = None,
    tolerance: float = 0.01,
    most_tokens: int = 512,
    tokenizer: Any = None,
) -> PrecisionReport:
    """Runs a text, and compares each linear layer with float64 on the input that it got.

    Args:
        model: A converted model, or what `from_pretrained` takes.
        text: A string or token ids. The first `most_tokens` are used.
        weights: A converted model's original weights, as for `load_weights`.
        tolerance: A layer needs high precision if its error is over this, and that would halve it.
    """
    if isinstance(model, str | os.PathLike):
        model, weights = from_pretrained(model), model
    inner: Any = language_model(model)
    products = training.products(inner)
    if any(each.is_sharded for each in products):
        raise isobit.InvalidArgument("a sharded model cannot be checked; load it whole")
    most = min(
        arguments.whole("most_tokens", most_tokens, 1), inner.stack.most_positions or most_tokens
    )
    ids = arguments.Tokens(inner, tokenizer).of("text", text)[:most]
    with contextlib.ExitStack() as stack:
        found = {n: Stored([[Part.held(n, e)]]) for n, e in training.plain_tensors(inner).items()}
        if weights is not None:
            found |= stack.enter_context(training.opened(inner, weights))
        meter = _Meter(found)
        for module in inner.modules():
            if isinstance(module, Experts):
                stack.enter_context(module.register_forward_pre_hook(meter.on_experts))
            elif isinstance(module, Product) and not isinstance(module, Router):
                stack.enter_context(module.register_forward_pre_hook(meter.on_product))
        inner(torch.tensor([ids], device=inner.device), use_cache=False)
    has_originals = all(name in found for each in products for name in each.originals)
    return PrecisionReport(sorted(meter.layers, key=lambda e: -e.error), tolerance, has_originals)
