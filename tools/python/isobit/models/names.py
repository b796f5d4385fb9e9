"""Gives a checkpoint's tensors the names that a model has for them, by transformers' own rules."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from isobit.library import Error, InvalidArgument
from isobit.models.checkpoint import Checkpoint
from isobit.models.stored import Part, Stored

# Buffers that older releases saved, and that a model computes.
_COMPUTED = r"rotary_emb\.inv_freq$|\.attn\.(masked_)?bias$|\.position_ids$"


def _stacks_experts(converter: Any) -> bool:
    steps = [(type(step).__name__, getattr(step, "dim", None)) for step in converter.operations]
    joins = [("Concatenate", 1)] * (len(converter.source_patterns) > 1)
    return steps == [("MergeModulelist", 0), *joins]


def _stack(name: str, converter: Any, lists: dict[str, list[Part]]) -> Stored:
    if not _stacks_experts(converter):
        raise Error(
            f"transformers rearranges {name} as it loads it, in a way that isobit does not; "
            "load the model with transformers, and give it to isobit.convert"
        )
    columns = [
        {int(re.findall(r"\.(\d+)\.", part.name)[-1]): part for part in lists[pattern]}
        for pattern in converter.source_patterns
    ]
    experts = range(1 + max(expert for column in columns for expert in column))
    for expert in experts:
        if not all(expert in column for column in columns):
            raise Error(f"a part of expert {expert} of {name} is missing")
    return Stored([[column[expert] for column in columns] for expert in experts], stacked=True)


def _match(
    model: Any, wanted: Collection[str], parts: Iterable[Part]
) -> tuple[dict[str, Stored], list[Part]]:
    """The tensors by the `wanted` names of the plain model's state_dict, and those left over."""
    from transformers.conversion_mapping import get_model_conversion_mapping
    from transformers.core_model_loading import WeightConverter, rename_source_key

    rules = get_model_conversion_mapping(model)
    converters = [rule for rule in rules if isinstance(rule, WeightConverter)]
    renamings: list[Any] = [rule for rule in rules if not isinstance(rule, WeightConverter)]
    by_pattern = {pattern: each for each in converters for pattern in each.source_patterns}
    known = dict.fromkeys(wanted, True)
    ignored = "|".join([_COMPUTED, *(model._keys_to_ignore_on_load_unexpected or ())])

    found: dict[str, Stored] = {}
    gathered: dict[str, dict[str, list[Part]]] = defaultdict(lambda: defaultdict(list))
    left = []
    for part in parts:
        prefix = model.base_model_prefix
        name, pattern = rename_source_key(part.name, renamings, converters, prefix, known)
        if name not in known and part.name in known:
            name, pattern = part.name, None
        if name not in known:
            left += [] if re.search(ignored, part.name) else [part]
        elif name in found or (name in gathered and pattern is None):
            raise Error(f"{name} is given twice, once as {part.name}")
        elif pattern is None:
            found[name] = Stored([[part]])
        else:
            gathered[name][pattern].append(part)
    for name, lists in gathered.items():
        found[name] = _stack(name, by_pattern[next(iter(lists))], lists)
    return found, left


def _share_tied(model: Any, found: dict[str, Stored]) -> None:
    """Gives a tensor that is tied to another, and is not there itself, the other."""
    for first, second in model.all_tied_weights_keys.items():
        for missing, other in (first, second), (second, first):
            if missing not in found and other in found:
                found[missing] = found[other]


def _is_zero_bias(part: Part) -> bool:
    """GPTQ's tools give every layer one."""
    return part.name.endswith(".bias") and not part.plain().any()


def _some(names: list[str]) -> str:
    return names[0] + (f" and {len(names) - 1} more" if names[1:] else "")


def assign(
    model: Any,
    shapes: Mapping[str, tuple[int, ...]],
    parts: Iterable[Part],
    harmless: Collection[str],
    is_whole: bool,
) -> dict[str, Stored]:
    """Each tensor for the name and shape that it fits. A whole set must leave no name out."""
    found, left = _match(model, shapes, parts)
    endings = tuple(f".{each}" for each in harmless)
    if unknown := [
        e.name for e in left if not (f".{e.name}".endswith(endings) or _is_zero_bias(e))
    ]:
        hint = "; if it changes nothing, name it in assume_harmless"
        raise InvalidArgument(f"{type(model).__name__} has no place for {_some(unknown)}{hint}")
    _share_tied(model, found)
    if is_whole and (missing := [name for name in shapes if name not in found]):
        raise InvalidArgument(f"the checkpoint lacks {_some(missing)}")
    for name, stored in found.items():
        if stored.shape != shapes[name]:
            sizes = list(stored.shape), list(shapes[name])
            raise InvalidArgument(f"{name} has shape {sizes[0]}, but the model's is {sizes[1]}")
        if odd := [
            e
            for row in stored.rows
            for e in row
            if len(e.shape) > 1 and not e.dtype.is_floating_point
        ]:
            raise InvalidArgument(f"{odd[0].name} is {odd[0].dtype}, and not a plain weight")
    return found


def parts_of(checkpoint: Checkpoint, model: Any) -> list[Part]:
    """For a language model, those of a checkpoint that also sees or hears are left out."""
    parts = [Part.listed(checkpoint, name) for name in checkpoint.tensors]
    is_text_alone = "text_config" in (checkpoint.config or ()) and not model.config.sub_configs
    if not is_text_alone:
        return parts
    own = (each for each in parts if re.search(r"\b(language_model|lm_head)\.", each.name))
    return [dataclasses.replace(e, name=e.name.replace("language_model.", "", 1)) for e in own]
