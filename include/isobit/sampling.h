/* Log-probabilities and sampling. See docs/operators/sampling.md.
 *
 * A logit of -infinity masks its token. A row that holds a NaN or +infinity, or is wholly masked,
 * has no distribution: its log-probabilities are NaN, and its sampled token is -1. All three calls
 * give a token's log-probability the same bits. */
#ifndef ISOBIT_SAMPLING_H
#define ISOBIT_SAMPLING_H

#include "isobit/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The workspace that serves all three calls for up to these sizes. It is under 48 MiB. */
ISOBIT_API isobit_status isobit_sampling_workspace_bytes(int64_t rows, int64_t vocabulary,
                                                         int64_t* bytes);

typedef struct isobit_log_softmax_args {
  size_t struct_size;
  isobit_dtype dtype;      /* Of `logits`: f32, f16 or bf16. */
  int32_t reserved;        /* Zero. */
  int64_t rows;            /* T. */
  int64_t vocabulary;      /* V, from 1 to 2^20. */
  const void* logits;      /* [T, V]. */
  int64_t logits_stride;   /* From row to row, in elements. 0 means V. */
  float* logprobs;         /* [T, V]. */
  int64_t logprobs_stride; /* 0 means V. */
  void* workspace;
  int64_t workspace_bytes;
} isobit_log_softmax_args;

ISOBIT_API isobit_status isobit_log_softmax(const isobit_context* context,
                                            const isobit_log_softmax_args* args,
                                            isobit_stream stream);

/* isobit_log_softmax for chosen tokens alone. */
typedef struct isobit_token_logprobs_args {
  size_t struct_size;
  isobit_dtype dtype;
  isobit_dtype token_dtype; /* i32 or i64. */
  int64_t rows;
  int64_t vocabulary;
  int64_t chosen; /* Tokens for each row. */
  const void* logits;
  int64_t logits_stride;
  const void* tokens; /* [T, chosen]. One that is out of range gives NaN. */
  float* logprobs;    /* [T, chosen]. */
  void* workspace;
  int64_t workspace_bytes;
} isobit_token_logprobs_args;

ISOBIT_API isobit_status isobit_token_logprobs(const isobit_context* context,
                                               const isobit_token_logprobs_args* args,
                                               isobit_stream stream);

/* Draws one token for each row. The random number depends on its seed and position alone. */
typedef struct isobit_sample_args {
  size_t struct_size;
  isobit_dtype dtype;
  int32_t reserved; /* Zero. */
  int64_t rows;
  int64_t vocabulary;
  const void* logits;
  int64_t logits_stride;
  const int64_t* seeds;     /* [T]. */
  const int32_t* positions; /* [T]. */

  /* Each is optional, [T], and they apply in this order. Ties go to the lower id. A NaN among a
   * row's options, or a negative temperature, gives the token -1. */
  const float* temperature; /* 0 takes the largest logit. */
  const int32_t* top_k;     /* Keeps exactly k tokens. 0 or less keeps all. */
  const float* top_p;       /* Keeps the fewest whose share of those reaches p, and at least one. */
  const float* min_p;       /* Keeps those at least this fraction as likely as the best. */

  int32_t* tokens; /* [T]. */
  float* logprob;  /* [T]: the token's, from the logits as they were given. */
  void* workspace;
  int64_t workspace_bytes;
} isobit_sample_args;

ISOBIT_API isobit_status isobit_sample(const isobit_context* context,
                                       const isobit_sample_args* args, isobit_stream stream);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_SAMPLING_H */
