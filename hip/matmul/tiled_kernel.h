// The kernel for many rows of x, which is bound by the matrix instructions. Each unit owns a strip
// and goes through every segment of K in turn; the block shares its rows of x through shared
// memory. A finished segment meets the sums that wait in the tree, the lowest level first.
#pragma once

#include <cstdint>

#include "matmul/strip.h"
#include "matmul/work.h"
#include "platform/staging.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

template <int kVariant, class Decoder>
struct TiledKernel {
  static constexpr int kThreads = kVariants[kVariant].threads;
  static constexpr int kMinBlocks = kVariants[kVariant].min_blocks;
  static constexpr int kOutputs = kVariants[kVariant].outputs;
  static constexpr int kSlots = kVariants[kVariant].slots;
  static constexpr int kPanels = kSlots / kPanelSlots;
  static constexpr int kSlabVectors = Decoder::kSlabBytes / sizeof(platform::Vector);

  using Params = Work;
  struct Shared {
    platform::Vector slabs[2][kPanels * kSlabVectors];
    float waiting[kTreeLevels][kSlots][kOutputs];  // The finished sums end up at level 0.
  };

  static int64_t blocks_across(const Product& product) {
    return ceil_div(product.weight.outputs, kOutputs);
  }

  // Copies the batch's slabs a chunk at a time. Panels past its end repeat its first.
  class Stager {
   public:
    ISOBIT_DEVICE Stager(const Work& work, const Batch& batch) {
      const int panel = static_cast<int>(threadIdx.x) / kCopiers % kPanels;
      next_ = work.first_panel(batch) + threadIdx.x % kCopiers * sizeof(platform::Vector) +
              (panel * kPanelSlots < batch.count ? panel * work.panel_stride : 0);
    }

    ISOBIT_DEVICE void start(platform::Vector* stage) {
      const int panel = static_cast<int>(threadIdx.x) / kCopiers;
      const int first = static_cast<int>(threadIdx.x) % kCopiers;
      ISOBIT_UNROLL
      for (int i = 0; i < kSlabVectors; i += kCopiers) {
        if (panel < kPanels && first + i < kSlabVectors) {
          copies_.start(stage[panel * kSlabVectors + first + i],
                        next_ + i * sizeof(platform::Vector));
        }
      }
      next_ += Decoder::kSlabBytes;
    }

    ISOBIT_DEVICE void wait() { copies_.wait(); }

   private:
    static constexpr int kCopiers = kThreads / kPanels / 8 * 8;  // For each panel.

    platform::StagedCopies copies_;
    const uint8_t* next_;
  };

  template <class Unit>
  ISOBIT_DEVICE static void sum_segments(const Work& work, const Batch& batch, Shared& shared) {
    constexpr int kStripOutputs = kOutputs / (kThreads / Unit::kLanes);
    using Owned =
        Strip<Unit, Decoder, kStripOutputs / kTileOutputs, kSlots, platform::Reuse::kLikely>;
    const Product& product = work.product;
    const int first = static_cast<int>(threadIdx.x) / Unit::kLanes * kStripOutputs;
    Owned strip(work, work.matrix(batch),
                blockIdx.x * (kOutputs / kTileOutputs) + first / kTileOutputs, 0);
    Stager stager(work, batch);
    if (product.weight.chunks > 0) stager.start(shared.slabs[0]);

    int chunk = 0;
    ISOBIT_NO_UNROLL
    for (int segment = 0; segment < product.segments(); ++segment) {
      const auto end =
          static_cast<int>(segment_start(segment + 1, product.weight.chunks, product.shards));
      ISOBIT_NO_UNROLL
      for (; chunk < end; ++chunk) {
        const auto* stage = reinterpret_cast<const uint8_t*>(shared.slabs[chunk & 1]);
        const auto turn_stages = [&] {
          stager.wait();
          __syncthreads();
          if (chunk + 1 < product.weight.chunks) stager.start(shared.slabs[~chunk & 1]);
        };
        strip.add_chunk(turn_stages, [&](int g) {
          const int slot = g * Unit::kColumns;
          return Owned::place(stage + slot / kPanelSlots * Decoder::kSlabBytes, slot % kPanelSlots);
        });
      }
      // As when counting in binary, each trailing 1 of the segment's number is a sum to take in.
      const int levels = __builtin_popcount(segment & ~(segment + 1));
      const int target = segment + 1 == product.segments() ? 0 : levels;
      strip.hand_over([&](int slot, int output, float sum) {
        ISOBIT_UNROLL
        for (int level = 0; level < kTreeLevels; ++level) {
          if (level < levels) sum = shared.waiting[level][slot][first + output] + sum;
        }
        shared.waiting[target][slot][first + output] = sum;
      });
    }
  }

  ISOBIT_DEVICE static void run(const Work& work, Shared& shared) {
    const Batch batch = work.batch();
    if (batch.count == 0) return;
    platform::with_matrix_unit(
        [&]<class Unit>(Unit /*unit*/) { sum_segments<Unit>(work, batch, shared); });
    __syncthreads();
    static_assert(kThreads == kOutputs);
    for (int slot = 0; slot < batch.count; ++slot) {
      work.store(batch, slot, int64_t{blockIdx.x} * kOutputs + threadIdx.x,
                 shared.waiting[0][slot][threadIdx.x]);
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
