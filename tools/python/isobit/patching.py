"""Puts a loaded transformers model on isobit's operators."""

import collections
import dataclasses
import sys
import warnings
from typing import Any

from torch import nn

from isobit import unpatched
from isobit.library import InvalidArgument
from isobit.ops.call import HALVES

_DEEPSEEK = "transformers.models.deepseek_v4.modeling_deepseek_v4"
_DEEPSEEK_CLASSES = ("DeepseekV4HyperConnection", "DeepseekV4HyperHead", "DeepseekV4DecoderLayer")
_PATCHED = ("isobit.bnb_layer", "isobit.deepseek")


class PatchWarning(UserWarning):
    """`patch` swapped nothing, or left quantized layers or experts as they were."""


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

    Each linear's weight is packed on its own device, and the original is freed. The report is also
    printed, unless `verbose` is false. If anything is left, a PatchWarning says why.
    """
    report, patched = PatchReport(), {}
    # A shared module is listed under each of its names, with the class that it had.
    named = model.named_modules(remove_duplicate=False)
    modules = [(name, module, type(module)) for name, module in named]
    for name, module, kind in modules:
        try:
            if kind.__module__ in _PATCHED:
                patched[name] = "it is already patched"
            elif type(module) is not kind or _swap(module, model):
                report.swapped[name] = kind.__name__
            elif reason := unpatched.quantized_or_experts(name, module):
                report.left[name] = reason
        except InvalidArgument as error:
            report.left[name] = str(error)
    if not report.swapped:
        plain = {name: why for name, module, _ in modules if (why := unpatched.unquantized(module))}
        others = {name: why for name, why in (patched or plain).items() if name not in report.left}
        report.left = report.left | others or {"": "it has no linear layer or hyper-connection"}
    if verbose:
        print(report)
    if report.left:
        warnings.warn(str(report), PatchWarning, stacklevel=2)
    return report


def _swap(module: nn.Module, model: nn.Module) -> bool:
    """Whether the module is of a kind that isobit has."""
    kind, layers = type(module), sys.modules.get("bitsandbytes.nn")
    if layers is not None and issubclass(kind, layers.Linear4bit):
        _swap_linear(module)
    elif kind.__module__ == _DEEPSEEK and kind.__name__ in _DEEPSEEK_CLASSES:
        _swap_deepseek(module, model)
    else:
        return False
    _use_the_new_forward(module)
    return True


def _use_the_new_forward(module: Any) -> None:
    if hasattr(module, "_old_forward"):  # What accelerate's hook calls.
        module._old_forward = type(module).forward.__get__(module)
    elif "forward" in vars(module):  # Left behind when such a hook is removed.
        del module.forward


def _swap_linear(module: Any) -> None:
    from isobit import bnb_layer  # It imports bitsandbytes.

    if type(module).forward is not bnb_layer.Original.forward:
        raise InvalidArgument("its class has a forward of its own")
    bnb_layer.Linear4bit.take_over(module)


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
