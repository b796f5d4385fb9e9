/* One exact product for dense and quantized weights. See docs/operators/linear.md.
 *
 * Pointers are in the context's memory. Tensors are aligned to their elements unless a comment says
 * otherwise, and nothing that is written may overlap another argument. */
#ifndef ISOBIT_LINEAR_H
#define ISOBIT_LINEAR_H

#include "isobit/core.h"
#include "isobit/gptq.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t isobit_linear_format;
enum {
  ISOBIT_LINEAR_NF4 = 1, /* The first eight are those of isobit_matmul_format. */
  ISOBIT_LINEAR_FP4 = 2,
  ISOBIT_LINEAR_TABLE_16 = 3,
  ISOBIT_LINEAR_GPTQ = 4,
  ISOBIT_LINEAR_MXFP4 = 5,
  ISOBIT_LINEAR_GGML_Q4_0 = 6,
  ISOBIT_LINEAR_GGML_IQ4_NL = 7,
  ISOBIT_LINEAR_GGML_MXFP4 = 8,
  /* 16 plus ggml's number for the type. */
  ISOBIT_LINEAR_GGML_Q4_1 = 19,
  ISOBIT_LINEAR_GGML_Q5_0 = 22,
  ISOBIT_LINEAR_GGML_Q5_1 = 23,
  ISOBIT_LINEAR_GGML_Q8_0 = 24,
  ISOBIT_LINEAR_GGML_Q4_K = 28,
  ISOBIT_LINEAR_GGML_Q5_K = 29,
  ISOBIT_LINEAR_GGML_Q6_K = 30,
  ISOBIT_LINEAR_DENSE = 32, /* f32, f16 or bf16. */
  ISOBIT_LINEAR_FP8 = 33,   /* E4M3. */
  ISOBIT_LINEAR_INT8 = 34,
  ISOBIT_LINEAR_INT4 = 35, /* compressed-tensors' packing, symmetric. */
  ISOBIT_LINEAR_INT4_ASYMMETRIC = 36
};

typedef int32_t isobit_precision;
enum {
  ISOBIT_PRECISION_STANDARD = 0, /* A little more accurate than bf16 operands. */
  ISOBIT_PRECISION_HIGH = 1      /* x in two terms, and a dense weight too. */
};

/* Describes a packed [N, K] weight. Every call on it must be given the same one. */
typedef struct isobit_linear_weight {
  size_t struct_size;
  isobit_linear_format format;
  isobit_precision precision;
  int64_t outputs; /* N. */
  int64_t inputs;  /* K, at most 2^20. */
  /* The inputs that share a scale, or -1 for a whole row. 0 for a dense weight. For the first eight
   * formats, as in isobit_matmul_weight. For ggml's, 0 or the format's own: 32, and 256 for a
   * K-quant. K must be a multiple of that. */
  int64_t block_size;
  int64_t experts;   /* The matrices of the grouped form, at most 4096. 0 for a plain weight. */
  int32_t reordered; /* 1 if the source has act-order. Not with experts. */
  int32_t reserved;  /* Zero. */
} isobit_linear_weight;

/* Of all its experts. */
ISOBIT_API isobit_status isobit_linear_packed_bytes(const isobit_linear_weight* weight,
                                                    int64_t* bytes);

/* Source pointers name the start of the whole tensor. Those that the format does not use must be
 * null. */
typedef struct isobit_linear_pack_args {
  size_t struct_size;
  const isobit_linear_weight* weight;
  int64_t expert; /* The matrix that this call packs. */

  /* To pack a shard: where it starts in the source, and the source's K. All zero for the whole. */
  int64_t first_output;
  int64_t first_input; /* A multiple of the block size. */
  int64_t source_inputs;

  /* Dense, FP8 and int8: [N, K]. Int4: [N, ceil(K / 8)] words, the first input in the lowest bits.
   */
  const void* values;
  isobit_dtype values_dtype; /* Of a dense weight. */

  /* FP8, int8 and int4. */
  isobit_dtype scale_dtype;
  const void* block_scales;   /* [ceil(N / block_rows), ceil(K / block_size)]. */
  int64_t block_rows;         /* The outputs that share a scale. 0 means 1. */
  const int32_t* zero_points; /* Asymmetric int4: [ceil(N / 8), ceil(K / block_size)] words. */
  const int32_t* g_idx;       /* Int4 with act-order: [K], the block of each input. */

  /* The first eight formats: as in isobit_matmul_pack_args, with no need of alignment. All of
   * ggml's formats have their rows of blocks in `codes`, as a GGUF file stores them. */
  const void* codes;
  const uint8_t* scales;
  const float* table;
  const float* absmax;
  const uint8_t* absmax_codes;
  const float* nested_table;
  const float* nested_absmax;
  int64_t nested_block_size;
  float nested_offset;
  int32_t reserved; /* Zero. */
  const isobit_gptq_weight* gptq;

  /* For a shard of K, both [N]. A call with `own_steps` writes them, and packs nothing. The call
   * that packs takes in `steps` the largest of all shards', compared as 32-bit integers. */
  float* own_steps;
  const float* steps;

  void* packed;         /* Aligned to 16 bytes. It may hold an earlier packing. */
  int64_t packed_bytes; /* At least what isobit_linear_packed_bytes gives. */
} isobit_linear_pack_args;

/* The packed bytes hold no address and are the same on every back end. With a g_idx it allocates
 * host memory and waits for `stream`. */
ISOBIT_API isobit_status isobit_linear_pack(const isobit_context* context,
                                            const isobit_linear_pack_args* args,
                                            isobit_stream stream);

/* The values that products with a packed weight use. */
typedef struct isobit_linear_expand_args {
  size_t struct_size;
  const isobit_linear_weight* weight;
  const void* packed;
  isobit_dtype dtype; /* f32, f16 or bf16. */
  int32_t reserved;   /* Zero. */
  void* out;          /* [N, K], or [experts * N, K]. */
} isobit_linear_expand_args;

ISOBIT_API isobit_status isobit_linear_expand(const isobit_context* context,
                                              const isobit_linear_expand_args* args,
                                              isobit_stream stream);

/* The steps of x's chunks in every shard of K. All zero if K is whole. */
typedef struct isobit_linear_shards {
  int64_t count;
  int64_t rows;       /* Of x. */
  int64_t chunks;     /* Of the longest shard. Zeros follow the steps of a shorter one. */
  const float* steps; /* [count, rows, chunks]: each shard's `own_steps`. */
} isobit_linear_shards;

/* Rounds activations once, for several products. */
typedef struct isobit_linear_round_args {
  size_t struct_size;
  isobit_dtype x_dtype;
  isobit_precision precision;
  int64_t rows;     /* M. */
  int64_t inputs;   /* K. */
  const void* x;    /* [M, K]. */
  int64_t x_stride; /* From row to row, in elements. 0 means K. */
  isobit_linear_shards shards;

  /* Give one of these two. */
  float* own_steps;      /* [M, ceil(K / 128)], for other shards. */
  void* rounded;         /* Aligned to 16 bytes. It holds no address. */
  int64_t rounded_bytes; /* At least what isobit_linear_rounded_bytes gives. */
} isobit_linear_round_args;

/* Reads `precision`, `rows` and `inputs` alone. */
ISOBIT_API isobit_status isobit_linear_rounded_bytes(const isobit_linear_round_args* args,
                                                     int64_t* bytes);

ISOBIT_API isobit_status isobit_linear_round(const isobit_context* context,
                                             const isobit_linear_round_args* args,
                                             isobit_stream stream);

/* y = x W^T + bias. */
typedef struct isobit_linear_args {
  size_t struct_size;
  const isobit_linear_weight* weight;
  const void* packed;

  isobit_dtype x_dtype; /* f32, f16 or bf16. */
  /* Likewise. A shard of K gives its totals instead: i32, or i64 at high precision. */
  isobit_dtype y_dtype;
  isobit_dtype bias_dtype; /* If there is a bias. */
  int32_t reserved;        /* Zero. */

  int64_t rows;     /* M, the rows of y. */
  const void* x;    /* [M, K], or [M / top_k, K] for the grouped form. */
  int64_t x_stride; /* From row to row, in elements. 0 means K. */
  /* In place of x and a workspace: what isobit_linear_round made of the same M, K and precision.
   * Not with experts or a reordered weight. */
  const void* rounded;
  isobit_linear_shards shards; /* With x. */

  void* y;          /* [M, N]. */
  int64_t y_stride; /* 0 means N. */
  const void* bias; /* Optional: [N], or [experts, N]. Not with totals. */

  /* If the weight has experts: row r of y is row r / top_k of x times matrix expert_ids[r]. A
   * negative id gives a row of zeros, and too large a one a row of NaNs. */
  const int32_t* expert_ids; /* [M]. */
  int64_t top_k;             /* 0 means 1. */

  void* workspace;
  int64_t workspace_bytes; /* At least what isobit_linear_workspace_bytes gives. */
} isobit_linear_args;

/* Reads `weight` and `rows` alone. The size serves any smaller `rows` too. */
ISOBIT_API isobit_status isobit_linear_workspace_bytes(const isobit_linear_args* args,
                                                       int64_t* bytes);

ISOBIT_API isobit_status isobit_linear(const isobit_context* context,
                                       const isobit_linear_args* args, isobit_stream stream);

/* Turns the sum of the shards' totals into the y of the whole product. */
typedef struct isobit_linear_finish_args {
  size_t struct_size;
  const isobit_linear_weight* weight; /* Any shard's, with its `packed`. */
  const void* packed;
  isobit_dtype y_dtype;
  isobit_dtype bias_dtype; /* If there is a bias. */
  int64_t rows;            /* M. */
  const void* totals;      /* [M, N]: i32, or i64 at high precision. */

  /* The rest are as in isobit_linear_args. */
  isobit_linear_shards shards;
  void* y;
  int64_t y_stride;
  const void* bias;
  const int32_t* expert_ids;
  int64_t top_k;
} isobit_linear_finish_args;

ISOBIT_API isobit_status isobit_linear_finish(const isobit_context* context,
                                              const isobit_linear_finish_args* args,
                                              isobit_stream stream);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_LINEAR_H */
