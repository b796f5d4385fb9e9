// The LUT kernels, for any layout. Elements are independent, so no order matters beyond the
// layout's own value() and one final rounding.
#pragma once

#include <algorithm>
#include <cstdint>

#include "device/vectors.h"
#include "ops/lut/layouts.h"
#include "ops/lut/lookups.h"
#include "ops/lut/variants.h"
#include "platform/memory.h"
#include "runtime/launch.h"

namespace isobit::lut {
inline namespace ISOBIT_TARGET {

template <int kVariant>
inline constexpr auto kReuseOf =
    kVariants[kVariant].streaming_stores ? platform::Reuse::kNone : platform::Reuse::kLikely;

// out[j] is element first + j, for j < count.
template <class Layout>
struct Range {
  Layout layout;
  int64_t first;
  uint32_t count;
  void* out;
};

template <class Out, class Layout>
ISOBIT_DEVICE void dequantize_element(const Range<Layout>& range, uint32_t j) {
  if (j >= range.count) return;
  const Layout& layout = range.layout;
  const int64_t i = range.first + j;
  const float value =
      layout.value(layout.template entry<false>(layout.code(i)), layout.template scale<false>(i));
  store_unaligned(range.out, j, device::round_to<Out>(value));
}

// A thread owns one element. Nothing needs to be aligned.
template <class Layout, class Out>
struct ElementKernel {
  static constexpr int kThreads = kVariants[kGeneric].threads;
  static constexpr int kElementsPerBlock = kThreads;
  static constexpr bool kWritesWeights = true;
  using Params = Range<Layout>;
  using Shared = platform::NoShared;

  ISOBIT_DEVICE static void run(const Params& range, Shared& /*shared*/) {
    dequantize_element<Out>(range, blockIdx.x * kThreads + threadIdx.x);
  }
};

// A thread owns kVectors runs of elements, each 16 bytes of output under one scale. Neighbouring
// threads own neighbouring runs. Block 0 also owns the elements after the last whole run.
template <class Layout, class Out, int kVariant>
struct VectorKernel {
  static constexpr int kThreads = kVariants[kVariant].threads;
  static constexpr int kVectors = kVariants[kVariant].vectors;
  static constexpr int kRun = device::kPerVector<Out>;
  static constexpr int kElementsPerBlock = kThreads * kVectors * kRun;
  using Entries = Table<kVariants[kVariant].lookup, Layout, kThreads>;
  static constexpr bool kWritesWeights = true;
  using Params = Range<Layout>;
  using Shared = typename Entries::Shared;
  using Codes = Unsigned<kRun * Layout::kCodeBits / 8>;

  static bool accepts(const Params& range) {
    return range.count >= kRun && range.first % kRun == 0 &&
           is_aligned(range.out, sizeof(platform::Vector)) && range.layout.has_runs_of(kRun);
  }

  ISOBIT_DEVICE static platform::Vector decode(const Layout& layout, const Entries& table,
                                               Codes codes, float scale) {
    float entries[kRun];
    table.look_up(codes, entries);
    float values[kRun];
    ISOBIT_UNROLL
    for (int k = 0; k < kRun; ++k)
      values[k] = layout.value(entries[Layout::template slot<kRun>(k)], scale);
    return device::round_to_vector<Out>(values);
  }

  ISOBIT_DEVICE static void run(const Params& range, Shared& shared) {
    const Layout& layout = range.layout;
    const uint32_t runs = range.count / kRun;
    const uint32_t first_run = blockIdx.x * (kThreads * kVectors) + threadIdx.x;

    // All loads are in flight before the table is staged. Threads past the end reread the last
    // run, which keeps them in step for the look-up.
    decltype(layout.template load_codes<kRun>(0)) codes[kVectors];
    float scales[kVectors];
    ISOBIT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const uint32_t run = first_run + v * kThreads;
      const int64_t i = range.first + int64_t{run < runs ? run : runs - 1} * kRun;
      codes[v] = layout.template load_codes<kRun>(i);
      scales[v] = layout.template scale<true>(i);
    }
    const Entries table(layout, shared);

    ISOBIT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const uint32_t run = first_run + v * kThreads;
      const platform::Vector vector = decode(layout, table, Codes(codes[v]), scales[v]);
      if (run < runs) {
        platform::store_vector<kReuseOf<kVariant>>(static_cast<platform::Vector*>(range.out) + run,
                                                   vector);
      }
    }
    if (blockIdx.x == 0) dequantize_element<Out>(range, runs * kRun + threadIdx.x);
  }
};

template <class Op, int kVariant, class Kernel>
void launch_over(const Call& call, const typename Kernel::Params& range) {
  platform::launch<Op, kVariant, Kernel>(
      call, {ceil_div(int64_t{range.count}, Kernel::kElementsPerBlock)}, range);
}

// Runs the call's variant where it applies, else the generic kernel.
template <class Op, class Out, class Layout>
void launch_range(const Call& call, const Range<Layout>& range) {
  platform::with_variant<Op>(call.variant, [&](auto variant) {
    constexpr int kVariant = decltype(variant)::value;
    constexpr Lookup kLookup = kVariants[kVariant].lookup;
    if constexpr (kLookup == Lookup::kShared ||
                  (kLookup != Lookup::kDirect && Layout::kCodeBits == 4)) {
      using Kernel = VectorKernel<Layout, Out, kVariant>;
      if (Kernel::accepts(range)) return launch_over<Op, kVariant, Kernel>(call, range);
    }
    launch_over<Op, kGeneric, ElementKernel<Layout, Out>>(call, range);
  });
}

// Offsets within a launch are 32-bit, and AMD limits a grid to 2^32 threads.
template <class Out, class Layout, class Body>
void for_each_range(const Layout& layout, int64_t first, int64_t count, void* out,
                    const Body& body) {
  constexpr int64_t kMostPerLaunch = int64_t{1} << 31;
  for (int64_t done = 0; done < count; done += kMostPerLaunch) {
    body(Range<Layout>{layout, first + done,
                       static_cast<uint32_t>(std::min(kMostPerLaunch, count - done)),
                       static_cast<char*>(out) + done * sizeof(typename Out::Bits)});
  }
}

// Writes elements [first, first + count) to problem.out, as problem.dtype.
template <class Op, class Layout>
void launch_layout(const Call& call, const Layout& layout, int64_t first, int64_t count,
                   const typename Op::Problem& problem) {
  numerics::with_float_format(problem.dtype, [&](auto format) {
    using Out = decltype(format);
    for_each_range<Out>(layout, first, count, problem.out,
                        [&](const Range<Layout>& range) { launch_range<Op, Out>(call, range); });
  });
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::lut
