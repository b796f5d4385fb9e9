// Argument checks and shape classes of the n-gram family.
#include "numerics/formats.h"
#include "ops/ngram/operators.h"
#include "runtime/dispatch.h"

namespace isobit {
namespace {

constexpr int64_t kMaxOrder = 64;
constexpr int64_t kMaxRowBytes = 1 << 30;  // Positions within a block's rows are 32-bit.
constexpr int64_t kLargeOutputBytes = 4 << 20;

void require_within(int64_t value, int64_t low, int64_t high, const char* name) {
  require(value >= low && value <= high, name, " is ", value, "; it must be from ", low, " to ",
          high);
}

// Also fills in the one sequence of a batch that has no offsets.
void check_batch(isobit_token_batch& batch, int64_t steps_back) {
  require(batch.token_type == ISOBIT_U16 || batch.token_type == ISOBIT_I32 ||
              batch.token_type == ISOBIT_I64,
          "batch.token_type is ", batch.token_type,
          "; it must be ISOBIT_U16, ISOBIT_I32 or ISOBIT_I64");
  require(batch.reserved == 0, "batch.reserved must be zero");
  require_size(batch.count, "batch.count");
  require_within(batch.sequences, 0, INT32_MAX, "batch.sequences");
  if (batch.count > 0) require_pointer(batch.tokens, "batch.tokens");
  if (batch.offsets == nullptr) {
    require(batch.sequences <= 1, "batch.offsets is null, but batch.sequences is ",
            batch.sequences);
    batch.sequences = 1;
  } else {
    require(batch.count <= INT32_MAX, "batch.count is ", batch.count,
            ", which 32-bit offsets cannot reach");
    require(batch.sequences > 0 || batch.count == 0, "batch.sequences is 0, but there are tokens");
  }
  require_size(batch.history_slots, "batch.history_slots");
  require_size(batch.history_length, "batch.history_length");
  const int64_t held =
      require_product(batch.history_slots, batch.history_length, "batch.history's size");
  if (batch.history == nullptr) {
    require(held == 0, "batch.history is null, but has ", batch.history_slots, " slots");
    require(batch.slots == nullptr || batch.history_slots > 0,
            "batch.slots is set, but batch.history is null");
    return;
  }
  require(batch.history_length >= steps_back, "batch.history_length is ", batch.history_length,
          ", but the hash looks back ", steps_back, " tokens");
  require(batch.slots != nullptr || batch.history_slots >= batch.sequences,
          "batch.history_slots is ", batch.history_slots, ", but without batch.slots each of the ",
          batch.sequences, " sequences needs one");
}

// These two return the number of ids.
int64_t check_hash(isobit_token_batch& batch, isobit_bigram_rule& rule) {
  check_batch(batch, 1);
  require_within(rule.modulus, 1, INT32_MAX, "rule.modulus");
  if (rule.current_multiplier == 0) rule.current_multiplier = 36313;
  if (rule.previous_multiplier == 0) rule.previous_multiplier = 27191;
  return batch.count;
}

int64_t check_hash(isobit_token_batch& batch, const isobit_ngram_rule& rule) {
  require_within(rule.order, 1, kMaxOrder, "rule.order");
  check_batch(batch, rule.order - 1);
  require_within(rule.columns, 0, INT32_MAX, "rule.columns");
  require(rule.combine == ISOBIT_NGRAM_XOR || rule.combine == ISOBIT_NGRAM_ADD, "rule.combine is ",
          rule.combine, "; it must be ISOBIT_NGRAM_XOR or ISOBIT_NGRAM_ADD");
  require_within(rule.barrier, ISOBIT_NGRAM_NO_BARRIER, ISOBIT_NGRAM_BARRIER_FROM_STEP_1,
                 "rule.barrier");
  if (rule.barrier != ISOBIT_NGRAM_NO_BARRIER) {
    require_within(rule.barrier_token, INT32_MIN, INT32_MAX, "rule.barrier_token");
    require(rule.barrier_token != -1, "rule.barrier_token is -1, which in a history means none");
  }
  require_size(rule.token_map_size, "rule.token_map_size");
  require((rule.token_map == nullptr) == (rule.token_map_size == 0), "rule.token_map is ",
          rule.token_map == nullptr ? "null" : "set", ", but rule.token_map_size is ",
          rule.token_map_size);
  const int64_t ids = require_product(batch.count, rule.columns, "batch.count x rule.columns");
  if (ids > 0) {
    require_pointer(rule.multipliers, "rule.multipliers");
    require_pointer(rule.moduli, "rule.moduli");
    require_pointer(rule.row_offsets, "rule.row_offsets");
  }
  return ids;
}

void check_embedding(const isobit_ngram_embed_args& args) {
  require(args.table_rows > 0, "table_rows is 0");
}

void check_embedding(const isobit_bigram_embed_args& args) {
  require(args.reserved == 0, "reserved must be zero");
  require(args.table_rows > args.rule.modulus, "table_rows is ", args.table_rows,
          ", but a sequence's first token reads row rule.modulus (", args.rule.modulus, ")");
  if (args.signs == nullptr) {
    require(args.sign_rows == 0, "signs is null, but sign_rows is ", args.sign_rows);
    return;
  }
  require_within(args.sign_rows, 1, INT32_MAX, "sign_rows");
  require_float_type(args.dtype, "dtype");
  require(args.row_bytes % numerics::float_bytes(args.dtype) == 0, "row_bytes is ", args.row_bytes,
          ", which is not a whole number of elements of dtype");
}

template <class Op>
isobit_status hash(const char* function, const isobit_context* context,
                   const typename Op::Problem* args, isobit_stream stream) {
  return entry_point(function, context, args, [&](const isobit_context& on, auto given) {
    if (check_hash(given.batch, given.rule) == 0) return;
    require_pointer(given.ids, "ids");
    dispatch<Op>(on, given, stream);
  });
}

template <class Op>
isobit_status embed(const char* function, const isobit_context* context,
                    const typename Op::Problem* args, isobit_stream stream) {
  return entry_point(function, context, args, [&](const isobit_context& on, auto given) {
    const int64_t ids = check_hash(given.batch, given.rule);
    require_size(given.table_rows, "table_rows");
    require_within(given.row_bytes, 0, kMaxRowBytes, "row_bytes");
    require_product(given.table_rows, given.row_bytes, "table_rows x row_bytes");
    if (require_product(ids, given.row_bytes, "the size of out") == 0) return;
    check_embedding(given);
    require_pointer(given.table, "table");
    require_pointer(given.out, "out");
    dispatch<Op>(on, given, stream);
  });
}

}  // namespace

int op::bigram_embed::shape_class(const Problem& problem) {
  enum { kSmall, kLarge, kSigns };
  if (problem.batch.count * problem.row_bytes < kLargeOutputBytes) return kSmall;
  return problem.signs == nullptr ? kLarge : kSigns;
}

int op::ngram_embed::shape_class(const Problem& problem) {
  enum { kSmall, kLarge };
  const int64_t bytes = problem.batch.count * problem.rule.columns * problem.row_bytes;
  return bytes < kLargeOutputBytes ? kSmall : kLarge;
}

}  // namespace isobit

isobit_status isobit_bigram_hash(const isobit_context* context, const isobit_bigram_hash_args* args,
                                 isobit_stream stream) {
  return isobit::hash<isobit::op::bigram_hash>(__func__, context, args, stream);
}

isobit_status isobit_ngram_hash(const isobit_context* context, const isobit_ngram_hash_args* args,
                                isobit_stream stream) {
  return isobit::hash<isobit::op::ngram_hash>(__func__, context, args, stream);
}

isobit_status isobit_bigram_embed(const isobit_context* context,
                                  const isobit_bigram_embed_args* args, isobit_stream stream) {
  return isobit::embed<isobit::op::bigram_embed>(__func__, context, args, stream);
}

isobit_status isobit_ngram_embed(const isobit_context* context, const isobit_ngram_embed_args* args,
                                 isobit_stream stream) {
  return isobit::embed<isobit::op::ngram_embed>(__func__, context, args, stream);
}

isobit_status isobit_ngram_commit(const isobit_context* context,
                                  const isobit_ngram_commit_args* args, isobit_stream stream) {
  using namespace isobit;
  return entry_point(__func__, context, args, [&](const isobit_context& on, auto given) {
    isobit_token_batch& batch = given.batch;
    check_batch(batch, 0);
    // A fresh sequence clears its slot even if it has no tokens.
    if (batch.sequences == 0 || (batch.count == 0 && batch.fresh == nullptr)) return;
    if (batch.history_slots > 0 && batch.history_length == 0) return;
    require_pointer(batch.history, "batch.history");
    dispatch<op::ngram_commit>(on, given, stream);
  });
}
