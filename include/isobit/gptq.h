/* Dequantization of GPTQ and AWQ weights. See docs/operators/gptq.md. */
#ifndef ISOBIT_GPTQ_H
#define ISOBIT_GPTQ_H

#include "isobit/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* How the codes are packed, and how a zero point is decoded. */
typedef int32_t isobit_gptq_format;
enum {
  ISOBIT_GPTQ_V1 = 1,           /* The stored field plus 1, wrapped. */
  ISOBIT_GPTQ_V1_GPTQMODEL = 2, /* Likewise, but a wrap carries within its word. V1 at 3 bits. */
  ISOBIT_GPTQ_V2 = 3,           /* As stored. */
  ISOBIT_GPTQ_AWQ = 4           /* AWQ's GEMM packing: 4 bits, zeros as stored, no g_idx. */
};

/* A quantized [K, N] matrix, as a checkpoint stores it. Pointers are in the context's memory, name
 * the start of the whole tensor and need no alignment. Words are 32-bit, and counts round up. */
typedef struct isobit_gptq_weight {
  size_t struct_size;
  isobit_gptq_format format;
  int32_t bits;             /* 2, 3, 4 or 8. */
  isobit_dtype scale_dtype; /* f32, f16 or bf16. */
  int32_t reserved;         /* Zero. */
  int64_t rows;             /* K, the layer's inputs. */
  int64_t columns;          /* N, its outputs. */
  int64_t group_size;       /* -1 means K. May be 0 if `groups` is set and so is g_idx or a plan. */
  int64_t groups;           /* G. 0 means K / group_size, rounded up. */
  const void* qweight;      /* [K * bits / 32, N] words; for AWQ [K, N / 8]. */
  const void* qzeros;       /* [G, N * bits / 32] words. */
  const void* scales;       /* [G, N]. */
  const int32_t* g_idx;     /* [K], the group of each row. Null means k / group_size. */
} isobit_gptq_weight;

/* A g_idx that has been checked and classified. Immutable, and safe to use from several threads. */
typedef struct isobit_gptq_plan isobit_gptq_plan;

typedef struct isobit_gptq_plan_args {
  size_t struct_size;
  const isobit_gptq_weight* weight; /* Of its tensors, only g_idx is read. */
  void* buffer;                     /* In the context's memory. It must outlive the plan's use. */
  int64_t buffer_bytes;             /* At least what isobit_gptq_plan_bytes gives. */
} isobit_gptq_plan_args;

typedef struct isobit_gptq_plan_info {
  size_t struct_size;
  int64_t group_size; /* If row k is in group k / group_size. 0 for any other order. */
} isobit_gptq_plan_info;

/* The size of a plan's buffer: 4 bytes for each row, or none without g_idx. */
ISOBIT_API isobit_status isobit_gptq_plan_bytes(const isobit_gptq_weight* weight, int64_t* bytes);

/* Fails if an entry of g_idx is not a group. Allocates host memory and waits for `stream`. */
ISOBIT_API isobit_status isobit_gptq_plan_create(const isobit_context* context,
                                                 const isobit_gptq_plan_args* args,
                                                 isobit_stream stream, isobit_gptq_plan** plan);

/* No call may be using the plan. Work already queued on a stream needs only its buffer. */
ISOBIT_API void isobit_gptq_plan_destroy(isobit_gptq_plan* plan);

ISOBIT_API isobit_status isobit_gptq_plan_get_info(const isobit_gptq_plan* plan,
                                                   isobit_gptq_plan_info* info);

typedef int32_t isobit_gptq_layout;
enum {
  ISOBIT_GPTQ_KN = 1, /* [row_count, column_count]. */
  ISOBIT_GPTQ_NK = 2  /* [column_count, row_count], as a linear layer holds its weight. */
};

typedef struct isobit_gptq_dequantize_args {
  size_t struct_size;
  const isobit_gptq_weight* weight;
  /* Optional. It takes the place of weight->g_idx, which is then not read. Without one, a row whose
   * g_idx is not a group comes out as NaNs. */
  const isobit_gptq_plan* plan;
  isobit_gptq_layout layout;
  isobit_dtype dtype; /* Of `out`: f32, f16 or bf16. */

  /* The block to write. Rows run along K and columns along N, in either layout. */
  int64_t first_row;
  int64_t row_count;
  int64_t first_column;
  int64_t column_count;
  void* out; /* Holds the block alone. It needs no alignment, and must not overlap an input. */
} isobit_gptq_dequantize_args;

ISOBIT_API isobit_status isobit_gptq_dequantize(const isobit_context* context,
                                                const isobit_gptq_dequantize_args* args,
                                                isobit_stream stream);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_GPTQ_H */
