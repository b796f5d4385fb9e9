// A thread has two runs of one head: eight pairs to turn, or 16 elements to copy. A block has whole
// tokens or a part of one, and works out their rotations once for all heads.
#pragma once

#include <cstdint>

#include "device/runs.h"
#include "ops/rope/operators.h"
#include "platform/prefetch.h"

namespace isobit::rotary {
inline namespace ISOBIT_TARGET {

using device::kRun;
using device::Run;
using device::RunBits;

template <int kVariant>
struct RopeKernel {
  static constexpr int kThreads = kVariants[kVariant].threads;
  static constexpr bool kWhole = kVariant != kGeneric;
  static constexpr bool kTakesOwnTurn = true;
  static_assert(kThreads * kRun >= kMostWidth / 2);

  struct Params {
    Turning work;
    uint32_t turners;  // The threads of a head that turn pairs.
    uint32_t per_head;
    uint32_t per_token;
    uint32_t tokens;  // Of a block.
  };

  // By a pair's place in its run, and then the token and the run. The padding spreads the banks.
  struct Shared {
    alignas(8) numerics::SinCos rotations[kRun][kThreads + 1];
  };

  // Each run's first column, and how many elements there are from it on.
  struct Runs {
    int32_t first;
    int32_t second;
    int32_t first_count;
    int32_t second_count;
  };

  ISOBIT_DEVICE static void warm_up(const Params& /*params*/) {
    platform::let_next_kernel_warm_up();
  }

  ISOBIT_DEVICE static Runs runs_of(const Params& params, int32_t part) {
    const Turning& work = params.work;
    const int32_t copier = part - static_cast<int32_t>(params.turners);
    if (copier < 0 && !work.interleaved) {
      const int32_t first = part * kRun;
      return {first, first + work.pairs, work.pairs - first, work.pairs - first};
    }
    const int32_t first = copier < 0 ? 2 * kRun * part : 2 * work.pairs + 2 * kRun * copier;
    const int32_t count = (copier < 0 ? 2 * work.pairs : work.width) - first;
    return {first, first + kRun, count, count - kRun};
  }

  ISOBIT_DEVICE static void work_out_rotations(const Params& params, Shared& shared) {
    const Turning& work = params.work;
    ISOBIT_NO_UNROLL
    for (uint32_t i = threadIdx.x; i < params.tokens * params.turners * kRun; i += kThreads) {
      const uint32_t nth = params.tokens == 1 ? 0 : i / kRun / params.turners;
      const int32_t token = blockIdx.x * params.tokens + nth;
      const int32_t pair = i - nth * params.turners * kRun;
      const bool exists = token < work.tokens && pair < work.pairs;
      shared.rotations[i % kRun][i / kRun] =
          exists ? work.rotation(token, pair) : numerics::SinCos{};
    }
    __syncthreads();
  }

  template <bool kInterleaved>
  ISOBIT_DEVICE static void turn(Run (&runs)[2], const Shared& shared, uint32_t place) {
    ISOBIT_UNROLL
    for (int k = 0; k < kRun; ++k) {
      float& first = kInterleaved ? runs[k / 4].at[k % 4 * 2] : runs[0].at[k];
      float& second = kInterleaved ? runs[k / 4].at[k % 4 * 2 + 1] : runs[1].at[k];
      const numerics::SinCos rotation = shared.rotations[k][place];
      const float turned = numerics::rotated_first(first, second, rotation);
      second = numerics::rotated_second(first, second, rotation);
      first = turned;
    }
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& shared) {
    Turning work = params.work;
    if (kWhole) work.x.dtype = work.y.dtype = ISOBIT_BF16;
    const uint32_t item = blockIdx.y * kThreads + threadIdx.x;
    const uint32_t nth = params.tokens == 1 ? 0 : item / params.per_token;
    const int32_t token = blockIdx.x * params.tokens + nth;
    const int32_t head = (item - nth * params.per_token) / params.per_head;
    const uint32_t part = item - nth * params.per_token - head * params.per_head;
    const bool exists = nth < params.tokens && token < work.tokens && head < work.heads;
    const Runs at = exists ? runs_of(params, part) : Runs{};

    const int64_t from = work.x.start_of(token, head);
    platform::take_turn();
    RunBits first = device::fetch_run<kWhole>(work.x, from + at.first, at.first_count);
    RunBits second = device::fetch_run<kWhole>(work.x, from + at.second, at.second_count);
    work_out_rotations(params, shared);
    if (!exists) return;
    if (part < params.turners) {
      Run runs[2] = {device::widen_run(first, work.x.dtype),
                     device::widen_run(second, work.x.dtype)};
      if (work.interleaved) {
        turn<true>(runs, shared, nth * params.turners + part);
      } else {
        turn<false>(runs, shared, nth * params.turners + part);
      }
      first = device::round_run(runs[0], work.x.dtype);
      second = device::round_run(runs[1], work.x.dtype);
    }
    const int64_t to = work.y.start_of(token, head);
    device::store_run<kWhole>(work.y, to + at.first, at.first_count, first);
    device::store_run<kWhole>(work.y, to + at.second, at.second_count, second);
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::rotary
