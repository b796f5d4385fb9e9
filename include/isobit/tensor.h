/* The general steps of a tensor graph: copies, arithmetic, and functions of a row. See
 * docs/operators/tensor.md.
 *
 * Pointers are in the context's memory, and tensors are aligned to their elements. Floats are f32,
 * f16 or bf16. A tensor of four dimensions is [batches, planes, rows, width].
 *
 * Strides count elements and are not negative. 0 means dense, and never repeats an element: it is 1
 * for columns, and otherwise the size times the stride of the next dimension in. The stride of a
 * dimension of size 1 places nothing. An input's elements may overlap each other, and an output's
 * may not. An output that is an input must have its type, shape and strides.
 *
 * A call takes fewer than 2^31 elements, not counting a table. */
#ifndef ISOBIT_TENSOR_H
#define ISOBIT_TENSOR_H

#include "isobit/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* y = x. Floats become any float, and i32 stays i32. Within one type it copies bits. */
typedef struct isobit_copy_args {
  size_t struct_size;
  int64_t batches;
  int64_t planes;
  int64_t rows;
  int64_t width;
  isobit_dtype x_dtype;
  isobit_dtype y_dtype;

  const void* x;
  int64_t x_batch_stride;
  int64_t x_plane_stride;
  int64_t x_row_stride;
  int64_t x_column_stride;
  void* y; /* It may be x. */
  int64_t y_batch_stride;
  int64_t y_plane_stride;
  int64_t y_row_stride;
  int64_t y_column_stride;
} isobit_copy_args;

ISOBIT_API isobit_status isobit_copy(const isobit_context* context, const isobit_copy_args* args,
                                     isobit_stream stream);

/* y[b, p, r] = table[b, p, ids[b % ids_batches, p % ids_planes, r]], with isobit_copy's types. An
 * id that is out of range gives a row of NaNs, or of 2^31 - 1 in i32. */
typedef struct isobit_gather_rows_args {
  size_t struct_size;
  int64_t batches;
  int64_t planes;
  int64_t rows;
  int64_t width;
  int64_t table_rows;
  int64_t ids_batches; /* It divides batches. 0 means batches. */
  int64_t ids_planes;  /* Likewise. */
  isobit_dtype table_dtype;
  isobit_dtype ids_dtype; /* i32 or i64. */
  isobit_dtype y_dtype;
  int32_t reserved; /* Zero. */

  const void* table; /* [batches, planes, table_rows, width]. */
  int64_t table_batch_stride;
  int64_t table_plane_stride;
  int64_t table_row_stride;
  int64_t table_column_stride;
  const void* ids; /* [ids_batches, ids_planes, rows]. */
  int64_t ids_batch_stride;
  int64_t ids_plane_stride;
  int64_t ids_row_stride;
  void* y; /* [batches, planes, rows, width]. */
  int64_t y_batch_stride;
  int64_t y_plane_stride;
  int64_t y_row_stride;
  int64_t y_column_stride;
} isobit_gather_rows_args;

ISOBIT_API isobit_status isobit_gather_rows(const isobit_context* context,
                                            const isobit_gather_rows_args* args,
                                            isobit_stream stream);

/* table[b, p, ids[b % ids_batches, p % ids_planes, r]] = x[b, p, r], with isobit_copy's types. A
 * row whose id is out of range is left out. The other ids of one plane must be distinct: each
 * element of a row that is named twice comes from either source, and may differ between runs. */
typedef struct isobit_scatter_rows_args {
  size_t struct_size;
  int64_t batches;
  int64_t planes;
  int64_t rows;
  int64_t width;
  int64_t table_rows;
  int64_t ids_batches; /* It divides batches. 0 means batches. */
  int64_t ids_planes;  /* Likewise. */
  isobit_dtype x_dtype;
  isobit_dtype ids_dtype; /* i32 or i64. */
  isobit_dtype table_dtype;
  int32_t reserved; /* Zero. */

  const void* x; /* [batches, planes, rows, width]. */
  int64_t x_batch_stride;
  int64_t x_plane_stride;
  int64_t x_row_stride;
  int64_t x_column_stride;
  const void* ids; /* [ids_batches, ids_planes, rows]. */
  int64_t ids_batch_stride;
  int64_t ids_plane_stride;
  int64_t ids_row_stride;
  void* table; /* [batches, planes, table_rows, width]. */
  int64_t table_batch_stride;
  int64_t table_plane_stride;
  int64_t table_row_stride;
  int64_t table_column_stride;
} isobit_scatter_rows_args;

ISOBIT_API isobit_status isobit_scatter_rows(const isobit_context* context,
                                             const isobit_scatter_rows_args* args,
                                             isobit_stream stream);

typedef int32_t isobit_arithmetic_kind;
enum {
  ISOBIT_ARITHMETIC_ADD = 1,
  ISOBIT_ARITHMETIC_SUBTRACT = 2,
  ISOBIT_ARITHMETIC_MULTIPLY = 3,
  ISOBIT_ARITHMETIC_DIVIDE = 4
};

/* y = x + other, x - other, x * other or x / other, on floats. `other` is read at each index modulo
 * its own size. */
typedef struct isobit_arithmetic_args {
  size_t struct_size;
  int64_t batches;
  int64_t planes;
  int64_t rows;
  int64_t width;
  int64_t other_batches; /* Each of these divides x's size. 0 means x's size. */
  int64_t other_planes;
  int64_t other_rows;
  int64_t other_width;
  isobit_arithmetic_kind kind;
  isobit_dtype x_dtype;
  isobit_dtype other_dtype;
  isobit_dtype y_dtype;

  const void* x;
  int64_t x_batch_stride;
  int64_t x_plane_stride;
  int64_t x_row_stride;
  int64_t x_column_stride;
  const void* other;
  int64_t other_batch_stride;
  int64_t other_plane_stride;
  int64_t other_row_stride;
  int64_t other_column_stride;
  void* y; /* It may be x or other. */
  int64_t y_batch_stride;
  int64_t y_plane_stride;
  int64_t y_row_stride;
  int64_t y_column_stride;
} isobit_arithmetic_args;

ISOBIT_API isobit_status isobit_arithmetic(const isobit_context* context,
                                           const isobit_arithmetic_args* args,
                                           isobit_stream stream);

/* The calls below take rows of floats. A stride is from row to row, and is 0 or at least width. */

/* y = low where x < low, high where x > high, and otherwise x. A NaN stays a NaN. */
typedef struct isobit_clamp_args {
  size_t struct_size;
  int64_t rows;
  int64_t width;
  float low; /* At most high. Either may be infinite. */
  float high;
  isobit_dtype x_dtype;
  isobit_dtype y_dtype;
  const void* x; /* [rows, width]. */
  int64_t x_stride;
  void* y; /* It may be x. */
  int64_t y_stride;
} isobit_clamp_args;

ISOBIT_API isobit_status isobit_clamp(const isobit_context* context, const isobit_clamp_args* args,
                                      isobit_stream stream);

/* y[r] = softmax(x[r] * scale). If those products hold a NaN or +inf, or are all -inf, the row is
 * NaNs. */
typedef struct isobit_softmax_args {
  size_t struct_size;
  int64_t rows;  /* Up to 2^24. */
  int64_t width; /* Likewise. */
  float scale;   /* 1 for none. */
  isobit_dtype x_dtype;
  isobit_dtype y_dtype;
  int32_t reserved; /* Zero. */
  const void* x;    /* [rows, width]. */
  int64_t x_stride;
  void* y; /* It may be x. */
  int64_t y_stride;
} isobit_softmax_args;

ISOBIT_API isobit_status isobit_softmax(const isobit_context* context,
                                        const isobit_softmax_args* args, isobit_stream stream);

/* y[r] = the sum of x[r]. */
typedef struct isobit_sum_rows_args {
  size_t struct_size;
  int64_t rows;  /* Up to 2^24. */
  int64_t width; /* Likewise. */
  isobit_dtype x_dtype;
  isobit_dtype y_dtype;
  const void* x; /* [rows, width]. */
  int64_t x_stride;
  void* y; /* [rows]. */
} isobit_sum_rows_args;

ISOBIT_API isobit_status isobit_sum_rows(const isobit_context* context,
                                         const isobit_sum_rows_args* args, isobit_stream stream);

/* ids[r] = the columns of x[r], in the order of their values. NaNs come last in both directions.
 * Equal values go by their columns, the lower first; so do NaNs, and -0 equals +0. */
typedef struct isobit_argsort_args {
  size_t struct_size;
  int64_t rows;       /* Up to 2^24. */
  int64_t width;      /* Up to 4096. */
  int32_t descending; /* 1 puts the largest first. */
  isobit_dtype x_dtype;
  const void* x; /* [rows, width]. */
  int64_t x_stride;
  int32_t* ids; /* [rows, width]. */
  int64_t ids_stride;
} isobit_argsort_args;

ISOBIT_API isobit_status isobit_argsort(const isobit_context* context,
                                        const isobit_argsort_args* args, isobit_stream stream);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_TENSOR_H */
