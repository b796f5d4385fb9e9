"""Digests of a model's weights, and of every layer's output on a fixed prompt."""

import contextlib
import functools
import hashlib
import platform
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from isobit import library
from isobit.fingerprints import FORMAT, VERSION, Fingerprint
from isobit.models import training
from isobit.models.blocks import Attention
from isobit.models.classes import Converted
from isobit.models.packed import Packed
from isobit.models.rotation import Rotation
from isobit.models.stack import language_model

_TOKENS = 48
_PIECE_BYTES = 1 << 26


def _digest(*tensors: Tensor) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        for piece in tensor.detach().contiguous().view(-1).view(torch.uint8).split(_PIECE_BYTES):  # type: ignore[no-untyped-call, unused-ignore]
            digest.update(piece.cpu().numpy().data)
    return digest.hexdigest()[:16]


def _weights(model: nn.Module) -> dict[str, str]:
    """A trainable model's are those of the same model when it is not."""
    training.repack(model)
    found = {
        piece.name: _digest(*packed.sections(index))
        for packed in training.products(model)
        for index, piece in enumerate(packed.pieces)
    }
    plain = training.plain_tensors(model).items()
    return {name: _digest(each) for name, each in plain if name not in found} | found


def _prompt(model: Any) -> list[int]:
    count = min(_TOKENS, model.stack.most_positions or _TOKENS)
    return [(index + 1) * 2654435761 % 2**32 % model.config.vocab_size for index in range(count)]


def _by_token(output: Any, count: int) -> list[str]:
    """Each tensor of an output has the tokens first, after any batch of one."""
    rows = [
        each.reshape(count, -1).cpu() for each in tree_leaves(output) if isinstance(each, Tensor)
    ]
    return [_digest(*(each[token] for each in rows)) for token in range(count)]


@torch.no_grad()  # type: ignore[untyped-decorator, unused-ignore]
def fingerprint(model: nn.Module) -> Fingerprint:
    """What `python -m isobit fingerprint` stores, for a converted language model."""
    inner: Any = language_model(model)
    if any(each.is_sharded for each in training.products(inner)):
        raise library.InvalidArgument("a sharded model has no fingerprint; load it whole")
    weights, tokens = _weights(inner), _prompt(inner)
    layers: list[dict[str, Any]] = []

    def record(name: str, _: object, __: object, output: Any) -> None:
        layers.append({"name": name, "digests": _by_token(output, len(tokens))})

    def record_input(name: str, _: object, inputs: Any) -> None:
        record(name, None, None, inputs)

    def logits() -> Tensor:
        result: Tensor = inner(torch.tensor([tokens], device=inner.device), use_cache=False).logits
        return result

    with contextlib.ExitStack() as hooks:
        for name, module in inner.named_modules():
            is_layer = isinstance(module, Converted) and not isinstance(module, Packed | Rotation)
            if is_layer and module not in (inner, inner.stack):
                hooks.enter_context(module.register_forward_hook(functools.partial(record, name)))
            if isinstance(module, Attention):
                hook = functools.partial(record_input, f"{name} (RoPE and attention)")
                hooks.enter_context(
                    module.part(module.parts.output).register_forward_pre_hook(hook)
                )
        logits()
    # A module with a hook is not fused, so only this pass runs the kernels that are fused.
    record("logits", None, None, logits())
    is_gpu = inner.device.type == "cuda"
    return {
        "format": FORMAT,
        "format_version": VERSION,
        "device": torch.cuda.get_device_name(inner.device)
        if is_gpu
        else f"CPU ({platform.machine()})",
        "settings": {
            "model_type": inner.config.model_type,
            "dtype": str(inner.dtype),
            "isobit": library.load().version(),
            "torch": str(torch.__version__),
            "transformers": transformers.__version__,
        },
        "tokens": tokens,
        "weights": weights,
        "layers": layers,
    }
