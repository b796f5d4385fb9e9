/* Quantization to the formats of isobit_lut_dequantize. See docs/operators/quantize.md. */
#ifndef ISOBIT_QUANTIZE_H
#define ISOBIT_QUANTIZE_H

#include "isobit/core.h"
#include "isobit/lut.h"

#ifdef __cplusplus
extern "C" {
#endif

/* There are ceil(count / block_size) blocks. Pointers are in the context's memory and need no
 * alignment. No output may overlap another buffer. */
typedef struct isobit_lut_quantize_args {
  size_t struct_size;
  isobit_lut_format format; /* Any but ISOBIT_LUT_INT8_ROWS. */
  isobit_dtype dtype;       /* Of `x`: f32, f16 or bf16. */
  const void* x;
  int64_t count;
  int64_t block_size; /* A power of two from 32 to 4096. */
  const float* table; /* In any order. Null for NF4 and FP4. */
  void* codes;        /* ceil(count / 2) bytes, or count for ISOBIT_LUT_TABLE_256. */
  float* absmax;      /* One for each block. Written even when the scales are nested. */

  /* Nested scales ("double quantization"), written when absmax_codes is not null. */
  uint8_t* absmax_codes;     /* One for each block. */
  const float* nested_table; /* 256 entries, usually a copy of isobit_lut_dynamic_table. */
  float* nested_absmax;      /* One for each nested_block_size blocks. */
  int64_t nested_block_size; /* A power of two from 32 to 4096. bitsandbytes uses 256. */
  float* nested_offset;      /* One value: the mean of absmax. */

  void* workspace;         /* May be null for NF4 and FP4 with plain scales. */
  int64_t workspace_bytes; /* At least what isobit_lut_quantize_workspace_bytes gives. */
} isobit_lut_quantize_args;

/* The nested part alone, for a tensor that was quantized in pieces. The fields mean what they do
 * above, and so the bits are those of one call on the whole tensor. */
typedef struct isobit_lut_nest_scales_args {
  size_t struct_size;
  const float* absmax;
  int64_t blocks;
  uint8_t* absmax_codes;
  const float* nested_table;
  float* nested_absmax;
  int64_t nested_block_size;
  float* nested_offset;
  void* workspace;
  int64_t workspace_bytes;
} isobit_lut_nest_scales_args;

/* The workspace that serves both calls for up to `blocks` blocks. */
ISOBIT_API isobit_status isobit_lut_quantize_workspace_bytes(int64_t blocks, int64_t* bytes);

/* bitsandbytes' 256 entries for 8-bit codes and nested scales, in static host memory. */
ISOBIT_API const float* isobit_lut_dynamic_table(void);

ISOBIT_API isobit_status isobit_lut_quantize(const isobit_context* context,
                                             const isobit_lut_quantize_args* args,
                                             isobit_stream stream);

ISOBIT_API isobit_status isobit_lut_nest_scales(const isobit_context* context,
                                                const isobit_lut_nest_scales_args* args,
                                                isobit_stream stream);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_QUANTIZE_H */
