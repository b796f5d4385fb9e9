// From a case's tensors to the arguments of the n-gram operators.
#include "operators/ngram/adapters.h"

#include <set>

#include "base/arguments.h"
#include "isobit/ngram.hpp"
#include "ops/ngram/operators.h"

namespace isobit::tools {
namespace {

constexpr Digest kDigests[] = {
#include "operators/ngram/digests.inc"
};

// Unless a case asks for the output `faults`, values that would set one are refused here.
bool reports_faults(const Case& given) { return given.integer("report_faults", 0) != 0; }

uint8_t* bind_faults(Frame& frame) {
  static const Tensor clear = Tensor::make("U8", {ISOBIT_NGRAM_FAULT_BYTES});
  if (!reports_faults(frame.given())) return nullptr;
  return static_cast<uint8_t*>(frame.in_out("faults", clear));
}

int64_t element(const Tensor& tensor, int64_t i) {
  if (tensor.type == "U16") return tensor.as<uint16_t>()[i];
  return tensor.type == "I32" ? tensor.as<int32_t>()[i] : tensor.as<int64_t>()[i];
}

template <class Test>
void refuse_unless(const Case& given, const std::string& name, const std::string& rule,
                   const Test& test) {
  if (reports_faults(given) || !given.has_tensor(name)) return;
  const Tensor& tensor = given.tensor(name);
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    require(test(element(tensor, i), i), "element ", i, " of tensor '", name, "' is ",
            element(tensor, i), "; it must ", rule);
  }
}

template <class T>
const T* optional_input(Frame& frame, const std::string& name, std::string_view type,
                        const Shape& shape) {
  if (frame.given().has_tensor(name)) frame.given().expect(name, type, shape);
  return frame.input<T>(name);
}

void bind_history(Frame& frame, bool is_output, isobit_token_batch& batch) {
  const Case& given = frame.given();
  given.expect("history", "I32", {given.has_tensor("slots") ? -1 : batch.sequences, -1});
  const Tensor& history = given.tensor("history");
  batch.history = static_cast<int32_t*>(is_output ? frame.in_out("history", history)
                                                  : const_cast<void*>(frame.input("history")));
  batch.history_slots = history.shape[0];
  batch.history_length = history.shape[1];
  batch.slots = optional_input<int32_t>(frame, "slots", "I32", {batch.sequences});
  batch.fresh = optional_input<uint8_t>(frame, "fresh", "U8", {batch.sequences});
  refuse_unless(given, "slots", "be a row of 'history', or negative",
                [&](int64_t slot, int64_t) { return slot < batch.history_slots; });
}

isobit_token_batch bind_batch(Frame& frame, bool writes_history = false) {
  const Case& given = frame.given();
  const Tensor& tokens = given.tensor("tokens");
  require(tokens.type == "U16" || tokens.type == "I32" || tokens.type == "I64",
          "tensor 'tokens' is ", tokens.type, ", not U16, I32 or I64");
  given.expect("tokens", tokens.type, {-1});
  isobit_token_batch batch{.tokens = frame.input("tokens"),
                           .count = tokens.count(),
                           .token_type = dtype_of(tokens.type),
                           .offsets = optional_input<int32_t>(frame, "offsets", "I32", {-1}),
                           .sequences = 1};
  if (given.has_tensor("offsets")) {
    const Tensor& offsets = given.tensor("offsets");
    batch.sequences = offsets.count() - 1;
    require(batch.sequences >= 0, "tensor 'offsets' is empty");
    refuse_unless(given, "offsets", concat("rise from 0 to the number of tokens, ", batch.count),
                  [&](int64_t offset, int64_t b) {
                    return (b == 0 ? offset == 0 : offset >= element(offsets, b - 1)) &&
                           (b < batch.sequences ? offset <= batch.count : offset == batch.count);
                  });
  }
  if (writes_history || given.has_tensor("history") || given.has_tensor("slots")) {
    bind_history(frame, writes_history, batch);
  }
  return batch;
}

isobit_bigram_rule bigram_rule(const Case& given) {
  const auto multiplier = [&](const std::string& name) {
    const int64_t value = given.integer(name, 0);
    require(!given.has_attribute(name) || (value != 0 && value == static_cast<int32_t>(value)),
            "attribute '", name, "' is ", value, ", not a nonzero 32-bit integer");
    return static_cast<int32_t>(value);
  };
  return {given.integer("modulus"), multiplier("current_multiplier"),
          multiplier("previous_multiplier")};
}

isobit_ngram_rule bind_ngram_rule(Frame& frame) {
  const Case& given = frame.given();
  given.expect("multipliers", "I64", {-1, -1});
  const Shape& shape = given.tensor("multipliers").shape;
  given.expect("moduli", "I64", {shape[0]});
  given.expect("row_offsets", "I64", {shape[0]});
  const std::string combine = lower_case(given.text("combine"));
  require(combine == "xor" || combine == "add", "attribute 'combine' is '", combine,
          "', not xor or add");
  isobit_ngram_rule rule{.order = shape[1],
                         .columns = shape[0],
                         .multipliers = frame.input<int64_t>("multipliers"),
                         .moduli = frame.input<int64_t>("moduli"),
                         .row_offsets = frame.input<int64_t>("row_offsets"),
                         .token_map = optional_input<int32_t>(frame, "token_map", "I32", {-1}),
                         .pad = given.integer("pad"),
                         .combine = combine == "xor" ? ISOBIT_NGRAM_XOR : ISOBIT_NGRAM_ADD};
  if (given.has_attribute("barrier")) {
    const int64_t from = given.integer("barrier_from", 0);
    require(from == 0 || from == 1, "attribute 'barrier_from' is ", from, ", not 0 or 1");
    rule.barrier = from == 0 ? ISOBIT_NGRAM_BARRIER_FROM_STEP_0 : ISOBIT_NGRAM_BARRIER_FROM_STEP_1;
    rule.barrier_token = given.integer("barrier");
  }
  refuse_unless(given, "moduli", "be positive", [](int64_t value, int64_t) { return value > 0; });
  if (rule.token_map == nullptr) return rule;

  rule.token_map_size = given.tensor("token_map").count();
  const auto is_known = [&](int64_t token, int64_t) {
    return (token >= 0 && token < rule.token_map_size) ||
           (rule.barrier == ISOBIT_NGRAM_BARRIER_FROM_STEP_0 && token == rule.barrier_token);
  };
  const std::string within = concat("index 'token_map', which has ", rule.token_map_size);
  refuse_unless(given, "tokens", within, is_known);
  refuse_unless(given, "history", within, [&](int64_t token, int64_t i) {
    return token == -1 || is_known(token, i) ||
           (rule.barrier != ISOBIT_NGRAM_NO_BARRIER && token == rule.barrier_token);
  });
  return rule;
}

// `ids` is the shape of the ids that the call does not write.
template <class Args>
void bind_table(Frame& frame, Shape ids, Args& args) {
  const Tensor& table = frame.given().tensor("table");
  frame.given().expect("table", table.type, {-1, -1});
  require(table.shape[0] > 0, "tensor 'table' has no rows");
  args.table = frame.input("table");
  args.table_rows = table.shape[0];
  args.row_bytes = byte_count(table.type, {table.shape[1]});
  ids.push_back(table.shape[1]);
  args.out = frame.output("out", table.type, ids);
}

template <class Args>
Invoke invoke_with(Frame& frame, Args args,
                   void (*function)(const Context&, const Args&, isobit_stream)) {
  args.faults = bind_faults(frame);
  return [=](const Context& context, isobit_stream stream) { function(context, args, stream); };
}

Invoke bind_bigram_hash(Frame& frame) {
  isobit_bigram_hash_args args{.batch = bind_batch(frame), .rule = bigram_rule(frame.given())};
  args.ids = frame.output<int32_t>("ids", "I32", {args.batch.count});
  return invoke_with(frame, args, bigram_hash);
}

Invoke bind_ngram_hash(Frame& frame) {
  isobit_ngram_hash_args args{.batch = bind_batch(frame), .rule = bind_ngram_rule(frame)};
  args.ids = frame.output<int64_t>("ids", "I64", {args.batch.count, args.rule.columns});
  return invoke_with(frame, args, ngram_hash);
}

Invoke bind_bigram_embed(Frame& frame) {
  const Case& given = frame.given();
  isobit_bigram_embed_args args{.batch = bind_batch(frame), .rule = bigram_rule(given)};
  bind_table(frame, {args.batch.count}, args);
  if (given.has_tensor("signs")) {
    const Tensor& table = given.tensor("table");
    args.signs = optional_input<void>(frame, "signs", table.type, {-1, table.shape[1]});
    args.sign_rows = given.tensor("signs").shape[0];
    args.dtype = dtype_of(table.type);
  }
  return invoke_with(frame, args, bigram_embed);
}

Invoke bind_ngram_embed(Frame& frame) {
  const Case& given = frame.given();
  isobit_ngram_embed_args args{.batch = bind_batch(frame), .rule = bind_ngram_rule(frame)};
  bind_table(frame, {args.batch.count, args.rule.columns}, args);
  refuse_unless(given, "row_offsets", "leave room in 'table' for its modulus",
                [&](int64_t offset, int64_t column) {
                  return offset >= 0 &&
                         element(given.tensor("moduli"), column) <= args.table_rows - offset;
                });
  return invoke_with(frame, args, ngram_embed);
}

Invoke bind_ngram_commit(Frame& frame) {
  const Case& given = frame.given();
  isobit_ngram_commit_args args{.batch = bind_batch(frame, true)};
  args.accepted = optional_input<int32_t>(frame, "accepted", "I32", {args.batch.sequences});
  refuse_unless(given, "accepted", "be from 0 to its sequence's length", [&](int64_t n, int64_t b) {
    if (args.batch.offsets == nullptr) return n >= 0 && n <= args.batch.count;
    const Tensor& offsets = given.tensor("offsets");
    return n >= 0 && n <= element(offsets, b + 1) - element(offsets, b);
  });
  refuse_unless(given, "tokens", "be a 32-bit integer other than -1", [](int64_t token, int64_t) {
    return token == static_cast<int32_t>(token) && token != -1;
  });
  if (given.has_tensor("slots")) {
    std::set<int32_t> seen;
    for (const int32_t slot : given.tensor("slots").as<int32_t>()) {
      require(slot < 0 || seen.insert(slot).second, "tensor 'slots' names slot ", slot, " twice");
    }
  }
  return invoke_with(frame, args, ngram_commit);
}

template <class Op>
Adapter adapter(Invoke (*bind)(Frame&)) {
  return {Op::kName, bind, [] { return ngram_conformance_cases(Op::kName); }, kDigests,
          [] { return ngram_workloads(Op::kName); }};
}

}  // namespace

void add_ngram_adapters(std::vector<Adapter>& list) {
  list.push_back(adapter<op::bigram_hash>(bind_bigram_hash));
  list.push_back(adapter<op::ngram_hash>(bind_ngram_hash));
  list.push_back(adapter<op::bigram_embed>(bind_bigram_embed));
  list.push_back(adapter<op::ngram_embed>(bind_ngram_embed));
  list.push_back(adapter<op::ngram_commit>(bind_ngram_commit));
}

}  // namespace isobit::tools
