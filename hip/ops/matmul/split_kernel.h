// The kernel for few rows of x, which is bound by reading and decoding the weights. A block owns a
// run of tiles. Its units sum the tiles' segments (job_sums.h), and last the block adds each tile's
// segments in tree order.
#pragma once

#include <cstdint>
#include <type_traits>

#include "device/trees.h"
#include "ops/matmul/job_sums.h"
#include "ops/matmul/pair_table.h"
#include "platform/prefetch.h"
#include "runtime/launch.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

template <int kVariant, class Decoder>
struct SplitKernel {
  using Config = SplitConfig<kVariant, Decoder>;
  using Source = typename Config::Source;
  static constexpr int kThreads = Config::kThreads;
  static constexpr int kMinBlocks = kVariants[kVariant].blocks;
  static constexpr int kSlots = Config::kSlots;
  static constexpr bool kFused = Config::kFused;
  static constexpr bool kPairs = kVariants[kVariant].pair_table && Decoder::kHasLowByte;

  using Params = Work;
  struct Shared {
    std::conditional_t<kPairs, PairTable, platform::NoShared> pairs;
    typename Source::Storage rows;
    typename Config::Results sums;
  };

  // As many as make the fewest full rounds of the GPU.
  static int64_t tiles_for_block(const Product& product, int64_t batches, int multiprocessors) {
    const int64_t tiles = product.weight.tiles();
    const int64_t at_once = int64_t{multiprocessors} * kMinBlocks;
    const int64_t rounds =
        ceil_div(ceil_div(tiles, Config::kJobs / product.segments()) * batches, at_once);
    return ceil_div(tiles, at_once * rounds / batches);
  }

  // The first weights start on their way while the kernel before this one finishes.
  ISOBIT_DEVICE static void warm_up(const Work& work) {
    if (work.product.routing.experts != 0 || blockIdx.y != 0) return;
    if (threadIdx.x == 0) platform::prefetch(work.product.packed);
    if constexpr (Config::kPrefetch > 0) {
      const JobRun<kThreads, 32> run(work);
      run.template prefetch<Decoder::kRecordBytes>(records_of_block(work, work.product.packed),
                                                   run.record, Config::kPrefetch);
    }
  }

  ISOBIT_DEVICE static auto prepare_decoder(const Work& work, const uint8_t* matrix,
                                            Shared& shared) {
    const Decoder plain(work.product.weight, matrix);
    if constexpr (kPairs) {
      shared.pairs.template fill<kThreads>(matrix);
      return PairDecoder<Decoder>(plain, shared.pairs);
    } else {
      return plain;
    }
  }

  template <class Unit>
  ISOBIT_DEVICE static void sum_segments(const Work& work, const Batch& batch, Shared& shared) {
    const uint8_t* matrix = work.matrix(batch);
    const auto prepare = [&] {
      const auto decoder = prepare_decoder(work, matrix, shared);
      Source::template prepare<kThreads>(work, batch, shared.rows);
      if constexpr (kPairs || kFused) __syncthreads();
      return decoder;
    };
    JobSums<Config, Unit, Decoder>::run(work, batch, matrix, prepare, shared.rows, shared.sums);
  }

  ISOBIT_DEVICE static void add_segments(const Work& work, const Batch& batch, bool routed,
                                         const Shared& shared) {
    for (uint32_t i = threadIdx.x; i < tiles_of_block(work) * kSlots * kTileOutputs;
         i += kThreads) {
      const uint32_t output = i % kTileOutputs;
      const auto slot = static_cast<int32_t>(i / kTileOutputs % kSlots);
      const uint32_t tile = i / (kTileOutputs * kSlots);
      const uint32_t n = (blockIdx.x * work.tiles + tile) * kTileOutputs + output;
      if (slot >= batch.count || n >= work.product.weight.outputs) continue;
      const int32_t row = kFused ? batch.first_slot + slot : work.row_of(batch, slot);
      const auto segment = [&](int s) {
        return shared.sums[tile * work.segments + s][slot][output];
      };
      if (routed) {
        finish(work.product.output, batch.expert, row, n, device::sum_tree(work.segments, segment));
      } else {
        store_rounded(work.product.output, row, n, value_without_expert(batch.expert));
      }
    }
  }

  ISOBIT_DEVICE static void run(const Work& work, Shared& shared) {
    const Batch batch = Source::batch(work);
    if (batch.count == 0) return;
    const bool routed = !kFused || work.product.routing.has(batch.expert);
    const auto sum = [&]<class Unit>(Unit /*unit*/) {
      if (routed) sum_segments<Unit>(work, batch, shared);
    };
    if constexpr (kVariant == kGeneric) {
      sum(platform::DotUnit{});
    } else {
      platform::with_matrix_unit(sum);
    }
    __syncthreads();
    add_segments(work, batch, routed, shared);
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
