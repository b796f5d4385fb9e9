/* Rotary position embeddings. See docs/operators/rope.md. */
#ifndef ISOBIT_ROPE_H
#define ISOBIT_ROPE_H

#include "isobit/core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t isobit_rope_layout;
enum {
  ISOBIT_ROPE_HALF = 1,       /* Pair i is elements i and i + pairs. */
  ISOBIT_ROPE_INTERLEAVED = 2 /* Pair i is elements 2i and 2i + 1. */
};

/* Turns pair i of each head by the angle position * inv_freq[i], and copies the other elements.
 * Pointers are in the context's memory, and aligned to their elements. Strides count elements, and
 * 0 means dense. */
typedef struct isobit_rope_args {
  size_t struct_size;
  int64_t tokens;
  int64_t heads; /* At most 2^14. */
  int64_t width; /* Of a head. At most 2048. */
  int64_t pairs; /* At most width / 2. */
  isobit_rope_layout layout;
  float gain;                   /* Multiplies the pairs: YaRN's factor, or else 1. */
  isobit_dtype dtype;           /* Of x and y: f32, f16 or bf16. */
  isobit_dtype positions_dtype; /* i32 or i64. */

  const void* x; /* [tokens, heads, width]. */
  int64_t x_token_stride;
  int64_t x_head_stride;
  const void* positions; /* [tokens]. One that does not fit 32 bits makes its pairs NaN. */
  const float* inv_freq; /* [pairs]. */
  void* y;               /* Like x. It may be x, with the same strides. */
  int64_t y_token_stride;
  int64_t y_head_stride;
} isobit_rope_args;

ISOBIT_API isobit_status isobit_rope(const isobit_context* context, const isobit_rope_args* args,
                                     isobit_stream stream);

typedef int32_t isobit_rope_scaling;
enum {
  ISOBIT_ROPE_SCALING_PLAIN = 0,
  ISOBIT_ROPE_SCALING_LINEAR = 1,
  ISOBIT_ROPE_SCALING_LLAMA3 = 2,
  ISOBIT_ROPE_SCALING_YARN = 3
};

/* The parameters have transformers' names. Those that the scaling does not use are ignored. */
typedef struct isobit_rope_frequencies_args {
  size_t struct_size;
  int64_t pairs; /* Half of the elements that turn. */
  isobit_rope_scaling scaling;
  float theta;                              /* Over 1. */
  int64_t original_max_position_embeddings; /* Llama 3 and YaRN. */
  float factor;                             /* All but plain. */

  /* Llama 3. */
  float low_freq_factor;
  float high_freq_factor;

  /* YaRN. */
  float beta_fast; /* 0 means 32. */
  float beta_slow; /* 0 means 1. */
  float mscale;    /* It counts only if mscale_all_dim is not 0 either. */
  float mscale_all_dim;
  int32_t
      truncate; /* 1 puts the ends of the ramp on whole pairs, as transformers does by default. */

  float* inv_freq; /* [pairs], in host memory. */
  float* gain;     /* Optional: one float in host memory, for isobit_rope_args. */
} isobit_rope_frequencies_args;

/* It calls no math library, and so gives the same bits on every host. */
ISOBIT_API isobit_status isobit_rope_frequencies(const isobit_rope_frequencies_args* args);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_ROPE_H */
