"""How a replay allocates. On a GPU each allocation costs a third as much as a launch."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from isobit.ops.recording import Launch, Plan, PythonCall

_LINE_FLOATS = 64
_MOST_SHARED_FLOATS = 1 << 16  # The results keep all of it alive.


def _inductors(name: str) -> Any:
    """What compiled graphs call, at a third of the usual cost. None where torch lacks it."""
    return getattr(torch._C._dynamo.guards, name, None)


@functools.cache
def _quick_allocator(device_type: str) -> Any:
    function = _inductors(f"_empty_strided_{device_type}")
    try:
        function((0,), (1,), torch.uint8)
    except (TypeError, RuntimeError):
        return None
    return function


def allocator(device: torch.device) -> Callable[..., torch.Tensor]:
    """A function of a shape, its strides and a type."""
    is_current = device.type == "cpu" or device.index == torch.cuda.current_device()
    return (is_current and _quick_allocator(device.type)) or (
        lambda shape, _strides, dtype: torch.empty(shape, dtype=dtype, device=device)
    )


def share_one_allocation(plan: Plan, first_slot: int, workspace: int) -> None:
    """If a call has several small float32 results, as mHC's gates are, they follow the workspace.

    Only for eager calls: the results of a torch.ops operator must each have their own storage.
    """
    calls = [(i, step) for i, step in enumerate(plan.steps) if not isinstance(step, Launch)]
    steps = dict(enumerate(calls, first_slot))
    allocate, _, ((size,), _, _) = steps[workspace][1]
    later = [steps[slot] for slot in plan.results if slot > workspace]
    small = [(i, step) for i, step in later if step.constants[2:] == (torch.float32,)]
    starts = [0]
    for floats in [math.ceil(size / 4), *(math.prod(step.constants[0]) for _, step in small)]:
        starts.append(starts[-1] + math.ceil(floats / _LINE_FLOATS) * _LINE_FLOATS)
    view = _inductors("_reinterpret_tensor")
    if len(small) < 3 or starts[-1] > _MOST_SHARED_FLOATS or view is None:
        return
    plan.steps[steps[workspace][0]] = PythonCall(allocate, [], ((starts[-1],), (1,), torch.float32))
    for (i, step), start in zip(small, starts[1:], strict=False):
        plan.steps[i] = PythonCall(view, [workspace], (*step.constants[:2], start))
