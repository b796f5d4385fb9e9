/* A mixture of experts: choosing them, and adding their outputs. See docs/operators/routing.md. */
#ifndef ISOBIT_ROUTING_H
#define ISOBIT_ROUTING_H

#include "isobit/core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t isobit_route_score;
enum { ISOBIT_ROUTE_SOFTMAX = 1, ISOBIT_ROUTE_SIGMOID = 2 };

/* Chooses the experts with the largest score + bias, best first. A tie goes to the lower id. The
 * ids are distinct and in range whatever the logits hold. */
typedef struct isobit_route_args {
  size_t struct_size;
  isobit_dtype dtype; /* Of `logits`: f32, f16 or bf16. */
  isobit_route_score score;
  int32_t normalize; /* 1 divides each weight by the sum of the chosen scores. */
  float scale;       /* Multiplies the weights last. 0 means 1. */

  int64_t tokens;  /* T. */
  int64_t experts; /* E, from 1 to 1024. */
  int64_t top_k;   /* From 1 to the number of experts in `top_groups` groups. */
  /* The experts form up to 32 equal runs, and only the best `top_groups` of those take part. */
  int64_t groups;     /* 0 means 1. */
  int64_t top_groups; /* 0 means all. */

  const void* logits;    /* [T, E]. */
  int64_t logits_stride; /* From row to row, in elements. 0 means E. */
  const float* bias;     /* Optional: [E]. It bears on the choice, and not on the weights. */
  int32_t* expert_ids;   /* [T, top_k]. */
  float* weights;        /* [T, top_k]. */
} isobit_route_args;

ISOBIT_API isobit_status isobit_route(const isobit_context* context, const isobit_route_args* args,
                                      isobit_stream stream);

/* y[t] = the sum over j of weights[t, j] * x[t * top_k + j], in the order of j. */
typedef struct isobit_expert_sum_args {
  size_t struct_size;
  isobit_dtype x_dtype; /* f32, f16 or bf16. */
  isobit_dtype dtype;   /* Of `y`: likewise. 0 means x_dtype. */
  int64_t tokens;       /* T. */
  int64_t top_k;        /* From 1 to 1024. */
  int64_t hidden;       /* H, up to 2^24. */
  const void* x;        /* [T * top_k, H], as the grouped form of isobit_linear writes it. */
  int64_t x_stride;     /* From row to row, in elements. 0 means H. */
  const float* weights; /* [T, top_k]. */
  void* y;              /* [T, H]. */
  int64_t y_stride;     /* 0 means H. */
} isobit_expert_sum_args;

ISOBIT_API isobit_status isobit_expert_sum(const isobit_context* context,
                                           const isobit_expert_sum_args* args,
                                           isobit_stream stream);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_ROUTING_H */
