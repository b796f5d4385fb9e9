"""Reads and checks what users give to `generate` and `score`."""

import contextlib
import numbers
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import transformers
from torch import Tensor

from isobit.library import InvalidArgument

Prompt: TypeAlias = str | Sequence[int] | Tensor
_LARGEST_F32 = 3.4e38


def whole(name: str, value: Any, least: int, most: int = 2**31 - 1) -> int:
    with contextlib.suppress(TypeError):
        if least <= operator.index(value) <= most:
            return operator.index(value)
    raise InvalidArgument(f"{name} is {value!r}; it must be an integer from {least} to {most}")


def _real(name: str, value: Any, most: float) -> float:
    if not (isinstance(value, numbers.Real) and 0 <= float(value) <= most):
        raise InvalidArgument(f"{name} is {value!r}; it must be a number from 0 to {most:g}")
    return float(value)


def _checked(name: str, value: Any) -> int | float:
    if name == "seeds":
        seed = whole("a seed", value, -(2**63), 2**64 - 1)
        return seed - 2**64 if seed >= 2**63 else seed
    if name in ("max_new_tokens", "top_k"):
        return whole(name, value, 0)
    return _real(name, value, _LARGEST_F32 if name == "temperature" else 1.0)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def for_each(given: dict[str, Any], count: int) -> list[dict[str, Any]]:
    """Every option's value for each of `count` prompts."""
    columns = {}
    for name, value in given.items():
        value = _plain(value)
        is_list = isinstance(value, Iterable) and not isinstance(value, str)
        values = list(value) if is_list else [value] * count
        if len(values) != count:
            raise InvalidArgument(f"{name} has {len(values)} values, for {count} prompts")
        columns[name] = [_checked(name, each) for each in values]
    return [{name: values[i] for name, values in columns.items()} for i in range(count)]


def listed(prompts: Any) -> list[Prompt]:
    if isinstance(prompts, str | Mapping) or not isinstance(prompts, Iterable):
        kind = type(prompts).__name__
        raise InvalidArgument(f"prompts is a {kind}; it must be a list, even of one prompt")
    return list(prompts)


class Tokens:
    """Turns prompts into ids, and loads the model's tokenizer if a string needs it."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, self.tokenizer = model, tokenizer

    def _load(self, name: str) -> Any:
        source = self.model.name_or_path
        fault = f"{name} is a string, but the model has no tokenizer with it; give `tokenizer`"
        if not source:
            raise InvalidArgument(fault)
        try:
            tokenizer: Any = transformers.AutoTokenizer.from_pretrained(source)
        except (OSError, ValueError, TypeError) as error:
            raise InvalidArgument(fault) from error
        # From a config alone, transformers makes one that knows no words.
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
            raise InvalidArgument(fault)
        return tokenizer

    def of(self, name: str, prompt: Prompt) -> list[int]:
        if isinstance(prompt, str):
            if self.tokenizer is None:
                self.tokenizer = self._load(name)
            prompt = self.tokenizer(prompt)["input_ids"]
        ids, last = _plain(prompt), self.model.config.vocab_size - 1
        if not isinstance(ids, Sequence):
            raise InvalidArgument(f"{name} is {ids!r}; it must be a list of token ids or a string")
        if not ids:
            raise InvalidArgument(f"{name} has no tokens")
        if isinstance(ids[0], Sequence):
            raise InvalidArgument(f"{name} is a list of lists; it must be one sequence")
        if all(type(each) is int for each in ids) and 0 <= min(ids) <= max(ids) <= last:
            return list(ids)
        return [whole(f"{name}[{index}]", each, 0, last) for index, each in enumerate(ids)]

    def text(self, ids: list[int]) -> str | None:
        if self.tokenizer is None:
            return None
        return str(self.tokenizer.decode(ids, skip_special_tokens=True))
