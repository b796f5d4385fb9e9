// A lane's quarter of a chunk of floats, on its way to the grid. Four neighbouring lanes hold a
// chunk, and every lane of a run of 32 must ask for its step together.
#pragma once

#include <cstdint>

#include "device/convert.h"
#include "device/vectors.h"
#include "ops/linear/problems.h"
#include "platform/lanes.h"
#include "platform/memory.h"

namespace isobit::linear {
inline namespace ISOBIT_TARGET {

// The step of the values that four lanes hold.
template <int kCount>
ISOBIT_DEVICE float step_of_four(const float (&values)[kCount]) {
  const auto larger = [](uint32_t a, uint32_t b) { return a > b ? a : b; };
  uint32_t peak = 0;
  ISOBIT_UNROLL
  for (const float x : values) peak = larger(peak, numerics::magnitude_bits(x));
  peak = larger(peak, platform::shuffle_xor<kQuarters>(peak, 1));
  const numerics::ChunkGauge gauge(larger(peak, platform::shuffle_xor<kQuarters>(peak, 2)));
  float squares[4] = {};
  ISOBIT_UNROLL
  for (int k = 0; k < kCount; ++k) squares[k % 4] = gauge.add_square(values[k], squares[k % 4]);
  float sum = squares[0] + squares[1] + (squares[2] + squares[3]);
  sum += platform::shuffle_xor<kQuarters>(sum, 1);
  return gauge.step(sum + platform::shuffle_xor<kQuarters>(sum, 2));
}

class Quarter {
 public:
  // A negative row holds zeros.
  ISOBIT_DEVICE Quarter(const FloatRows& rows, int64_t row, int32_t first) {
    if (row < 0 || first >= rows.inputs) return;
    if (!rows.aligned || rows.order != nullptr || first + kQuarterInputs > rows.inputs) {
      gather(rows, row, first);
    } else if (rows.dtype == ISOBIT_BF16) {
      load<numerics::BF16>(rows, row, first);
    } else if (rows.dtype == ISOBIT_F16) {
      load<numerics::F16>(rows, row, first);
    } else {
      load<numerics::F32>(rows, row, first);
    }
  }

  // From value_at(k), which is too long to unroll. Registers cannot be indexed, so they move down.
  template <class ValueAt>
  ISOBIT_DEVICE explicit Quarter(const ValueAt& value_at) {
    ISOBIT_NO_UNROLL
    for (int k = 0; k < kQuarterInputs; ++k) {
      ISOBIT_UNROLL
      for (int i = 1; i < kQuarterInputs; ++i) values_[i - 1] = values_[i];
      values_[kQuarterInputs - 1] = value_at(k);
    }
  }

  [[nodiscard]] ISOBIT_DEVICE float step() const { return step_of_four(values_); }

  // Writes the first term, and the second unless its slab is null.
  ISOBIT_DEVICE void write(float step, int row, int quarter, Slab& first, Slab* second) const {
    using numerics::F16;
    const uint32_t kept = numerics::is_usable(step) ? ~0U : 0;
    const float gain = 1 / step;
    const auto scaled = [&](int k) { return values_[k] * gain * numerics::kGridOne; };
    const auto pair = [&](int p) {
      return device::round_pair_to<F16>(scaled(2 * p), scaled(2 * p + 1));
    };
    ISOBIT_UNROLL
    for (int p = 0; p < kPairs; ++p) first.word[p][row][quarter] = pair(p) & kept;
    if (second == nullptr) return;
    const auto rest = [&](int k) {
      const float rounded = device::widen<F16>(pair(k / 2) >> (k % 2 * 16));
      return (scaled(k) - rounded) * numerics::kSecondTermGain;
    };
    ISOBIT_UNROLL
    for (int p = 0; p < kPairs; ++p) {
      second->word[p][row][quarter] =
          device::round_pair_to<F16>(rest(2 * p), rest(2 * p + 1)) & kept;
    }
  }

 private:
  // A part has no branch, so that its loads are on their way together. All at once would spill.
  ISOBIT_DEVICE void gather(const FloatRows& rows, int64_t row, int32_t first) {
    constexpr int kPart = 8;
    const int shift = rows.dtype == ISOBIT_F32 ? 1 : 0;
    const auto* halves = static_cast<const uint16_t*>(rows.start) + (row * rows.stride << shift);
    ISOBIT_NO_UNROLL
    for (int32_t column = first; column < first + kQuarterInputs; column += kPart) {
      ISOBIT_UNROLL
      for (int k = kPart; k < kQuarterInputs; ++k) values_[k - kPart] = values_[k];
      ISOBIT_UNROLL
      for (int k = 0; k < kPart; ++k) {
        const int32_t input = rows.input_of(column + k);
        const uint16_t* at = halves + ((input < 0 ? 0 : input) << shift);
        const uint32_t low = at[0];
        const uint32_t bits = uint32_t{at[shift]} << 16 | (shift == 0 ? 0 : low);
        values_[kQuarterInputs - kPart + k] = numerics::float_of(input < 0 ? 0 : bits);
      }
    }
    if (rows.dtype != ISOBIT_F16) return;
    ISOBIT_UNROLL
    for (float& value : values_)
      value = device::widen<numerics::F16>(numerics::bits_of(value) >> 16);
  }

  template <class Format>
  ISOBIT_DEVICE void load(const FloatRows& rows, int64_t row, int32_t first) {
    const auto* start = static_cast<const typename Format::Bits*>(rows.start) + row * rows.stride;
    constexpr int kEach = device::kPerVector<Format>;
    ISOBIT_UNROLL
    for (int v = 0; v < kQuarterInputs; v += kEach) {
      const auto vector = platform::load_aligned<platform::Vector>(start + first + v);
      ISOBIT_UNROLL
      for (int k = 0; k < kEach; ++k) {
        const uint32_t word = vector.word[k * 4 / kEach];
        values_[v + k] = device::widen<Format>(kEach == 4 ? word : word >> (k % 2 * 16));
      }
    }
  }

  float values_[kQuarterInputs] = {};
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::linear
