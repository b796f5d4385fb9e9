"""peft's LoRA layers on isobit's operators. Their parameters and state stay peft's own."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

import isobit
from isobit.library import Error
from isobit.linear_weight import LinearWeight
from isobit.models import gradients, operators, originals
from isobit.models.classes import Converted, become
from isobit.models.linear import Adapter, Product, Router

_LORA_LAYERS = "peft.tuners.lora.layer.Linear", "peft.tuners.lora.bnb.Linear4bit"


class _Factor:
    """One of an adapter's two matrices, packed at high precision."""

    def __init__(self) -> None:
        self.changes = originals.Changes()
        self.packed: LinearWeight | None = None

    def current(self, weight: Tensor) -> LinearWeight:
        if self.packed is None or self.changes.differ([weight]):
            self.packed = _pack(weight)
            self.changes.note([weight])
        return self.packed


def _pack(weight: Tensor) -> LinearWeight:
    return LinearWeight.dense(weight.detach(), precision="high")


def _require_plain(wrapper: Any, name: str) -> None:
    if name in wrapper.lora_variant:
        kind = type(wrapper.lora_variant[name]).__name__
        raise Error(f"the adapter {name!r} has a {kind}, and isobit runs plain LoRA alone")


def _warn_of_dropout(dropout: nn.Module) -> None:
    is_asked = isinstance(dropout, nn.Dropout) and dropout.training and torch.is_grad_enabled()
    if is_asked and not torch.compiler.is_compiling():
        warnings.warn("a converted model applies no dropout, not even lora_dropout", stacklevel=1)


class Lora(Adapter):
    """y + scaling * B(A(x)), for each active adapter in turn."""

    factors: dict[tuple[str, str], _Factor]

    def _multiply(self, x: Tensor, factor: str, name: str) -> Tensor:
        layer = getattr(self, factor)[name]
        if originals.is_recorded(x):
            packed = _pack(layer.weight)
        else:
            packed = self.factors.setdefault((factor, name), _Factor()).current(layer.weight)

        def exact(x: Tensor, bias: Tensor | None) -> Tensor:
            return isobit.linear(x, packed, bias, torch.float32)

        if not gradients.are_wanted(x, layer.weight, layer.bias):
            return exact(x, layer.bias)
        inputs = x, layer.bias, None
        return gradients.product(exact, [], torch.float32, inputs, [layer.weight])

    def adapt(self: Any, x: Tensor, y: Tensor) -> Tensor:
        if self.disable_adapters and self.merged:
            raise Error("the adapters are merged, so they cannot be disabled; unmerge them first")
        if self.disable_adapters or self.merged:
            return y
        for name in self.active_adapters:
            if name not in self.lora_A:
                continue
            _require_plain(self, name)
            _warn_of_dropout(self.lora_dropout[name])
            update = self._multiply(self._multiply(x, "lora_A", name), "lora_B", name)
            y = operators.add(y, update, self.scaling[name], y.dtype)
        return y

    def update_layer(self: Any, name: str, *arguments: Any, config: Any, **keywords: Any) -> None:
        if (
            config.target_parameters
        ):  # peft would find none, and leave that part of the adapter out.
            raise Error(
                f"the adapter {name!r} targets {sorted(config.target_parameters)}, but isobit runs "
                "LoRA on linear layers, and not on experts or routers; name its target_modules"
            )
        super().update_layer(name, *arguments, config=config, **keywords)  # type: ignore[misc, unused-ignore]
        _require_plain(self, name)

    def _change_base(self: Any, method: str, *arguments: Any, **keywords: Any) -> None:
        if not self.get_base_layer().packed.is_trainable:
            raise Error(
                "an adapter cannot be merged into a packed weight; merge it into the plain model, "
                "or convert with trainable=True"
            )
        getattr(super(), method)(*arguments, **keywords)
        originals.expect_changes()

    def merge(self, *arguments: Any, **keywords: Any) -> None:
        self._change_base("merge", *arguments, **keywords)

    def unmerge(self) -> None:
        self._change_base("unmerge")


def _require_lora(wrapper: nn.Module, base: nn.Module, is_sharded: bool) -> None:
    kind = f"{type(wrapper).__module__}.{type(wrapper).__name__}"
    if kind not in _LORA_LAYERS or isinstance(base, Router):
        raise Error(
            f"{kind} would run torch's arithmetic around a converted {type(base).__name__}; "
            "of peft's adapters, isobit runs LoRA on linear layers"
        )
    if is_sharded:
        raise Error("a sharded model takes no adapters; merge them before converting it")


def _adopt(wrapper: nn.Module) -> None:
    if not isinstance(wrapper, Lora):
        become(wrapper, Lora, factors={})


def _on_new_child(parent: nn.Module, name: str, child: nn.Module | None) -> None:
    """peft gives no sign that it is wrapping a layer, other than this."""
    if not isinstance(child, Converted) or not _is_pefts(parent):
        return
    if name == "base_layer":
        _require_lora(parent, child, isinstance(child, Product) and child.packed.is_sharded)
        _adopt(parent)
    elif name == "original_module" and isinstance(child, Product) and not child.packed.is_trainable:
        raise Error("modules_to_save names a packed layer; convert with trainable=True")


def _is_pefts(module: nn.Module) -> bool:
    return type(module).__module__.startswith("peft.")


def wrappers(model: nn.Module) -> list[tuple[nn.Module, str, Any]]:
    """Each of peft's layers, after its parent and its name there."""
    return [
        (parent, name, child)
        for parent in model.modules()
        for name, child in parent.named_children()
        if _is_pefts(child) and "base_layer" in child._modules
    ]


@contextlib.contextmanager
def set_aside(model: Any, is_sharded: bool) -> Iterator[Any]:
    """Gives the transformers model without its adapters, to convert. Then they are put back."""
    found = wrappers(model)
    for *_, wrapper in found:
        _require_lora(wrapper, wrapper.base_layer, is_sharded)
        for name in wrapper.lora_A:
            _require_plain(wrapper, name)
    if _is_pefts(model) and model.active_peft_config.is_prompt_learning:
        raise Error("of peft's adapters, isobit runs LoRA, and not a learned prompt")
    for parent, name, wrapper in found:
        parent._modules[name] = wrapper.base_layer
    try:
        yield model.get_base_model() if _is_pefts(model) else model
    finally:
        for parent, name, wrapper in found:
            parent._modules[name] = wrapper
    for *_, wrapper in found:
        _adopt(wrapper)


nn.modules.module.register_module_module_registration_hook(_on_new_child)
