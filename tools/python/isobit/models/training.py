"""Changing a converted model's weights. docs/training.md has the loops."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from isobit.library import Error, InvalidArgument
from isobit.models import names, operators, originals
from isobit.models.checkpoint import Checkpoint, locate
from isobit.models.matrices import FLOATS, Matrix
from isobit.models.originals import Original
from isobit.models.packed import Packed
from isobit.models.packing import Packing, outputs_of
from isobit.models.stored import Part, Stored

Weights = str | os.PathLike[str] | Mapping[str, Tensor] | Iterable[tuple[str, Tensor]]

# What peft, torch.compile and DistributedDataParallel add to a name.
_WRAPPING = re.compile(
    r"^(module\.|base_model\.model\.|_orig_mod\.)+|(?<=\.)(base_layer|_orig_mod)\."
)


def is_transposed(module: nn.Module) -> bool:
    """Whether the plain module holds its matrices' inputs before their outputs."""
    is_conv1d = isinstance(module, transformers.pytorch_utils.Conv1D)
    return is_conv1d or bool(getattr(module, "is_transposed", False))


def _original(name: str, module: nn.Module, is_kept: bool) -> Original:
    attribute = name.rpartition(".")[2]
    held: Any = module._parameters.get(attribute)
    is_plain = type(held) is nn.Parameter and held.dtype in FLOATS
    if is_kept and (not is_plain or held.is_meta):
        raise InvalidArgument(f"{name} is not a plain parameter, so it cannot be trainable")
    shape = tuple(held.shape) if is_plain else (outputs_of(module), module.in_features)
    return Original(shape, is_transposed(module), (module, attribute) if is_kept else None)


def note_originals(packing: Packing, trainable: bool) -> None:
    """Once everything is packed. A trainable model is then left nothing to free."""
    for packed in packing.products:
        if trainable and packed.is_sharded:
            raise InvalidArgument("a sharded model cannot be trainable")
        modules = {piece.name: packing.originals[piece.name][0] for piece in packed.pieces}
        packed.originals = {name: _original(name, e, trainable) for name, e in modules.items()}
        packed.is_trainable, packed.model_dtype = trainable, packing.dtype
    if trainable:
        packing.originals.clear()


def _refuse_to_save(*_: object, **__: object) -> None:
    raise Error(
        "a converted model has only packed matrices, which are not a file format; save the plain "
        "model, or convert it with trainable=True"
    )


def _load_matrices(model: nn.Module, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    """Takes from a state_dict what torch would find no parameter for."""
    packed = {name for each in products(model) for name in each.originals}
    own = {key: _WRAPPING.sub("", key[len(prefix) :]) for key in state if key.startswith(prefix)}
    given = {name: state[key] for key, name in own.items() if name in packed}
    tied = {name for pair in model.all_tied_weights_keys.items() for name in pair}  # type: ignore[operator, union-attr, unused-ignore]
    load_weights(model, given | {name: state[key] for key, name in own.items() if name in tied})
    for key in [key for key, name in own.items() if name in packed]:
        del state[key]


def guard_freed(model: nn.Module, packing: Packing) -> None:
    """transformers and torch would pass over the matrices that are no longer parameters."""
    if packing.originals and "save_pretrained" not in vars(model):
        vars(model)["save_pretrained"] = _refuse_to_save
        model.register_load_state_dict_pre_hook(_load_matrices)  # type: ignore[no-untyped-call, unused-ignore]


def products(model: nn.Module) -> list[Packed]:
    return [each for each in model.modules() if isinstance(each, Packed)]


def converted(model: nn.Module) -> Any:
    """The transformers model that was converted, inside any wrappers."""
    modules = model.modules() if isinstance(model, nn.Module) else ()
    for module in modules:
        if "conversion" in vars(module):
            return module
    raise InvalidArgument("model is not one that isobit.convert or isobit.from_pretrained gave")


def repack(model: nn.Module) -> None:
    """Packs a trainable model's matrices again, in place, whether or not a change was seen."""
    originals.expect_changes()
    for packed in products(model):
        packed.refresh()


def logprobs(logits: Tensor, tokens: Tensor) -> Tensor:
    """`token_logprobs` with a gradient, for logits of [..., vocabulary] and tokens of [...]."""
    if tokens.shape != logits.shape[:-1]:
        sizes = list(tokens.shape), list(logits.shape[:-1])
        raise InvalidArgument(f"tokens has shape {sizes[0]}; it must be {sizes[1]}")
    return operators.token_logprobs(logits, tokens)


def plain_tensors(model: nn.Module) -> dict[str, Tensor]:
    """The parameters and saved buffers, by the names that they have without wrappers."""
    state = model.state_dict(keep_vars=True)
    return {_WRAPPING.sub("", name): tensor for name, tensor in state.items()}


def _held(name: str, tensor: Tensor) -> Part:
    if not isinstance(tensor, Tensor) or tensor.is_meta:
        raise InvalidArgument(f"{name} is not a tensor with values")
    return Part.held(_WRAPPING.sub("", name), tensor)


@contextlib.contextmanager
def opened(
    model: Any, weights: Weights, gptq_zeros: str | None = None, harmless: Sequence[str] = ()
) -> Iterator[dict[str, Stored]]:
    """Weights by the converted model's names, with their shapes checked."""
    shapes = {name: tuple(each.shape) for name, each in plain_tensors(model).items()}
    shapes |= {name: e.shape for each in products(model) for name, e in each.originals.items()}
    if isinstance(weights, str | os.PathLike):
        shapes = {name: shape for name, shape in shapes.items() if ".lora_" not in name}
        with Checkpoint(locate(weights), gptq_zeros, harmless) as checkpoint:
            yield names.assign(model, shapes, names.parts_of(checkpoint, model), harmless, True)
    else:
        pairs: Any = weights.items() if isinstance(weights, Mapping) else weights
        yield names.assign(model, shapes, [_held(*each) for each in pairs], harmless, False)


def matrix_for(packed: Packed, name: str, stored: Stored) -> Matrix:
    return stored.matrix(packed.model_dtype, packed.originals[name].is_transposed)


def _require_same_format(packed: Packed, found: Mapping[str, Stored]) -> None:
    for index, piece in enumerate(packed.pieces):
        if piece.name not in found:
            continue
        format, _, _, block, _, _, reordered = packed.layouts[index % len(packed.layouts)]
        kind = found[piece.name].kind(packed.originals[piece.name].is_transposed)
        old, new = (format, block, reordered), (kind.format, kind.block_size, kind.reordered)
        if old != new:
            raise InvalidArgument(
                f"{piece.name} has the format, block size and act-order {new}, but it must keep "
                f"{old} to be loaded in place"
            )


@torch.no_grad()  # type: ignore[untyped-decorator, unused-ignore]
def load_weights(
    model: nn.Module,
    weights: Weights,
    *,
    gptq_zeros: str | None = None,
    assume_harmless: Sequence[str] = (),
) -> None:
    """Overwrites a converted model's weights where they lie, so that graphs stay valid.

    Every name, shape and format is checked before anything is written.

    Args:
        weights: A whole checkpoint, as for `from_pretrained`. Or some or all of a plain model's
            tensors on any device, as from `state_dict()` or `named_parameters()`.
    """
    model = converted(model)
    with opened(model, weights, gptq_zeros, assume_harmless) as found:
        for packed in products(model):
            _require_same_format(packed, found)
        for name, tensor in plain_tensors(model).items():
            if name in found:
                tensor.copy_(found[name].plain())
        for packed in products(model):
            given = {n: matrix_for(packed, n, found[n]) for n in packed.originals if n in found}
            if packed.is_trainable:
                packed.refresh()
            elif len(given) == len(packed.originals) > 1:  # They may share a new act-order.
                packed.load(given.__getitem__, packed.device)
            else:
                for name, matrix in given.items():
                    packed.replace(name, matrix)
