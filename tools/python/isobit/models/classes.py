"""Modules are converted by changing their class, so that names, hooks and parents stay."""

import contextlib
import functools
import inspect
import os
import sys
from collections.abc import Iterator
from typing import Any, TypeGuard, TypeVar

import torch
import transformers
from torch import Tensor, nn

_LIBRARIES = tuple(os.path.dirname(str(each.__file__)) + os.sep for each in (torch, transformers))
_STATE = (
    "_parameters",
    "_buffers",
    "_modules",
    "_non_persistent_buffers_set",
    "_forward_pre_hooks",
)


class Converted(nn.Module):  # type: ignore[misc, unused-ignore]
    """The base of every module whose arithmetic is isobit's."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        mixed = vars(type(self)).get("_mixed_from")
        plain = super().__reduce_ex__(protocol)
        return (_blank, mixed, *plain[2:]) if mixed else plain


Kind = TypeVar("Kind", bound=Converted)


def _with_signature(ours: Any, original: Any) -> Any:
    """`generate` and the Trainer choose what to pass by the signature of a model's forward."""
    signature = inspect.signature(original.forward)
    names = list(signature.parameters)[1:]

    def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
        return ours.forward(self, **dict(zip(names[: len(args)], args, strict=True)), **kwargs)

    vars(forward)["__signature__"] = signature
    return forward


@functools.cache
def _mixed(ours: type, original: type) -> type:
    # transformers finds a model's source and its `architectures` by these names.
    members: dict[str, Any] = {"__module__": original.__module__}
    members.update(__qualname__=original.__qualname__, _mixed_from=(ours, original))
    if issubclass(original, transformers.PreTrainedModel):
        members["forward"] = _with_signature(ours, original)
    return type(original.__name__, (ours, original), members)


def _blank(ours: type, original: type) -> object:
    return object.__new__(_mixed(ours, original))


def become(module: Any, ours: type[Kind], **attributes: object) -> Kind:
    """The module is still an instance of the class that it had."""
    kinds: tuple[type, type] = ours, type(module)
    module.__class__ = _mixed(*kinds)
    for name, value in attributes.items():
        setattr(module, name, value)
    converted: Kind = module
    return converted


def is_watched(module: nn.Module) -> bool:
    """Whether somebody else's code runs when the module is called."""
    hooks = module._forward_hooks, module._forward_pre_hooks, module._backward_hooks
    return any(hooks) or bool(module._backward_pre_hooks) or "forward" in module.__dict__


def is_plain(module: nn.Module, kind: type[Kind]) -> TypeGuard[Kind]:
    """Whether its parent may fuse it with its neighbours, and so never call it."""
    return isinstance(module, kind) and not is_watched(module)


def call(module: nn.Module, x: Any, *others: Any) -> Any:
    """A module that was left as it was gets the type of its own weights."""
    if isinstance(module, Converted):
        return module(x, *others)
    own = (each.dtype for each in module.parameters() if each.is_floating_point())
    return module(x.to(next(own, x.dtype)), *others)


def stock_class(module: nn.Module) -> type | None:
    """The class of torch's or transformers' that the module behaves as, unless it is altered."""
    family = type(module).__mro__
    owner = next(each for each in family if "forward" in vars(each))
    methods = {name for name, each in vars(owner).items() if inspect.isfunction(each)}
    methods -= {"__init__", "extra_repr"}
    if any(methods & vars(each).keys() for each in (module, *family[: family.index(owner)])):
        return None
    function = vars(owner)["forward"]
    while hasattr(function, "__code__") and function.__code__.co_filename.startswith(_LIBRARIES):
        if not hasattr(function, "__wrapped__"):
            home = getattr(sys.modules.get(owner.__module__), "__file__", None)
            return owner if function.__code__.co_filename == home else None
        function = function.__wrapped__
    return None


def own_tensors(module: nn.Module) -> dict[str, Tensor]:
    return dict(module.named_parameters(recurse=False)) | dict(module.named_buffers(recurse=False))


@contextlib.contextmanager
def undone_on_failure(model: nn.Module) -> Iterator[None]:
    """Puts back every module's class and attributes if the body raises."""
    saved = [(each, type(each), dict(vars(each))) for each in model.modules()]
    # These are filled again and not replaced, because hooks' handles point to them.
    tables = [(own[name], own[name].copy()) for _, _, own in saved for name in _STATE]
    try:
        yield
    except BaseException:
        for module, kind, _ in saved:
            module.__class__ = kind
        for table, contents in tables + [(vars(module), own) for module, _, own in saved]:
            table.clear()
            table.update(contents)
        raise
