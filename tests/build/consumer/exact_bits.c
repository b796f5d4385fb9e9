/* A C caller. It checks results that fast math would change, and names each one that is wrong.
 * It does no float arithmetic of its own, so its compiler's flags cannot affect the verdict. */
#include <isobit/isobit.h>
#include <stdio.h>

typedef union {
  uint32_t bits;
  float value;
} word;

/* The result is f32(entry * f32(f32(nested_entry * nested_absmax) + offset)). */
typedef struct {
  const char* name;
  word entry, nested_entry, nested_absmax, offset, expected;
} example;

enum { kOne = 0x3f800000, kCount = 64 };

static const example kExamples[] = {
    {"subnormal input", {0x00000003}, {0x40000000}, {kOne}, {0}, {0x00000006}},
    {"subnormal result", {0x00800000}, {0x3f000000}, {kOne}, {0}, {0x00400000}},
    /* (1 + 2^-12)^2 rounds to 1 + 2^-11. A fused multiply-add would keep the 2^-24. */
    {"contraction", {kOne}, {0x3f800800}, {0x3f800800}, {0xbf800000}, {0x3a000000}},
    {"NaN payload", {0x7fc01234}, {kOne}, {kOne}, {0}, {0x7fffffff}},
    {"NaN from zero times infinity", {0}, {0x7f800000}, {kOne}, {0}, {0x7fffffff}},
};

static int is_right(const isobit_context* context, const example* given, isobit_dtype dtype) {
  const uint8_t codes[kCount / 2] = {0};
  const word table[16] = {given->entry};
  const word nested_table[256] = {given->nested_entry};
  word out[kCount] = {{0}};
  const isobit_lut_dequantize_args args = {.struct_size = sizeof args,
                                           .format = ISOBIT_LUT_TABLE_16,
                                           .dtype = dtype,
                                           .codes = codes,
                                           .table = &table[0].value,
                                           .block_size = kCount,
                                           .absmax_codes = codes,
                                           .nested_table = &nested_table[0].value,
                                           .nested_absmax = &given->nested_absmax.value,
                                           .nested_block_size = 256,
                                           .nested_offset = given->offset.value,
                                           .count = kCount,
                                           .out = out};
  if (isobit_lut_dequantize(context, &args, NULL) != ISOBIT_OK) {
    fprintf(stderr, "%s\n", isobit_last_error());
    return 0;
  }
  /* Each of these rounds to its own upper half in bf16, and a word holds two of those. */
  const int narrow = dtype == ISOBIT_BF16;
  const uint32_t expected = narrow ? (given->expected.bits >> 16) * 0x10001 : given->expected.bits;
  for (int i = 0; i < (narrow ? kCount / 2 : kCount); ++i) {
    if (out[i].bits != expected) {
      fprintf(stderr, "%s: %08x, expected %08x\n", given->name, out[i].bits, expected);
      return 0;
    }
  }
  return 1;
}

int main(void) {
  const isobit_context_options options = {.struct_size = sizeof options,
                                          .backend = ISOBIT_BACKEND_CPU};
  isobit_context* context = NULL;
  if (isobit_context_create(&options, &context) != ISOBIT_OK) {
    fprintf(stderr, "%s\n", isobit_last_error());
    return 1;
  }
  int wrong = 0;
  for (size_t i = 0; i < sizeof kExamples / sizeof *kExamples; ++i) {
    wrong += !is_right(context, &kExamples[i], ISOBIT_F32);
    wrong += !is_right(context, &kExamples[i], ISOBIT_BF16);
  }
  isobit_context_destroy(context);
  return wrong;
}
