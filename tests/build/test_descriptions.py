"""The hand-written C headers say what the library's descriptions do."""

import ctypes
import itertools
import re
import sys
import unittest

from support import BUILDS, ROOT

sys.path.insert(0, str(ROOT / "tools/dev/abi"))
from abi_entries import header_entries

ENTRIES = header_entries(ROOT / "include")
CONSTANTS = {entry.name: int(entry.value) for entry in ENTRIES if entry.kind == "constant"}
ROLES = {value: name[12:] for name, value in CONSTANTS.items() if name.startswith("ISOBIT_ROLE_")}
ELEMENTS = {"f32": "float", "i32": "int32_t", "i64": "int64_t", "u8": "uint8_t"}


def declared(struct):
    """Each field's offset and C type."""
    fields = (entry for entry in ENTRIES if entry.kind == "field" and entry.struct == struct)
    return {e.name.partition(".")[2]: (e.offset, e.value.partition(" ")[2]) for e in fields}


def read(struct, address):
    values = {}
    for name, (offset, c_type) in declared(struct).items():
        narrow = c_type in ("int32_t", "isobit_storage", "isobit_role")
        kind = ctypes.c_int32 if narrow else ctypes.c_int64
        value = (ctypes.c_char_p if c_type == "const char *" else kind).from_address(
            address + offset
        )
        values[name] = value.value.decode() if isinstance(value.value, bytes) else value.value
    return values


class Descriptions(unittest.TestCase):
    def setUp(self):
        self.library = ctypes.CDLL(str(BUILDS["cpu"] / "lib/libisobit.so"))
        self.calls = self.listed("isobit_describe", "isobit_description")

    def listed(self, function, struct, *arguments):
        call = ctypes.CFUNCTYPE(*[ctypes.c_void_p] * (len(arguments) + 2))((function, self.library))
        addresses = itertools.takewhile(bool, (call(*arguments, i) for i in itertools.count()))
        return [read(struct, address) for address in addresses]

    def fields(self, layout):
        """Of the struct and of those within it: its name, the description, and the C type."""
        struct = "isobit_" + read("isobit_layout", layout)["name"]
        described = self.listed("isobit_layout_field", "isobit_field", layout)
        in_use = [field for field in described if ROLES[field["role"]] != "RESERVED"]
        header = declared(struct)
        self.assertEqual(
            {field["name"]: field["offset"] for field in in_use},
            {name: offset for name, (offset, _) in header.items()},
        )
        for field in in_use:
            yield struct, field, header[field["name"]][1]
            if field["members"]:
                yield from self.fields(field["members"])

    def every_field(self):
        return [each for call in self.calls for each in self.fields(call["args"])]

    def test_every_call_is_declared_and_described(self):
        form = r"isobit_status \(const isobit_context \* context, const (\w+) \* args, \w+ stream\)"
        functions = {e.name: re.fullmatch(form, e.value) for e in ENTRIES if e.kind == "function"}
        self.assertEqual(
            {name: match[1] for name, match in functions.items() if match},
            {
                f"isobit_{call['name']}": "isobit_" + read("isobit_layout", call["args"])["name"]
                for call in self.calls
            },
        )

    def test_a_tensors_pointer_has_its_type_and_is_const_only_if_it_is_read(self):
        for struct, field, c_type in self.every_field():
            role = ROLES[field["role"]]
            if role not in ("INPUT", "OUTPUT", "UPDATED", "WORKSPACE"):
                continue
            with self.subTest(f"{struct}.{field['name']}"):
                # One struct serves the calls that read a history and the one that writes it.
                if field["name"] != "history":
                    self.assertEqual(c_type.startswith("const "), role == "INPUT")
                element = ELEMENTS.get((field["types"] or "any").split()[0])
                self.assertIn(c_type.split()[-2], ("void", element))

    def test_a_choice_is_the_constant_of_its_name(self):
        for struct, field, c_type in self.every_field():
            role = ROLES[field["role"]]
            self.assertEqual(c_type == "isobit_dtype", role == "DTYPE", (struct, field["name"]))
            if role not in ("CHOICE", "DTYPE"):
                continue
            family = "ISOBIT" if role == "DTYPE" else "_".join(c_type.split("_")[:2]).upper()
            for i in range(field["choice_count"]):
                choice = read("isobit_choice", field["choices"] + 16 * i)
                name = choice["name"].upper()
                # A constant starts with its family's name, or with all of its type's.
                constant = CONSTANTS.get(
                    f"{c_type.upper()}_{name}", CONSTANTS.get(f"{family}_{name}")
                )
                self.assertEqual(constant, choice["value"], (struct, name))

    def test_isobit_h_includes_every_header(self):
        whole = (ROOT / "include/isobit/isobit.h").read_text()
        for header in (ROOT / "include/isobit").glob("*.h"):
            self.assertTrue(header.name == "isobit.h" or f'"isobit/{header.name}"' in whole, header)
