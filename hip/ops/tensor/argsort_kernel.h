// A block holds the keys of a whole row, and each thread counts those that come before one column.
// That is more work than a sorting network's, but at a router's widths it has far fewer steps that
// wait for each other.
#pragma once

#include <cstdint>

#include "ops/tensor/elements.h"
#include "ops/tensor/operators.h"
#include "runtime/launch.h"

namespace isobit::tensor {
inline namespace ISOBIT_TARGET {

struct ArgsortKernel {
  static constexpr int kThreads = 128;
  static constexpr int kGroup = 16;
  using Params = isobit_argsort_args;

  struct alignas(16) Shared {
    int32_t keys[kMostSorted];
  };

  ISOBIT_DEVICE static void warm_up(const Params& /*args*/) { platform::let_next_kernel_warm_up(); }

  // The last group is filled with keys that come before none.
  ISOBIT_DEVICE static void stage_keys(const Params& args, int32_t width, Shared& shared) {
    const numerics::Rows x{const_cast<void*>(args.x), args.x_stride, args.x_dtype};
    const int32_t end = ceil_div(width, kGroup) * kGroup;
    for (auto column = static_cast<int32_t>(threadIdx.x); column < end; column += kThreads) {
      int32_t key = INT32_MAX;
      if (column < width) {
        const uint32_t bits = fetch_element(x, blockIdx.x * x.stride + column);
        key = sort_key(widen_element(bits, x.dtype), args.descending != 0);
      }
      shared.keys[column] = key;
    }
  }

  ISOBIT_DEVICE static int32_t place_of(int32_t column, int32_t width, const Shared& shared) {
    const int32_t key = shared.keys[column];
    const int32_t own_group = column / kGroup * kGroup;
    int32_t place = 0;
    for (int32_t group = 0; group < width; group += kGroup) {
      const int32_t bound = group < own_group ? key + 1 : key;
      ISOBIT_UNROLL
      for (int k = 0; k < kGroup; ++k) place += shared.keys[group + k] < bound ? 1 : 0;
    }
    ISOBIT_UNROLL
    for (int k = 0; k < kGroup; ++k) {
      place += shared.keys[own_group + k] == key && own_group + k < column ? 1 : 0;
    }
    return place;
  }

  ISOBIT_DEVICE static void run(const Params& args, Shared& shared) {
    const auto width = static_cast<int32_t>(args.width);
    stage_keys(args, width, shared);
    __syncthreads();
    const auto column = static_cast<int32_t>(blockIdx.y * kThreads + threadIdx.x);
    if (column >= width) return;
    args.ids[blockIdx.x * args.ids_stride + place_of(column, width, shared)] = column;
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::tensor
