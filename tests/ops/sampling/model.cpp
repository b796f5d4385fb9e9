#include "ops/sampling/model.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "support/float_model.h"

namespace isobit::test {
namespace {

using tools::Case;
using Wide = unsigned __int128;

// For a positive, finite x.
float log_model(float x) {
  int k = 0;
  float m = std::frexp(x, &k);
  if (m < 0x1.6a09e6p-1F) m *= 2, --k;
  const float f = m - 1;
  const float s = f / (2 + f);
  const float z = s * s;
  const float h = 0.5F * f * f;
  const float series = std::fma(std::fma(std::fma(z, 2.F / 9, 2.F / 7), z, 2.F / 5), z, 2.F / 3);
  const auto power = static_cast<float>(k);
  const float small = std::fma(s, std::fma(series, z, h), power * -0x1.05c61p-29F);
  return std::fma(power, 0x1.62e43p-1F, f - (h - small));
}

uint64_t mass_model(float gap) {
  if (std::isnan(gap) || gap >= 30) return 0;
  const double exponent = -0x1.715476p0 * gap;  // Exact.
  const double k = std::nearbyint(exponent);
  const auto r = static_cast<float>(exponent - k);
  float power = 0x1.5bb9e6p-10F;
  for (const float c : {0x1.3ceab6p-7F, 0x1.c6b754p-5F, 0x1.ebf9bcp-3F, 0x1.62e42ap-1F, 1.F}) {
    power = std::fma(power, r, c);
  }
  return std::llrint(std::ldexp(double{power}, static_cast<int>(k) + 42));
}

class RowModel {
 public:
  explicit RowModel(std::span<const double> logits) : logits_(logits.begin(), logits.end()) {
    top_ = std::ranges::max(logits_);
    is_valid_ =
        std::isfinite(top_) && std::ranges::none_of(logits_, [](float x) { return std::isnan(x); });
    if (!is_valid_) return;
    uint64_t total = 0;
    for (size_t first = 0; first < logits_.size(); first += 512) {
      const auto slice =
          std::span(logits_).subspan(first, std::min<size_t>(512, logits_.size() - first));
      const float own_top = std::ranges::max(slice);
      Wide sum = 0;
      for (const float logit : slice) sum += mass_model(own_top - logit);
      total += static_cast<uint64_t>(sum * mass_model(top_ - own_top) >> 42);
    }
    const auto rounded = static_cast<float>(total);
    const auto rest = static_cast<float>(static_cast<int64_t>(total) - std::llrint(rounded));
    log_total_ = log_model(std::ldexp(rounded, -42)) + rest / rounded;
  }

  [[nodiscard]] double logprob(int64_t token) const {
    if (!is_valid_ || token < 0 || token >= std::ssize(logits_)) return NAN;
    return 0 - (log_total_ + std::abs(top_ - logits_[token]));
  }

  [[nodiscard]] int32_t sample(uint64_t random, float temperature, int32_t top_k, float top_p,
                               float min_p) const {
    if (!is_valid_ || std::isnan(temperature) || temperature < 0) return -1;
    if (std::isnan(top_p) || std::isnan(min_p)) return -1;
    std::vector<int32_t> queue(logits_.size());
    std::iota(queue.begin(), queue.end(), 0);
    std::ranges::sort(queue, {}, [&](int32_t token) { return std::pair(-logits_[token], token); });
    if (temperature < 0x1p-126F) return queue[0];
    if (top_k > 0 && top_k < std::ssize(queue)) queue.resize(top_k);

    const float rate = 1 / std::min(temperature, 0x1p126F);
    const auto gap = [&](size_t place) { return (top_ - logits_[queue[place]]) * rate; };
    std::vector<uint64_t> sums;
    sums.reserve(queue.size());
    for (size_t place = 0; place < queue.size(); ++place) {
      sums.push_back((place == 0 ? 0 : sums.back()) + mass_model(gap(place)));
    }
    const auto p = static_cast<Wide>(std::ldexp(std::clamp(top_p, 0.F, 1.F), 64));
    size_t kept = 1;
    while (Wide{sums[kept - 1]} << 64 < p * sums.back()) ++kept;
    while (min_p > 0 && gap(kept - 1) > -log_model(std::min(min_p, 1.F))) --kept;
    const auto drawn = static_cast<uint64_t>(Wide{sums[kept - 1]} * random >> 64);
    return queue[std::ranges::upper_bound(sums, drawn) - sums.begin()];
  }

 private:
  std::vector<float> logits_;
  float top_;
  bool is_valid_;
  float log_total_ = 0;
};

int32_t sample_row(const Case& given, int64_t row, const RowModel& model) {
  const auto option = [&]<class T>(const char* name, T otherwise) {
    return given.has_tensor(name) ? given.tensor(name).as<T>()[row] : otherwise;
  };
  const auto seed = given.tensor("seeds").as<uint32_t>().subspan(2 * row);
  const auto words = philox_model({option("positions", 0U), 0, 0, 0}, {seed[0], seed[1]});
  return model.sample(uint64_t{words[1]} << 32 | words[0], option("temperature", 1.F),
                      option("top_k", 0), option("top_p", 1.F), option("min_p", 0.F));
}

}  // namespace

std::array<uint32_t, 4> philox_model(std::array<uint32_t, 4> counter, std::array<uint32_t, 2> key) {
  const auto upper = [](uint64_t a, uint64_t b) { return static_cast<uint32_t>(a * b >> 32); };
  for (uint32_t round = 0; round < 10; ++round) {
    const auto [a, b, c, d] = counter;
    counter = {upper(c, 0xcd9e8d57) ^ b ^ (key[0] + round * 0x9e3779b9), c * 0xcd9e8d57,
               upper(a, 0xd2511f53) ^ d ^ (key[1] + round * 0xbb67ae85), a * 0xd2511f53};
  }
  return counter;
}

tools::Tensors sampling_model(const Case& given) {
  const std::string& op = given.text("op");
  const std::vector<double> logits = values_of(given.tensor("logits"));
  const int64_t rows = given.tensor("logits").shape[0];
  const int64_t pitch = given.tensor("logits").shape[1];
  const int64_t vocabulary = given.integer("vocabulary", pitch);
  const int64_t each = op == "token_logprobs" ? given.tensor("tokens").shape[1] : vocabulary;
  const auto chosen = [&](int64_t at) -> int64_t {
    const tools::Tensor& tokens = given.tensor("tokens");
    return tokens.type == "I32" ? tokens.as<int32_t>()[at] : tokens.as<int64_t>()[at];
  };
  std::vector<double> logprobs;
  std::vector<int32_t> drawn;
  for (int64_t row = 0; row < rows; ++row) {
    const RowModel model({logits.data() + row * pitch, static_cast<size_t>(vocabulary)});
    if (op == "sample") {
      logprobs.push_back(model.logprob(drawn.emplace_back(sample_row(given, row, model))));
      continue;
    }
    for (int64_t i = 0; i < each; ++i) {
      logprobs.push_back(model.logprob(op == "log_softmax" ? i : chosen(row * each + i)));
    }
  }
  if (op != "sample") return {{"logprobs", tensor_of("F32", {rows, each}, logprobs)}};
  return {{"tokens", tools::Tensor::of("I32", {rows}, drawn)},
          {"logprob", tensor_of("F32", {rows}, logprobs)}};
}

}  // namespace isobit::test
