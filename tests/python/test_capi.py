"""isobit.capi says what the C headers say."""

import ctypes
import re
import subprocess
from pathlib import Path

import pytest

from isobit import capi, descriptions

INCLUDE = Path(__file__).parents[2] / "include"
HEADERS = re.sub(r"/\*.*?\*/", "", "".join(map(Path.read_text, INCLUDE.rglob("*.h"))), flags=re.S)
STRUCTS = dict(re.findall(r"typedef struct isobit_(\w+) \{(.*?)\}", HEADERS, re.S))
ENUMS = re.findall(r"typedef int32_t (\w+);", HEADERS)
SCALARS = {"int32_t": "i32", "int64_t": "i64", "float": "f32", "size_t": "size", "void": "void"}


def kind(c_type: str) -> str:
    if c_type == "const char*":
        return "text"
    if "*" in c_type or c_type == "isobit_stream":
        return "ptr"
    return "i32" if c_type in ENUMS else SCALARS.get(c_type, c_type.removeprefix("isobit_"))


def declarations(text: str, separator: str) -> list[tuple[str, str]]:
    """Each one's name and kind."""
    split = (each.strip().rpartition(" ") for each in text.split(separator))
    return [(name, kind(c_type.strip())) for c_type, _, name in split if c_type]


@pytest.mark.parametrize("name", STRUCTS)
def test_struct_has_the_headers_fields(name: str) -> None:
    declared = [(field, capi.TYPES[each]) for field, each in declarations(STRUCTS[name], ";")]
    assert getattr(capi, name)._fields_ == declared


def test_the_compiler_agrees_on_every_offset_and_size() -> None:
    claims = []
    for name in STRUCTS:
        struct = getattr(capi, name)
        claims.append(f"sizeof(isobit_{name}) == {ctypes.sizeof(struct)}")
        for field, _ in struct._fields_:
            claims.append(f"offsetof(isobit_{name}, {field}) == {getattr(struct, field).offset}")
    assert len(claims) > 300
    source = "".join(f'#include "{header}"\n' for header in INCLUDE.rglob("*.h"))
    source += "".join(f'_Static_assert({c}, "");\n' for c in claims)
    command = ["cc", "-fsyntax-only", f"-I{INCLUDE}", "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_prototypes_are_the_headers() -> None:
    functions = re.findall(r"^ISOBIT_API ([\w *]+?)\s+isobit_(\w+)\((.*?)\);", HEADERS, re.S | re.M)
    declared = {
        name: " ".join([kind(result), *(each for _, each in declarations(arguments, ","))])
        for result, name, arguments in functions
    }
    assert capi.PROTOTYPES.items() <= declared.items()
    # A new operator's size queries need no entry, since buffer_bytes answers them all.
    assert all(name.endswith("_bytes") for name in declared.keys() - capi.PROTOTYPES.keys())


def test_constants_are_the_headers() -> None:
    tables = [
        ("", capi.STATUSES | capi.DTYPES),
        ("backend_", capi.BACKENDS | {"sim32": 3, "sim64": 4}),  # No library has the simulator.
        ("lut_", capi.LUT_FORMATS),
        ("ggml_", capi.GGML_TYPES),
        ("nvfp4_", capi.NVFP4_SCALINGS),
        ("gptq_", capi.GPTQ_FORMATS | capi.GPTQ_LAYOUTS),
        ("matmul_", capi.MATMUL_FORMATS),
        ("linear_", capi.LINEAR_FORMATS),
        ("rope_scaling_", capi.ROPE_SCALINGS),
        ("ngram_", capi.NGRAM_COMBINES | capi.NGRAM_BARRIERS),
        ("ngram_fault_", capi.NGRAM_FAULTS | {"bytes": capi.FAULT_BYTES}),
        ("state_fault_", capi.STATE_FAULTS | {"bytes": capi.FAULT_BYTES}),
        ("storage_", {each.name.lower(): each for each in descriptions.Storage}),
        ("role_", {each.name.lower(): each for each in descriptions.Role}),
        ("field_", {each.name.lower(): each for each in descriptions.Flag}),
    ]
    ours = {prefix + name: value for prefix, table in tables for name, value in table.items()}
    declared = re.findall(r"ISOBIT_(\w+) = (\d+)", HEADERS)
    declared = {name.lower(): int(value) for name, value in declared}
    assert ours.items() <= declared.items()
    # A new operator's own constants are the choices in its description.
    fields = [field for call in descriptions.all_calls().values() for field in call.fields.values()]
    choices = {each for field in fields for each in field.choices.items() if each[0]}
    for name, value in declared.items() - ours.items():
        assert any(name.endswith(word) and value == code for word, code in choices), name


def test_a_struct_knows_its_size_and_its_fields() -> None:
    assert capi.gptq_plan_info().struct_size == 16
    with pytest.raises(AttributeError, match="groupsize"):
        capi.gptq_plan_info(groupsize=1)
