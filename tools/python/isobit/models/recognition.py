"""Converts the modules that stand alone, in a model of any architecture."""

import types
from typing import Any

import torch
from torch import nn
from transformers.models.gemma2.modeling_gemma2 import Gemma2RMSNorm
from transformers.models.gpt_oss.modeling_gpt_oss import GptOssRMSNorm
from transformers.models.llama.modeling_llama import LlamaRMSNorm

from isobit.models import matrices
from isobit.models.architectures import SCALED_EMBEDDINGS
from isobit.models.classes import Converted, become, stock_class
from isobit.models.leaves import Activation, Embedding, Norm
from isobit.models.operators import NormRule
from isobit.models.packing import Packing, activation_kind, experts_kind


def stock_name(module: nn.Module | None) -> str:
    kind = None if module is None else stock_class(module)
    return kind.__name__ if kind else ""


def _code_of(kind: type) -> list[object]:
    functions = (getattr(kind, name, None) for name in ("forward", "_norm"))
    codes = [each.__code__ for each in functions if isinstance(each, types.FunctionType)]
    return [(each.co_code, each.co_consts, each.co_names) for each in codes]


def norm_rule(module: Any) -> NormRule | None:
    """transformers copies a few RMSNorms into each model, so they are known by their code."""
    kind = stock_class(module)
    if kind is None or getattr(module._parameters.get("weight"), "ndim", 0) != 1:
        return None
    if kind is nn.LayerNorm:
        return NormRule(module.eps, is_centred=True)
    if kind is nn.RMSNorm and module.eps is not None:
        return NormRule(module.eps)
    if _code_of(kind) in (_code_of(LlamaRMSNorm), _code_of(GptOssRMSNorm)):
        return NormRule(module.variance_epsilon)
    return NormRule(module.eps, 1.0) if _code_of(kind) == _code_of(Gemma2RMSNorm) else None


def convert_leaf(module: Any, packing: Packing, result: torch.dtype | None = None) -> None:
    """Any module that stands alone. With no `result`, it gives the type that it gave before."""
    if isinstance(module, Converted):
        return
    name = stock_name(module)
    if matrices.of_linear(module):
        packing.siblings([module], result)
    elif rule := norm_rule(module):
        become(module, Norm, rule=rule, result=result)
    elif kind := activation_kind(module):
        become(module, Activation, kind=kind)
    elif name in SCALED_EMBEDDINGS:
        # transformers rounds it so, and the models were trained so.
        scale = torch.tensor(module.scalar_embed_scale, device="cpu").to(module.weight.dtype)
        become(module, Embedding, scale=float(scale), result=result)
    elif stock_class(module) is nn.Embedding and module.max_norm is None:
        become(module, Embedding, scale=1.0, result=result)
    elif experts_kind(module):
        packing.experts(module, None, None)
