"""The value of each field of a described call: from attributes, types and shapes."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from isobit.descriptions import Description, Field, Role, Storage
from isobit.library import InvalidArgument, choose
from isobit.ops.call import DTYPES, TYPES, in_range, require_type
from isobit.ops.expressions import Dimension, expression, shape_of

_STORED = {code: dtype for dtype, code in DTYPES.items()}


class _Unknown(Exception):
    """An extent that no shape has given yet."""


class Values(dict[str, Any]):
    """By whole name, as expressions see them: a pointer is 0 or 1, and 0 becomes what it means."""

    def __init__(
        self, call: Description, given: Mapping[str, Any], labels: Mapping[str, str]
    ) -> None:
        self.call, self._labels, self._is_complete = call, labels, False
        self.tensors = {name: each for name, each in given.items() if isinstance(each, Tensor)}
        self.numbers: dict[str, Any] = {}  # As the struct holds them.
        self.leading: dict[str, tuple[int, ...]] = {}  # What each starred dimension stands for.
        absent: tuple[str, ...] = ()
        self.fields: list[Field] = []
        for name, field in call.fields.items():
            if name.startswith(absent):
                self[name] = 0
                continue
            self.fields.append(field)
            if field.members:
                has_tensor = any(each.startswith(f"{name}.") for each in self.tensors)
                self[name] = int(has_tensor or not field.is_optional)
                absent += () if self[name] else (f"{name}.",)
            elif field.storage == Storage.POINTER:
                is_made = field.role in (Role.OUTPUT, Role.WORKSPACE) and not field.is_optional
                self[name] = int(is_made or name in self.tensors)
            elif (value := given.get(name)) is not None:
                self._take(field, value)

    def __missing__(self, name: str) -> Any:
        field = self.call.fields[name]
        if field.role == Role.EXTENT and name not in self.numbers and not self._is_complete:
            raise _Unknown
        return self.evaluate(field, field.fallback) if field.fallback else 0

    def label(self, field: Field) -> str:
        """What the user calls it."""
        return self._labels.get(field.name, field.leaf)

    def evaluate(self, field: Field, text: str) -> Any:
        return expression(self.call, field.scope, text)(self)

    def is_used(self, field: Field) -> bool:
        return not field.when or bool(self.evaluate(field, field.when))

    def _take(self, field: Field, value: Any, label: str = "") -> None:
        label = label or self.label(field)
        if field.role == Role.CHOICE:
            value = choose(label, value, field.choices)
        elif field.role == Role.DTYPE:
            require_type(label, value, [TYPES[name] for name in field.types])
            value = DTYPES[value]
        self.numbers[field.name] = value
        if field.storage == Storage.F32 or not field.fallback or value != 0:
            self[field.name] = value

    def types(self, field: Field) -> list[torch.dtype] | None:
        """Those that a tensor may have, or None for any."""
        if not field.type_from:
            return None if field.types == ["any"] else [TYPES[t] for t in field.types or ["u8"]]
        if field.type_from in self.tensors:
            return [self.tensors[field.type_from].dtype]
        source = self.call.fields[field.type_from]
        return [_STORED[self[source.name]]] if source.role == Role.DTYPE else self.types(source)

    def unit(self, field: Field, dtype: torch.dtype) -> int:
        """What one element adds to the last dimension, which for any type counts bytes."""
        while field.type_from:
            field = self.call.fields[field.type_from]
        return int(dtype.itemsize) if field.types == ["any"] else 1

    def _sizes(
        self, field: Field, tensor: Tensor, seen_as: Sequence[int]
    ) -> Iterator[tuple[Dimension, Any]]:
        shape, unit = shape_of(self.call, field), self.unit(field, tensor.dtype)
        rank = len(shape.dimensions)
        if field.is_flat or field.is_queried:
            if rank == 1 and not field.first_read:
                yield shape.dimensions[0], tensor.numel() * unit
            return
        sizes, spread = list(seen_as), len(seen_as) - rank + 1
        if spread < 0 if shape.spreads else spread != 1:
            raise InvalidArgument(f"{self.label(field)} has shape {sizes}; it must be {shape}")
        if unit != 1 and sizes:
            sizes[-1] *= unit
        if shape.spreads:
            self.leading.setdefault(shape.dimensions[0].text, tuple(seen_as[:spread]))
            sizes[:spread] = [math.prod(sizes[:spread])]
        yield from zip(shape.dimensions, sizes, strict=True)

    def infer(self, shapes: Mapping[str, Sequence[int]]) -> None:
        """The first tensor that shows a type or an extent decides it. The others are checked."""
        found: list[tuple[Dimension, Any]] = []
        for name, tensor in self.tensors.items():
            field = self.call.fields[name]
            source = self.call.fields.get(field.type_from)
            if source and source.role == Role.DTYPE and source.name not in self.numbers:
                self._take(source, tensor.dtype, self.label(field))
            found += self._sizes(field, tensor, shapes.get(name, tensor.shape))
        # A bare name is exact. The rest come twice, since one may need what another gives.
        derived = [each for each in found if not each[0].is_bare]
        for dimension, size in [each for each in found if each[0].is_bare] + 2 * derived:
            for name, way in dimension.gives.items():
                if name not in self.numbers:
                    with contextlib.suppress(_Unknown):
                        self._take(self.call.fields[name], way(size, self))
        self._is_complete = True
        self._check_limits()

    def _default_type(self, allowed: list[torch.dtype]) -> torch.dtype:
        """A result's is that of the first input that will do, and activations come first."""
        names = sorted(self.tensors, key=lambda name: self.call.fields[name].shape[:1] != "*")
        types = (self.tensors[name].dtype for name in names)
        return next((each for each in types if each in allowed), allowed[0])

    def _check_limits(self) -> None:
        """Before they size an output, and because ctypes would keep a large number's low bits."""
        for field in self.fields:
            if field.role == Role.DTYPE and not self[field.name] and self.is_used(field):
                self._take(field, self._default_type([TYPES[name] for name in field.types]))
            elif field.role in (Role.NUMBER, Role.EXTENT) and field.storage != Storage.F32:
                # A limit on a symbolic size would bind an exported program. The launch checks it.
                value = self[field.name]
                if isinstance(value, int) and self.is_used(field):
                    in_range(self.label(field), value, field.low, field.high)
