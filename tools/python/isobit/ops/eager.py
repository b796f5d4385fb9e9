"""Makes a repeated call cheap.

The first call with given shapes, strides, types, devices and attributes takes the whole path: the
dispatcher, the checks and ctypes. It is recorded, and later ones only repeat its allocations
and launches. So only Python knows the operators, and the extension needs no headers of torch's.
"""

import importlib.util
import os
import threading
from collections.abc import Callable
from typing import Any

import torch

from isobit import descriptions
from isobit.ops import replay
from isobit.ops.allocation import share_one_allocation
from isobit.ops.recording import Recording


def _load_extension() -> tuple[Any, str]:
    """The module that replays, and why if it is the one in Python."""
    path = descriptions.source().path.with_name("_replay.abi3.so")
    if not path.exists():
        return replay, f"there is no {path}; building it needs Python's headers (python3-dev)"
    try:
        spec: Any = importlib.util.spec_from_file_location("isobit._replay", path)
        extension = importlib.util.module_from_spec(spec)
        types = torch.Tensor, torch.nn.Parameter, torch.dtype
        rules = torch.is_grad_enabled, replay.OBSERVERS, replay.MOST_PLANS
        extension.configure(torch.Tensor.__dlpack_c_exchange_api__, *types, *rules)
    except (ImportError, AttributeError, ValueError) as error:
        return replay, f"{path} is unusable with torch {torch.__version__}: {error}"
    return extension, ""


player, WHY_SLOW = _load_extension()


class _Thread(threading.local):
    recording: Recording | None = None


thread = _Thread()


def record(
    operator: object,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    eager: bool,
) -> Any:
    """Makes a call that `replay` has no plan for."""
    found = not thread.recording and player.split(operator, args, kwargs, eager)
    if not found:
        return function(*args, **kwargs)
    key, tensors = found
    recording = thread.recording = Recording(tensors)
    try:
        result = function(*args, **kwargs)
    finally:
        thread.recording = None
    if plan := recording.plan(result):
        if eager and recording.workspace is not None:
            share_one_allocation(plan, len(tensors), recording.workspace)
        player.remember(key, plan)
    return result


def replaying(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """The kernel for the dispatcher to call, as compiled graphs and torch.ops do."""

    def run(*args: Any) -> Any:
        result = NotImplemented if thread.recording else player.replay(kernel, args, None, False)
        return record(kernel, kernel, args, {}, False) if result is NotImplemented else result

    return run


def forget() -> None:
    """Drops every plan, and with them their hold on contexts."""
    player.forget()


# A forked child has none of a context's threads.
os.register_at_fork(after_in_child=forget)
