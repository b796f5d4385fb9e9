/* Products with 4-bit weights that are never dequantized. See docs/operators/matmul.md. */
#ifndef ISOBIT_MATMUL_H
#define ISOBIT_MATMUL_H

#include "isobit/core.h"
#include "isobit/gptq.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t isobit_matmul_format;
enum {
  ISOBIT_MATMUL_NF4 = 1, /* The first three are those of isobit_lut_format. */
  ISOBIT_MATMUL_FP4 = 2,
  ISOBIT_MATMUL_TABLE_16 = 3,
  ISOBIT_MATMUL_GPTQ = 4,  /* 4-bit GPTQ, act-order included, and AWQ. */
  ISOBIT_MATMUL_MXFP4 = 5, /* As gpt-oss stores it. */
  ISOBIT_MATMUL_GGML_Q4_0 = 6,
  ISOBIT_MATMUL_GGML_IQ4_NL = 7,
  ISOBIT_MATMUL_GGML_MXFP4 = 8
};

/* Describes a packed [N, K] weight. Packing and multiplying must be given the same one. */
typedef struct isobit_matmul_weight {
  size_t struct_size;
  isobit_matmul_format format;
  int32_t reserved; /* Zero. */
  int64_t outputs;  /* N. */
  int64_t inputs;   /* K, a multiple of block_size. */
  /* For NF4, FP4 and tables, a power of two from 32 to 4096. For GPTQ the group size: a multiple of
   * 32, or -1 for one group, which needs K to be a multiple of 64. For the others, 32. */
  int64_t block_size;
} isobit_matmul_weight;

/* The size of one packed matrix, a multiple of 16. */
ISOBIT_API isobit_status isobit_matmul_packed_bytes(const isobit_matmul_weight* weight,
                                                    int64_t* bytes);

/* Source pointers are in the context's memory, name the start of the whole tensor and need no
 * alignment. Those that the format does not use must be null. */
typedef struct isobit_matmul_pack_args {
  size_t struct_size;
  const isobit_matmul_weight* weight;

  /* To pack a shard: where it starts in the source, and the source's K. All zero for the whole. */
  int64_t first_output;
  int64_t first_input; /* A multiple of the block size. */
  int64_t source_inputs;

  const void* codes;     /* [N, K / 2] bytes, or ggml's blocks. */
  const uint8_t* scales; /* MXFP4: [N, K / 32], E8M0. */

  /* NF4, FP4 and tables: as in isobit_lut_dequantize_args. */
  const float* table;
  const float* absmax;
  const uint8_t* absmax_codes;
  const float* nested_table;
  const float* nested_absmax;
  int64_t nested_block_size;
  float nested_offset;
  int32_t reserved; /* Zero. */

  const isobit_gptq_weight* gptq; /* GPTQ and AWQ. */

  void* packed;         /* In the context's memory, aligned to 16 bytes. */
  int64_t packed_bytes; /* At least what isobit_matmul_packed_bytes gives. */
} isobit_matmul_pack_args;

/* Rearranges a checkpoint's tensors, which may be freed once the stream has passed this call. The
 * packed bytes hold no address and are the same on every back end, so they can be copied between
 * devices. With a g_idx it allocates host memory and waits for `stream`. */
ISOBIT_API isobit_status isobit_matmul_pack(const isobit_context* context,
                                            const isobit_matmul_pack_args* args,
                                            isobit_stream stream);

/* y = x W^T + bias. Pointers are in the context's memory, and only `packed` needs alignment. `y`
 * may overlap `x`, at some cost in speed. */
typedef struct isobit_lut_matmul_args {
  size_t struct_size;
  const isobit_matmul_weight* weight;
  const void* packed; /* For the grouped form, `experts` packed matrices, one after another. */

  isobit_dtype x_dtype;    /* f32, f16 or bf16. */
  isobit_dtype y_dtype;    /* Likewise. */
  isobit_dtype bias_dtype; /* Likewise, if there is a bias. */
  /* 2, 4 or 8 if the weight is one of that many equal shards of K; otherwise 0 or 1. A shard's y is
   * an f32 partial without bias, for isobit_matmul_combine. */
  int32_t shards;

  int64_t rows;     /* M, the rows of y. */
  const void* x;    /* [M, K], or [M / top_k, K] for the grouped form. */
  int64_t x_stride; /* From row to row, in elements. 0 means K. */
  void* y;          /* [M, N]. */
  int64_t y_stride; /* 0 means N. */
  const void* bias; /* Optional: [N], or [experts, N]. */

  /* The grouped form, used when `experts` is not zero: row r of y is row r / top_k of x times
   * matrix expert_ids[r]. A negative id gives a row of zeros, and too large a one a row of NaNs. */
  const int32_t* expert_ids; /* [M]. */
  int64_t experts;           /* At most 4096. */
  int64_t top_k;             /* 0 means 1. */

  void* workspace;
  int64_t workspace_bytes; /* At least what isobit_lut_matmul_workspace_bytes gives. */
} isobit_lut_matmul_args;

/* Reads `weight`, `rows` and `experts` alone. The size serves any smaller `rows` too. */
ISOBIT_API isobit_status isobit_lut_matmul_workspace_bytes(const isobit_lut_matmul_args* args,
                                                           int64_t* bytes);

ISOBIT_API isobit_status isobit_lut_matmul(const isobit_context* context,
                                           const isobit_lut_matmul_args* args,
                                           isobit_stream stream);

/* Adds the partials of K's shards in the order that gives the bits of the whole product. */
typedef struct isobit_matmul_combine_args {
  size_t struct_size;
  isobit_dtype y_dtype;
  isobit_dtype bias_dtype; /* If there is a bias. */
  int64_t shards;          /* 1, 2, 4 or 8. */
  int64_t rows;            /* M. */
  int64_t outputs;         /* N. */
  const float* partials;   /* [shards, M, N], in order along K. */
  void* y;                 /* [M, N]. It may be one of the partials. */
  int64_t y_stride;        /* 0 means N. */
  const void* bias;        /* Optional: [N], or [experts, N]. */

  /* As given to the grouped form, if it made the partials. */
  const int32_t* expert_ids;
  int64_t experts;
} isobit_matmul_combine_args;

ISOBIT_API isobit_status isobit_matmul_combine(const isobit_context* context,
                                               const isobit_matmul_combine_args* args,
                                               isobit_stream stream);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_MATMUL_H */
