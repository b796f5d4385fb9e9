"""Gradients for isobit's operators. The forward pass is isobit's, and the backward pass torch's."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from isobit.library import Error
from isobit.linear_weight import LinearWeight
from isobit.models import originals

Operator = TypeVar("Operator", bound=Callable[..., Any])


def are_wanted(*inputs: object) -> bool:
    return torch.is_grad_enabled() and any(
        isinstance(e, Tensor) and e.requires_grad for e in inputs
    )


def without_autocast(backward: Operator) -> Operator:
    """For a backward pass that is started inside autocast: it chooses its own types."""

    @functools.wraps(backward)
    def call(ctx: Any, *given: Tensor) -> Any:
        with torch.autocast(given[0].device.type, enabled=False):
            return backward(ctx, *given)

    return cast(Operator, call)


class _ThroughTwin(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(ctx: Any, exact: Any, twin: Any, *inputs: Any) -> Any:
        ctx.twin, ctx.others = twin, [None if isinstance(e, Tensor) else e for e in inputs]
        ctx.save_for_backward(*(each if isinstance(each, Tensor) else None for each in inputs))
        return exact(*inputs)

    @staticmethod
    def backward(ctx: Any, *given: Tensor) -> tuple[Tensor | None, ...]:
        inputs = [b if a is None else a for a, b in zip(ctx.saved_tensors, ctx.others, strict=True)]
        wanted = [index for index, needs in enumerate(ctx.needs_input_grad[2:]) if needs]
        twin = ctx.twin

        def of_wanted(*values: Tensor) -> tuple[Tensor, ...]:
            chosen = dict(zip(wanted, values, strict=True))
            results = twin(*(chosen.get(index, each) for index, each in enumerate(inputs)))
            return results if isinstance(results, tuple) else (results,)

        results, pull_back = torch.func.vjp(of_wanted, *(inputs[index] for index in wanted))[:2]
        pulled = pull_back(tuple(a.to(b.dtype) for a, b in zip(given, results, strict=True)))
        found = dict(zip(wanted, pulled, strict=True))
        return None, None, *(found.get(index) for index in range(len(inputs)))


def like(twin: Callable[..., Any]) -> Callable[[Operator], Operator]:
    """Gives an operator the gradient of `twin`, which runs in the backward pass alone."""

    def decorate(exact: Operator) -> Operator:
        @functools.wraps(exact)
        def call(*inputs: Any) -> Any:
            if are_wanted(*inputs):
                return _ThroughTwin.apply(exact, twin, *inputs)  # type: ignore[no-untyped-call, unused-ignore]
            return exact(*inputs)

        return cast(Operator, call)

    return decorate


# Its loop depends on the ids, so torch.compile has to take it whole.
@torch.library.custom_op("isobit_gradients::experts", mutates_args=())  # type: ignore[untyped-decorator, unused-ignore]
def _experts_backward(
    given: Tensor, x: Tensor, ids: Tensor, weight: Tensor, for_weight: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Each row of `given` and of x has one id. For x, the weight and the bias."""
    of_x, of_bias = torch.zeros_like(x), weight.new_zeros(weight.shape[:2])
    of_weight = weight.new_zeros(weight.shape if for_weight else 0)
    counts = torch.bincount(ids, minlength=len(weight)).tolist()
    for expert, rows in enumerate(ids.argsort(stable=True).split(counts)):  # type: ignore[no-untyped-call, unused-ignore]
        own = given[rows]
        of_x[rows], of_bias[expert] = own @ weight[expert], own.sum(0)
        if for_weight:
            of_weight[expert] = own.T @ x[rows]
    return of_x, of_weight, of_bias


@_experts_backward.register_fake  # type: ignore[untyped-decorator, unused-ignore]
def _(given: Tensor, x: Tensor, ids: Tensor, weight: Tensor, for_weight: bool) -> Any:
    of_weight = weight.new_empty(weight.shape if for_weight else 0)
    return torch.empty_like(x), of_weight, weight.new_empty(weight.shape[:2])


class _Product(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(
        ctx: Any, exact: Any, packed: Any, dtype: Any, x: Any, bias: Any, *rest: Any
    ) -> Any:
        ctx.packed, ctx.dtype = packed, dtype
        ctx.needs_x = any(ctx.needs_input_grad[6:]) or rest[0] is not None
        ctx.save_for_backward(x if ctx.needs_x else None, *rest)
        return exact(x, bias)

    @staticmethod
    @without_autocast
    def backward(ctx: Any, given: Tensor) -> tuple[Tensor | None, ...]:
        if ctx.packed is None:
            raise Error("a sharded model has no gradients")
        if not torch.compiler.is_compiling():
            originals.expect_changes()
        x, ids, *kept = ctx.saved_tensors
        dtype = torch.float32 if given.is_cpu else ctx.dtype
        parts = [e.to(dtype) for e in kept] or [each.expand(dtype) for each in ctx.packed]
        weight = torch.cat(parts, -2) if parts[1:] else parts[0]
        for_x, for_bias, _, *for_kept = ctx.needs_input_grad[3:]
        rows = given.reshape(-1, given.shape[-1]).to(dtype)
        inputs: Any = x if x is None else x.reshape(-1, x.shape[-1]).to(dtype)
        if ids is None:
            of_x = (rows @ weight).view(*given.shape[:-1], -1) if for_x else None
            of_weight = rows.T @ inputs if any(for_kept) else None
            of_bias = rows.sum(0) if for_bias else None
        else:
            copies = len(rows) // len(inputs)
            repeated = inputs.repeat_interleave(copies, 0)
            found = _experts_backward(rows, repeated, ids.flatten(), weight, any(for_kept))
            of_x = found[0].view(len(inputs), copies, -1).sum(1).view(x.shape) if for_x else None
            of_weight, of_bias = found[1] if any(for_kept) else None, found[2] if for_bias else None
        sizes = [each.shape[-2] for each in kept]
        of_kept = [None] * len(kept) if of_weight is None else of_weight.split(sizes, -2)
        return None, None, None, of_x, of_bias, None, *of_kept


def product(
    exact: Callable[[Tensor, Tensor | None], Tensor],
    packed: Sequence[LinearWeight] | None,
    dtype: torch.dtype,
    inputs: tuple[Tensor, Tensor | None, Tensor | None],
    kept: Sequence[Tensor],
) -> Tensor:
    """exact(x, bias), for `inputs` of x, the bias and the experts' ids.

    `packed` is None if the weight is sharded. `kept` are the parameters that it was made from,
    outputs first. On a GPU the gradients' products are in `dtype`.
    """
    y: Tensor = _Product.apply(exact, packed, dtype, *inputs, *kept)  # type: ignore[no-untyped-call, unused-ignore]
    return y
