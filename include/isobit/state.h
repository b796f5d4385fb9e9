/* Moves the rows of a recurrent-state cache, by one plan for each step.
 * See docs/operators/state.md.
 *
 * Plans and tables are plain bytes that may be copied anywhere. Their layout is private to this
 * release, so do not store them. No pointer needs alignment. */
#ifndef ISOBIT_STATE_H
#define ISOBIT_STATE_H

#include "isobit/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A call cannot check values that are on the device. After any of these faults nothing moves, and
 * faults[kind] is 1; a call never clears one. `faults` is null, or ISOBIT_STATE_FAULT_BYTES bytes
 * that the device can write; in pinned host memory they can be read without a synchronisation. */
enum {
  ISOBIT_STATE_FAULT_ROW = 0,       /* A source, a destination or zero_row is outside the cache. */
  ISOBIT_STATE_FAULT_DUPLICATE = 1, /* Two entries have the same destination. */
  ISOBIT_STATE_FAULT_PLAN = 2,      /* Not a whole plan or a table, or the plan needs more rows. */
  ISOBIT_STATE_FAULT_BYTES = 8
};

/* One step, as llama.cpp describes it. First row *zero_row becomes zeros. Then, all at once:
 *   main part    gathered[i]            = states[source[i]]   for i < gathered_count
 *   extra part   states[destination[i]] = states[source[i]]   for gathered_count <= i < count
 * A gathered_count of 0 is the in-place form. Sources may repeat and form cycles. */
typedef struct isobit_state_plan_args {
  size_t struct_size;
  int64_t rows;               /* Of the cache, below 2^31. */
  int64_t count;              /* llama.cpp's n_rs. */
  int64_t gathered_count;     /* Its n_seqs. */
  const int32_t* source;      /* [count] */
  const int32_t* destination; /* [count], unused in the main part. Null means head + i. */
  int64_t head;
  const int32_t* zero_row; /* One value. Null or -1 for none. */
  const uint8_t* reset;    /* [count] or null. Nonzero: the entry gets zeros, not its source. */
  int32_t has_pad;         /* If nonzero, an entry whose source or destination is `pad` is */
  int32_t pad;             /* skipped: nothing is read or written for it. */
  void* plan;
  int64_t plan_bytes; /* From isobit_state_plan_bytes, for a capacity of at least count. */

  /* For isobit_state_plan only. */
  void* workspace;
  int64_t workspace_bytes;
  uint8_t* faults;
} isobit_state_plan_args;

/* The size of a plan that holds up to `capacity` entries, at most 2^24. */
ISOBIT_API isobit_status isobit_state_plan_bytes(int64_t capacity, int64_t* bytes);

/* Checks indices that are in host memory, and writes the plan to host memory. Upload it. */
ISOBIT_API isobit_status isobit_state_plan_write(const isobit_state_plan_args* args);

ISOBIT_API isobit_status isobit_state_plan_workspace_bytes(int64_t capacity, int64_t rows,
                                                           int64_t* bytes);

/* Makes the plan in one launch, with every pointer in the context's memory. */
ISOBIT_API isobit_status isobit_state_plan(const isobit_context* context,
                                           const isobit_state_plan_args* args,
                                           isobit_stream stream);

/* One kind of state of one layer, of any type. Its pointers are in the context's memory. Rows may
 * interleave, but two that overlap are refused, within a layer or a table. */
typedef struct isobit_state_layer {
  size_t struct_size;
  void* states;
  int64_t rows;
  int64_t row_bytes;
  int64_t row_stride;      /* In bytes. 0 means row_bytes. */
  void* gathered;          /* Null for the in-place form. */
  int64_t gathered_rows;   /* At least the gathered_count of any plan that it meets. */
  int64_t gathered_stride; /* In bytes. 0 means row_bytes. */
} isobit_state_layer;

ISOBIT_API isobit_status isobit_state_table_bytes(int64_t layer_count, int64_t* bytes);

/* Checks an array of layers in host memory, and writes their table to host memory. Upload it once:
 * it serves every step. */
ISOBIT_API isobit_status isobit_state_table_write(const isobit_state_layer* layers,
                                                  int64_t layer_count, void* table,
                                                  int64_t table_bytes);

/* Give `layer` for one layer, or `table` for all of them. Either is one launch. */
typedef struct isobit_state_gather_args {
  size_t struct_size;
  const void* plan;                /* In the context's memory. Read when the kernel runs. */
  const isobit_state_layer* layer; /* In host memory. Read during the call. */
  const void* table;               /* In the context's memory. */
  int32_t in_place; /* Nonzero: the plan has no main part, and `gathered` is not used. */
  int32_t reserved; /* Zero. */
  uint8_t* faults;
  /* Optional: the size of `plan`. With it, a plan that was cut short is a fault and is not read
   * past its end. */
  int64_t plan_bytes;
} isobit_state_gather_args;

ISOBIT_API isobit_status isobit_state_gather(const isobit_context* context,
                                             const isobit_state_gather_args* args,
                                             isobit_stream stream);

#ifdef __cplusplus
}
#endif

#endif /* ISOBIT_STATE_H */
