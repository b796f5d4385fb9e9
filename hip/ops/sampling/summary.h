// A row's top logit and mass, in two steps. SliceKernel sums up each slice, and then any block that
// needs the row's figures joins the slices for itself. All sums are of integers, in any order.
#pragma once

#include "device/lanes.h"
#include "numerics/order.h"
#include "ops/sampling/operators.h"
#include "ops/sampling/rows.h"
#include "ops/sampling/workspace.h"
#include "platform/counters.h"
#include "platform/lane_integers.h"
#include "runtime/launch.h"

namespace isobit::sampling {
inline namespace ISOBIT_TARGET {

struct SliceKernel {
  static constexpr int kThreads = 128;
  using Users = SharedBy<Use<op::log_softmax, kGenericAlone>,
                         Use<op::token_logprobs, kGenericAlone>, Use<op::sample, kGenericAlone>>;
  using Shared = platform::NoShared;
  struct Params {
    Rows rows;
    Histogram* histograms;  // To be cleared, or null.
  };

  ISOBIT_DEVICE static void clear(Histogram& histogram) {
    auto* vectors = reinterpret_cast<platform::Vector*>(&histogram);
    for (unsigned i = blockIdx.x * kThreads + threadIdx.x;
         i < sizeof(Histogram) / sizeof(platform::Vector); i += gridDim.x * kThreads) {
      vectors[i] = {};
    }
  }

  ISOBIT_DEVICE static float top_of(const Share& share) {
    float top = -kInfinity;
    bool has_nan = false;
    ISOBIT_UNROLL
    for (const float logit : share.logits) {
      top = __builtin_fmaxf(top, logit);
      has_nan |= !(logit <= kInfinity);
    }
    return numerics::float_of_key(
        platform::largest_of_lanes<kLanes>(numerics::order_key(has_nan ? kInfinity : top)));
  }

  ISOBIT_DEVICE static uint64_t mass_of(const Share& share, float top) {
    SplitMass sum{};
    ISOBIT_UNROLL
    for (const float logit : share.logits) {
      const SplitMass mass = mass_at(top - logit);
      sum = {sum.high + mass.high, sum.low + mass.low};
    }
    const auto total = [](int32_t own) {
      return static_cast<int32_t>(platform::sum_of_lanes<kLanes>(own));
    };
    sum.high = total(sum.high);
    sum.low = total(sum.low);
    return sum.whole();
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& /*shared*/) {
    if (params.histograms != nullptr) clear(params.histograms[blockIdx.y]);
    const Row row = params.rows.own();
    for_own_slices<kThreads>(row, [&](int slice) {
      const Share share = row.load(slice);
      const float top = top_of(share);
      const uint64_t mass = mass_of(share, top);
      if (lane() == 0) row.slices[slice] = {mass, top};
    });
  }
};

// A sum in shared memory, where only 32-bit additions are single instructions on every GPU.
struct SharedMass {
  uint32_t low;
  uint32_t high;

  // Gives what is left for add_high.
  ISOBIT_DEVICE uint32_t add_low(uint64_t mass) {
    const uint32_t before = platform::add_to(low, static_cast<uint32_t>(mass));
    return static_cast<uint32_t>((mass + before) >> 32);
  }
  ISOBIT_DEVICE void add_high(uint32_t rest) {
    if (rest != 0) platform::add_to(high, rest);
  }
  ISOBIT_DEVICE void add(uint64_t mass) { add_high(add_low(mass)); }
  [[nodiscard]] ISOBIT_DEVICE uint64_t total() const { return uint64_t{high} << 32 | low; }
};

// In shared memory. Every thread of the block calls join(), or find_top() if that will do.
template <int kThreads>
struct Summary {
  uint32_t top_key;
  uint32_t top_slice;  // The complement of the first slice that has the top logit.
  SharedMass mass;

  ISOBIT_DEVICE float find_top(const Row& row) {
    if (threadIdx.x == 0) *this = {};
    uint32_t key = 0;
    for (int s = static_cast<int>(threadIdx.x); s < row.slice_count(); s += kThreads) {
      key = device::larger(key, numerics::order_key(row.slices[s].top));
    }
    __syncthreads();
    if (key != 0) platform::raise_to(top_key, key);
    __syncthreads();
    return top();
  }

  ISOBIT_DEVICE void join(const Row& row) {
    const float row_top = find_top(row);
    uint64_t own = 0;
    for (int s = static_cast<int>(threadIdx.x); s < row.slice_count(); s += kThreads) {
      own += row.slices[s].mass_in_row(row_top);
      if (row.slices[s].top == row_top) platform::raise_to(top_slice, ~static_cast<uint32_t>(s));
    }
    if (own != 0) mass.add(own);
    __syncthreads();
  }

  [[nodiscard]] ISOBIT_DEVICE float top() const { return numerics::float_of_key(top_key); }
  [[nodiscard]] ISOBIT_DEVICE Normalizer normalizer() const {
    return Normalizer::of(top(), mass.total());
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::sampling
