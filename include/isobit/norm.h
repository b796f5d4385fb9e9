/* RMSNorm and LayerNorm. See docs/operators/norm.md.
 *
 * Pointers are in the context's memory. Tensors are f32, f16 or bf16 and aligned to their elements,
 * and a rounded form to 16 bytes. A stride is from row to row, in elements, and 0 means dense. An
 * output that is an input must have its type and stride. */
#ifndef ISOBIT_NORM_H
#define ISOBIT_NORM_H

#include "isobit/core.h"
#include "isobit/linear.h"

#ifdef __cplusplus
extern "C" {
#endif

/* y = x / sqrt(mean(x^2) + eps) * (weight + weight_offset). */
typedef struct isobit_rms_norm_args {
  size_t struct_size;
  int64_t rows;
  int64_t heads; /* The parts of a row that are each normalised alone. 0 means 1. */
  int64_t width; /* H, of one part. At most 2^17. */
  float eps;
  float weight_offset; /* Gemma's is 1. */

  isobit_dtype x_dtype;
  isobit_dtype residual_dtype; /* If there is a residual. */
  isobit_dtype sum_dtype;      /* Likewise. */
  isobit_dtype weight_dtype;   /* If there is a weight. */
  isobit_dtype y_dtype;        /* Also without y: it is rounded to this first. */
  isobit_precision precision;  /* Of the rounded form. */

  const void* x; /* [rows, heads * H]. */
  int64_t x_stride;
  const void* residual; /* Optional, like x. */
  int64_t residual_stride;
  const void* weight; /* [H]. Null stands for ones. */

  void* sum; /* With a residual: x + residual, which is what is normalised. It may be either. */
  int64_t sum_stride;
  /* Give one of y and rounded, or both. */
  void* y; /* It may be x. */
  int64_t y_stride;
  void* rounded;         /* What isobit_linear_round would make of y. With one head only. */
  int64_t rounded_bytes; /* At least what isobit_linear_rounded_bytes gives. */
} isobit_rms_norm_args;

ISOBIT_API isobit_status isobit_rms_norm(const isobit_context* context,
                                         const isobit_rms_norm_args* args, isobit_stream stream);

/* y = (x - mean(x)) / sqrt(variance(x) + eps) * weight + bias. */
typedef struct isobit_layer_norm_args {
  size_t struct_size;
  int64_t rows;
  int64_t heads; /* The parts of a row that are each normalised alone. 0 means 1. */
  int64_t width; /* H, of one part. At most 2^17. */
  float eps;
  isobit_dtype bias_dtype; /* If there is a bias. */

  isobit_dtype x_dtype;
  isobit_dtype residual_dtype; /* If there is a residual. */
  isobit_dtype sum_dtype;      /* Likewise. */
  isobit_dtype weight_dtype;   /* If there is a weight. */
  isobit_dtype y_dtype;        /* Also without y: it is rounded to this first. */
  isobit_precision precision;  /* Of the rounded form. */

  const void* x; /* [rows, heads * H]. */
  int64_t x_stride;
  const void* residual; /* Optional, like x. */
  int64_t residual_stride;
  const void* weight; /* [H]. Null stands for ones. */
  const void* bias;   /* Optional: [H]. */

  void* sum; /* With a residual: x + residual, which is what is normalised. It may be either. */
  int64_t sum_stride;
  /* Give one of y and rounded, or both. */
  void* y; /* It may be x. */
  int64_t y_stride;
  void* rounded;         /* What isobit_linear_round would make of y. With one head only. */
  int64_t rounded_bytes; /* At least what isobit_linear_rounded_bytes gives. */
} isobit_layer_norm_args;

ISOBIT_API isobit_status isobit_layer_norm(const isobit_context* context,
                                           const isobit_layer_norm_args* args,
                                           isobit_stream stream);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_NORM_H */
