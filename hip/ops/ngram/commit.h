// The kernel that advances histories. A thread owns one sequence and its slot, which it rewrites
// oldest first, so that it reads each word before replacing it.
#pragma once

#include <cstdint>

#include "ops/ngram/batch.h"
#include "runtime/launch.h"

namespace isobit::ngram {
inline namespace ISOBIT_TARGET {

struct CommitKernel {
  static constexpr int kThreads = 64;
  using Shared = platform::NoShared;

  struct Params {
    Batch<false> batch;
    const void* accepted;
  };

  ISOBIT_DEVICE static int64_t accepted_count(const Params& params, int64_t b, int64_t given) {
    if (params.accepted == nullptr) return given;
    const auto asked = load_unaligned<int32_t>(params.accepted, b);
    if (asked >= 0 && asked <= given) return asked;
    params.batch.report(ISOBIT_NGRAM_FAULT_ACCEPTED);
    return asked < 0 ? 0 : given;
  }

  ISOBIT_DEVICE static int32_t storable(const Batch<false>& batch, int64_t token) {
    if (token == static_cast<int32_t>(token) && token != -1) return static_cast<int32_t>(token);
    batch.report(ISOBIT_NGRAM_FAULT_TOKEN);
    return -1;
  }

  ISOBIT_DEVICE static void run(const Params& params, Shared& /*shared*/) {
    const Batch<false>& batch = params.batch;
    const int64_t b = int64_t{blockIdx.x} * kThreads + threadIdx.x;
    if (b >= batch.sequences || !batch.check_sequence(b)) return;
    const int64_t start = batch.slot_start(b);
    if (start < 0) return;
    const int64_t first = batch.boundary(b);
    const int64_t accepted = accepted_count(params, b, batch.boundary(b + 1) - first);
    const bool fresh = batch.is_fresh(b);
    for (int64_t j = 0; j < batch.history_length; ++j) {
      const int64_t from = j + accepted;  // In the old history followed by the tokens.
      int32_t token = -1;
      if (from >= batch.history_length) {
        token = storable(batch, batch.token(first + from - batch.history_length));
      } else if (!fresh) {
        token = load_unaligned<int32_t>(batch.history, start + from);
      }
      store_unaligned(batch.history, start + j, token);
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::ngram
