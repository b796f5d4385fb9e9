/* Attention over a paged cache or over plain keys and values. See docs/operators/attention.md.
 *
 * Pointers are in the context's memory, and tensors are aligned to their elements. Strides count
 * elements, and 0 means dense. Nothing that is written may overlap another argument.
 *
 * A cache is two tensors, which need no clearing and hold no address:
 *   cache        f16 [pages, kv_heads, page_size * (width + value_width)], aligned to 16 bytes
 *   cache_steps  f32 [pages, kv_heads, page_size * 2]
 * Their contents are the same on every back end, and belong to attention_append's numerics
 * revision. Slot s is place s % page_size of page s / page_size. `cache` spans less than 64 GiB. */
#ifndef ISOBIT_ATTENTION_H
#define ISOBIT_ATTENTION_H

#include "isobit/core.h"
#include "isobit/rope.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Writes keys and values into a cache. On the way it can apply rms_norm to each head of k and q,
 * and then rope, with the bits of those calls when each writes `dtype`. */
typedef struct isobit_attention_append_args {
  size_t struct_size;
  isobit_dtype dtype;      /* Of k, v, q and q_out: f32, f16 or bf16. */
  isobit_dtype norm_dtype; /* Of the norms' weights, if there are any. */
  int64_t tokens;
  int64_t kv_heads;
  int64_t width;       /* Of a key or a query: a multiple of 8, at most 256. */
  int64_t value_width; /* Likewise. 0 means `width`. */

  const void* k; /* [tokens, kv_heads, width]. */
  int64_t k_token_stride;
  int64_t k_head_stride;
  const void* v; /* [tokens, kv_heads, value_width]. */
  int64_t v_token_stride;
  int64_t v_head_stride;
  /* [tokens], all different. A token whose slot is negative or past the cache is not written. */
  const int64_t* slots;

  int64_t pages;
  int64_t page_size; /* In tokens, from 1 up. */
  void* cache;
  int64_t cache_page_stride; /* A multiple of 8, as is the next. */
  int64_t cache_head_stride;
  float* cache_steps;
  int64_t steps_page_stride;
  int64_t steps_head_stride;

  /* Optional, to treat the queries in the same launch. */
  int64_t heads;
  const void* q; /* [tokens, heads, width]. */
  int64_t q_token_stride;
  int64_t q_head_stride;
  void* q_out; /* Dense [tokens, heads, width]. */

  /* Optional weights of rms_norm, both [width]. */
  const void* k_norm;
  const void* q_norm;
  float eps;
  float weight_offset;

  /* Optional, as for rope. */
  const float* inv_freq;    /* [pairs]. */
  int64_t pairs;            /* At most width / 2. */
  const int32_t* positions; /* [tokens]. */
  isobit_rope_layout layout;
  float gain;
} isobit_attention_append_args;

ISOBIT_API isobit_status isobit_attention_append(const isobit_context* context,
                                                 const isobit_attention_append_args* args,
                                                 isobit_stream stream);

/* The sequences' queries are packed one after another, and each sequence's are its last positions.
 * A query that sees no key gives zeros, and so does any from q_offsets[sequences] on. */
typedef struct isobit_attention_args {
  size_t struct_size;
  isobit_dtype dtype;     /* Of q: f32, f16 or bf16. */
  isobit_dtype out_dtype; /* 0 means `dtype`. */
  isobit_dtype kv_dtype;  /* Of plain k and v. */
  int32_t causal;
  float scale;    /* Positive. */
  float softcap;  /* 0 for none. */
  int64_t window; /* The keys that a causal query sees, its own included. 0 for all. */

  int64_t sequences;
  int64_t tokens;
  int64_t heads; /* A multiple of kv_heads. */
  int64_t kv_heads;
  int64_t width;       /* Of a query or a key: a multiple of 8, at most 256. */
  int64_t value_width; /* Likewise. 0 means `width`. */

  const void* q; /* [tokens, heads, width]. */
  int64_t q_token_stride;
  int64_t q_head_stride;
  const int32_t* q_offsets; /* [sequences + 1], from 0 and never falling. */
  const float* sinks;       /* Optional: [heads]. */
  void* out;                /* [tokens, heads, value_width]. */
  int64_t out_token_stride;
  int64_t out_head_stride;

  /* [sequences]: how many keys each has. vLLM's form needs it, and the plain one may have it. */
  const int32_t* kv_lengths;

  /* Give a cache, with the pages in one of the two forms that follow; or else plain k and v. */
  int64_t pages;
  int64_t page_size;
  const void* cache;
  int64_t cache_page_stride;
  int64_t cache_head_stride;
  const float* cache_steps;
  int64_t steps_page_stride;
  int64_t steps_head_stride;

  /* vLLM's form. An entry that holds no key that a query sees may be anything. */
  const int32_t* page_table; /* [sequences, table_columns]. */
  int64_t table_columns;
  int64_t table_stride;

  /* FlashInfer's form: its kv_indptr, kv_indices and kv_last_page_len. */
  const int32_t* page_offsets; /* [sequences + 1]. */
  const int32_t* page_indices; /* [listed_pages]. */
  int64_t listed_pages;
  const int32_t* last_page_lengths; /* [sequences]. */

  /* The plain form, which rounds all of k and v into the workspace first. */
  int64_t keys;
  const void* k; /* [keys, kv_heads, width]. */
  int64_t k_token_stride;
  int64_t k_head_stride;
  const void* v; /* [keys, kv_heads, value_width]. */
  int64_t v_token_stride;
  int64_t v_head_stride;
  /* [sequences + 1]. A sequence's keys start at its entry. Without kv_lengths they end at the next.
   */
  const int32_t* kv_offsets;
  /* Optional, [sequences]: the position of each one's first key, if earlier ones were dropped. */
  const int32_t* kv_positions;

  void* workspace;
  int64_t workspace_bytes; /* At least what isobit_attention_workspace_bytes gives. */
} isobit_attention_args;

/* Of the pointers, it matters only whether `cache` and `page_offsets` are null. The answer serves
 * smaller sizes too. */
ISOBIT_API isobit_status isobit_attention_workspace_bytes(const isobit_attention_args* args,
                                                          int64_t* bytes);

ISOBIT_API isobit_status isobit_attention(const isobit_context* context,
                                          const isobit_attention_args* args, isobit_stream stream);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_ATTENTION_H */
