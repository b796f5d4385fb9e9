/* Manifold-constrained hyper-connections (mHC). See docs/operators/mhc.md.
 *
 * T is `tokens`, n is `streams` (1 to 8) and H is `hidden` (up to 2^24). Pointers are in the
 * context's memory and need no alignment unless that is said. Strides count elements, and 0 means
 * dense. An output must not overlap another argument, except where that is said. */
#ifndef ISOBIT_MHC_H
#define ISOBIT_MHC_H

#include "isobit/core.h"
#include "isobit/linear.h"

#ifdef __cplusplus
extern "C" {
#endif

/* How the streams are multiplied by `fn`. */
typedef int32_t isobit_mhc_projection;
enum {
  ISOBIT_MHC_PROJECTION_F32 = 0,
  ISOBIT_MHC_PROJECTION_GRID = 1 /* Exact sums of 16-bit integers, for matrix units. */
};

/* Computes a sublayer's input, and the coefficients that isobit_mhc_post needs after it. */
typedef struct isobit_mhc_pre_args {
  size_t struct_size;
  isobit_dtype dtype; /* Of `residual` and `layer_input`: f16 or bf16. */
  int32_t streams;
  int64_t tokens;
  int64_t hidden;
  const void* residual; /* [T, n, H] */
  int64_t residual_token_stride;
  int64_t residual_stream_stride;
  const float* fn;    /* [2n + n * n, n * H], as the checkpoint has it. */
  const float* scale; /* [3] */
  const float* base;  /* [2n + n * n] */
  float rms_eps;
  float hc_eps;
  float post_mult;
  int32_t sinkhorn_iters; /* At least 1. */

  const float* pre_in;     /* Optional, [T, n]: collapses the streams in place of `pre`. */
  const void* norm_weight; /* Optional, [H]: applies RMSNorm to `layer_input`. */
  isobit_dtype norm_dtype; /* Of `norm_weight`: f32, f16 or bf16. */
  float norm_eps;

  float* pre;        /* Optional, [T, n]. */
  float* post;       /* [T, n] */
  float* comb;       /* [T, n, n] */
  float* mixes;      /* Optional, [T, 2n + n * n]: the normalised projection. */
  void* layer_input; /* [T, H] */
  int64_t layer_input_token_stride;

  void* workspace;
  int64_t workspace_bytes; /* At least what isobit_mhc_workspace_bytes gives. */

  isobit_mhc_projection projection;
  isobit_precision precision; /* Of `rounded`. */
  /* Optional, on the grid: what isobit_mhc_pack made of `fn`, which is then not read. Without it
   * each call packs `fn`, and the workspace must be larger by isobit_mhc_packed_bytes. */
  const void* packed_fn;
  /* Optional, aligned to 16 bytes: what isobit_linear_round would make of `layer_input`. */
  void* rounded;
  int64_t rounded_bytes; /* At least what isobit_linear_rounded_bytes gives. */
  /* 1 promises that no unfinished work writes `packed_fn`, as when it was packed before the stream
   * was last waited for. A GPU may then read it while the kernel before this one still runs. */
  int32_t packed_fn_ready;
  int32_t reserved; /* Zero. */
} isobit_mhc_pre_args;

/* Mixes a sublayer's output `x` back into the streams. */
typedef struct isobit_mhc_post_args {
  size_t struct_size;
  isobit_dtype dtype; /* Of `x`, `residual` and `out`: f16 or bf16. */
  int32_t streams;
  int64_t tokens;
  int64_t hidden;
  const void* x; /* [T, H] */
  int64_t x_token_stride;
  const void* residual; /* [T, n, H] */
  int64_t residual_token_stride;
  int64_t residual_stream_stride;
  const float* post; /* [T, n] */
  const float* comb; /* [T, n, n], indexed by token, source stream and target stream. */
  void* out;         /* [T, n, H]. It may be `residual`, with the same strides. */
  int64_t out_token_stride;
  int64_t out_stream_stride;
} isobit_mhc_post_args;

/* isobit_mhc_post and then isobit_mhc_pre, with the same bits and one pass less over the streams.
 * The second's residual must be the first's `out`, with the same type, sizes and strides. The two
 * may name the same `post` and `comb`. */
typedef struct isobit_mhc_post_pre_args {
  size_t struct_size;
  const isobit_mhc_post_args* post;
  const isobit_mhc_pre_args* pre;
} isobit_mhc_post_pre_args;

/* Collapses the streams after the last layer. The fields mean what they do for isobit_mhc_pre. */
typedef struct isobit_mhc_head_args {
  size_t struct_size;
  isobit_dtype dtype;
  int32_t streams;
  int64_t tokens;
  int64_t hidden;
  const void* residual;
  int64_t residual_token_stride;
  int64_t residual_stream_stride;
  const float* fn;    /* [n, n * H] */
  const float* scale; /* [1] */
  const float* base;  /* [n] */
  float rms_eps;
  float hc_eps;

  const void* norm_weight;
  isobit_dtype norm_dtype;
  float norm_eps;

  void* layer_input;
  int64_t layer_input_token_stride;

  void* workspace;
  int64_t workspace_bytes;

  isobit_mhc_projection projection;
  isobit_precision precision;
  const void* packed_fn;
  void* rounded;
  int64_t rounded_bytes;
  int32_t packed_fn_ready;
  int32_t reserved;
} isobit_mhc_head_args;

/* Puts `fn` on the grid. The bytes are the same on every back end. */
typedef struct isobit_mhc_pack_args {
  size_t struct_size;
  int32_t streams;
  int32_t rows; /* 2n + n * n, or n for isobit_mhc_head. */
  int64_t hidden;
  const float* fn;      /* [rows, n * H] */
  void* packed;         /* Aligned to 16 bytes. */
  int64_t packed_bytes; /* At least what isobit_mhc_packed_bytes gives. */
} isobit_mhc_pack_args;

ISOBIT_API isobit_status isobit_mhc_packed_bytes(int32_t rows, int32_t streams, int64_t hidden,
                                                 int64_t* bytes);

ISOBIT_API isobit_status isobit_mhc_pack(const isobit_context* context,
                                         const isobit_mhc_pack_args* args, isobit_stream stream);

/* The workspace that serves pre, post_pre and head for up to `tokens` tokens. */
ISOBIT_API isobit_status isobit_mhc_workspace_bytes(int64_t tokens, int32_t streams, int64_t hidden,
                                                    int64_t* bytes);

ISOBIT_API isobit_status isobit_mhc_pre(const isobit_context* context,
                                        const isobit_mhc_pre_args* args, isobit_stream stream);

ISOBIT_API isobit_status isobit_mhc_post(const isobit_context* context,
                                         const isobit_mhc_post_args* args, isobit_stream stream);

ISOBIT_API isobit_status isobit_mhc_post_pre(const isobit_context* context,
                                             const isobit_mhc_post_pre_args* args,
                                             isobit_stream stream);

ISOBIT_API isobit_status isobit_mhc_head(const isobit_context* context,
                                         const isobit_mhc_head_args* args, isobit_stream stream);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_MHC_H */
