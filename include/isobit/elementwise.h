/* Activations, and the small steps between a model's layers. See docs/operators/elementwise.md.
 *
 * Pointers are in the context's memory. Floats are f32, f16 or bf16. Tensors are aligned to their
 * elements, and a rounded form to 16 bytes. A stride is from row to row, in elements, and 0 means
 * dense. An output that is an input must have its type and stride. */
#ifndef ISOBIT_ELEMENTWISE_H
#define ISOBIT_ELEMENTWISE_H

#include "isobit/core.h"
#include "isobit/linear.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t isobit_activation_kind;
enum {
  ISOBIT_ACTIVATION_SILU = 1,
  ISOBIT_ACTIVATION_GELU = 2, /* With erf. */
  ISOBIT_ACTIVATION_GELU_TANH = 3,
  ISOBIT_ACTIVATION_RELU2 = 4,
  ISOBIT_ACTIVATION_SWIGLU_OAI = 5 /* gpt-oss's. It multiplies by clamp(up, -7, 7) + 1. */
};

/* y = f(x), or f(x) * up. */
typedef struct isobit_activation_args {
  size_t struct_size;
  int64_t rows;
  int64_t width; /* Of y. */
  isobit_activation_kind kind;
  int32_t interleaved; /* 1 if x is [rows, 2 * width], with up in its odd columns. */
  isobit_dtype x_dtype;
  isobit_dtype up_dtype;      /* If up is set. */
  isobit_dtype y_dtype;       /* Also without y: it is rounded to this first. */
  isobit_precision precision; /* Of the rounded form. */

  const void* x; /* [rows, width]. */
  int64_t x_stride;
  const void* up; /* Optional, like x. */
  int64_t up_stride;
  /* Give one of y and rounded, or both. */
  void* y; /* It may be up, or an x that is not interleaved. */
  int64_t y_stride;
  void* rounded;         /* What isobit_linear_round would make of y. */
  int64_t rounded_bytes; /* At least what isobit_linear_rounded_bytes gives. */
} isobit_activation_args;

ISOBIT_API isobit_status isobit_activation(const isobit_context* context,
                                           const isobit_activation_args* args,
                                           isobit_stream stream);

/* y[r] = table[ids[r]] * scale. An id that is out of range gives a row of NaNs. */
typedef struct isobit_embedding_args {
  size_t struct_size;
  int64_t rows;
  int64_t width;
  int64_t vocabulary;
  float scale;            /* 1 for none. */
  isobit_dtype ids_dtype; /* i32 or i64. */
  isobit_dtype table_dtype;
  isobit_dtype y_dtype;
  const void* ids;   /* [rows]. */
  const void* table; /* [vocabulary, width]. */
  int64_t table_stride;
  void* y; /* [rows, width]. */
  int64_t y_stride;
} isobit_embedding_args;

ISOBIT_API isobit_status isobit_embedding(const isobit_context* context,
                                          const isobit_embedding_args* args, isobit_stream stream);

/* y = x + other * factor. */
typedef struct isobit_add_args {
  size_t struct_size;
  int64_t rows;
  int64_t width;
  float factor; /* 1 for a plain sum. */
  isobit_dtype x_dtype;
  isobit_dtype other_dtype;
  isobit_dtype y_dtype;
  const void* x; /* [rows, width], as the others are. */
  int64_t x_stride;
  const void* other;
  int64_t other_stride;
  void* y; /* It may be x or other. */
  int64_t y_stride;
} isobit_add_args;

ISOBIT_API isobit_status isobit_add(const isobit_context* context, const isobit_add_args* args,
                                    isobit_stream stream);

/* y = x * factor. */
typedef struct isobit_multiply_args {
  size_t struct_size;
  int64_t rows;
  int64_t width;
  float factor;
  isobit_dtype x_dtype;
  isobit_dtype y_dtype;
  int32_t reserved; /* Zero. */
  const void* x;    /* [rows, width]. */
  int64_t x_stride;
  void* y; /* It may be x. */
  int64_t y_stride;
} isobit_multiply_args;

ISOBIT_API isobit_status isobit_multiply(const isobit_context* context,
                                         const isobit_multiply_args* args, isobit_stream stream);

/* y = cap * tanh(x / cap). */
typedef struct isobit_soft_cap_args {
  size_t struct_size;
  int64_t rows;
  int64_t width;
  float cap; /* From 2^-126 to 2^126. */
  isobit_dtype x_dtype;
  isobit_dtype y_dtype;
  int32_t reserved; /* Zero. */
  const void* x;    /* [rows, width]. */
  int64_t x_stride;
  void* y; /* It may be x. */
  int64_t y_stride;
} isobit_soft_cap_args;

ISOBIT_API isobit_status isobit_soft_cap(const isobit_context* context,
                                         const isobit_soft_cap_args* args, isobit_stream stream);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_ELEMENTWISE_H */
