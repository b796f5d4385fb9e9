"""Calls a library as the oldest callers would, with each struct at the first size that it had.

The structs are otherwise zero, so most calls fail. They must not fail because of a struct's size.
"""

import ctypes
import re
from pathlib import Path

from abi_entries import Entry

# More than any struct, and than any result of a call on zero elements.
BUFFER_BYTES = 4096

# Only the library makes these, so to a caller they are handles.
HANDED_OUT = {"isobit_description", "isobit_field", "isobit_layout"}


class OldCaller:
    def __init__(self, entries: set[Entry]) -> None:
        self.fields = [entry for entry in entries if entry.kind == "field"]
        sized = {field.struct for field in self.fields if field.name.endswith(".struct_size")}
        self.oldest = {
            struct: min(e.offset for e in entries if e.kind == "size" and e.name == struct)
            for struct in sized - HANDED_OUT
        }
        self.buffers: list[ctypes.Array[ctypes.c_char]] = []

    def struct_in(self, declaration: str) -> str | None:
        return next((word for word in declaration.split() if word in self.oldest), None)

    def buffer(self, struct: str | None) -> int:
        self.buffers.append(ctypes.create_string_buffer(BUFFER_BYTES))
        address = ctypes.addressof(self.buffers[-1])
        if struct:
            self.fill(address, struct)
        return address

    def fill(self, address: int, struct: str) -> None:
        ctypes.c_size_t.from_address(address).value = self.oldest[struct]
        for field in self.fields:
            inner = self.struct_in(field.value)
            if inner and field.struct == struct and field.offset < self.oldest[struct]:
                if "*" in field.value:
                    ctypes.c_size_t.from_address(address + field.offset).value = self.buffer(inner)
                else:
                    self.fill(address + field.offset, inner)

    def argument(self, parameter: str, context: int | None) -> int | None:
        if parameter.startswith("const isobit_context *"):
            return context
        if struct := self.struct_in(parameter):
            return self.buffer(struct)
        if re.match(r"isobit_stream |(const )?isobit_\w+ \* ", parameter):
            return None  # A handle, which cannot be made up.
        return self.buffer(None) if "*" in parameter else 1


def refusals(library: Path, entries: set[Entry]) -> list[str]:
    loaded = ctypes.CDLL(str(library.resolve()))
    loaded.isobit_last_error.restype = ctypes.c_char_p
    caller = OldCaller(entries)

    def failure(function: str, *arguments: int | None) -> str:
        failed = loaded[function](*map(ctypes.c_void_p, arguments))
        return str(loaded.isobit_last_error().decode()) if failed else ""

    values = {entry.name: entry for entry in entries if entry.kind in ("constant", "field")}
    options = caller.buffer("isobit_context_options")
    backend = ctypes.c_int32.from_address(options + values["isobit_context_options.backend"].offset)
    backend.value = int(values["ISOBIT_BACKEND_CPU"].value)
    context = ctypes.c_void_p()
    if message := failure("isobit_context_create", options, ctypes.addressof(context)):
        return [message]

    found = []
    for function in sorted(entry for entry in entries if entry.kind == "function"):
        parameters = function.value.partition("(")[2][:-1]
        if not hasattr(loaded, function.name):
            found.append(f"{function.name} is declared, but {library} does not export it")
        elif caller.struct_in(parameters):
            arguments = [caller.argument(each, context.value) for each in parameters.split(", ")]
            if "struct_size" in (message := failure(function.name, *arguments)):
                found.append(f"a listed size is refused: {message}")
    return found
