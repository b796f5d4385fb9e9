// The kernel that writes ids. A thread owns every id at one position of the grid's stride.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ops/ngram/hashes.h"
#include "ops/ngram/variants.h"
#include "runtime/launch.h"

namespace isobit::ngram {
inline namespace ISOBIT_TARGET {

template <template <bool> class Hash, int kVariant>
struct IdKernel {
  static constexpr int kThreads = kHashVariants[kVariant].threads;
  static constexpr bool kAligned = kVariant != kGeneric;
  static constexpr int kMinBlocks = Hash<kAligned>::kMinThreads / kThreads;
  using Id = typename Hash<kAligned>::Id;
  using Shared = platform::NoShared;

  struct Params {
    Hash<kAligned> hash;
    void* ids;
    int64_t count;
  };

  ISOBIT_DEVICE static void run(const Params& params, Shared& /*shared*/) {
    const int64_t stride = int64_t{gridDim.x} * kThreads;
    for (int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x; i < params.count; i += stride) {
      device::write_array<Id, kAligned>(params.ids, i, static_cast<Id>(params.hash(i).id));
    }
    params.hash.batch.check_sequences();
  }
};

// Launches the variant, unless it cannot take these arguments.
template <class Op, template <bool> class Hash, int kVariant>
bool try_ids(const Call& call, const typename Op::Problem& problem) {
  using Kernel = IdKernel<Hash, kVariant>;
  constexpr int64_t kBlocksPerMultiprocessor = 16;
  const Hash<Kernel::kAligned> hash{{problem.batch, problem.faults}, problem.rule};
  const bool aligned = hash.is_aligned() && is_aligned(problem.ids, sizeof(typename Kernel::Id));
  if (Kernel::kAligned && !aligned) return false;
  const int64_t blocks = std::min(ceil_div(hash.id_count(), Kernel::kThreads),
                                  call.device.multiprocessors * kBlocksPerMultiprocessor);
  platform::launch<Op, kVariant, Kernel>(call, {blocks}, {hash, problem.ids, hash.id_count()});
  return true;
}

template <class Op, template <bool> class Hash>
void launch_ids(const Call& call, const typename Op::Problem& problem) {
  platform::with_variant<Op>(call.variant, [&](auto variant) {
    if (try_ids<Op, Hash, decltype(variant)::value>(call, problem)) return;
    try_ids<Op, Hash, kGeneric>(call, problem);
  });
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::ngram
