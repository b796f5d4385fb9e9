"""Notes what a call does, as a plan to replay.

A plan's values are in slots: first the tensors among the arguments, and then what each Python step
returns. It holds no tensor, so it keeps no memory alive.
"""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from torch import Tensor

from isobit import capi
from isobit.library import Context, Library

KEYED_ALIGNMENT = 16  # A plan serves only addresses that are alike up to this.
_WORD = ctypes.sizeof(ctypes.c_void_p)

Memory: TypeAlias = Tensor | bytearray


def address_of(memory: Memory) -> int:
    if isinstance(memory, bytearray):
        return ctypes.addressof(ctypes.c_char.from_buffer(memory))
    return int(memory.data_ptr())


class PythonCall(NamedTuple):
    """function(*slots, *constants)"""

    function: Callable[..., Any]
    slots: list[int]
    constants: tuple[Any, ...]


class Launch(NamedTuple):
    function: int
    context: int  # 0 for a function that takes its struct alone.
    stream_slot: int  # -1 for none.
    words: bytes  # The struct, and then those that it points to.
    tensors: list[int]  # Pairs: a word, and the slot whose address it takes.
    structs: list[int]  # Pairs: a word, and the word that it points to.
    check: Callable[[int], object]  # Raises a status's error.


class Plan(NamedTuple):
    guards: list[tuple[PythonCall, object]]  # It fits only while each gives this answer.
    steps: list[PythonCall | Launch]
    results: list[int]


def _pointers(struct: Any, start: int) -> Iterator[tuple[int, int]]:
    """The word and the value of each one that is not null."""
    for name, kind in struct._fields_:
        value, offset = getattr(struct, name), start + getattr(type(struct), name).offset
        if isinstance(value, capi.Struct):
            yield from _pointers(value, offset)
        elif kind is ctypes.c_void_p and value:
            yield offset // _WORD, value


class Recording:
    """Anything that it cannot account for makes it give no plan, and the call stays slow."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self._values: list[object] = list(tensors)
        self._slots = {id(tensor): slot for slot, tensor in enumerate(tensors)}
        self._addresses: dict[int, int] = {}
        self._guards: list[tuple[PythonCall, object]] = []
        self._steps: list[PythonCall | Launch] = []
        self.workspace: int | None = None  # Its slot, if it is a tensor.
        self._whole = len(self._slots) == len(tensors)
        # torch also takes a tensor for a number, whose value a plan would freeze.
        self._unchecked = set(self._slots)
        for slot, tensor in enumerate(tensors):
            self._place(slot, tensor)

    def _place(self, slot: int, memory: Memory) -> None:
        address = address_of(memory)
        if address and self._addresses.setdefault(address, slot) != slot:
            self._whole = False  # A struct's pointer would not say which of the two it is.

    def _slots_of(self, tensors: Sequence[Memory]) -> list[int]:
        slots = [self._slots.get(id(tensor), -1) for tensor in tensors]
        self._whole &= -1 not in slots
        return slots

    def is_workspace(self, tensor: Tensor) -> None:
        self.workspace = self._slots[id(tensor)]

    def checked(self, tensor: Tensor) -> None:
        self._unchecked.discard(id(tensor))

    def guard(
        self, function: Callable[..., Any], tensors: Sequence[Memory], *constants: Any, gave: object
    ) -> None:
        self._guards.append((PythonCall(function, self._slots_of(tensors), constants), gave))

    def step(
        self, function: Callable[..., Any], tensors: Sequence[Memory], *constants: Any, gave: object
    ) -> int:
        """The slot of what it gave."""
        self._steps.append(PythonCall(function, self._slots_of(tensors), constants))
        slot = len(self._values)
        self._values.append(gave)
        if isinstance(gave, Memory) and self._slots.setdefault(id(gave), slot) == slot:
            self._place(slot, gave)
        return slot

    def launch(
        self,
        target: Context | Library,
        name: str,
        args: capi.Struct,
        others: dict[int, capi.Struct],
        stream_slot: int = -1,
    ) -> None:
        """`others` has, by address, the structs that `args` may point to."""
        words, pending = bytes(args), list(_pointers(args, 0))
        tensors: list[int] = []
        structs: list[int] = []
        while pending:
            word, address = pending.pop()
            if address in others:
                structs += word, len(words) // _WORD
                pending += _pointers(others[address], len(words))
                words += bytes(others[address])
            elif address in self._addresses:
                tensors += word, self._addresses[address]
            else:
                self._whole = False
        library = target.library if isinstance(target, Context) else target
        context = target.handle.value if isinstance(target, Context) else None
        function = ctypes.cast(library.functions[name], ctypes.c_void_p).value

        def check(status: int, _kept_alive: object = target) -> None:
            library.check(status)

        self._steps.append(
            Launch(function or 0, context or 0, stream_slot, words, tensors, structs, check)
        )

    def plan(self, result: Tensor | tuple[Tensor, ...] | None) -> Plan | None:
        slots = self._slots_of([result] if isinstance(result, Tensor) else result or ())
        is_usable = self._whole and not self._unchecked
        return Plan(self._guards, self._steps, slots) if is_usable else None
