"""Turns a typed function into a torch.ops.isobit operator."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad, profiler
from torch.compiler import is_dynamo_compiling

from isobit.library import Error
from isobit.ops import eager

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Not torch.library.custom_op, which costs more for each call and cannot refuse the gradient of an
# operator that changes an argument.
_LIBRARY = torch.library.Library("isobit", "DEF")
_BACKENDS = ("CPU", "CUDA")  # ROCm's tensors have the key CUDA.
DEFINED: set[str] = set()


def operator(
    mutates: Sequence[str] = (),
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """The function is the operator's schema, its kernel and its fake: see `Call.is_real`."""

    def define(kernel: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        real = eager.replaying(kernel)
        op = _define(kernel, real, kernel, mutates)
        _LIBRARY.impl(kernel.__name__, _autograd_kernel(op, real), "Autograd", with_keyset=True)

        @functools.wraps(kernel)
        def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
            if (
                is_dynamo_compiling()
                or forward_ad._current_level >= 0
                or profiler._is_profiler_enabled
            ):
                return op(*args, **kwargs)
            result = eager.player.replay(kernel, args, kwargs, True)
            if result is NotImplemented:
                return eager.record(kernel, op, args, kwargs, True)
            return result

        return call

    return define


def _define(
    typed: Callable[..., Any],
    kernel: Callable[..., Any],
    fake: Callable[..., Any],
    mutates: Sequence[str],
) -> Any:
    name = typed.__name__
    schema = torch.library.infer_schema(typed, mutates_args=mutates, op_name=name)
    DEFINED.add(name)
    _LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    for key in _BACKENDS:
        _LIBRARY.impl(name, kernel, key)
    torch.library.register_fake(f"isobit::{name}", fake, lib=_LIBRARY)
    return getattr(torch.ops.isobit, name).default


def _no_gradient(name: str) -> Error:
    return Error(
        f"{name} is for inference and has no gradient; run it under torch.no_grad() or "
        "torch.inference_mode(), or detach its inputs"
    )


def _has_tangent(argument: object) -> bool:
    return isinstance(argument, Tensor) and forward_ad.unpack_dual(argument).tangent is not None


@functools.cache
def _kernel_is_next(keys: int) -> bool:
    below = torch._C.DispatchKeySet.from_raw_repr(keys) & torch._C._after_autograd_keyset
    return below.highestPriorityTypeId().name in _BACKENDS


def _autograd_kernel(op: Any, kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Parameters require gradients by default, so only a backward pass counts as asking."""

    def run(keyset: Any, *args: Any) -> Any:
        # With no mode or subclass in between, a second trip through the dispatcher would only add
        # half as much again to the call's cost.
        if _kernel_is_next(keyset.raw_repr()):
            return kernel(*args)
        with torch._C._AutoDispatchBelowAutograd():
            return op.redispatch(keyset & torch._C._after_autograd_keyset, *args)

    def refusing(keyset: Any, *args: Any) -> Any:
        if forward_ad._current_level >= 0 and any(map(_has_tangent, args)):
            raise _no_gradient(op.name())
        if not (torch.is_grad_enabled() and torch._C._any_requires_grad(*args)):
            return run(keyset, *args)
        # With no result to carry the refusal, or under torch.func, it cannot wait.
        if not op._schema.returns or torch._C._are_functorch_transforms_active():
            raise _no_gradient(op.name())
        attach: Callable[..., Any] = _Refusal.apply
        return attach(op.name(), functools.partial(run, keyset), *args)

    return refusing


def _refuse_gradient(grad: Tensor, name: str, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    raise _no_gradient(name)


# An operator, because torch.compile traces a backward pass whether or not anyone will run it.
_REFUSE = _define(
    _refuse_gradient,
    _refuse_gradient,
    lambda grad, name, shape, dtype: grad.new_empty(shape, dtype=dtype),
    (),
)


class _Refusal(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(ctx: Any, name: str, run: Callable[..., Any], *args: Any) -> Any:
        ctx.operator = name
        ctx.inputs = [
            (arg.shape, arg.dtype) if needed else None
            for arg, needed in zip(args, ctx.needs_input_grad[2:], strict=True)
        ]
        return run(*args)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        refusals = (like and _REFUSE(grads[0], ctx.operator, *like) for like in ctx.inputs)
        return None, None, *refusals
