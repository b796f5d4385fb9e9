// What the mHC tests share.
#pragma once

#include <array>
#include <cmath>

#include "base/error.h"
#include "operators/mhc/adapters.h"
#include "ops/mhc/model.h"
#include "support/backends.h"
#include "support/float_model.h"

namespace isobit::test {

using tools::Case;
using tools::Generator;
using tools::MhcSpec;
using tools::MhcValues;
using tools::Tensor;
using tools::Tensors;

inline constexpr std::array kMhcOperators{"mhc_pre", "mhc_post", "mhc_post_pre", "mhc_head"};

inline Case mhc_case(const MhcSpec& spec) {
  Generator generator("mhc");
  return tools::make_mhc_case(generator, spec);
}

// The rows of a tensor whose first extent is the batch, in the given order.
inline Tensor select_tokens(const Tensor& tensor, const std::vector<int64_t>& tokens) {
  const int64_t bytes = std::ssize(tensor.bytes) / tensor.shape[0];
  Tensor selected{tensor.type, tensor.shape, {}};
  selected.shape[0] = std::ssize(tokens);
  for (const int64_t token : tokens) {
    const auto first = tensor.bytes.begin() + token * bytes;
    selected.bytes.insert(selected.bytes.end(), first, first + bytes);
  }
  return selected;
}

// Of a case's inputs or outputs. The weights stay whole.
inline Tensors select_tokens(Tensors tensors, const std::vector<int64_t>& tokens) {
  for (auto& [name, tensor] : tensors) {
    if (tensor.shape.size() > 1 && name != "fn") tensor = select_tokens(tensor, tokens);
  }
  return tensors;
}

// The largest ‖got − expected‖ / ‖expected‖ over the tokens. A NaN gives infinity.
inline double worst_error(const Tensor& got, const std::vector<double>& expected) {
  const std::vector<double> values = values_of(got);
  const size_t width = values.size() / got.shape[0];
  double worst = 0;
  for (size_t first = 0; first < values.size(); first += width) {
    double error = 0;
    double size = 0;
    for (size_t k = first; k < first + width; ++k) {
      error += (values[k] - expected[k]) * (values[k] - expected[k]);
      size += expected[k] * expected[k];
    }
    worst = std::isnan(error / size) ? INFINITY : std::max(worst, std::sqrt(error / size));
  }
  return worst;
}

// 0, 1, ..., period - 1, 0, 1, ...
inline std::vector<int64_t> cycle(int64_t count, int64_t period) {
  std::vector<int64_t> tokens(count);
  for (int64_t t = 0; t < count; ++t) tokens[t] = t % period;
  return tokens;
}

}  // namespace isobit::test
