// Where a row's sums go: to the output, or unchanged to a record.
#pragma once

#include <cstdint>

#include "device/runs.h"
#include "ops/attention/problems.h"
#include "platform/staging.h"

namespace isobit::attention {
inline namespace ISOBIT_TARGET {

struct Destination {
  void* row;
  isobit_dtype dtype;
  Ending ending;

  // pair_at(i) gives two neighbouring columns, a run after the pair before. `first` is even.
  template <int kPairs, class PairAt>
  ISOBIT_DEVICE void write(int first, int end, const PairAt& pair_at) const {
    using namespace numerics;
    const auto write_as = [&](const auto& round) {
      store<kPairs>(first, end, [&](int i) {
        const device::Floats<2> sums = pair_at(i);
        return round(ending.output(sums.at[0]), ending.output(sums.at[1]));
      });
    };
    if (dtype == ISOBIT_F32) {
      write_as([](float a, float b) { return Pair{{F32::round(a), F32::round(b)}}; });
    } else if (dtype == ISOBIT_F16) {
      write_as([](float a, float b) { return device::round_pair_to<F16>(a, b); });
    } else {
      write_as([](float a, float b) { return device::round_pair_to<BF16>(a, b); });
    }
  }

  // For four neighbouring lanes, which have the pairs of each run in order. All must call it.
  // Whole runs reach memory several times sooner than pairs do.
  template <int kPairs, class PairAt>
  ISOBIT_DEVICE void write_together(int first, int end, const PairAt& pair_at) const {
    const int lane = threadIdx.x % 4;
    if (dtype == ISOBIT_F32) return write<kPairs>(first, end, pair_at);
    ISOBIT_UNROLL
    for (int four = 0; four < kPairs; four += 4) {
      device::Run run;
      ISOBIT_UNROLL
      for (int k = 0; k < kRun; ++k) run.at[k] = ending.output(pair_at(four + k / 2).at[k % 2]);
      const device::Vector bits = transposed(device::round_run(run, dtype).low);
      const int column = first - 2 * lane + kRun * (four + lane);
      if (column < end) platform::store_vector(static_cast<uint16_t*>(row) + column, bits);
    }
  }

  // As `write` for a record, in less code.
  template <int kPairs, class PairAt>
  ISOBIT_DEVICE void keep(int first, int end, const PairAt& pair_at) const {
    store<kPairs>(first, end, [&](int i) {
      return Pair{{numerics::bits_of(pair_at(i).at[0]), numerics::bits_of(pair_at(i).at[1])}};
    });
  }

  ISOBIT_DEVICE void write_pair(int first, int end, float low, float high) const {
    write<1>(first, end, [&](int /*i*/) { return device::Floats<2>{{low, high}}; });
  }

 private:
  using Pair = platform::HalfVector;

  // Word k of lane i becomes word i of lane k.
  ISOBIT_DEVICE static device::Vector transposed(device::Vector words) {
    ISOBIT_UNROLL
    for (int bit = 1; bit < 4; bit *= 2) {
      const bool is_upper = (threadIdx.x & bit) != 0;
      ISOBIT_UNROLL
      for (int k = 0; k < 4; ++k) {
        if ((k & bit) != 0) continue;
        uint32_t& lower = words.word[k];
        uint32_t& upper = words.word[k | bit];
        const uint32_t other = platform::shuffle_xor<4>(is_upper ? lower : upper, bit);
        lower = is_upper ? other : lower;
        upper = is_upper ? upper : other;
      }
    }
    return words;
  }

  template <int kPairs, class BitsAt>
  ISOBIT_DEVICE void store(int first, int end, const BitsAt& bits_at) const {
    auto* pairs = static_cast<decltype(bits_at(0))*>(row) + first / 2;
    ISOBIT_UNROLL
    for (int i = 0; i < kPairs; ++i) {
      platform::store_if(kRun * i < end - first, pairs + ptrdiff_t{kRun / 2} * i, bits_at(i));
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::attention
