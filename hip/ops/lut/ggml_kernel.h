// Dequantizes ggml's blocks of whole numbers, which need no table. A thread owns 16 bytes of the
// tensor's values, and writes those of them that are in the range.
#pragma once

#include <cstdint>

#include "formats/ggml_blocks.h"
#include "ops/lut/kernels.h"
#include "ops/lut/operators.h"

namespace isobit::lut {
inline namespace ISOBIT_TARGET {

struct GgmlIntegers {
  isobit_ggml_type type;
  const void* blocks;
};

template <class Out>
struct IntegerKernel {
  static constexpr int kThreads = kVariants[kGeneric].threads;
  static constexpr int kRun = device::kPerVector<Out>;
  static constexpr bool kWritesWeights = true;
  using Params = Range<GgmlIntegers>;
  using Shared = platform::NoShared;

  static int64_t blocks_for(const Params& range) {
    return ceil_div(range.first % kRun + range.count, kThreads * kRun);
  }

  ISOBIT_DEVICE static void run(const Params& range, Shared& /*shared*/) {
    const int64_t j = int64_t{blockIdx.x * kThreads + threadIdx.x} * kRun - range.first % kRun;
    if (j >= range.count) return;
    const ggml::Run source(range.layout.type, range.layout.blocks, range.first + j);
    const int first = static_cast<int>(range.first + j) & (ggml::Run::kValues - kRun);
    float values[kRun];
    ISOBIT_UNROLL
    for (int k = 0; k < kRun; ++k) {
      values[k] = source.value(source.four_codes(first + (k & -4)), first + k);
    }
    const uintptr_t address =
        reinterpret_cast<uintptr_t>(range.out) + j * sizeof(typename Out::Bits);
    if (j >= 0 && j + kRun <= range.count && address % sizeof(platform::Vector) == 0) {
      return platform::store_vector(static_cast<char*>(range.out) + j * sizeof(typename Out::Bits),
                                    device::round_to_vector<Out>(values));
    }
    ISOBIT_UNROLL
    for (int k = 0; k < kRun; ++k) {
      if (j + k < 0 || j + k >= range.count) continue;
      store_unaligned(range.out, j + k, device::round_to<Out>(values[k]));
    }
  }
};

inline void launch_integers(const Call& call, const isobit_ggml_dequantize_args& args) {
  numerics::with_float_format(args.dtype, [&](auto format) {
    using Out = decltype(format);
    for_each_range<Out>(GgmlIntegers{args.type, args.blocks}, args.first, args.count, args.out,
                        [&](const Range<GgmlIntegers>& range) {
                          platform::launch<op::ggml_dequantize, kGeneric, IntegerKernel<Out>>(
                              call, {IntegerKernel<Out>::blocks_for(range)}, range);
                        });
  });
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::lut
