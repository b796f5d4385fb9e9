/* Hashed n-grams, and the embedding rows that they select. See docs/operators/ngram.md.
 *
 * Pointers are in the context's memory and need no alignment. No output may overlap another tensor.
 * The batch and the rules lie within argument structs, so they have no size and cannot grow in
 * place: see isobit_token_batch_extension. */
#ifndef ISOBIT_NGRAM_H
#define ISOBIT_NGRAM_H

#include "isobit/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A call cannot check values that are on the device, so it gives them a harmless meaning and sets
 * faults[kind] to 1. It never clears one. `faults` is null, or ISOBIT_NGRAM_FAULT_BYTES bytes that
 * the device can write; in pinned host memory they can be read without a synchronisation. */
enum {
  ISOBIT_NGRAM_FAULT_TOKEN = 0,    /* Outside the map, or committed but not storable. */
  ISOBIT_NGRAM_FAULT_MODULUS = 1,  /* Zero or negative: the id is 0. */
  ISOBIT_NGRAM_FAULT_ROW = 2,      /* An id outside the table: the row is zeros. */
  ISOBIT_NGRAM_FAULT_OFFSETS = 3,  /* Decreasing, negative or above count. */
  ISOBIT_NGRAM_FAULT_SLOT = 4,     /* history_slots or above: the sequence has no history. */
  ISOBIT_NGRAM_FAULT_ACCEPTED = 5, /* Outside 0 to the sequence's length: it is clamped. */
  ISOBIT_NGRAM_FAULT_BYTES = 8
};

/* The tokens of one step, and what came before them. Only the first three fields are required. */
typedef struct isobit_token_batch {
  const void* tokens;
  int64_t count;
  isobit_dtype token_type; /* ISOBIT_U16, ISOBIT_I32 or ISOBIT_I64. */
  int32_t reserved;        /* Zero. */

  /* Sequence b is tokens offsets[b] to offsets[b + 1] - 1. Tokens in no sequence are padding, and
   * their ids are 0. Null means one sequence of all the tokens. */
  const int32_t* offsets; /* [sequences + 1] */
  int64_t sequences;

  /* Each slot holds the latest unmapped tokens of a sequence, oldest first, with -1 for none. Only
   * isobit_ngram_commit writes to it. Null means that every sequence starts in this batch. */
  int32_t* history; /* [history_slots, history_length] */
  int64_t history_slots;
  int64_t history_length; /* At least order - 1. */
  const int32_t* slots;   /* [sequences]; negative for none. Null gives sequence b slot b. */
  const uint8_t* fresh;   /* [sequences] or null. Nonzero: a new sequence, so its slot is stale. */
} isobit_token_batch;

/* Where later releases add to a batch; it has nothing yet. Each call takes one, in host memory, as
 * `batch_extension`. Null is the same as all zeros. */
typedef struct isobit_token_batch_extension {
  size_t struct_size;
} isobit_token_batch_extension;

/* modded-nanogpt's hash. A token with no predecessor gets the id `modulus`. */
typedef struct isobit_bigram_rule {
  int64_t modulus;             /* From 1 to 2^31 - 1. */
  int32_t current_multiplier;  /* 0 means 36313. */
  int32_t previous_multiplier; /* 0 means 27191. */
} isobit_bigram_rule;

typedef int32_t isobit_ngram_combine;
enum { ISOBIT_NGRAM_XOR = 1, ISOBIT_NGRAM_ADD = 2 };

/* The barrier token turns its own step and all older ones into `pad`. */
typedef int32_t isobit_ngram_barrier;
enum {
  ISOBIT_NGRAM_NO_BARRIER = 0,
  ISOBIT_NGRAM_BARRIER_FROM_STEP_0 = 1, /* Engram's image tokens. */
  ISOBIT_NGRAM_BARRIER_FROM_STEP_1 = 2  /* LongCat's end of text: the current token is kept. */
};

/* Engram's and LongCat's hash: `columns` ids for each token. */
typedef struct isobit_ngram_rule {
  int64_t order; /* The longest n-gram, from 1 to 64. */
  int64_t columns;
  const int64_t* multipliers; /* [columns, order]; entry k is for the token k steps back. */
  const int64_t* moduli;      /* [columns] */
  const int64_t* row_offsets; /* [columns] */
  const int32_t* token_map;   /* [token_map_size]; null keeps tokens as they are. */
  int64_t token_map_size;
  int64_t pad;           /* Stands in for a missing token, and is not mapped. */
  int64_t barrier_token; /* Unmapped. Any 32-bit value but -1. */
  isobit_ngram_barrier barrier;
  isobit_ngram_combine combine;
} isobit_ngram_rule;

typedef struct isobit_bigram_hash_args {
  size_t struct_size;
  isobit_token_batch batch;
  isobit_bigram_rule rule;
  int32_t* ids; /* [count] */
  uint8_t* faults;
  const isobit_token_batch_extension* batch_extension;
} isobit_bigram_hash_args;

typedef struct isobit_ngram_hash_args {
  size_t struct_size;
  isobit_token_batch batch;
  isobit_ngram_rule rule;
  int64_t* ids; /* [count, columns] */
  uint8_t* faults;
  const isobit_token_batch_extension* batch_extension;
} isobit_ngram_hash_args;

typedef struct isobit_bigram_embed_args {
  size_t struct_size;
  isobit_token_batch batch;
  isobit_bigram_rule rule;
  const void* table;  /* [table_rows, row_bytes], of any type unless there are signs. */
  int64_t table_rows; /* At least modulus + 1. */
  int64_t row_bytes;
  const void* signs; /* [sign_rows, row_bytes] or null. Its rows multiply the table's. */
  int64_t sign_rows;
  isobit_dtype dtype; /* With signs, of all three tensors: f32, f16 or bf16. */
  int32_t reserved;   /* Zero. */
  void* out;          /* [count, row_bytes] */
  uint8_t* faults;
  const isobit_token_batch_extension* batch_extension;
} isobit_bigram_embed_args;

typedef struct isobit_ngram_embed_args {
  size_t struct_size;
  isobit_token_batch batch;
  isobit_ngram_rule rule;
  const void* table; /* [table_rows, row_bytes], of any type. */
  int64_t table_rows;
  int64_t row_bytes;
  void* out; /* [count, columns, row_bytes] */
  uint8_t* faults;
  const isobit_token_batch_extension* batch_extension;
} isobit_ngram_embed_args;

/* Appends the first accepted[b] tokens of each sequence to its slot. Slots must be distinct. */
typedef struct isobit_ngram_commit_args {
  size_t struct_size;
  isobit_token_batch batch;
  const int32_t* accepted; /* [sequences]. Null accepts every token. */
  uint8_t* faults;
  const isobit_token_batch_extension* batch_extension;
} isobit_ngram_commit_args;

/* Engram's moduli: in (layer, n, head) order, each is the smallest prime that is at least its base
 * and has not been used. All of these pointers are in host memory. */
typedef struct isobit_engram_moduli_args {
  size_t struct_size;
  int64_t layers;
  int64_t orders; /* How many lengths of n-gram: 3 for n = 2 to 4. */
  int64_t heads;
  int64_t base;         /* From 1 to 2^40; 0 when `bases` is given. */
  const int64_t* bases; /* [orders] or null: a base for each n. */
  int64_t* moduli;      /* [layers, orders * heads] */
  int64_t* row_offsets; /* Likewise, or null: the sum of the layer's earlier moduli. */
  int64_t* table_rows;  /* [layers] or null: the sum of all of them. */
} isobit_engram_moduli_args;

ISOBIT_API isobit_status isobit_bigram_hash(const isobit_context* context,
                                            const isobit_bigram_hash_args* args,
                                            isobit_stream stream);

ISOBIT_API isobit_status isobit_ngram_hash(const isobit_context* context,
                                           const isobit_ngram_hash_args* args,
                                           isobit_stream stream);

/* These two hash and gather in one launch, and write no ids. */
ISOBIT_API isobit_status isobit_bigram_embed(const isobit_context* context,
                                             const isobit_bigram_embed_args* args,
                                             isobit_stream stream);

ISOBIT_API isobit_status isobit_ngram_embed(const isobit_context* context,
                                            const isobit_ngram_embed_args* args,
                                            isobit_stream stream);

ISOBIT_API isobit_status isobit_ngram_commit(const isobit_context* context,
                                             const isobit_ngram_commit_args* args,
                                             isobit_stream stream);

ISOBIT_API isobit_status isobit_engram_moduli(const isobit_engram_moduli_args* args);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_NGRAM_H */
