"""Finds the arithmetic that a forward pass leaves to torch, by seeing every operation of one."""

import collections
import sys
from types import FrameType
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

# They move, choose or compare floats. Any other operation that touches one counts as arithmetic.
_EXACT = frozenset(
    """
    _unsafe_view alias all any argmax argmin cat clone constant_pad_nd detach embedding empty
    empty_like empty_strided eq fill flip full full_like gather ge gt index index_copy index_select
    isfinite isinf isnan le lift_fresh lt masked_fill ne new_empty new_full new_ones new_zeros ones
    ones_like repeat roll scalar_tensor split split_with_sizes stack tril triu unbind where zero
    zeros zeros_like allgather
    """.split()  # noqa: SIM905
)
_TOKENS = 6


def _widens(source: Any, result: Tensor) -> bool:
    """torch.compile may drop a conversion that rounds, so only one that cannot round is exact."""
    if not isinstance(source, Tensor) or not source.is_floating_point():
        return True
    return bool(source.dtype == result.dtype or source.element_size() < result.element_size())


def _is_exact(operation: Any, args: tuple[Any, ...], result: Any) -> bool:
    name = operation.overloadpacket.__name__.removesuffix("_")
    tensors = [each for each in tree_leaves((args, result)) if isinstance(each, Tensor)]
    if operation.namespace in ("isobit", "profiler") or operation.is_view:
        return True
    if not any(each.is_floating_point() or each.is_complex() for each in tensors):
        return True
    if name in ("_to_copy", "copy"):
        return _widens(args[1 if name == "copy" else 0], result)
    if name == "index_put":
        return not any(args[3:4])  # It may accumulate.
    return operation.namespace in ("aten", "c10d") and name in _EXACT


class _Watcher(TorchDispatchMode):  # type: ignore[misc, unused-ignore]
    """It uses no hooks, because a module with one is not fused as it otherwise would be."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()  # type: ignore[no-untyped-call, unused-ignore]
        self.names: dict[int, str] = {id(module): name for name, module in model.named_modules()}
        self.found: dict[str, dict[str, None]] = collections.defaultdict(dict)

    def _running_module(self) -> str:
        frame: FrameType | None = sys._getframe()
        while frame is not None:
            if (name := self.names.get(id(frame.f_locals.get("self")))) is not None:
                return name
            frame = frame.f_back
        return ""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not _is_exact(func, args, result):
            self.found[self._running_module()][str(func.overloadpacket)] = None
        return result


def arithmetic_left(model: nn.Module, device: torch.device) -> dict[str, list[str]]:
    """By module name, torch's operations in a prompt, a padded batch and a step from a cache."""
    ids = torch.arange(2 * _TOKENS, device=device).view(2, _TOKENS) % 3
    mask = torch.arange(_TOKENS + 1, device=device) >= torch.tensor([[0], [2]], device=device)
    mask, watcher = mask.long(), _Watcher(model)
    generators = [device] if device.type == "cuda" else []
    is_pair = getattr(getattr(model, "config", None), "is_encoder_decoder", False)
    with torch.no_grad(), torch.random.fork_rng(generators), watcher:
        model(input_ids=ids[:1], **({"decoder_input_ids": ids[:1]} if is_pair else {}))
        if not is_pair:
            output = model(input_ids=ids, attention_mask=mask[:, :-1], use_cache=True)
            if (cache := getattr(output, "past_key_values", None)) is not None:
                model(input_ids=ids[:, :1], attention_mask=mask, past_key_values=cache)
    return {name: list(operations) for name, operations in watcher.found.items()}
