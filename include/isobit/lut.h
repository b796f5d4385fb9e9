/* Dequantization by look-up table: the formats of bitsandbytes. See docs/operators/lut.md. */
#ifndef ISOBIT_LUT_H
#define ISOBIT_LUT_H

#include "isobit/core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t isobit_lut_format;
enum {
  ISOBIT_LUT_NF4 = 1,       /* 4-bit codes, high nibble first. */
  ISOBIT_LUT_FP4 = 2,       /* Likewise. */
  ISOBIT_LUT_TABLE_16 = 3,  /* Likewise, with the 16 entries of `table`. */
  ISOBIT_LUT_TABLE_256 = 4, /* 8-bit codes, with the 256 entries of `table`. */
  ISOBIT_LUT_INT8_ROWS = 5  /* LLM.int8: signed bytes, with absmax = SCB, block_size = columns. */
};

/* Pointers are in the context's memory, name the start of the whole tensor and need no alignment.
 * `out` must not overlap an input. */
typedef struct isobit_lut_dequantize_args {
  size_t struct_size;
  isobit_lut_format format;
  isobit_dtype dtype; /* Of `out`: f32, f16 or bf16. */
  const void* codes;
  const float* table;
  int64_t block_size;  /* A power of two from 32 to 4096; any positive length for int8 rows. */
  const float* absmax; /* One scale for each block. Null when the scales are nested. */

  /* Nested scales ("double quantization"), used when absmax_codes is not null. */
  const uint8_t* absmax_codes; /* One for each block. */
  const float* nested_table;   /* 256 entries. */
  const float* nested_absmax;  /* One for each nested_block_size blocks. */
  int64_t nested_block_size;   /* A power of two. */
  float nested_offset;
  int32_t reserved; /* Zero. */

  /* out[j] is element first + j of the flattened tensor, for j < count. */
  int64_t first;
  int64_t count;
  void* out;
} isobit_lut_dequantize_args;

ISOBIT_API isobit_status isobit_lut_dequantize(const isobit_context* context,
                                               const isobit_lut_dequantize_args* args,
                                               isobit_stream stream);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_LUT_H */
