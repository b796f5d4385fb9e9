/* y = x * factor, rounded once. */
#ifndef ISOBIT_SCALE_H
#define ISOBIT_SCALE_H

#include "isobit/core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct isobit_scale_args {
  size_t struct_size;
  isobit_dtype dtype; /* Of `x` and `y`: f32, f16 or bf16. */
  float factor;
  int64_t count;
  const void* x;
  void* y; /* It may be `x`. */
} isobit_scale_args;

ISOBIT_API isobit_status isobit_scale(const isobit_context* context, const isobit_scale_args* args,
                                      isobit_stream stream);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_SCALE_H */
