"""The C API's structs, constants and prototypes, for ctypes. The C headers document them.

A struct or a function has its C name without `isobit_`, and pointers are plain addresses.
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
GGML_TYPES = {"q4_0": 2, "iq4_nl": 20, "mxfp4": 39}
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


def _struct(name: str, layout: str, sized: bool = True) -> type[Struct]:
    """`layout` is groups such as "i64 rows columns", separated by semicolons."""
    fields = [("struct_size", TYPES["size"])] if sized else []
    for group in layout.split(";"):
        kind, *names = group.split()
        fields += [(field, TYPES[kind]) for field in names]
    made: type[Struct] = type(name, (Struct,), {"_fields_": fields, "__slots__": ()})
    made._floats = frozenset(field for field, kind in fields if kind is ctypes.c_float)
    if sized:
        made._leading = (ctypes.sizeof(made),)
    TYPES[name] = made
    return made


context_options = _struct(
    "context_options", "i32 backend device; i64 cpu_threads; text tuning_file"
)
context_info = _struct(
    "context_info",
    "i32 backend device; i64 cpu_threads; text device_name architecture tuning tuning_warnings",
)

_NESTED = "ptr absmax_codes nested_table nested_absmax; i64 nested_block_size"
_SCALES = f"ptr absmax; {_NESTED}; f32 nested_offset; i32 reserved"
_WORKSPACE = "ptr workspace; i64 workspace_bytes"
lut_dequantize_args = _struct(
    "lut_dequantize_args",
    f"i32 format dtype; ptr codes table; i64 block_size; {_SCALES}; i64 first count; ptr out",
)
ggml_dequantize_args = _struct(
    "ggml_dequantize_args", "i32 type dtype; ptr blocks; i64 first count; ptr out"
)
mxfp4_dequantize_args = _struct(
    "mxfp4_dequantize_args",
    "i32 dtype transpose; ptr codes scales; i64 matrices rows columns; ptr out",
)
nvfp4_dequantize_args = _struct(
    "nvfp4_dequantize_args",
    "i32 scaling dtype; ptr codes scales tensor_scale; i64 first count; ptr out",
)

lut_quantize_args = _struct(
    "lut_quantize_args",
    f"""i32 format dtype; ptr x; i64 count block_size; ptr table codes absmax; {_NESTED};
    ptr nested_offset; {_WORKSPACE}""",
)
lut_nest_scales_args = _struct(
    "lut_nest_scales_args", f"ptr absmax; i64 blocks; {_NESTED}; ptr nested_offset; {_WORKSPACE}"
)

gptq_weight = _struct(
    "gptq_weight",
    """i32 format bits scale_dtype reserved; i64 rows columns group_size groups;
    ptr qweight qzeros scales g_idx""",
)
gptq_plan_args = _struct("gptq_plan_args", "ptr weight buffer; i64 buffer_bytes")
gptq_plan_info = _struct("gptq_plan_info", "i64 group_size")
gptq_dequantize_args = _struct(
    "gptq_dequantize_args",
    """ptr weight plan; i32 layout dtype; i64 first_row row_count first_column column_count;
    ptr out""",
)

matmul_weight = _struct("matmul_weight", "i32 format reserved; i64 outputs inputs block_size")
matmul_pack_args = _struct(
    "matmul_pack_args",
    f"""ptr weight; i64 first_output first_input source_inputs; ptr codes scales table; {_SCALES};
    ptr gptq packed; i64 packed_bytes""",
)
_PRODUCT = "ptr y; i64 y_stride; ptr bias expert_ids; i64 experts"
lut_matmul_args = _struct(
    "lut_matmul_args",
    f"""ptr weight packed; i32 x_dtype y_dtype bias_dtype shards; i64 rows; ptr x; i64 x_stride;
    {_PRODUCT} top_k; {_WORKSPACE}""",
)
matmul_combine_args = _struct(
    "matmul_combine_args",
    f"i32 y_dtype bias_dtype; i64 shards rows outputs; ptr partials; {_PRODUCT}",
)

_MHC_SIZES = "i32 dtype streams; i64 tokens hidden"
_RESIDUAL = "ptr residual; i64 residual_token_stride residual_stream_stride"
_PROJECTION = f"{_MHC_SIZES}; {_RESIDUAL}; ptr fn scale base; f32 rms_eps hc_eps"
_NORM = "ptr norm_weight; i32 norm_dtype; f32 norm_eps"
_COLLAPSE = f"ptr layer_input; i64 layer_input_token_stride; {_WORKSPACE}"
mhc_pre_args = _struct(
    "mhc_pre_args",
    f"""{_PROJECTION} post_mult; i32 sinkhorn_iters; ptr pre_in; {_NORM};
    ptr pre post comb mixes; {_COLLAPSE}""",
)
mhc_post_args = _struct(
    "mhc_post_args",
    f"""{_MHC_SIZES}; ptr x; i64 x_token_stride; {_RESIDUAL}; ptr post comb out;
    i64 out_token_stride out_stream_stride""",
)
mhc_post_pre_args = _struct("mhc_post_pre_args", "ptr post pre")
mhc_head_args = _struct("mhc_head_args", f"{_PROJECTION}; {_NORM}; {_COLLAPSE}")

token_batch = _struct(
    "token_batch",
    """ptr tokens; i64 count; i32 token_type reserved; ptr offsets; i64 sequences; ptr history;
    i64 history_slots history_length; ptr slots fresh""",
    sized=False,
)
bigram_rule = _struct(
    "bigram_rule", "i64 modulus; i32 current_multiplier previous_multiplier", sized=False
)
ngram_rule = _struct(
    "ngram_rule",
    """i64 order columns; ptr multipliers moduli row_offsets token_map;
    i64 token_map_size pad barrier_token; i32 barrier combine""",
    sized=False,
)
_BIGRAM = "token_batch batch; bigram_rule rule"
_NGRAM = "token_batch batch; ngram_rule rule"
_TABLE = "ptr table; i64 table_rows row_bytes"
bigram_hash_args = _struct("bigram_hash_args", f"{_BIGRAM}; ptr ids faults")
ngram_hash_args = _struct("ngram_hash_args", f"{_NGRAM}; ptr ids faults")
bigram_embed_args = _struct(
    "bigram_embed_args",
    f"{_BIGRAM}; {_TABLE}; ptr signs; i64 sign_rows; i32 dtype reserved; ptr out faults",
)
ngram_embed_args = _struct("ngram_embed_args", f"{_NGRAM}; {_TABLE}; ptr out faults")
ngram_commit_args = _struct("ngram_commit_args", "token_batch batch; ptr accepted faults")
engram_moduli_args = _struct(
    "engram_moduli_args", "i64 layers orders heads base; ptr bases moduli row_offsets table_rows"
)

state_plan_args = _struct(
    "state_plan_args",
    f"""i64 rows count gathered_count; ptr source destination; i64 head; ptr zero_row reset;
    i32 has_pad pad; ptr plan; i64 plan_bytes; {_WORKSPACE}; ptr faults""",
)
state_layer = _struct(
    "state_layer",
    "ptr states; i64 rows row_bytes row_stride; ptr gathered; i64 gathered_rows gathered_stride",
)
state_gather_args = _struct(
    "state_gather_args", "ptr plan layer table; i32 in_place reserved; ptr faults"
)

# The calls that take a context, their argument struct and a stream.
LAUNCHES = (
    "lut_dequantize",
    "ggml_dequantize",
    "mxfp4_dequantize",
    "nvfp4_dequantize",
    "lut_quantize",
    "lut_nest_scales",
    "gptq_dequantize",
    "matmul_pack",
    "lut_matmul",
    "matmul_combine",
    "mhc_pre",
    "mhc_post",
    "mhc_post_pre",
    "mhc_head",
    "bigram_hash",
    "ngram_hash",
    "bigram_embed",
    "ngram_embed",
    "ngram_commit",
    "state_plan",
    "state_gather",
)

# The result's type, then the arguments'. An i32 result is a status.
PROTOTYPES = dict.fromkeys(LAUNCHES, "i32 ptr ptr ptr") | {
    "version": "text",
    "last_error": "text",
    "gpu_count": "i32 ptr",
    "context_create": "i32 ptr ptr",
    "context_destroy": "void ptr",
    "context_get_info": "i32 ptr ptr",
    "operator_name": "text i64",
    "numerics_revision": "i32 text ptr",
    "lut_quantize_workspace_bytes": "i32 i64 ptr",
    "lut_dynamic_table": "ptr",
    "matmul_packed_bytes": "i32 ptr ptr",
    "lut_matmul_workspace_bytes": "i32 ptr ptr",
    "gptq_plan_bytes": "i32 ptr ptr",
    "gptq_plan_create": "i32 ptr ptr ptr ptr",
    "gptq_plan_destroy": "void ptr",
    "gptq_plan_get_info": "i32 ptr ptr",
    "mhc_workspace_bytes": "i32 i64 i32 i64 ptr",
    "engram_moduli": "i32 ptr",
    "state_plan_bytes": "i32 i64 ptr",
    "state_plan_write": "i32 ptr",
    "state_plan_workspace_bytes": "i32 i64 i64 ptr",
    "state_table_bytes": "i32 i64 ptr",
    "state_table_write": "i32 ptr i64 ptr i64",
}
