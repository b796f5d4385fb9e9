"""isobit.convert. docs/models.md says what a converted model promises."""

import collections
import contextlib
import dataclasses
import warnings
from typing import Any, TypeVar

import torch
import transformers
from torch import nn

from isobit.library import Error, InvalidArgument
from isobit.models import interface, lora, quantized, training, watching
from isobit.models.assembly import assemble
from isobit.models.classes import Converted, undone_on_failure
from isobit.models.matrices import FLOATS, Matrices
from isobit.models.packing import Packing, Precision, Precisions
from isobit.models.recognition import convert_leaf
from isobit.models.stack import Stack

Model = TypeVar("Model", bound=nn.Module)


class ConversionWarning(UserWarning):
    """`convert` was not strict, and left arithmetic to torch."""


@dataclasses.dataclass
class Conversion:
    """A converted model's `conversion`. `left` says, by module name, what isobit does not do."""

    left: dict[str, str]

    def __str__(self) -> str:
        names = collections.defaultdict(list)
        for name, reason in self.left.items():
            names[reason].append(name or "the model")
        lines = [
            f"{first}{f' and {len(others)} more' if others else ''}: {reason}"
            for reason, (first, *others) in names.items()
        ]
        return "\n".join(lines) or "all of its arithmetic is isobit's"


def _device_of(model: nn.Module) -> torch.device:
    devices = {each.device for each in model.parameters() if not each.is_meta}
    if len(devices) > 1:
        raise InvalidArgument("the model is on several devices; give `group` to shard it instead")
    if not devices:
        raise InvalidArgument("the model's weights are not loaded")
    return devices.pop()


def _dtype_of(model: Any) -> torch.dtype:
    dtype: torch.dtype = model.dtype
    if dtype not in FLOATS:
        raise InvalidArgument(f"the model is {dtype}; it must be float32, float16 or bfloat16")
    return dtype


def _align(model: nn.Module) -> None:
    """transformers maps a checkpoint into memory, and GPT-2's tensors start at odd addresses."""
    for each in model.parameters():
        if type(each) is nn.Parameter and each.data_ptr() % each.element_size():
            each.data = each.data.clone()


def _remove_device_hooks(model: nn.Module) -> None:
    """accelerate's, which have nothing to do on one device."""
    for module in model.modules():
        hook = vars(module).get("_hf_hook")
        if type(hook).__name__ == "AlignDevicesHook" and not getattr(hook, "offload", False):
            original = module._old_forward
            del module._hf_hook, module._old_forward, module.forward
            if getattr(original, "__func__", None) is not type(module).forward:
                module.forward = original  # type: ignore[assignment, unused-ignore]


def _what_is_left(
    model: nn.Module, device: torch.device, reasons: dict[str, str]
) -> dict[str, str]:
    try:
        found = watching.arithmetic_left(model, device)
    except Exception as error:
        cause = f"a forward pass on token ids raised {type(error).__name__}: {error}"
        causes = "; ".join([*reasons.values(), cause])
        raise Error(f"{type(model).__name__} cannot be converted: {causes}") from error
    left = {}
    for name, module in model.named_modules():
        kind = type(module).__name__
        if name in found:
            left[name] = f"{kind} runs torch's {', '.join(found[name])}"
        elif not isinstance(module, Converted) and list(module.parameters(recurse=False)):
            left[name] = f"{kind} has weights that isobit's operators do not use"
    for name, reason in reasons.items():
        left[name] = f"{reason}; {left[name]}" if name in left else reason
    return left


def _try_our_attention(model: Any, device: torch.device) -> None:
    if getattr(model, "_supports_attention_backend", False):
        with contextlib.suppress(Exception), undone_on_failure(model):
            interface.use_our_attention(model)
            watching.arithmetic_left(model, device)


def convert(
    model: Model,
    *,
    precision: Precision = "standard",
    strict: bool = True,
    group: Any = None,
    trainable: bool = False,
    matrices: Matrices | None = None,
) -> Model:
    """Puts a transformers model on isobit's operators, in place, and returns it.

    Each matrix is packed on the model's device. The originals are freed at the end, once a forward
    pass has been watched. If anything is raised, the model is as it was.

    Args:
        precision: "standard" or "high"; or the names of the layers that are to be high, such as
            ["lm_head", "layers.3", "mlp.down_proj"]; or a mapping from names to precisions.
        strict: Whether to raise isobit.Error if torch would still do arithmetic. If not, there is a
            ConversionWarning, and `model.conversion.left` has the modules.
        group: A torch.distributed group whose processes all make this call, to share the model.
        trainable: Whether to keep the matrices as parameters too, and follow their changes.
        matrices: Where to get each matrix, if not from its module. Those parameters may then be
            on the meta device. All others must be loaded.
    """
    if isinstance(model, nn.Module) and lora.wrappers(model):
        with lora.set_aside(model, group is not None) as base:
            convert(
                base, precision=precision, strict=strict, trainable=trainable, matrices=matrices
            )
        return model
    if not isinstance(model, transformers.PreTrainedModel):
        raise InvalidArgument(f"model is a {type(model).__name__}; it must be a transformers model")
    device = _device_of(model)
    is_new = not isinstance(vars(model).get("conversion"), Conversion)
    if not is_new and (
        precision != "standard" or trainable or group is not None or matrices is not None
    ):
        raise InvalidArgument("the model is converted already, so its weights cannot be repacked")
    names = {module: name for name, module in model.named_modules()}
    packing = Packing(names, _dtype_of(model), Precisions(precision))
    with undone_on_failure(model):
        _align(model)
        _remove_device_hooks(model)
        quantized.keep_compressed(model)
        reasons = assemble(model, packing, group)
        for module in names:
            convert_leaf(module, packing)
        packing.pack(matrices, device)
        training.note_originals(packing, trainable)
        for module in model.modules():
            if module not in names:
                module.to(device)
        if is_new and not any(isinstance(each, Stack) for each in names):
            _try_our_attention(model, device)
        left = _what_is_left(model, device, reasons)
        conversion = Conversion(left)
        if left and strict:
            raise Error(
                f"{type(model).__name__} cannot be converted whole, and is as it was. "
                f"strict=False converts the rest.\n{conversion}"
            )
        if left:
            message = f"isobit left this to torch, so the bits may vary:\n{conversion}"
            warnings.warn(message, ConversionWarning, stacklevel=2)
    training.guard_freed(model, packing)
    packing.free_originals()
    vars(model)["conversion"] = conversion
    return model
