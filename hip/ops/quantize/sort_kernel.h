// Turns a caller's table into a search tree, once for each call. There is one thread block, and a
// thread owns one entry.
#pragma once

#include "numerics/midpoint.h"
#include "ops/quantize/workspace.h"
#include "platform/target.h"

namespace isobit::quantize {
inline namespace ISOBIT_TARGET {

struct SortKernel {
  static constexpr int kThreads = kMostEntries;
  static constexpr bool kWritesWeights = true;

  struct Params {
    const float* table;
    SearchTree* tree;
    int entries;
  };

  struct alignas(16) Shared {
    float given[kMostEntries];
    float ascending[kMostEntries];
  };

  // An entry that is not finite goes last, where no value reaches it.
  ISOBIT_DEVICE static float usable(float entry) {
    return __builtin_fabsf(entry) <= 0x1.fffffep127F ? entry : numerics::float_of(0x7f800000);
  }

  // Equal entries take neighbouring leaves, and all answer with the lowest of their codes.
  ISOBIT_DEVICE static void place(const Params& params, int code, Shared& shared) {
    const float entry = shared.given[code];
    int leaf = 0;
    int lowest = code;
    for (int group = params.entries - 16; group >= 0; group -= 16) {
      ISOBIT_UNROLL
      for (int k = 15; k >= 0; --k) {
        const float other = shared.given[group + k];
        leaf += (group + k < code ? other <= entry : other < entry) ? 1 : 0;
        lowest = other == entry ? group + k : lowest;
      }
    }
    shared.ascending[leaf] = entry;
    params.tree->codes[leaf] = lowest;
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& shared) {
    const int k = static_cast<int>(threadIdx.x);
    if (k < params.entries) shared.given[k] = usable(load_unaligned<float>(params.table, k));
    __syncthreads();
    if (k < params.entries) place(params, k, shared);
    __syncthreads();
    if (k == 0) {
      params.tree->bounds[0] = 0;  // No node, but searches copy it.
    } else if (k < params.entries) {
      // Adding zero turns -0 into +0.
      params.tree->bounds[node_before_leaf(k, params.entries)] =
          numerics::midpoint_rounded_down(shared.ascending[k - 1], shared.ascending[k]) + 0.F;
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::quantize
