"""Converts a base model of a known architecture, and the language model around it."""

import dataclasses
from typing import Any

import torch
import torch.distributed as dist
from torch import nn

from isobit.library import InvalidArgument
from isobit.models import matrices
from isobit.models.architectures import ARCHITECTURES, MIXTURES, ROUTERS, Architecture
from isobit.models.blocks import Attention, FeedForward, Layer, Mixture
from isobit.models.classes import become, is_watched, stock_class
from isobit.models.operators import AttentionRule
from isobit.models.packing import Packing, experts_kind, outputs_of
from isobit.models.recognition import convert_leaf, stock_name
from isobit.models.rotation import Rotation, rotation_of
from isobit.models.sharding import Range, Split
from isobit.models.stack import LanguageModel, Stack

_F32 = torch.float32
_MOST_HEAD_WIDTH = 256


def _is_own(module: nn.Module | None, stack: nn.Module, *endings: str) -> bool:
    """Whether it is unaltered, and from the same file of transformers' as the base model."""
    kind, home = module is not None and stock_class(module), stock_class(stack)
    return bool(
        kind and home and kind.__module__ == home.__module__ and kind.__name__.endswith(endings)
    )


def _can_skip_dropout(module: nn.Module) -> bool:
    found = (each for name, each in module.named_children() if "drop" in name)
    return all(stock_class(each) is nn.Dropout and not is_watched(each) for each in found)


def obstacle(stack: Any, names: dict[nn.Module, str]) -> str | None:
    """Why a module that is a known base model by its class cannot have our forward pass."""
    config, known = stack.config, ARCHITECTURES[stock_name(stack)]
    if getattr(config, "use_bidirectional_attention", 0) or not getattr(config, "is_causal", True):
        return "its attention is not causal"
    if getattr(config, "add_cross_attention", False):
        return "it has cross-attention"
    layers = list(getattr(stack, known.stack.layers))
    attentions = [getattr(each, known.layer.attention, each) for each in layers]
    wanted: list[tuple[Any, tuple[str, ...]]] = [
        (each, ("DecoderLayer", "Block")) for each in layers
    ]
    wanted += [(each, ("Attention",)) for each in attentions] + [(stack, ("Model",))]
    if known.stack.rotary:
        rotary = getattr(stack, known.stack.rotary)
        wanted.append((rotary, ("RotaryEmbedding",)))
        if is_watched(rotary):
            return f"{names[rotary]} has been altered"
    for module, endings in wanted:
        if not (_is_own(module, stack, *endings) and _can_skip_dropout(module)):
            return f"{names[module] or 'the model'} has been altered"
    if len({id(each) for each in attentions}) < len(layers):
        return "its layers share modules"
    if odd := [e.head_dim for e in attentions if e.head_dim % 8 or e.head_dim > _MOST_HEAD_WIDTH]:
        return f"its heads are {odd[0]} wide, and attention takes multiples of 8 up to 256"
    return None


@dataclasses.dataclass
class Assembly:
    """`group` is the processes that share the model, or None."""

    stack: Any
    known: Architecture
    packing: Packing
    group: Any
    rotations: dict[str, Rotation] = dataclasses.field(default_factory=dict)

    @property
    def inner(self) -> torch.dtype:
        """The type of the wide outputs, which cost most to move and least to round."""
        return self.packing.dtype

    def _rotation(self, index: int, attention: Any) -> Rotation | None:
        if not self.known.stack.rotary:
            return None
        config, prefix = self.stack.config, ""
        parameters = config.rope_parameters
        if "rope_type" not in parameters:
            prefix = f"{config.layer_types[index]}_"
            parameters = parameters[config.layer_types[index]]
        if prefix not in self.rotations:
            theirs = getattr(getattr(self.stack, self.known.stack.rotary), f"{prefix}inv_freq")
            ours = self.rotations[prefix] = rotation_of(config, parameters, len(theirs))
            # Theirs may have been rounded to the model's type.
            if not (theirs.is_meta or ours.frequencies.allclose(theirs.float().cpu(), 0.01, 1e-7)):
                raise InvalidArgument(f"rotary_emb's {prefix}inv_freq is not what the config says")
        return self.rotations[prefix]

    def _share_of_heads(self, heads: int, kv_heads: int) -> tuple[Split, Range] | None:
        """The query heads and this process's key heads. None if each must have them all."""
        ranks, rank = dist.get_world_size(self.group), dist.get_rank(self.group)
        if kv_heads >= ranks:
            keys = Split.of(self.group, kv_heads, (1,))
            return keys.times(heads // kv_heads), keys.mine()
        if ranks % kv_heads or heads % ranks:
            return None
        first = rank * kv_heads // ranks
        return Split.of(self.group, heads, (1,)), (first, first + 1)

    def _products(self, inputs: list[Any], output: Any, rows: Any, split: Split | None) -> None:
        """`rows` has this process's ranges of each part. One module may hold all the parts."""
        if split is None:
            rows = None
        elif len(inputs) == 1:
            rows = [rows]
        else:
            rows = [[each] for each in rows]
        if all(map(matrices.of_linear, inputs)):
            self.packing.siblings(inputs, self.inner, rows)
        if matrices.of_linear(output):
            self.packing.siblings([output], _F32, inputs=split)

    def _can_shard(self, modules: list[Any]) -> bool:
        return self.group is not None and all(map(matrices.of_linear, modules))

    def _attention(self, module: Any, index: int) -> None:
        config, parts, width = self.stack.config, self.known.attention, module.head_dim
        inputs, output = [getattr(module, e) for e in parts.inputs], getattr(module, parts.output)
        heads = config.num_attention_heads
        kv_heads = heads // getattr(module, "num_key_value_groups", 1)
        mine, keys, split, rows = (0, heads), (0, kv_heads), None, None
        if self._can_shard([*inputs, output]) and (share := self._share_of_heads(heads, kv_heads)):
            mine, keys, split = share[0].mine(), share[1], share[0].times(width)
            starts = (0, heads, heads + kv_heads) if len(inputs) == 1 else (0, 0, 0)
            ranges = zip(starts, (mine, keys, keys), strict=True)
            rows = [((at + first) * width, (at + last) * width) for at, (first, last) in ranges]
        self._products(inputs, output, rows, split)
        window = getattr(module, "sliding_window", getattr(config, "sliding_window", None))
        cap = module.attn_logit_softcapping if self.known.takes_cap else None
        become(
            module,
            Attention,
            parts=parts,
            rule=AttentionRule(module.scaling, window if self.known.takes_window else None, cap),
            rotation=self._rotation(index, module),
            first_head=mine[0],
            heads=mine[1] - mine[0],
            kv_heads=keys[1] - keys[0],
        )

    def _feed_forward(self, module: Any) -> None:
        parts, split, rows = self.known.feed_forward, None, None
        inputs, output = [getattr(module, e) for e in parts.inputs], getattr(module, parts.output)
        if self._can_shard([*inputs, output]):
            count = 2 if parts.is_gated else 1
            width = sum(map(outputs_of, inputs)) // count
            split = Split.of(self.group, width)
            rows = [split.mine(part * width * (len(inputs) == 1)) for part in range(count)]
        self._products(inputs, output, rows, split)
        become(module, FeedForward, parts=parts)

    def _mixture(self, module: Any) -> None:
        if stock_name(router := getattr(module, self.known.router)) in ROUTERS:
            self.packing.router(router)
        if experts_kind(module.experts):
            self.packing.experts(module.experts, self.inner, self.group)
        become(module, Mixture, router_name=self.known.router)

    def _layer(self, layer: Any, index: int) -> None:
        parts = self.known.layer
        self._attention(getattr(layer, parts.attention), index)
        mlp = getattr(layer, parts.mlp)
        if _is_own(mlp, self.stack, *MIXTURES):
            self._mixture(mlp)
        elif _is_own(mlp, self.stack, "MLP") and _can_skip_dropout(mlp):
            self._feed_forward(mlp)
        for name in (
            parts.before_attention,
            parts.after_attention,
            parts.before_mlp,
            parts.after_mlp,
        ):
            if name:
                convert_leaf(getattr(layer, name), self.packing, _F32)
        become(layer, Layer, parts=parts)

    def convert(self, parent: Any) -> None:
        """`parent` is the module that holds the base model, if there is one."""
        stack, parts = self.stack, self.known.stack
        is_language_model = _is_own(parent, stack, "ForCausalLM", "LMHeadModel")
        for index, layer in enumerate(getattr(stack, parts.layers)):
            self._layer(layer, index)
        for name in filter(None, (parts.tokens, parts.positions, parts.norm)):
            convert_leaf(getattr(stack, name), self.packing, _F32)
        limits = [each.most_positions for each in self.rotations.values() if each.most_positions]
        if parts.positions:
            limits.append(stack.config.max_position_embeddings)
        has_experts = stock_name(stack).startswith(("Mixtral", "Qwen3Moe", "GptOss"))
        become(stack, Stack, parts=parts, has_experts=has_experts)
        stack.most_positions = min(limits, default=None)
        if is_language_model:
            self._language_model(parent)

    def _language_model(self, model: Any) -> None:
        if matrices.of_linear(head := model.lm_head):
            split = self.group and Split.of(self.group, outputs_of(head))
            self.packing.siblings([head], _F32, outputs=split)
        is_gemma = self.known.layer.after_mlp is not None
        cap = model.config.final_logit_softcapping if is_gemma else None
        become(model, LanguageModel, logit_cap=cap)


def assemble(model: nn.Module, packing: Packing, group: Any) -> dict[str, str]:
    """Converts every known base model in `model`. By name, why any was not."""
    parents = {child: each for each in model.modules() for child in each.children()}
    reasons = {}
    for stack in [each for each in model.modules() if stock_name(each) in ARCHITECTURES]:
        if reason := obstacle(stack, packing.names):
            reasons[packing.names[stack]] = reason
        else:
            Assembly(stack, ARCHITECTURES[stock_name(stack)], packing, group).convert(
                parents.get(stack)
            )
    if group is not None and not any(isinstance(each, Stack) for each in model.modules()):
        raise InvalidArgument("only a model of an architecture that isobit knows can be sharded")
    return reasons
