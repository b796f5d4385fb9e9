// Makes the sampling family's cases. Conformance digests depend on every bit made here.
#include <algorithm>
#include <array>
#include <limits>

#include "base/error.h"
#include "numerics/formats.h"
#include "operators/sampling/adapters.h"

namespace isobit::tools {
namespace {

using Limits = std::numeric_limits<float>;

void make_special(Generator& generator, int64_t index, std::span<float> row) {
  const auto any = [&]() -> float& { return row[generator.between(0, std::ssize(row) - 1)]; };
  constexpr float kLargest = 0x1.fep127F;  // That bf16 holds.
  const int64_t kind = index % 8;
  if (kind == 1) any() = Limits::quiet_NaN();
  if (kind == 2) any() = Limits::infinity();
  if (kind == 3 || kind == 4) std::ranges::fill(row, -Limits::infinity());
  if (kind == 4) any() = -0.F;
  for (float& logit : row) {
    if (kind == 5) logit = logit > 0 ? kLargest : -kLargest;
    if (kind == 6) logit *= 0x1p-130F;
    if (kind == 7) logit = logit * 16 - 60000;
  }
}

void shape_row(Generator& generator, LogitValues values, int64_t index, std::span<float> row) {
  using enum LogitValues;
  if (values == kSpecial) make_special(generator, index, row);
  for (size_t i = 0; i < row.size(); ++i) {
    float& logit = row[i];
    if (values == kPeaked) logit *= 2;
    if (values == kTied)
      logit = static_cast<float>(static_cast<int>(logit)) * (logit > 0 ? 1.F : -1.F);
    if (values == kCrowded) logit = 1 + logit * 0x1p-21F;
    if (values == kMasked && (i / 700 % 2 == 0 || i % 3 == 1)) logit = -Limits::infinity();
  }
  for (int place = 0; place < 12 && values == kPeaked; ++place) {
    row[generator.between(0, std::ssize(row) - 1)] = 20 - 0.75F * static_cast<float>(place);
  }
}

// Drawing is slow, so a long batch repeats its first rows. The padding is NaNs.
Tensor make_logits(Generator& generator, const SamplingSpec& spec) {
  constexpr int64_t kMostDrawn = 61;
  const int64_t pitch = spec.vocabulary + spec.padding;
  Tensor logits = Tensor::make(spec.type, {spec.rows, pitch});
  numerics::with_float_format(dtype_of(spec.type), [&]<class Format>(Format) {
    auto* out = logits.as<typename Format::Bits>().data();
    for (int64_t index = 0; index < spec.rows; ++index, out += pitch) {
      if (index >= kMostDrawn) {
        std::copy_n(out - kMostDrawn * pitch, pitch, out);
        continue;
      }
      Tensor row = generator.normal("F32", {spec.vocabulary});
      shape_row(generator, spec.values, index, row.as<float>());
      std::fill(std::ranges::transform(row.as<float>(), out, Format::round).out, out + pitch,
                Format::kNaN);
    }
  });
  return logits;
}

// Each row gets one of the values.
template <class T>
Tensor pick(Generator& generator, int64_t rows, const std::vector<T>& values) {
  std::vector<T> picked(rows);
  for (T& value : picked) value = values[generator.between(0, std::ssize(values) - 1)];
  return Tensor::of(std::is_same_v<T, float> ? "F32" : "I32", {rows}, picked);
}

void add_options(Generator& generator, const SamplingSpec& spec, Tensors& made) {
  const auto floats = [&](const char* name, const std::vector<float>& values) {
    made[name] = pick(generator, spec.rows, values);
  };
  const auto top_k = [&](const std::vector<int32_t>& values) {
    made["top_k"] = pick(generator, spec.rows, values);
  };
  const auto all = static_cast<int32_t>(spec.vocabulary);
  constexpr float kNaN = Limits::quiet_NaN();
  constexpr float kInfinity = Limits::infinity();
  if (spec.options == "mixed") {
    floats("temperature", {0.3F, 0.8F, 1, 2.5F});
    top_k({0, 0, 2, 50, all / 3, all - 1});
    floats("top_p", {1, 0.95F, 0.5F});
    floats("min_p", {0, 0, 0.05F});
  } else if (spec.options == "extreme") {
    floats("temperature", {1, 1, 1, 1, 0, -0.F, 1e-40F, 1e-37F, 1e30F, kInfinity, -1, kNaN});
    top_k({0, -1, 1, 3, all, INT32_MAX, INT32_MIN});
    floats("top_p", {1, 1, 1, 0.9F, 0.9F, 0, -1, 1e-30F, 0x1.fffffep-1F, 2, kInfinity, kNaN});
    floats("min_p", {0, 0, 0, 0, 0.5F, 0.5F, 1, 2, -1, 1e-40F, -kInfinity, kNaN});
  } else if (spec.options != "plain") {
    floats("temperature", {spec.options == "greedy" ? 0 : 0.8F});
    if (spec.options.starts_with("top-k")) top_k({50});
    if (spec.options.ends_with("top-p")) floats("top_p", {0.95F});
    if (spec.options == "min-p") floats("min_p", {0.05F});
  }
}

}  // namespace

Case make_sampling_case(Generator& generator, const SamplingSpec& spec) {
  Case made{{{"op", spec.op}}};
  made.tensors["logits"] = make_logits(generator, spec);
  if (spec.op == "token_logprobs") {
    // A long list for short rows, with tokens that are out of range.
    const int64_t chosen = spec.vocabulary < 100 ? 130 : 1;
    made.tensors["tokens"] = generator.integers(spec.type == "F32" ? "I64" : "I32",
                                                {spec.rows, chosen}, -1, spec.vocabulary);
  }
  if (spec.op == "sample") {
    made.tensors["seeds"] = generator.bytes("I64", {spec.rows});
    made.tensors["positions"] = generator.bytes("I32", {spec.rows});
    add_options(generator, spec, made.tensors);
  }
  if (spec.padding != 0) made.attributes["vocabulary"] = concat(spec.vocabulary);
  if (spec.misalign != 0) made.attributes["misalign"] = concat(spec.misalign);
  return made;
}

}  // namespace isobit::tools
