"""The C API's structs, constants and prototypes, for ctypes. The C headers document them.

A struct or a function has its C name without `isobit_`, and pointers are plain addresses.
The operators' structs and LAUNCHES come from the library's descriptions, when first wanted.
"""

import ctypes
from typing import Any, ClassVar

from isobit.rounding import f32_bits

TYPES: dict[str, Any] = {
    "i32": ctypes.c_int32,
    "i64": ctypes.c_int64,
    "f32": ctypes.c_float,
    "size": ctypes.c_size_t,
    "ptr": ctypes.c_void_p,
    "text": ctypes.c_char_p,
    "void": None,
}

STATUSES = {
    "ok": 0,
    "invalid_argument": 1,
    "no_device": 2,
    "unsupported": 3,
    "device_error": 4,
    "out_of_memory": 5,
    "internal_error": 6,
}
BACKENDS = {"auto": 0, "gpu": 1, "cpu": 2}
DTYPES = {"f32": 1, "f16": 2, "bf16": 3, "u16": 4, "i32": 5, "i64": 6}
LUT_FORMATS = {"nf4": 1, "fp4": 2, "table_16": 3, "table_256": 4, "int8_rows": 5}
GGML_TABLE_TYPES = {"q4_0": 2, "iq4_nl": 20, "mxfp4": 39}
GGML_INTEGER_TYPES = dict(q4_1=3, q5_0=6, q5_1=7, q8_0=8, q4_k=12, q5_k=13, q6_k=14)
GGML_TYPES = GGML_TABLE_TYPES | GGML_INTEGER_TYPES
NVFP4_SCALINGS = {"multiply": 1, "divide": 2}
GPTQ_FORMATS = {"v1": 1, "v1_gptqmodel": 2, "v2": 3, "awq": 4}
GPTQ_LAYOUTS = {"kn": 1, "nk": 2}
MATMUL_FORMATS = {
    "nf4": 1,
    "fp4": 2,
    "table_16": 3,
    "gptq": 4,
    "mxfp4": 5,
    "ggml_q4_0": 6,
    "ggml_iq4_nl": 7,
    "ggml_mxfp4": 8,
}
LINEAR_FORMATS = MATMUL_FORMATS | {
    **{f"ggml_{name}": 16 + number for name, number in GGML_INTEGER_TYPES.items()},
    "dense": 32,
    "fp8": 33,
    "int8": 34,
    "int4": 35,
    "int4_asymmetric": 36,
}
PRECISIONS = {"standard": 0, "high": 1}
ROPE_SCALINGS = {"plain": 0, "linear": 1, "llama3": 2, "yarn": 3}
NGRAM_COMBINES = {"xor": 1, "add": 2}
NGRAM_BARRIERS = {"no_barrier": 0, "barrier_from_step_0": 1, "barrier_from_step_1": 2}
NGRAM_FAULTS = {"token": 0, "modulus": 1, "row": 2, "offsets": 3, "slot": 4, "accepted": 5}
STATE_FAULTS = {"row": 0, "duplicate": 1, "plan": 2}
FAULT_BYTES = 8


class Struct(ctypes.Structure):
    """Takes its fields by name, and fills in struct_size."""

    __slots__ = ()  # So that a misspelt field is an error.
    _leading: ClassVar[tuple[int, ...]] = ()
    _floats: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, **fields: Any) -> None:
        super().__init__(*self._leading, **fields)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._floats and not isinstance(value, ctypes.c_float):
            value = ctypes.c_float.from_buffer_copy(ctypes.c_uint32(f32_bits(value)))
        super().__setattr__(name, value)


def define_struct(name: str, fields: list[tuple[str, Any]]) -> type[Struct]:
    made: type[Struct] = type(name, (Struct,), {"_fields_": fields, "__slots__": ()})
    made._floats = frozenset(field for field, kind in fields if kind is ctypes.c_float)
    if fields[0][0] == "struct_size":
        made._leading = (ctypes.sizeof(made),)
    TYPES[name] = made
    return made


def _struct(name: str, layout: str, sized: bool = True) -> type[Struct]:
    """`layout` is groups such as "i64 rows columns", separated by semicolons."""
    fields = [("struct_size", TYPES["size"])] if sized else []
    for group in layout.split(";"):
        kind, *names = group.split()
        fields += [(field, TYPES[kind]) for field in names]
    return define_struct(name, fields)


context_options = _struct(
    "context_options",
    "i32 backend device; i64 cpu_threads; text tuning_file; i32 integer_route reserved",
)
context_info = _struct(
    "context_info",
    "i32 backend device; i64 cpu_threads; text device_name architecture tuning tuning_warnings",
)

gptq_plan_args = _struct("gptq_plan_args", "ptr weight buffer; i64 buffer_bytes")
gptq_plan_info = _struct("gptq_plan_info", "i64 group_size")
engram_moduli_args = _struct(
    "engram_moduli_args", "i64 layers orders heads base; ptr bases moduli row_offsets table_rows"
)
rope_frequencies_args = _struct(
    "rope_frequencies_args",
    """i64 pairs; i32 scaling; f32 theta; i64 original_max_position_embeddings; f32 factor
    low_freq_factor high_freq_factor beta_fast beta_slow mscale mscale_all_dim; i32 truncate;
    ptr inv_freq gain""",
)

choice = _struct("choice", "text name; i64 value", sized=False)
field = _struct(
    "field",
    """text name; i64 offset; i32 storage role flags alignment; text when; i64 low high multiple;
    ptr choices; i64 choice_count; text fallback types type_from shape strides first_read;
    ptr members""",
)
layout = _struct("layout", "text name; i64 bytes oldest_bytes")
description = _struct("description", "text name operator_name; ptr args; text signature summary")

# The result's type, then the arguments'. An i32 result is a status.
_HOST_PROTOTYPES = {
    "describe": "ptr i64",
    "layout_field": "ptr ptr i64",
    "buffer_bytes": "i32 ptr text ptr ptr",
    "supports": "i32 ptr text ptr",
    "version": "text",
    "last_error": "text",
    "gpu_count": "i32 ptr",
    "context_create": "i32 ptr ptr",
    "context_destroy": "void ptr",
    "context_get_info": "i32 ptr ptr",
    "memory_info": "i32 ptr ptr ptr",
    "memory_allocate": "i32 ptr i64 ptr",
    "memory_free": "i32 ptr ptr",
    "memory_copy": "i32 ptr ptr ptr i64 ptr",
    "memory_fill": "i32 ptr ptr i32 i64 ptr",
    "stream_create": "i32 ptr ptr",
    "stream_destroy": "i32 ptr ptr",
    "stream_wait": "i32 ptr ptr",
    "graph_begin": "i32 ptr ptr",
    "graph_end": "i32 ptr ptr ptr",
    "graph_launch": "i32 ptr ptr ptr",
    "graph_destroy": "i32 ptr ptr",
    "operator_name": "text i64",
    "numerics_revision": "i32 text ptr",
    "attention_workspace_bytes": "i32 ptr ptr",
    "lut_quantize_workspace_bytes": "i32 i64 ptr",
    "lut_dynamic_table": "ptr",
    "matmul_packed_bytes": "i32 ptr ptr",
    "lut_matmul_workspace_bytes": "i32 ptr ptr",
    "linear_packed_bytes": "i32 ptr ptr",
    "linear_rounded_bytes": "i32 ptr ptr",
    "linear_workspace_bytes": "i32 ptr ptr",
    "gptq_plan_bytes": "i32 ptr ptr",
    "gptq_plan_create": "i32 ptr ptr ptr ptr",
    "gptq_plan_destroy": "void ptr",
    "gptq_plan_get_info": "i32 ptr ptr",
    "mhc_packed_bytes": "i32 i32 i32 i64 ptr",
    "mhc_workspace_bytes": "i32 i64 i32 i64 ptr",
    "engram_moduli": "i32 ptr",
    "rope_frequencies": "i32 ptr",
    "state_plan_bytes": "i32 i64 ptr",
    "state_plan_write": "i32 ptr",
    "state_plan_workspace_bytes": "i32 i64 i64 ptr",
    "state_table_bytes": "i32 i64 ptr",
    "state_table_write": "i32 ptr i64 ptr i64",
}


def prototype(name: str) -> str:
    return _HOST_PROTOTYPES.get(name) or str(__getattr__("PROTOTYPES")[name])


def __getattr__(name: str) -> Any:
    """LAUNCHES is the calls that take a context, their struct and a stream. PROTOTYPES has all."""
    if not name.startswith("_"):
        from isobit import descriptions  # It imports this module.

        launches = tuple(descriptions.all_calls())
        prototypes = dict.fromkeys(launches, "i32 ptr ptr ptr") | _HOST_PROTOTYPES
        structs = {key: kind for key, kind in TYPES.items() if kind and issubclass(kind, Struct)}
        globals().update(structs, LAUNCHES=launches, PROTOTYPES=prototypes)
        if name in globals():
            return globals()[name]
    raise AttributeError(f"isobit.capi has no {name!r}")
