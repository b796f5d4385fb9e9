// Seeded inputs for the attention family.
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "numerics/formats.h"
#include "operators/attention/adapters.h"

namespace isobit::tools {
namespace {

// Calls change(head) with a tensor of each head's values in turn, and keeps what it makes of them.
template <class Change>
void change_heads(Tensor& tensor, const Change& change) {
  const int64_t bytes = byte_count(tensor.type, {tensor.shape.back()});
  for (auto at = tensor.bytes.begin(); at != tensor.bytes.end(); at += bytes) {
    Tensor head{tensor.type, {tensor.shape.back()}, {at, at + bytes}};
    change(head);
    std::ranges::copy(head.bytes, at);
  }
}

void add_special_heads(Generator& generator, Tensor& tensor, int64_t period) {
  change_heads(tensor, [&](Tensor& head) {
    const int64_t draw = generator.between(0, period);
    if (draw == 0) generator.add_special_values(head, head.count());
    if (draw == 1) head = Tensor::make(head.type, head.shape);
  });
}

Tensor heads_of(Generator& generator, const AttentionSpec& spec, const Shape& shape, char role) {
  Tensor made = generator.normal(spec.type, shape);
  if (spec.values == AttentionValues::kSpecial) add_special_heads(generator, made, 24);
  if (spec.values == AttentionValues::kSpread) {
    const int reach = role == 'v' ? 10 : 3;
    change_heads(made, [&](Tensor& head) {
      head = generator.normal(head.type, head.shape,
                              static_cast<int>(generator.between(-reach, reach)));
    });
  }
  if (spec.values == AttentionValues::kFlat) {
    // 3c3c is a small positive number in every type.
    std::ranges::fill(made.bytes, 0x3c);
  }
  return made;
}

}  // namespace

Case make_attention_case(Generator& generator, const AttentionSpec& spec) {
  Case made{spec.attributes};
  made.attributes.insert({{"op", "attention"},
                          {"causal", "1"},
                          {"scale", exact_text(1 / std::sqrt(static_cast<float>(spec.width)))}});
  std::vector<int32_t> q_offsets{0};
  std::vector<int32_t> kv_offsets{0};
  for (const SequenceSpec& sequence : spec.sequences) {
    q_offsets.push_back(q_offsets.back() + sequence.queries);
    kv_offsets.push_back(kv_offsets.back() + sequence.keys);
  }
  const int64_t value_width = spec.value_width == 0 ? spec.width : spec.value_width;
  made.tensors["q"] = heads_of(generator, spec, {q_offsets.back(), spec.heads, spec.width}, 'q');
  made.tensors["k"] =
      heads_of(generator, spec, {kv_offsets.back(), spec.kv_heads, spec.width}, 'k');
  made.tensors["v"] =
      heads_of(generator, spec, {kv_offsets.back(), spec.kv_heads, value_width}, 'v');
  made.tensors["q_offsets"] = Tensor::of("I32", {std::ssize(q_offsets)}, q_offsets);
  made.tensors["kv_offsets"] = Tensor::of("I32", {std::ssize(kv_offsets)}, kv_offsets);
  if (spec.sinks) made.tensors["sinks"] = generator.normal("F32", {spec.heads}, 2);
  return made;
}

Case make_append_case(Generator& generator, const AppendSpec& spec) {
  Case made{{{"op", "attention_append"}}};
  const auto add = [&](const char* name, int64_t heads, int64_t width) {
    made.tensors[name] = generator.normal(spec.type, {spec.tokens, heads, width});
    if (spec.special) add_special_heads(generator, made.tensors[name], 3);
  };
  const int64_t value_width = spec.value_width == 0 ? spec.width : spec.value_width;
  add("k", spec.kv_heads, spec.width);
  add("v", spec.kv_heads, value_width);
  if (spec.heads > 0) add("q", spec.heads, spec.width);

  const int64_t pages = spec.tokens / spec.page_size + 2;
  const int64_t page_step = 7919;  // A prime above any count of pages here.
  std::vector<int64_t> slots(spec.tokens);
  for (int64_t token = 0; token < spec.tokens; ++token) {
    const int64_t page = (token / spec.page_size + 1) * page_step % pages;
    slots[token] = page * spec.page_size + token % spec.page_size;
    if (spec.special && token % 4 == 3) slots[token] = token % 8 == 3 ? -1 : pages * spec.page_size;
  }
  made.tensors["slots"] = Tensor::of("I64", {spec.tokens}, slots);
  made.tensors["cache"] =
      generator.bytes("F16", {pages, spec.kv_heads, spec.page_size * (spec.width + value_width)});
  made.tensors["cache_steps"] = generator.bytes("F32", {pages, spec.kv_heads, 2 * spec.page_size});

  if (!spec.norm_type.empty()) {
    made.tensors["k_norm"] = generator.normal(spec.norm_type, {spec.width});
    if (spec.heads > 0) made.tensors["q_norm"] = generator.normal(spec.norm_type, {spec.width});
    made.attributes.insert({{"eps", "1e-6"}, {"weight_offset", spec.special ? "0" : "1"}});
  }
  if (spec.pairs > 0) {
    made.tensors["inv_freq"] = generator.normal("F32", {spec.pairs}, -2);
    made.tensors["positions"] = generator.integers("I32", {spec.tokens}, 0, 200000);
    made.attributes.insert({{"layout", spec.layout}, {"gain", "1.25"}});
  }
  return made;
}

}  // namespace isobit::tools
