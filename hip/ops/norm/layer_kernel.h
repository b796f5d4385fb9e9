// layer_norm of many rows in one 16-bit type. Its three sums would take kernel.h longer than the
// memory does.
//
// A run of 32 lanes has 1024 neighbouring elements, and a row takes 2^shift such stretches. A lane
// has one run of each quarter. Sums keep the order of numerics/norm.h.
#pragma once

#include <cstdint>

#include "device/lanes.h"
#include "device/runs.h"
#include "device/trees.h"
#include "numerics/norm.h"
#include "ops/norm/operators.h"
#include "platform/occupancy.h"

namespace isobit::norm {
inline namespace ISOBIT_TARGET {

template <isobit_dtype kType>
struct LayerKernel {
  static constexpr int kStretches = 8;
  static constexpr int kThreads = 32 * kStretches;
  static constexpr int kMinBlocks = platform::kThreadsAt64Registers / kThreads;
  static constexpr int kQuarter = 32 * device::kRun;
  static constexpr int kStretch = 4 * kQuarter;

  struct Params {
    Norm work;
    int32_t shift;
  };
  struct Shared {
    float sums[3][kStretches];
  };

  ISOBIT_DEVICE static void run(const Params& params, Shared& shared) {
    const Norm& work = params.work;
    const int stretch = threadIdx.x / 32;
    const int32_t row = (blockIdx.x * kStretches + stretch) >> params.shift;
    const int32_t column =
        (stretch & ((1 << params.shift) - 1)) * kStretch + threadIdx.x % 32 * device::kRun;
    const Lane lane{row < work.rows ? work.width - column : 0};
    const RowStart start(work, row);
    const auto own = [&](const numerics::Rows& tensor) {
      return static_cast<uint16_t*>(tensor.start) + start.in(tensor) + column;
    };

    Runs x;
    lane.read(own(work.x), x);
    if (work.residual.is_present()) {
      Runs residual;
      lane.read(own(work.residual), residual);
      each([&](int k, int i) { x[k].at[i] += residual[k].at[i]; });
      lane.write(own(work.sum), x);
      ISOBIT_UNROLL
      for (device::Run& run : x) run = device::as_stored(run, kType);
    }

    float terms[4] = {};
    ISOBIT_UNROLL
    for (int pass = 0; pass < 2; ++pass) {
      each([&](int k, int i) { terms[k] = (i == 0 ? 0 : terms[k]) + x[k].at[i]; });
      const float mean =
          total(terms, params.shift, shared.sums[pass]) / static_cast<float>(work.width);
      each([&](int k, int i) { x[k].at[i] -= lane.has(k) ? mean : 0; });
    }
    ISOBIT_UNROLL
    for (int k = 0; k < 4; ++k) terms[k] = numerics::squares_of_run(x[k].at);
    const float scale =
        numerics::inverse_rms(total(terms, params.shift, shared.sums[2]), work.width, work.eps);

    ISOBIT_UNROLL
    for (int k = 0; k < 4; ++k) {
      const device::Run weight = lane.parameter(work.weight, column, k, 1);
      const device::Run bias = lane.parameter(work.bias, column, k, 0);
      ISOBIT_UNROLL
      for (int i = 0; i < device::kRun; ++i) {
        x[k].at[i] = __builtin_fmaf(x[k].at[i] * scale, weight.at[i], bias.at[i]);
      }
    }
    lane.write(own(work.y), x);
  }

 private:
  using Runs = device::Run[4];

  template <class Body>
  ISOBIT_DEVICE static void each(const Body& body) {
    ISOBIT_UNROLL
    for (int i = 0; i < 4 * device::kRun; ++i) body(i / device::kRun, i % device::kRun);
  }

  struct Lane {
    int32_t count;  // Of the elements from its first to the row's end.

    [[nodiscard]] ISOBIT_DEVICE bool has(int k) const { return k * kQuarter < count; }

    ISOBIT_DEVICE void read(const uint16_t* first, Runs& runs) const {
      device::RunBits bits[4] = {};
      ISOBIT_UNROLL
      for (int k = 0; k < 4; ++k) {
        if (has(k))
          bits[k].low = platform::load_aligned<device::Vector>(first + ptrdiff_t{kQuarter} * k);
      }
      ISOBIT_UNROLL
      for (int k = 0; k < 4; ++k) runs[k] = device::widen_run(bits[k], kType);
    }

    ISOBIT_DEVICE void write(uint16_t* first, const Runs& runs) const {
      ISOBIT_UNROLL
      for (int k = 0; k < 4; ++k) {
        const device::Vector bits = device::round_run(runs[k], kType).low;
        if (has(k)) platform::store_vector(first + ptrdiff_t{kQuarter} * k, bits);
      }
    }

    [[nodiscard]] ISOBIT_DEVICE device::Run parameter(const numerics::Rows& tensor, int32_t column,
                                                      int k, float if_absent) const {
      device::Run absent;
      ISOBIT_UNROLL
      for (float& value : absent.at) value = if_absent;
      device::RunBits bits = device::round_run(absent, kType);
      if (tensor.is_present() && has(k)) {
        bits.low = platform::load_aligned<device::Vector>(
            static_cast<const uint16_t*>(tensor.start) + column + ptrdiff_t{kQuarter} * k);
      }
      return device::widen_run(bits, kType);
    }
  };

  // One level of two trees at once: the lower lane of each pair keeps the first, the upper the
  // second.
  ISOBIT_DEVICE static float share_out(float first, float second, unsigned bit) {
    const bool is_upper = (threadIdx.x & bit) != 0;
    return (is_upper ? second : first) + platform::shuffle_xor<32>(is_upper ? first : second, bit);
  }

  ISOBIT_DEVICE static float total(const float (&terms)[4], int shift, float (&sums)[kStretches]) {
    float sum = share_out(share_out(terms[0], terms[1], 1), share_out(terms[2], terms[3], 1), 2);
    ISOBIT_UNROLL
    for (int distance = 4; distance < 32; distance *= 2) {
      sum += platform::shuffle_xor<32>(sum, distance);
    }
    sum = device::sum_lanes<4>(sum);
    if (shift == 0) return sum;
    const int stretch = threadIdx.x / 32;
    if (threadIdx.x % 32 == 0) sums[stretch] = sum;
    __syncthreads();
    const float* of_row = sums + (stretch >> shift << shift);
    return device::sum_tree(1 << shift, [&](int i) { return of_row[i]; });
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::norm
