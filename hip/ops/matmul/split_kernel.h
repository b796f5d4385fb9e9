// The kernel for few rows of x, which is bound by reading and decoding the weights. A block owns a
// run of tiles, and a job is one segment of one tile. Each unit takes a run of jobs, whose records
// follow one another in memory. Last, the block adds each tile's segments in tree order.
#pragma once

#include <cstdint>
#include <type_traits>

#include "ops/matmul/pair_table.h"
#include "ops/matmul/row_sources.h"
#include "platform/prefetch.h"
#include "runtime/launch.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

template <int kVariant, class Decoder>
struct SplitKernel {
  static constexpr int kThreads = kVariants[kVariant].threads;
  static constexpr int kMinBlocks = kVariants[kVariant].blocks;
  static constexpr int kSlots = kVariants[kVariant].slots;
  static constexpr int kJobs = kVariants[kVariant].outputs / kTileOutputs * kSegments;
  static constexpr int kDepth = 2;  // Records on their way to a unit's registers.
  static constexpr int kPrefetch = kVariants[kVariant].prefetch;
  static constexpr bool kFused = kVariants[kVariant].scheme == Scheme::kFused;
  static constexpr bool kPairs = kVariants[kVariant].pair_table && Decoder::kHasLowByte;

  using Source =
      std::conditional_t<kFused, RowsRoundedHere<Decoder, kSlots>, RowsInSlabs<Decoder, kSlots>>;
  using Params = Work;
  struct Shared {
    std::conditional_t<kPairs, PairTable, platform::NoShared> pairs;
    typename Source::Storage rows;
    float sums[kJobs][kSlots][kTileOutputs];
  };

  // As many as make the fewest full rounds of the GPU.
  static int64_t tiles_for_block(const Product& product, int64_t batches, int multiprocessors) {
    const int64_t tiles = product.weight.tiles();
    const int64_t at_once = int64_t{multiprocessors} * kMinBlocks;
    const int64_t rounds = ceil_div(ceil_div(tiles, kJobs / product.segments()) * batches, at_once);
    return ceil_div(tiles, at_once * rounds / batches);
  }

  ISOBIT_DEVICE static uint32_t tile_count(const Work& work) {
    const uint32_t left = work.last_tile + 1 - blockIdx.x * work.tiles;
    return left < work.tiles ? left : work.tiles;
  }

  // Counted from the block's first. The formula for one tile's segments holds on across tiles.
  ISOBIT_DEVICE static uint32_t first_record(const Work& work, uint32_t job) {
    return segment_start(job, work.product.weight.chunks, work.product.shards);
  }

  template <int kLanes>
  struct Run {
    uint32_t job;
    uint32_t end_job;
    uint32_t record;
    uint32_t end_record;

    ISOBIT_DEVICE explicit Run(const Work& work) {
      constexpr uint32_t kUnits = kThreads / kLanes;
      const uint32_t unit = platform::group_index<kLanes>();
      const uint32_t jobs = tile_count(work) * work.segments;
      const uint32_t longer = jobs % kUnits;
      job = unit * (jobs / kUnits) + (unit < longer ? unit : longer);
      end_job = job + jobs / kUnits + (unit < longer ? 1 : 0);
      record = first_record(work, job);
      end_record = first_record(work, end_job);
    }

    // Of `count` records from `from` on, those that are in the run.
    ISOBIT_DEVICE void prefetch(const uint8_t* records, uint32_t from, uint32_t count) const {
      if (kPrefetch == 0 || from >= end_record || threadIdx.x % kLanes != 0) return;
      platform::prefetch_to_l2(
          records + from * Decoder::kRecordBytes,
          (end_record - from < count ? end_record - from : count) * Decoder::kRecordBytes);
    }
  };

  ISOBIT_DEVICE static const uint8_t* records_of_block(const Work& work, const uint8_t* matrix) {
    return matrix + work.tile_offset(blockIdx.x * work.tiles);
  }

  // The first weights start on their way while the kernel before this one finishes.
  ISOBIT_DEVICE static void warm_up(const Work& work) {
    if (work.product.routing.experts != 0 || blockIdx.y != 0) return;
    if (threadIdx.x == 0) platform::prefetch(work.product.packed);
    const Run<32> run(work);
    run.prefetch(records_of_block(work, work.product.packed), run.record, kPrefetch);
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
  ISOBIT_DEVICE static void sum_jobs(const Work& work, const Batch& batch, Shared& shared) {
    using Tile = Records<Unit, Decoder>;
    using Rows = typename Source::template Rows<Unit>;
    constexpr int kGroups = ceil_div(kSlots, Rows::kSlots);
    const uint8_t* matrix = work.matrix(batch);
    Run<Unit::kLanes> run(work);
    const uint8_t* records = records_of_block(work, matrix);
    Tile tile;
    tile.start_at(records + run.record * Decoder::kRecordBytes);
    typename Tile::Fetched fetched[kDepth]{};
    ISOBIT_UNROLL
    for (int d = 0; d < kDepth; ++d) {
      if (run.record + d < run.end_record) tile.template fetch<platform::Reuse::kNone>(fetched[d]);
    }
    const auto decoder = prepare_decoder(work, matrix, shared);
    Source::template prepare<kThreads>(work, batch, shared.rows);
    if constexpr (kPairs || kFused) __syncthreads();

    Place places[kGroups];
    typename Rows::Sums sums[kGroups]{};
    ISOBIT_UNROLL
    for (int g = 0; g < kGroups; ++g) {
      places[g] = Source::moved(
          Source::template place<Unit>(work, batch, shared.rows, g * Rows::kSlots), batch,
          static_cast<int32_t>(first_record(work, run.job & (work.segments - 1))));
    }
    uint32_t job_end = first_record(work, run.job + 1);
    // Several at once if some segments are empty.
    const auto finish_jobs = [&] {
      ISOBIT_NO_UNROLL
      for (; run.record == job_end && run.job < run.end_job;
           job_end = first_record(work, ++run.job + 1)) {
        const bool ends_tile = ((run.job + 1) & (work.segments - 1)) == 0;
        ISOBIT_UNROLL
        for (int g = 0; g < kGroups; ++g) {
          Rows::for_each_sum(sums[g], [&](uint32_t slot, int output, float& sum) {
            slot += g * Rows::kSlots;
            if (kSlots % Rows::kSlots == 0 || slot < kSlots)
              shared.sums[run.job][slot][output] = sum;
            sum = 0;
          });
          if (ends_tile) places[g] = Source::moved(places[g], batch, -work.product.weight.chunks);
        }
      }
    };
    finish_jobs();
    ISOBIT_NO_UNROLL
    while (run.record < run.end_record) {
      run.prefetch(records, run.record + kPrefetch, kDepth);
      ISOBIT_UNROLL
      for (int d = 0; d < kDepth && (d == 0 || run.record < run.end_record); ++d) {
        const auto weights = Tile::decode(decoder, fetched[d]);
        ISOBIT_UNROLL
        for (int g = 0; g < kGroups; ++g) {
          Rows(places[g]).add_to(sums[g], weights);
          places[g] = Source::moved(places[g], batch, 1);
        }
        if (++run.record + kDepth <= run.end_record)
          tile.template fetch<platform::Reuse::kNone>(fetched[d]);
        if (run.record == job_end) finish_jobs();
      }
    }
  }

  ISOBIT_DEVICE static void add_segments(const Work& work, const Batch& batch, bool routed,
                                         const Shared& shared) {
    for (uint32_t i = threadIdx.x; i < tile_count(work) * kSlots * kTileOutputs; i += kThreads) {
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
        finish(work.product.output, batch.expert, row, n, add_pairwise(work.segments, segment));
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
      if (routed) sum_jobs<Unit>(work, batch, shared);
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
