"""Makes a described call: checks its tensors, allocates its outputs and fills in its struct."""

import ctypes
import math
from collections.abc import Mapping, Sequence
from typing import Any, overload

import torch
from torch import Tensor

from isobit import capi, descriptions
from isobit.descriptions import Field, Layout, Role, Storage
from isobit.library import InvalidArgument
from isobit.ops.call import Call
from isobit.ops.expressions import shape_of
from isobit.ops.recording import KEYED_ALIGNMENT
from isobit.ops.values import Values

_SOME_ADDRESS = 4096


@overload
def run(call: Call, given: Mapping[str, Any], result: str, /, **options: Any) -> Tensor: ...
@overload
def run(call: Call, given: Mapping[str, Any], /, *results: str, **options: Any) -> Any: ...
def run(  # type: ignore[misc, unused-ignore]
    call: Call,
    given: Mapping[str, Any],
    /,
    *results: str,
    shapes: Mapping[str, Sequence[int]] | None = None,
    labels: Mapping[str, str] | None = None,
    same: Mapping[str, str] | None = None,
    on_host: str = "",
) -> Any:
    """Returns the outputs that `results` names: None, a tensor, or a tuple of them.

    Args:
        given: By whole name: tensors, numbers, words and torch types. None is as if left out.
        shapes: What to take an input for, and what to give an output in place of its own.
        labels: For messages, where the user's name for a field is another.
        same: Inputs that are to be an output's memory. What `given` has for them shows the shape.
        on_host: A function to call instead, which takes the same struct and no context.
    """
    values = Values(descriptions.all_calls()[call.name], given, labels or {})
    values.update(dict.fromkeys(results, 1))
    for name, tensor in values.tensors.items():
        call.check(values.label(values.call.fields[name]), tensor, None)
    binding = _Binding(call, values, shapes or {})
    values.infer(binding.shapes)
    for field in values.fields:
        if field.name in values.tensors or field.role in (Role.INPUT, Role.UPDATED):
            binding.check(field)
    if call.is_real:
        for name in values.tensors:
            if name not in (same or {}):
                binding.place(values.call.fields[name])
        if not on_host:
            binding.add_workspaces()
    for field in values.fields:
        if field.role == Role.OUTPUT and values[field.name] and field.name not in values.tensors:
            binding.allocate(field, field.name in results)
    if call.is_real:
        for name, output in (same or {}).items():
            binding.addresses[name] = binding.addresses[output]
        binding.launch(on_host)
    made = tuple(binding.outputs[name] for name in results)
    return made if len(made) > 1 else next(iter(made), None)


def inside(scope: str, **fields: Any) -> dict[str, Any]:
    """The fields of a struct within the arguments, by their whole names."""
    return {f"{scope}.{name}": value for name, value in fields.items()}


def _aligned(tensor: Tensor, alignment: int) -> Tensor:
    room = tensor.new_empty(tensor.numel() + alignment)
    skipped = -room.data_ptr() % alignment // tensor.element_size()
    return room[skipped:][: tensor.numel()].view(tensor.shape).copy_(tensor)


def _row_strides(tensor: Tensor) -> list[int] | None:
    """Those of all dimensions but the last, if that is dense and no two rows overlap."""
    strides: list[int] = []
    span = 1
    for size, stride in zip(tensor.shape[::-1], tensor.stride()[::-1], strict=True):
        stride = span if size == 1 else stride
        if stride < span or (not strides and stride != 1):
            return None
        strides.append(stride)
        span = size * stride
    return strides[:0:-1]


def _view_strides(tensor: Tensor, rank: int) -> list[int] | None:
    """Those of every dimension, unless one repeats an element: to the library, 0 means dense."""
    pairs = zip(tensor.shape, tensor.stride(), strict=True)
    if any(stride == 0 and size > 1 for size, stride in pairs):
        return None
    return [0] * (rank - tensor.dim()) + list(tensor.stride())


class _Binding:
    def __init__(self, call: Call, values: Values, shapes: Mapping[str, Sequence[int]]) -> None:
        self.call, self.values, self.shapes = call, values, shapes
        self.addresses: dict[str, int] = {}
        self.outputs: dict[str, Tensor] = {}

    def _shape(self, field: Field, dtype: torch.dtype) -> tuple[int, ...]:
        """In elements."""
        shape, unit = shape_of(self.values.call, field), self.values.unit(field, dtype)
        sizes = [each.size(self.values) for each in shape.dimensions]
        if unit != 1:
            sizes[-1] = (sizes[-1] + unit - 1) // unit
        if shape.spreads:
            # Those of the first tensor that is described alike, or else of any with as many.
            known = self.values.leading
            options = [known.get(shape.dimensions[0].text), *known.values()]
            alike = (each for each in options if each is not None and math.prod(each) == sizes[0])
            sizes[:1] = next(alike, sizes[:1])
        return tuple(sizes)

    def check(self, field: Field) -> None:
        tensor, label = self.values.tensors.get(field.name), self.values.label(field)
        if not self.values.is_used(field):
            return
        if tensor is None:
            if not field.is_optional:
                raise InvalidArgument(f"{label} is None, but this call needs it")
            return
        self.call.check(label, tensor, self.values.types(field))
        if field.is_queried:
            if self.call.is_real and not field.shape:
                self.call.check(label, tensor, None, self._query(field))
            return
        shape = self._shape(field, tensor.dtype)
        if not field.first_read:
            is_flat = field.is_flat or field.name in self.shapes
            self.call.check(label, tensor, None, math.prod(shape) if is_flat else shape)
        elif tensor.numel() < math.prod(shape):
            held, needed = tensor.numel(), math.prod(shape)
            raise InvalidArgument(f"{label} has {held} elements; it must have at least {needed}")

    def _strides(self, field: Field, tensor: Tensor) -> list[int] | None:
        """The values of the field's strides, if they can describe the tensor."""
        count = len(field.strides)
        if count == 0:
            return None
        if count == len(shape_of(self.values.call, field).dimensions):
            return _view_strides(tensor, count)
        has_rows = tensor.dim() == count + 1 and field.name not in self.shapes
        return _row_strides(tensor) if has_rows else None

    def place(self, field: Field) -> None:
        """Gives the library a tensor's address, or that of a copy in a form that it takes."""
        tensor = placed = self.values.tensors[field.name]
        if not tensor.is_contiguous() and (strides := self._strides(field, tensor)):
            unit = self.values.unit(field, tensor.dtype)
            self.values.numbers.update(zip(field.strides, (unit * s for s in strides), strict=True))
        else:
            placed = self.call.contiguous(tensor)
        if field.alignment > KEYED_ALIGNMENT or placed.data_ptr() % max(field.alignment, 1):
            placed = self.call.do(_aligned, [placed], field.alignment)
            self.values.numbers.update(dict.fromkeys(field.strides, 0))
        if field.role != Role.INPUT:
            self.call.stand_in(tensor, placed)
        self.addresses[field.name] = placed.data_ptr()

    def allocate(self, field: Field, is_result: bool) -> None:
        if not (is_result or self.values.is_used(field)):
            return
        dtype, shape = (self.values.types(field) or [torch.uint8])[0], self.shapes.get(field.name)
        if field.is_queried:
            shape = (self._query(field),)
            self.values.numbers[field.scope + field.shape] = shape[0]
        elif shape is None:
            shape = self._shape(field, dtype)
        elif self.call.is_real:
            assert math.prod(shape) >= math.prod(self._shape(field, dtype))
        made = self.outputs[field.name] = self.call.empty(shape, dtype)
        self.addresses[field.name] = made.data_ptr() if self.call.is_real else 0

    def _struct(self, layout: Layout, addresses: Mapping[str, int]) -> capi.Struct:
        struct = layout.struct()
        for field in layout.fields:
            value = self.values.numbers.get(field.name, addresses.get(field.name))
            if field.members and self.values[field.name]:
                inner = self._struct(field.members, addresses)
                value = inner if field.storage == Storage.STRUCT else self.call.point_to(inner)
            if value is not None:
                setattr(struct, field.leaf, value)
        return struct

    def _query(self, field: Field) -> int:
        fields = filter(self.values.is_used, self.values.fields)
        pointers = [each.name for each in fields if each.storage == Storage.POINTER]
        addresses = {name: _SOME_ADDRESS for name in pointers if self.values[name]}
        args = ctypes.byref(self._struct(self.values.call.args, addresses))
        name = field.name.encode()
        return descriptions.source().size("buffer_bytes", self.values.call.address, name, args)

    def add_workspaces(self) -> None:
        for field in self.values.fields:
            if field.role == Role.WORKSPACE and self.values.is_used(field):
                size = self.values.numbers[field.scope + field.shape] = self._query(field)
                self.addresses[field.name] = self.call.workspace(size)

    def launch(self, on_host: str) -> None:
        args = self._struct(self.values.call.args, self.addresses)
        if on_host:
            self.call.run_on_host(on_host, args)
        else:
            self.call.launch(args)
        self.call.settle()
