/* Dequantization by look-up table: bitsandbytes, MXFP4, NVFP4 and ggml. See docs/operators/lut.md.
 */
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

/* The values are those of ggml's own enum ggml_type. */
typedef int32_t isobit_ggml_type;
enum {
  ISOBIT_GGML_Q4_0 = 2,
  ISOBIT_GGML_Q4_1 = 3,
  ISOBIT_GGML_Q5_0 = 6,
  ISOBIT_GGML_Q5_1 = 7,
  ISOBIT_GGML_Q8_0 = 8,
  ISOBIT_GGML_Q4_K = 12,
  ISOBIT_GGML_Q5_K = 13,
  ISOBIT_GGML_Q6_K = 14,
  ISOBIT_GGML_IQ4_NL = 20,
  ISOBIT_GGML_MXFP4 = 39
};

typedef struct isobit_ggml_dequantize_args {
  size_t struct_size;
  isobit_ggml_type type;
  isobit_dtype dtype;
  const void* blocks; /* Of 32 elements, or 256 for a K-quant, as a GGUF file stores them. */
  int64_t first;      /* In elements, as for isobit_lut_dequantize. */
  int64_t count;
  void* out;
} isobit_ggml_dequantize_args;

ISOBIT_API isobit_status isobit_ggml_dequantize(const isobit_context* context,
                                                const isobit_ggml_dequantize_args* args,
                                                isobit_stream stream);

typedef struct isobit_mxfp4_dequantize_args {
  size_t struct_size;
  isobit_dtype dtype;
  int32_t transpose;     /* 1 writes [matrices, columns, rows], as transformers holds gpt-oss. */
  const void* codes;     /* [matrices, rows, columns / 2], low nibble first. */
  const uint8_t* scales; /* [matrices, rows, columns / 32], E8M0. */
  int64_t matrices;
  int64_t rows;
  int64_t columns; /* A multiple of 32. */
  void* out;
} isobit_mxfp4_dequantize_args;

ISOBIT_API isobit_status isobit_mxfp4_dequantize(const isobit_context* context,
                                                 const isobit_mxfp4_dequantize_args* args,
                                                 isobit_stream stream);

typedef int32_t isobit_nvfp4_scaling;
enum {
  ISOBIT_NVFP4_MULTIPLY = 1, /* By ModelOpt's weight_scale_2. */
  ISOBIT_NVFP4_DIVIDE = 2    /* By compressed-tensors' weight_global_scale. */
};

typedef struct isobit_nvfp4_dequantize_args {
  size_t struct_size;
  isobit_nvfp4_scaling scaling;
  isobit_dtype dtype;
  const void* codes;         /* Low nibble first. */
  const uint8_t* scales;     /* E4M3, one for each 16 elements, in order and not swizzled. */
  const float* tensor_scale; /* One value, in the context's memory. */
  int64_t first;             /* In elements, as for isobit_lut_dequantize. */
  int64_t count;
  void* out;
} isobit_nvfp4_dequantize_args;

ISOBIT_API isobit_status isobit_nvfp4_dequantize(const isobit_context* context,
                                                 const isobit_nvfp4_dequantize_args* args,
                                                 isobit_stream stream);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_LUT_H */
