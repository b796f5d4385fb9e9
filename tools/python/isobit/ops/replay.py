"""Repeats recorded calls. tools/python/native has the same functions, and is preferred.

An `operator` is any object that lasts for ever. An `eager` call has not been through the
dispatcher, and is not replayed if that has work to do.
"""

import ctypes
import functools
import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from isobit.ops.recording import KEYED_ALIGNMENT, Launch, Plan, PythonCall, address_of

Keywords = dict[str, Any] | None

# Each is true while something must see every operator.
OBSERVERS = (
    torch._C._len_torch_dispatch_stack,
    torch._C._is_torch_function_mode_enabled,
    torch._C._are_functorch_transforms_active,
    getattr(torch._C, "_is_tracing", bool),  # torch.jit.trace is being removed.
)
# A model needs a few for each batch size. At the limit all are dropped, and made again on use.
MOST_PLANS = 8192

_CONSTANTS = {type(None), bool, int, str, torch.dtype}
_plans: dict[object, Plan] = {}


class _Unusual(Exception):
    """No key can stand for an argument."""


def _key(value: Any, tensors: list[Tensor]) -> object:
    kind = type(value)  # A subclass may mean anything.
    if kind in _CONSTANTS:
        return kind, value
    if kind is float:
        return value.hex()
    if kind is list or isinstance(value, tuple):
        return tuple([_key(each, tensors) for each in value])
    if kind is not Tensor and kind is not torch.nn.Parameter:
        raise _Unusual
    address = value.data_ptr()
    if value.is_neg() or (not address and value.numel()) or value.is_meta:
        raise _Unusual
    tensors.append(value)
    placing = address % KEYED_ALIGNMENT if address else None
    return value.dtype, value.device, value.shape, value.stride(), placing


def split(
    operator: object, args: tuple[Any, ...], kwargs: Keywords, eager: bool
) -> tuple[object, list[Tensor]] | None:
    """The call's key and its tensors, or None if `replay` would never take it."""
    if eager and any(observer() for observer in OBSERVERS):
        return None
    tensors: list[Tensor] = []
    try:
        key = operator, eager, _key(args, tensors), _key([*(kwargs or {}).items()], tensors)
    except (_Unusual, RuntimeError):  # Such as a sparse tensor, which has no address.
        return None
    if eager and torch.is_grad_enabled() and any(each.requires_grad for each in tensors):
        return None
    return key, tensors


def _pairs(numbers: list[int]) -> Iterator[tuple[int, int]]:
    return zip(numbers[::2], numbers[1::2], strict=True)


@functools.cache
def _function(address: int, arguments: int) -> Any:
    return ctypes.CFUNCTYPE(ctypes.c_int32, *itertools.repeat(ctypes.c_void_p, arguments))(address)


def _launch(step: Launch, slots: list[Any]) -> None:
    size = ctypes.sizeof(ctypes.c_void_p)
    words = (ctypes.c_void_p * (len(step.words) // size)).from_buffer_copy(step.words)
    for word, slot in _pairs(step.tensors):
        words[word] = address_of(slots[slot])
    for word, target in _pairs(step.structs):
        words[word] = ctypes.addressof(words) + size * target
    stream = slots[step.stream_slot] if step.stream_slot >= 0 else None
    arguments = (step.context, words, stream) if step.context else (words,)
    if status := _function(step.function, len(arguments))(*arguments):
        step.check(status)


def _call(step: PythonCall, slots: list[Any]) -> Any:
    return step.function(*[slots[each] for each in step.slots], *step.constants)


def replay(operator: object, args: tuple[Any, ...], kwargs: Keywords, eager: bool) -> Any:
    """The call's result, or NotImplemented if no plan fits."""
    key, slots = split(operator, args, kwargs, eager) or (None, [])
    plan = _plans.get(key)
    if plan is None or any(_call(guard, slots) != answer for guard, answer in plan.guards):
        return NotImplemented
    for step in plan.steps:
        if isinstance(step, Launch):
            _launch(step, slots)
        else:
            slots.append(_call(step, slots))
    results = tuple([slots[each] for each in plan.results])
    return results if len(results) > 1 else results[0] if results else None


def remember(key: object, plan: Plan) -> None:
    if len(_plans) >= MOST_PLANS:
        forget()
    _plans[key] = plan


def forget() -> None:
    _plans.clear()
