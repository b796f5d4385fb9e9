// The conformance cases and workloads of the n-gram operators. A name's inputs never change.
#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "numerics/formats.h"
#include "operators/ngram/adapters.h"

namespace isobit::tools {
namespace {

constexpr int32_t kBarrier = 7;

// Sequences of random lengths. The second is empty.
Tensor make_offsets(Generator& generator, const NgramSpec& spec) {
  Tensor tensor = generator.integers("I32", {spec.sequences + 1}, 0, spec.count);
  const std::span<int32_t> offsets = tensor.as<int32_t>();
  std::ranges::sort(offsets);
  offsets.front() = 0;
  offsets.back() = static_cast<int32_t>(spec.count);
  if (spec.sequences > 2) offsets[2] = offsets[1];
  return tensor;
}

void add_history(Generator& generator, const NgramSpec& spec, Case& made) {
  const int64_t sequences = std::max<int64_t>(spec.sequences, 1);
  const int64_t slots = spec.slots ? sequences + 3 : sequences;
  const int64_t length = spec.slots ? spec.order : spec.order - 1;
  Tensor& history = made.tensors["history"] =
      generator.integers("I32", {slots, length}, 0, spec.vocabulary - 1);
  for (int64_t slot = 1; slot < slots; slot += 2) {
    std::fill_n(history.as<int32_t>().begin() + slot * length, generator.between(0, length), -1);
  }
  if (!spec.slots) return;
  std::vector<int32_t> order(slots);
  std::iota(order.begin(), order.end(), -1);
  for (int64_t i = 1; i < slots; ++i) std::swap(order[i], order[generator.between(0, i)]);
  order.resize(sequences);
  made.tensors["slots"] = Tensor::of("I32", {sequences}, order);
  made.tensors["fresh"] = generator.integers("U8", {sequences}, 0, 3);
  for (uint8_t& fresh : made.tensors["fresh"].bytes) fresh = fresh == 3 ? 3 : 0;
}

// Returns the rows that its ids can reach.
int64_t add_ngram_rule(Generator& generator, const NgramSpec& spec, Case& made) {
  made.attributes["combine"] = spec.combine;
  made.attributes["pad"] = concat(spec.vocabulary + 1);
  Tensor& multipliers = made.tensors["multipliers"] =
      generator.bytes("I64", {spec.columns, spec.order});
  for (int64_t column = 1; column < spec.columns; column += 2) {
    multipliers.as<int64_t>()[(column + 1) * spec.order - 1] = 0;
  }
  Tensor& moduli = made.tensors["moduli"] =
      generator.integers("I64", {spec.columns}, spec.modulus, spec.modulus + 20);
  Tensor& row_offsets = made.tensors["row_offsets"] = Tensor::make("I64", {spec.columns});
  int64_t rows = 0;
  for (int64_t column = 0; column < spec.columns; ++column) {
    row_offsets.as<int64_t>()[column] = rows;
    rows += moduli.as<int64_t>()[column];
  }
  if (spec.token_map) {
    made.tensors["token_map"] = generator.integers("I32", {spec.vocabulary}, 0, spec.vocabulary);
  }
  if (spec.barrier_from >= 0) {
    made.attributes["barrier"] = concat(kBarrier);
    made.attributes["barrier_from"] = concat(spec.barrier_from);
  }
  return rows;
}

void add_table(Generator& generator, const NgramSpec& spec, int64_t rows, Case& made) {
  made.tensors["table"] = generator.bytes(spec.table_type, {rows, spec.width});
  if (spec.sign_rows == 0) return;
  Tensor& signs = made.tensors["signs"] =
      generator.normal(spec.table_type, {spec.sign_rows, spec.width});
  if (spec.special_values) {
    generator.add_special_values(signs, 4);
    generator.add_special_values(made.tensors["table"], 4);
    return;
  }
  numerics::with_float_format(dtype_of(spec.table_type), [&]<class Format>(Format) {
    for (auto& sign : signs.as<typename Format::Bits>()) {
      sign = Format::round(generator.next() % 2 == 0 ? 1.F : -1.F);
    }
  });
}

void add_accepted(Generator& generator, const NgramSpec& spec, Case& made) {
  const std::span<const int32_t> offsets = made.tensors["offsets"].as<int32_t>();
  Tensor& accepted = made.tensors["accepted"] = Tensor::make("I32", {spec.sequences});
  for (int64_t b = 0; b < spec.sequences; ++b) {
    accepted.as<int32_t>()[b] = generator.between(0, offsets[b + 1] - offsets[b]);
  }
}

// For a case of at least 8 sequences, 4 columns and 40 tokens of I64.
void spoil(Case& made) {
  made.attributes["report_faults"] = "1";
  const auto set = [&](const std::string& name, int64_t i, int64_t value) {
    if (!made.has_tensor(name)) return;
    Tensor& tensor = made.tensors[name];
    if (tensor.type == "I64") tensor.as<int64_t>()[i] = value;
    if (tensor.type == "I32") tensor.as<int32_t>()[i] = static_cast<int32_t>(value);
  };
  const int64_t count = made.tensor("tokens").count();
  const int64_t sequences = made.tensor("offsets").count() - 1;
  for (int64_t t = 0; t + 2 < count; t += 7) {
    set("tokens", t, -1);
    set("tokens", t + 1, (int64_t{1} << 32) + 5);
    set("tokens", t + 2, 1000);
  }
  set("offsets", 0, -9);
  set("offsets", sequences - 1, INT32_MAX);
  set("offsets", sequences, count - 3);
  set("slots", 3, made.tensor("history").shape[0]);
  set("accepted", 2, INT32_MAX);
  set("accepted", 4, -1);
  set("moduli", 0, 0);
  set("moduli", 1, INT64_MIN);
  set("row_offsets", 2, -500);
  set("row_offsets", 3, INT64_MAX - 500);
}

using Named = std::vector<std::pair<std::string, NgramSpec>>;

Recipe recipe(std::string_view op, const std::string& name, const NgramSpec& spec) {
  return {concat(op, "/", name),
          [=](Generator& generator) { return make_ngram_case(generator, op, spec); }};
}

Named batch_cases() {
  return {
      {"empty", {.history = true}},
      {"one-token", {.count = 1, .history = true}},
      {"packed-u16",
       {.count = 301, .token_type = "U16", .vocabulary = 65536, .sequences = 9, .history = true}},
      {"slots-i64",
       {.count = 260, .token_type = "I64", .sequences = 70, .history = true, .slots = true}},
      {"misaligned",
       {.count = 90,
        .sequences = 5,
        .history = true,
        .slots = true,
        .token_map = true,
        .sign_rows = 5,
        .misalign = 1}},
      {"faults",
       {.count = 120,
        .token_type = "I64",
        .sequences = 10,
        .history = true,
        .slots = true,
        .token_map = true,
        .faulty = true}},
  };
}

Named own_cases(std::string_view op) {
  if (op == "bigram_hash") {
    return {{"wrapping", {.count = 50'001, .vocabulary = 200'000, .modulus = 377'279}},
            {"largest-modulus", {.count = 99, .vocabulary = INT32_MAX, .modulus = INT32_MAX}},
            {"no-history", {.count = 99, .sequences = 20}}};
  }
  if (op == "ngram_hash") {
    return {{"engram",
             {.count = 150,
              .vocabulary = 20,
              .sequences = 30,
              .history = true,
              .modulus = 16'000'000,
              .order = 4,
              .columns = 24,
              .token_map = true,
              .barrier_from = 0}},
            {"longcat",
             {.count = 300,
              .vocabulary = 12,
              .sequences = 40,
              .history = true,
              .order = 5,
              .combine = "add",
              .barrier_from = 1}},
            {"wide-moduli", {.count = 200, .modulus = int64_t{1} << 60, .combine = "add"}},
            {"order-1", {.count = 33, .order = 1, .columns = 1}}};
  }
  if (op == "ngram_embed") {
    return {{"engram",
             {.count = 21,
              .vocabulary = 20,
              .sequences = 4,
              .history = true,
              .modulus = 31,
              .order = 4,
              .columns = 24,
              .token_map = true,
              .barrier_from = 0,
              .table_type = "U8",
              .width = 256}},
            {"odd-rows", {.count = 77, .combine = "add", .table_type = "U8", .width = 7}},
            {"long-rows", {.count = 2, .modulus = 1, .columns = 2, .width = 20'008}}};
  }
  if (op == "ngram_commit")
    return {{"long", {.count = 90, .sequences = 9, .history = true, .order = 9}}};
  Named cases{{"plain", {.count = 203, .vocabulary = 200'000, .width = 192}}};
  for (const std::string type : {"F32", "F16", "BF16"}) {
    NgramSpec spec{
        .count = 99, .vocabulary = 200'000, .table_type = type, .width = 72, .sign_rows = 64};
    cases.emplace_back("signs-" + lower_case(type), spec);
    spec.special_values = true;
    spec.sign_rows = 37;
    cases.emplace_back("special-" + lower_case(type), spec);
  }
  cases.push_back({"odd-width", {.count = 40, .width = 13, .sign_rows = 8}});
  return cases;
}

}  // namespace

Case make_ngram_case(Generator& generator, std::string_view op, const NgramSpec& spec) {
  Case made{{{"op", std::string(op)}}};
  made.tensors["tokens"] =
      generator.integers(spec.token_type, {spec.count}, 0, spec.vocabulary - 1);
  if (spec.sequences > 0) made.tensors["offsets"] = make_offsets(generator, spec);
  if (spec.history) add_history(generator, spec, made);
  if (op == "ngram_commit") {
    if (spec.sequences > 0) add_accepted(generator, spec, made);
  } else if (op.starts_with("bigram")) {
    made.attributes["modulus"] = concat(spec.modulus);
    if (op == "bigram_embed") add_table(generator, spec, spec.modulus + 1, made);
  } else {
    const int64_t rows = add_ngram_rule(generator, spec, made);
    if (op == "ngram_embed")
      made.tensors["table"] = generator.bytes(spec.table_type, {rows, spec.width});
  }
  if (spec.faulty) spoil(made);
  if (spec.misalign != 0) made.attributes["misalign"] = concat(spec.misalign);
  return made;
}

std::vector<Recipe> ngram_conformance_cases(std::string_view op) {
  std::vector<Recipe> cases;
  for (const Named& list : {batch_cases(), own_cases(op)}) {
    for (const auto& [name, spec] : list) cases.push_back(recipe(op, name, spec));
  }
  return cases;
}

std::vector<Workload> ngram_workloads(std::string_view op) {
  constexpr int kBoth = Workload::kBench | Workload::kTune;
  std::vector<Workload> workloads;
  const auto add = [&](const std::string& name, const NgramSpec& spec, int uses) {
    // A gather moves the rows that it selects, not its whole table.
    const int64_t ids = spec.count * (op == "ngram_embed" ? spec.columns : 1);
    const int64_t bytes = 2 * byte_count(spec.table_type, {ids, spec.width});
    workloads.push_back({recipe(op, name, spec), uses, op.ends_with("embed") ? bytes : 0});
  };
  NgramSpec nanogpt{.count = 32768, .vocabulary = 50257, .modulus = 377'279, .width = 192};
  NgramSpec engram{.count = 64,
                   .vocabulary = 129'280,
                   .sequences = 16,
                   .history = true,
                   .modulus = 50'000,
                   .order = 4,
                   .columns = 24,
                   .token_map = true,
                   .table_type = "U8",
                   .width = 256};
  if (op == "bigram_hash") {
    add("32768", nanogpt, kBoth | Workload::kQuickTable);
  } else if (op == "bigram_embed") {
    // Rotation counts whole tables. With a larger one, so few rows would be read that they would
    // all stay in the cache.
    nanogpt.modulus = 100'607;
    add("32768x192", nanogpt, kBoth);
    add("32768x768", {.count = 32768, .vocabulary = 50257, .modulus = 100'607, .width = 768},
        kBoth);
    nanogpt.sign_rows = 8192;
    add("32768x192-signs", nanogpt, kBoth);
    nanogpt.count = 64;
    add("64x192-signs", nanogpt, kBoth);
  } else {
    add("engram-64", engram, kBoth);
    engram.count = 16384;
    if (op != "ngram_commit") add("engram-16384", engram, kBoth);
  }
  return workloads;
}

}  // namespace isobit::tools
