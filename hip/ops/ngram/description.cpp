// The arguments of the n-gram family.
#include "runtime/description.h"

#include "ops/ngram/operators.h"

namespace isobit {
namespace {

constexpr int64_t kMaxOrder = 64;
constexpr int64_t kMaxRowBytes = 1 << 30;  // Positions within a block's rows are 32-bit.

template <bool kWritesHistory>
void describe_batch(Layout& d) {
  using Args = isobit_token_batch;
  d.dtype(FIELD(token_type), "u16 i32 i64");
  d.reserved(FIELD(reserved));
  d.extent(FIELD(count));
  d.extent(FIELD(sequences), INT32_MAX).zero_means("0 if offsets else 1");
  d.input(FIELD(tokens), "token_type", "count");
  d.input(FIELD(offsets), "i32", "sequences + 1").optional();
  d.rule("offsets or sequences == 1", "$offsets is null, but $sequences is {sequences}");
  d.rule("not offsets or count <= 2147483647",
         "$count is {count}, which 32-bit offsets cannot reach");
  d.rule("sequences or not count", "$sequences is 0, but there are tokens");

  d.extent(FIELD(history_slots));
  d.extent(FIELD(history_length));
  const char* shape = "history_slots, history_length";
  (kWritesHistory ? d.updated(FIELD(history), "i32", shape) : d.input(FIELD(history), "i32", shape))
      .optional();
  d.input(FIELD(slots), "i32", "sequences").optional();
  d.input(FIELD(fresh), "u8 bool", "sequences").optional();
  d.rule("history or not history_slots * history_length",
         "$history is null, but has {history_slots} slots");
  d.rule("history or history_slots or not slots", "$slots is set, but $history is null");
  d.rule("not history or slots or history_slots >= sequences",
         "$history_slots is {history_slots}, but without $slots each of the {sequences} sequences "
         "needs one");
}

void describe_bigram_rule(Layout& d) {
  using Args = isobit_bigram_rule;
  d.number(FIELD(modulus)).within(1, INT32_MAX);
  d.number(FIELD(current_multiplier)).zero_means("36313");
  d.number(FIELD(previous_multiplier)).zero_means("27191");
}

void describe_ngram_rule(Layout& d) {
  using Args = isobit_ngram_rule;
  d.extent(FIELD(order)).within(1, kMaxOrder);
  d.extent(FIELD(columns), INT32_MAX);
  d.input(FIELD(multipliers), "i64", "columns, order");
  d.input(FIELD(moduli), "i64", "columns");
  d.input(FIELD(row_offsets), "i64", "columns");
  d.choice(FIELD(combine), {{"xor", ISOBIT_NGRAM_XOR}, {"add", ISOBIT_NGRAM_ADD}});
  d.number(FIELD(pad));

  d.choice(FIELD(barrier), {{"no_barrier", ISOBIT_NGRAM_NO_BARRIER},
                            {"barrier_from_step_0", ISOBIT_NGRAM_BARRIER_FROM_STEP_0},
                            {"barrier_from_step_1", ISOBIT_NGRAM_BARRIER_FROM_STEP_1}});
  d.number(FIELD(barrier_token)).within(INT32_MIN, INT32_MAX).only_when("barrier");
  d.rule("not barrier or barrier_token != -1",
         "$barrier_token is -1, which in a history means none");

  d.extent(FIELD(token_map_size));
  d.input(FIELD(token_map), "i32", "token_map_size").optional();
  d.rule("token_map or not token_map_size",
         "$token_map is null, but $token_map_size is {token_map_size}");
  d.rule("token_map_size or not token_map", "$token_map is set, but $token_map_size is 0");
}

template <class Args, bool kWritesHistory = false>
void describe_step(Layout& d) {
  d.nested<isobit_token_batch>(FIELD(batch), "token_batch", describe_batch<kWritesHistory>);
  d.nested<isobit_token_batch_extension>(FIELD(batch_extension), "token_batch_extension",
                                         [](Layout&) {})
      .optional()
      .appended();
  d.updated(FIELD(faults), "u8", concat(int{ISOBIT_NGRAM_FAULT_BYTES})).flat().optional();
}

template <class Args>
void describe_hashing(Layout& d) {
  describe_step<Args>(d);
  constexpr bool kIsBigram = std::is_same_v<decltype(Args::rule), isobit_bigram_rule>;
  d.nested<decltype(Args::rule)>(FIELD(rule), kIsBigram ? "bigram_rule" : "ngram_rule",
                                 kIsBigram ? describe_bigram_rule : describe_ngram_rule);
  const char* back = kIsBigram ? "1" : "rule.order - 1";
  d.rule(concat("not batch.history or batch.history_length >= ", back),
         concat("batch.history_length is {batch.history_length}, but the hash looks back {", back,
                "} tokens"));
}

template <class Args>
void describe_hash(Description& d, const char* type, const char* ids) {
  describe_hashing<Args>(d);
  d.output(FIELD(ids), type, ids);
}

template <class Args>
void describe_embed(Description& d, const char* ids) {
  describe_hashing<Args>(d);
  d.extent(FIELD(table_rows));
  d.extent(FIELD(row_bytes), kMaxRowBytes);
  d.input(FIELD(table), "any", "table_rows, row_bytes");
  d.output(FIELD(out), "table", concat(ids, ", row_bytes"));
  d.rule("table_rows", "table_rows is 0").if_work();
}

void describe_bigram_embed(Description& d) {
  using Args = isobit_bigram_embed_args;
  describe_embed<Args>(d, "batch.count");
  d.reserved(FIELD(reserved)).if_work();
  d.rule("table_rows > rule.modulus",
         "table_rows is {table_rows}, but a sequence's first token reads row rule.modulus "
         "({rule.modulus})")
      .if_work();

  const std::string width = "(4 if dtype == 'f32' else 2)";
  d.extent(FIELD(sign_rows)).within(1, INT32_MAX).only_when("signs").if_work();
  d.dtype(FIELD(dtype)).only_when("signs").if_work();
  d.input(FIELD(signs), "dtype", concat("sign_rows, row_bytes // ", width)).optional();
  d.rule("signs or not sign_rows", "signs is null, but sign_rows is {sign_rows}").if_work();
  d.rule(concat("not signs or row_bytes % ", width, " == 0"),
         "row_bytes is {row_bytes}, which is not a whole number of elements of dtype")
      .if_work();
}

void describe_commit(Description& d) {
  using Args = isobit_ngram_commit_args;
  describe_step<Args, true>(d);
  d.input(FIELD(accepted), "i32", "batch.sequences").optional();
  // A fresh sequence clears its slot even if it has no tokens.
  d.has_work_when(
      "batch.sequences and (batch.count or batch.fresh) and "
      "(batch.history_length or not batch.history_slots)");
  d.rule("batch.history", "batch.history is null").if_work();
  d.signature(
      "tokens, history, accepted=None, offsets=None, slots=None, fresh=None, faults=None -> ");
}

}  // namespace

void describe_ngram(Registry& registry) {
  const char* ngram_ids = "batch.count, rule.columns";
  describe_hash<isobit_bigram_hash_args>(registry.add<op::bigram_hash>(), "i32", "batch.count");
  describe_hash<isobit_ngram_hash_args>(registry.add<op::ngram_hash>(), "i64", ngram_ids);
  describe_bigram_embed(registry.add<op::bigram_embed>());
  describe_embed<isobit_ngram_embed_args>(registry.add<op::ngram_embed>(), ngram_ids);
  describe_commit(registry.add<op::ngram_commit>());
}

}  // namespace isobit

ISOBIT_DEFINE_CALL(bigram_hash);
ISOBIT_DEFINE_CALL(ngram_hash);
ISOBIT_DEFINE_CALL(bigram_embed);
ISOBIT_DEFINE_CALL(ngram_embed);
ISOBIT_DEFINE_CALL(ngram_commit);
