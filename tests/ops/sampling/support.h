// What the sampling family's tests share.
#pragma once

#include <numeric>

#include "operators/sampling/adapters.h"
#include "support/backends.h"
#include "support/float_model.h"

namespace isobit::test {

using tools::Case;
using tools::LogitValues;
using tools::Tensor;
using tools::Tensors;

inline Case sampling_case(const tools::SamplingSpec& spec) {
  tools::Generator generator("sampling tests");
  return tools::make_sampling_case(generator, spec);
}

inline Tensors on_cpu(const Case& given) {
  static const Context cpu({.backend = ISOBIT_BACKEND_CPU});
  return tools::execute(cpu, given);
}

// `rows` draws from the same logits, with the seeds 0, 1, 2 and so on, all at position 0.
inline Case draws_from(const std::vector<float>& logits, int64_t rows,
                       const std::map<std::string, double>& options = {}) {
  std::vector<float> repeated;
  for (int64_t row = 0; row < rows; ++row) {
    repeated.insert(repeated.end(), logits.begin(), logits.end());
  }
  std::vector<int64_t> seeds(rows);
  std::iota(seeds.begin(), seeds.end(), 0);
  Case made{{{"op", "sample"}},
            {{"logits", Tensor::of("F32", {rows, std::ssize(logits)}, repeated)},
             {"seeds", Tensor::of("I64", {rows}, seeds)},
             {"positions", Tensor::make("I32", {rows})}}};
  for (const auto& [name, value] : options) {
    made.tensors[name] =
        name == "top_k" ? Tensor::of("I32", {rows}, std::vector(rows, static_cast<int>(value)))
                        : Tensor::of("F32", {rows}, std::vector(rows, static_cast<float>(value)));
  }
  return made;
}

}  // namespace isobit::test
