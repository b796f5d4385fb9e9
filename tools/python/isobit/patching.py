"""Puts a loaded transformers model on isobit's operators."""

import collections
import dataclasses
import sys
import weakref
from typing import Any

from torch import nn

from isobit.bnb import pack_4bit
from isobit.library import InvalidArgument
from isobit.matmul import Linear, refuse_to_save
from isobit.ops.call import HALVES

_DEEPSEEK = "transformers.models.deepseek_v4.modeling_deepseek_v4"
_DEEPSEEK_CLASSES = ("DeepseekV4HyperConnection", "DeepseekV4HyperHead", "DeepseekV4DecoderLayer")
_HOOKS = ("pre_hooks", "pre_hooks_with_kwargs", "hooks", "hooks_with_kwargs", "hooks_always_called")


@dataclasses.dataclass
class PatchReport:
    """By module name: the class of each that was swapped, and why any other candidate was left."""

    swapped: dict[str, str] = dataclasses.field(default_factory=dict)
    left: dict[str, str] = dataclasses.field(default_factory=dict)

    def __str__(self) -> str:
        counts = collections.Counter(self.swapped.values())
        summary = ", ".join(f"{count} {kind}" for kind, count in counts.items())
        lines = [f"isobit swapped {summary or 'nothing'}"]
        for reason, count in collections.Counter(self.left.values()).items():
            first = next(name for name, why in self.left.items() if why == reason) or "the model"
            others = f" and {count - 1} more" if count > 1 else ""
            lines.append(f"isobit left {first}{others}: {reason}")
        return "\n".join(lines)


def patch(model: nn.Module, verbose: bool = True) -> PatchReport:
    """Swaps bitsandbytes' 4-bit linears and DeepSeek-V4's hyper-connections for ours, in place.

    Each linear's weight is packed on its own device and the original is freed, so the model can no
    longer be saved. The report is also printed, unless `verbose` is false.
    """
    report = PatchReport()
    done: weakref.WeakKeyDictionary[nn.Module, nn.Module] = weakref.WeakKeyDictionary()
    # Names, because a list of the modules would keep every original weight alive.
    for name in [name for name, _ in model.named_modules(remove_duplicate=False)]:
        module = model.get_submodule(name)
        kind = type(module).__name__
        try:
            if _is_linear_4bit(module):
                if not name:
                    raise InvalidArgument("it has no parent to hold another layer; use pack_4bit")
                if module not in done:
                    done[module] = _packed_linear(module)
                model.set_submodule(name, done[module])
                if hasattr(model, "save_pretrained"):  # It writes files before it asks for tensors.
                    vars(model)["save_pretrained"] = refuse_to_save
            elif type(module).__module__ == _DEEPSEEK and kind in _DEEPSEEK_CLASSES:
                _swap_deepseek(module, model)
            else:
                continue
            report.swapped[name] = kind
        except InvalidArgument as error:
            report.left[name] = str(error)
    if verbose:
        print(report)
    return report


def _is_linear_4bit(module: nn.Module) -> bool:
    layers = sys.modules.get("bitsandbytes.nn")
    return layers is not None and isinstance(module, layers.Linear4bit)


def _packed_linear(old: Any) -> Linear:
    if type(old).forward is not sys.modules["bitsandbytes.nn"].Linear4bit.forward:
        raise InvalidArgument("its class has a forward of its own")
    if old.weight.is_meta:
        raise InvalidArgument("its weight is offloaded, or not loaded yet")
    state = getattr(old.weight, "quant_state", None) or old.quant_state
    if state is None:
        raise InvalidArgument("it is not quantized yet; move it to its device first")
    new = Linear(pack_4bit(old.weight, state), old.bias)
    new.train(old.training)
    for hooks in _HOOKS:
        setattr(new, f"_forward_{hooks}", getattr(old, f"_forward_{hooks}"))
    if hasattr(old, "_hf_hook"):  # accelerate's, which moves inputs to the layer's device.
        sys.modules["accelerate.hooks"].add_hook_to_module(new, old._hf_hook)
        del old.forward, old._old_forward
    # With no cycle left, the weight is freed now and not at some later collection.
    old.weight.module = None
    return new


def _swap_deepseek(module: Any, model: Any) -> None:
    from isobit import deepseek  # It imports transformers.

    if hasattr(model, "get_input_embeddings"):
        dtype = model.get_input_embeddings().weight.dtype
        if dtype not in HALVES:
            raise InvalidArgument(f"its streams are {dtype}, and mHC takes float16 or bfloat16")
    replacement: Any = deepseek.REPLACEMENTS[type(module)]
    parts = {name for name, _ in module.named_children()}
    if parts != (deepseek.LAYER_PARTS if replacement is deepseek.DecoderLayer else {"input_norm"}):
        raise InvalidArgument(f"its parts ({', '.join(sorted(parts))}) are not those isobit knows")
    module.__class__ = replacement
    if hasattr(module, "_old_forward"):  # What accelerate's hook calls.
        module._old_forward = replacement.forward.__get__(module)
    elif "forward" in vars(module):  # Left behind when such a hook is removed.
        del module.forward
