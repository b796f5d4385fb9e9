// `rope`. docs/operators/rope.md gives its sequence of operations.
#pragma once

#include "numerics/rotation.h"
#include "numerics/rows.h"
#include "ops/rope/variants.h"
#include "runtime/operator.h"

namespace isobit {

namespace rotary {

// Its rows are tokens.
struct Heads : numerics::Rows {
  int64_t head_stride;

  [[nodiscard]] ISOBIT_HOST_DEVICE int64_t start_of(int32_t token, int32_t head) const {
    return token * stride + head * head_stride;
  }
};

struct Turning {
  Heads x;
  Heads y;
  const void* positions;
  const float* inv_freq;
  isobit_dtype positions_dtype;
  int32_t tokens;
  int32_t heads;
  int32_t width;
  int32_t pairs;
  float gain;
  bool interleaved;

  [[nodiscard]] ISOBIT_HOST_DEVICE numerics::SinCos rotation(int32_t token, int32_t pair) const {
    const int64_t position = numerics::read_index(positions, positions_dtype, token);
    const auto narrow = static_cast<int32_t>(position);
    return numerics::rotation_of(
        narrow, inv_freq[pair],
        narrow == position ? gain : numerics::float_of(numerics::F32::kNaN));
  }
  // The elements of a head that are copied.
  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t copied() const {
    return y.start == x.start ? 0 : width - 2 * pairs;
  }
};

}  // namespace rotary

namespace op {

struct rope : Operator<rotary::Turning> {
  static constexpr std::string_view kName = "rope";
  static constexpr int kRevision = 1;
  static constexpr auto kVariants = rotary::kVariants;

  static void run_on_cpu(ThreadPool& threads, const Problem& problem);
  static void run_on_gpu(const Call& call, const Problem& problem);
};

}  // namespace op
}  // namespace isobit
