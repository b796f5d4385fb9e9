// mhc_post for four streams. A thread owns 16 bytes of every stream of one token, and reads them
// all before it writes any, so it works in place.
#pragma once

#include "device/vectors.h"
#include "ops/mhc/steps.h"
#include "ops/mhc/users.h"
#include "runtime/launch.h"

namespace isobit::mhc {
inline namespace ISOBIT_TARGET {

template <class Format, int kBlockThreads>
struct PostKernel {
  static constexpr int kThreads = kBlockThreads;
  static constexpr int kBlockColumns = kThreads * device::kPerVector<Format>;
  using Users = PostUsers<kThreads>;
  using Params = PostProblem;
  using Shared = platform::NoShared;

  ISOBIT_DEVICE static void run(const Params& problem, Shared& /*shared*/) {
    const unsigned row_blocks = ceil_div(problem.hidden, kBlockColumns);
    const int64_t token = blockIdx.x / row_blocks;
    const auto column = static_cast<int>(blockIdx.x % row_blocks * kBlockColumns +
                                         threadIdx.x * device::kPerVector<Format>);
    if (column >= problem.hidden) return;

    const auto x = platform::load_aligned<Vector>(problem.x.at(token, 0, column));
    const auto post = platform::load_aligned<Vector>(problem.post + token * kStreams);
    Vector streams[kStreams];
    Vector comb[kStreams];
    ISOBIT_UNROLL
    for (int i = 0; i < kStreams; ++i) {
      streams[i] = platform::load_aligned<Vector>(problem.residual.at(token, i, column));
      comb[i] = platform::load_aligned<Vector>(problem.comb + (token * kStreams + i) * kStreams);
    }
    mix_streams<Format>(x, streams, post, comb, streams);
    ISOBIT_UNROLL
    for (int j = 0; j < kStreams; ++j) {
      platform::store_vector(problem.out.at(token, j, column), streams[j]);
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::mhc
