// Where the n-gram family's cases differ from its descriptions, and the values that they must not
// hold: a call cannot check those on the device.
#include "operators/ngram/adapters.h"

#include <set>

#include "harness/binding.h"
#include "isobit/ngram.h"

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

void check_batch(const Binding& binding) {
  const Case& given = binding.given();
  const auto batch = binding.as<isobit_token_batch>("batch");
  refuse_unless(
      given, "offsets", concat("rise from 0 to the number of tokens, ", batch.count),
      [&](int64_t offset, int64_t b) {
        return (b == 0 ? offset == 0 : offset >= element(given.tensor("offsets"), b - 1)) &&
               (b < batch.sequences ? offset <= batch.count : offset == batch.count);
      });
  refuse_unless(given, "slots", "be a row of 'history', or negative",
                [&](int64_t slot, int64_t) { return slot < batch.history_slots; });
  if (batch.history != nullptr && batch.slots == nullptr) {
    given.expect("history", "I32", {binding.get("batch.sequences"), -1});
  }
}

Binding read_batch(Binding binding, Frame& frame) {
  check_batch(binding.set_pointer("faults", bind_faults(frame)).read_inputs());
  return binding;
}

Invoke bind_bigram(Frame& frame) {
  const Case& given = frame.given();
  for (const char* name : {"current_multiplier", "previous_multiplier"}) {
    require(given.integer(name, 1) != 0, "attribute '", name,
            "' is 0; leave it out for the usual one");
  }
  Binding binding = read_batch({frame, given.text("op")}, frame);
  if (given.text("op") == "bigram_embed" && given.has_tensor("signs")) {
    given.expect("signs", given.tensor("table").type, {-1, -1});
  }
  return binding.finish();
}

void check_rule(const Case& given, const isobit_ngram_rule& rule) {
  refuse_unless(given, "moduli", "be positive", [](int64_t value, int64_t) { return value > 0; });
  if (rule.token_map == nullptr) return;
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
}

// The attribute "barrier" is the token.
isobit_ngram_barrier barrier_of(const Case& given) {
  if (!given.has_attribute("barrier")) return ISOBIT_NGRAM_NO_BARRIER;
  const int64_t from = given.integer("barrier_from", 0);
  require(from == 0 || from == 1, "attribute 'barrier_from' is ", from, ", not 0 or 1");
  return from == 0 ? ISOBIT_NGRAM_BARRIER_FROM_STEP_0 : ISOBIT_NGRAM_BARRIER_FROM_STEP_1;
}

Invoke bind_ngram(Frame& frame) {
  const Case& given = frame.given();
  Binding binding = read_batch(Binding(frame, given.text("op"))
                                   .set("rule.barrier", barrier_of(given))
                                   .rename("rule.barrier_token", "barrier"),
                               frame);
  check_rule(given, binding.as<isobit_ngram_rule>("rule"));
  if (given.text("op") == "ngram_embed") {
    const int64_t rows = binding.get("table_rows");
    refuse_unless(given, "row_offsets", "leave room in 'table' for its modulus",
                  [&](int64_t offset, int64_t column) {
                    return offset >= 0 && element(given.tensor("moduli"), column) <= rows - offset;
                  });
  }
  return binding.finish();
}

Invoke bind_commit(Frame& frame) {
  const Case& given = frame.given();
  given.expect("history", "I32", {-1, -1});
  Binding binding = read_batch({frame, "ngram_commit"}, frame);
  refuse_unless(given, "accepted", "be from 0 to its sequence's length", [&](int64_t n, int64_t b) {
    if (!given.has_tensor("offsets")) return n >= 0 && n <= given.tensor("tokens").count();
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
  return binding.finish();
}

Adapter adapter(const char* op, Invoke (*bind)(Frame&)) {
  return {op, bind, [op] { return ngram_conformance_cases(op); }, kDigests,
          [op] { return ngram_workloads(op); }};
}

}  // namespace

void add_ngram_adapters(std::vector<Adapter>& list) {
  list.push_back(adapter("bigram_hash", bind_bigram));
  list.push_back(adapter("ngram_hash", bind_ngram));
  list.push_back(adapter("bigram_embed", bind_bigram));
  list.push_back(adapter("ngram_embed", bind_ngram));
  list.push_back(adapter("ngram_commit", bind_commit));
}

}  // namespace isobit::tools
