// One head of one token in the registers of a group of lanes, and its way onto the grid.
#pragma once

#include <cstdint>

#include "device/lanes.h"
#include "device/runs.h"
#include "ops/attention/problems.h"

namespace isobit::attention {
inline namespace ISOBIT_TARGET {

// Lane i of kLanes has runs i, i + kLanes and so on, with zeros past the head's end.
template <int kLanes, int kCount>
struct HeadBits {
  device::RunBits runs[kCount];

  ISOBIT_DEVICE static int run_at(int i) { return i * kLanes + threadIdx.x % kLanes; }

  // With no runs, nothing is read.
  ISOBIT_DEVICE static HeadBits fetch(const Heads<const uint8_t>& from, int32_t token, int32_t head,
                                      int32_t runs) {
    const numerics::Rows row{const_cast<uint8_t*>(from.at(token, head)), 0, from.dtype};
    HeadBits bits;
    ISOBIT_UNROLL
    for (int i = 0; i < kCount; ++i) {
      bits.runs[i] = device::fetch_run<true>(row, kRun * run_at(i), runs - run_at(i));
    }
    return bits;
  }
};

template <int kLanes, int kCount>
struct HeadRuns {
  device::Run runs[kCount];

  ISOBIT_DEVICE HeadRuns(const HeadBits<kLanes, kCount>& bits, isobit_dtype dtype) {
    ISOBIT_UNROLL
    for (int i = 0; i < kCount; ++i) runs[i] = device::widen_run(bits.runs[i], dtype);
  }

  [[nodiscard]] ISOBIT_DEVICE Rounding by_peak() const { return Rounding::by_peak(peak()); }

  [[nodiscard]] ISOBIT_DEVICE Rounding by_length() const {
    const numerics::ChunkGauge gauge(peak());
    float squares = 0;
    ISOBIT_UNROLL
    for (int i = 0; i < kCount * kRun; ++i) squares = gauge.add_square(value(i), squares);
    return Rounding::by_length(gauge.step(device::sum_lanes<kLanes>(squares), kLengthSlack));
  }

  [[nodiscard]] ISOBIT_DEVICE device::Vector on_grid(int index, Rounding rounding) const {
    if (rounding.gain == 0) return {};
    device::Run run = runs[index];
    ISOBIT_UNROLL
    for (float& x : run.at) x = rounding.scaled(x);
    return device::pack<numerics::F16, device::Vector>(run);
  }

 private:
  [[nodiscard]] ISOBIT_DEVICE float value(int i) const { return runs[i / kRun].at[i % kRun]; }

  [[nodiscard]] ISOBIT_DEVICE uint32_t peak() const {
    uint32_t most = 0;
    ISOBIT_UNROLL
    for (int i = 0; i < kCount * kRun; ++i) {
      most = device::larger(most, numerics::magnitude_bits(value(i)));
    }
    return device::max_lanes<kLanes>(most);
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::attention
