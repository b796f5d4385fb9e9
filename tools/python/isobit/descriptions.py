"""The library's descriptions of its calls, as Python objects. include/isobit/describe.h has them.

Nothing here needs torch.
"""

import dataclasses
import enum
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from isobit import capi, library

Storage = enum.IntEnum("Storage", "I32 I64 F32 SIZE POINTER STRUCT")
Role = enum.IntEnum(
    "Role",
    "STRUCT_SIZE RESERVED NUMBER FLAG CHOICE DTYPE EXTENT STRIDE INPUT OUTPUT UPDATED WORKSPACE "
    "STRUCT HANDLE",
)
Flag = enum.IntFlag("Flag", "OPTIONAL FLAT POWER_OF_TWO NOT_NEGATIVE QUERIED")

_C_TYPES = dict(zip(Storage, ("i32", "i64", "f32", "size", "ptr"), strict=False))


@dataclasses.dataclass(frozen=True, eq=False)
class Field:
    """An isobit_field. Its expressions use names that are relative to `scope`."""

    scope: str  # Such as "weight.", for a field of a struct within the arguments.
    leaf: str
    name: str  # Both together.
    storage: Storage
    role: Role
    is_optional: bool
    is_flat: bool
    is_queried: bool
    alignment: int
    when: str
    low: int
    high: int
    choices: dict[str, int]
    fallback: str
    types: list[str]
    type_from: str
    shape: str
    strides: list[str]
    first_read: str
    members: "Layout | None"


@dataclasses.dataclass(frozen=True, eq=False)
class Layout:
    struct: type[capi.Struct]
    fields: list[Field]

    def walk(self) -> Iterator[Field]:
        """With the fields of the structs within it."""
        for field in self.fields:
            yield field
            if field.members:
                yield from field.members.walk()


@dataclasses.dataclass(frozen=True, eq=False)
class Description:
    name: str
    address: int
    args: Layout
    fields: dict[str, Field]  # All of them, by their whole names.
    signature: str
    summary: str


def _text(value: bytes | None) -> str:
    return value.decode() if value else ""


def _listed(function: Callable[[int], int | None]) -> Iterator[Any]:
    return itertools.takewhile(bool, map(function, itertools.count()))


def _field(source: library.Library, address: int, scope: str) -> Field:
    raw = capi.field.from_address(address)
    leaf, type_from = _text(raw.name), _text(raw.type_from)
    choices = (capi.choice * raw.choice_count).from_address(raw.choices or 0)
    return Field(
        scope=scope,
        leaf=leaf,
        name=scope + leaf,
        storage=Storage(raw.storage),
        role=Role(raw.role),
        is_optional=bool(raw.flags & Flag.OPTIONAL),
        is_flat=bool(raw.flags & Flag.FLAT),
        is_queried=bool(raw.flags & Flag.QUERIED),
        alignment=raw.alignment,
        when=_text(raw.when),
        low=raw.low,
        high=raw.high,
        choices={_text(each.name): each.value for each in choices},
        fallback=_text(raw.fallback),
        types=_text(raw.types).split(),
        type_from=type_from and scope + type_from,
        shape=_text(raw.shape),
        strides=[scope + name for name in _text(raw.strides).replace(",", " ").split()],
        first_read=_text(raw.first_read),
        members=_layout(source, raw.members, f"{scope}{leaf}.") if raw.members else None,
    )


def _layout(source: library.Library, address: int, scope: str) -> Layout:
    name = _text(capi.layout.from_address(address).name)
    addresses = _listed(functools.partial(source.functions["layout_field"], address))
    fields = [_field(source, each, scope) for each in addresses]
    if name not in capi.TYPES:
        capi.define_struct(name, [(field.leaf, _c_type(field)) for field in fields])
    return Layout(capi.TYPES[name], fields)


def _c_type(field: Field) -> Any:
    if field.members and field.storage == Storage.STRUCT:
        return field.members.struct
    return capi.TYPES[_C_TYPES[field.storage]]


@functools.cache
def source() -> library.Library:
    """Not `load`'s own, so that ISOBIT_LIBRARY may still be set after the package is imported."""
    return library.load.__wrapped__()


@functools.cache
def all_calls() -> dict[str, Description]:
    found = {}
    for address in _listed(source().functions["describe"]):
        raw = capi.description.from_address(address)
        name, args = _text(raw.name), _layout(source(), raw.args, "")
        fields = {field.name: field for field in args.walk()}
        found[name] = Description(
            name, address, args, fields, _text(raw.signature), _text(raw.summary)
        )
    if not found:  # One faulty description hides them all.
        raise library.Error(_text(source().functions["last_error"]()))
    return found
