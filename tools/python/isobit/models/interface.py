"""Attention through transformers' interface, for the architectures that keep their own forward."""

import copy
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers.masking_utils import sdpa_mask

from isobit.library import InvalidArgument
from isobit.models.operators import AttentionRule
from isobit.models.padded import Visible

NAME = "isobit"
_HARMLESS = ("position_ids", "cache_position", "num_items_in_batch", "shift_labels", "labels")


def _visible(attention_mask: Tensor | None = None, **sizes: Any) -> tuple[Visible, int | None]:
    """Stands for the mask, once that is seen to be causal, with a window and padding at most."""
    sizes["allow_is_causal_skip"] = sizes["allow_is_bidirectional_skip"] = False
    theirs: Any = sdpa_mask(attention_mask=None, **sizes)
    past, first_key, window = sizes["q_offset"], sizes["kv_offset"], sizes.get("local_size")
    queries, keys = (torch.arange(each, device=theirs.device) for each in theirs.shape[2:])
    distance = (queries[:, None] + past) - (keys + first_key)
    if not (theirs == ((distance >= 0) & (distance < (window or 1 << 62)))).all():
        raise InvalidArgument("isobit's attention takes causal masks and sliding windows alone")
    return Visible.of(theirs[:, 0], attention_mask, past, len(keys), first_key), window


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Any,
    scaling: float | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    unknown = [n for n, each in others.items() if isinstance(each, Tensor) and n not in _HARMLESS]
    if unknown or not isinstance(attention_mask, tuple):
        raise InvalidArgument(f"isobit's attention cannot take this {(*unknown, 'mask')[0]}")
    visible, window = attention_mask
    rule = AttentionRule(scaling or query.shape[-1] ** -0.5, window, softcap)
    q, k, v = (each.transpose(1, 2) for each in (query, key, value))
    return visible.attend(q, k, v, rule, None if s_aux is None else s_aux.float()), None


def use_our_attention(model: Any) -> None:
    """The model gets a config of its own, since others may have been made from the same one."""
    transformers.AttentionInterface.register(NAME, _attention)
    transformers.AttentionMaskInterface.register(NAME, _visible)
    shared, config = model.config, copy.deepcopy(model.config)
    config._attn_implementation = NAME
    for module in model.modules():
        if vars(module).get("config") is shared:
            module.config = config
