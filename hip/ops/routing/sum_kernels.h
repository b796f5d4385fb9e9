// expert_sum. A thread owns some columns of one token, and adds its rows from the first to the
// last.
#pragma once

#include "device/arrays.h"
#include "device/vectors.h"
#include "ops/routing/operators.h"
#include "runtime/launch.h"

namespace isobit::routing {
inline namespace ISOBIT_TARGET {

// One column for each thread, of any types and at any address.
struct GenericSumKernel {
  static constexpr int kThreads = kSumVariants[kGeneric].threads;
  static constexpr int kColumns = kThreads;
  using Params = isobit_expert_sum_args;
  using Shared = platform::NoShared;

  ISOBIT_DEVICE static void run(const Params& args, Shared& /*shared*/) {
    const int64_t column = int64_t{blockIdx.x} * kThreads + threadIdx.x;
    if (column >= args.hidden) return;
    const bool aligned = device::is_aligned_for<float>(args.x);
    for (int64_t token = blockIdx.y; token < args.tokens; token += gridDim.y) {
      float sum = 0;
      for (int64_t row = token * args.top_k; row < (token + 1) * args.top_k; ++row) {
        const float x =
            device::read_float(args.x, args.x_dtype, row * args.x_stride + column, aligned);
        sum = __builtin_fmaf(device::read_array<float>(args.weights, row), x, sum);
      }
      const int64_t at = token * args.y_stride + column;
      if (args.dtype == ISOBIT_F32) {
        store_unaligned(args.y, at, device::round_to<numerics::F32>(sum));
      } else {
        store_unaligned(args.y, at,
                        args.dtype == ISOBIT_F16 ? device::round_to<numerics::F16>(sum)
                                                 : device::round_to<numerics::BF16>(sum));
      }
    }
  }
};

// Eight columns for each thread, in rows of whole, aligned vectors.
template <class Format, int kVariant>
struct VectorSumKernel {
  static constexpr int kThreads = kSumVariants[kVariant].threads;
  static constexpr int kRun = 8;
  static constexpr int kColumns = kRun * kThreads;
  static constexpr int kRowsAtOnce = 4;
  using Params = isobit_expert_sum_args;
  using Shared = platform::NoShared;
  using Run = device::Floats<kRun>;
  using Bits = typename Format::Bits;

  ISOBIT_DEVICE static Run load_run(const Bits* from) {
    const auto words = platform::load_words<kRun * sizeof(Bits) / 4>(from);
    if constexpr (sizeof(Bits) == 4) {
      return __builtin_bit_cast(Run, words);
    } else {
      return device::unpack<Format>(words);
    }
  }

  ISOBIT_DEVICE static void store_run(const Params& args, int64_t at, const Run& sums) {
    using device::Vector;
    if (args.dtype != ISOBIT_F32) {
      platform::store_vector(static_cast<uint16_t*>(args.y) + at,
                             args.dtype == ISOBIT_F16 ? device::pack<numerics::F16, Vector>(sums)
                                                      : device::pack<numerics::BF16, Vector>(sums));
      return;
    }
    ISOBIT_UNROLL
    for (int k = 0; k < kRun; k += 4) {
      platform::store_vector(static_cast<float*>(args.y) + at + k,
                             device::round_to_vector<numerics::F32>(
                                 {sums.at[k], sums.at[k + 1], sums.at[k + 2], sums.at[k + 3]}));
    }
  }

  ISOBIT_DEVICE static void run(const Params& args, Shared& /*shared*/) {
    const int64_t column = (int64_t{blockIdx.x} * kThreads + threadIdx.x) * kRun;
    if (column >= args.hidden) return;
    const Bits* x = static_cast<const Bits*>(args.x) + column;
    for (int64_t token = blockIdx.y; token < args.tokens; token += gridDim.y) {
      Run sums{};
      const int64_t end = (token + 1) * args.top_k;
      for (int64_t first = token * args.top_k; first < end; first += kRowsAtOnce) {
        Run terms[kRowsAtOnce];
        float weights[kRowsAtOnce];
        ISOBIT_UNROLL
        for (int k = 0; k < kRowsAtOnce; ++k) {
          const int64_t row = first + k < end ? first + k : first;
          terms[k] = load_run(x + row * args.x_stride);
          weights[k] = args.weights[row];
        }
        ISOBIT_UNROLL
        for (int k = 0; k < kRowsAtOnce; ++k) {
          if (first + k < end) device::add_scaled(sums, weights[k], terms[k]);
        }
      }
      store_run(args, token * args.y_stride + column, sums);
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::routing
