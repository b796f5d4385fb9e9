// The shared memory of the kernel in ring_kernel.h, and the thread that fills it for a team.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "device/ring.h"
#include "ops/linear/decoders.h"
#include "ops/linear/schedule.h"
#include "platform/cluster.h"
#include "platform/counters.h"
#include "platform/prefetch.h"

namespace isobit::linear {
inline namespace ISOBIT_TARGET {

template <Coding kCoding, RingShape kShape>
struct RingStorage {
  struct alignas(kLineBytes) XStage {
    Slab slabs[kShape.slots / kSlabRows];
  };
  struct alignas(kLineBytes) WeightStage {
    uint8_t bytes[record_bytes(kCoding, kQuarters)];
  };
  struct Absent {};
  // The wide table would leave several teams too few stages of many rows.
  static constexpr int kTableWords = kShape.teams * kShape.slots <= 128 ? 64 : 32;
  using Table = std::conditional_t<kCoding == Coding::kTable, PairTable<32, kTableWords>, Absent>;
  using Meeting = std::conditional_t<(kShape.teams > 1),
                                     int32_t[kShape.slots / 2][128 * kShape.across], Absent>;
  // The totals that a cluster's other blocks send to its first.
  struct Splits {
    platform::Vector totals[kMostSplits - 1][kShape.slots / 8][128 * kShape.across];
    platform::Gate gate;
  };
  static constexpr int kSplitBytes = kShape.split ? sizeof(Splits) : 0;

  // As many stages as fit, with x's rounded up unless a chunk takes two of them.
  static constexpr int kRoom =
      (kRingSharedBytes - sizeof(Table) - sizeof(Meeting) - kSplitBytes) / kShape.teams - 640;
  static constexpr int kXBytes = sizeof(XStage) + 4 * kShape.slots;
  static constexpr int kRecordBytes = sizeof(WeightStage);
  static constexpr int kChunkBytes = kShape.waves * kXBytes + kShape.across * kRecordBytes;
  static constexpr int kDepth =
      kShape.waves == 2 ? 2 * kRoom / kChunkBytes : ceil_div(kRoom, kChunkBytes);
  static constexpr int kXStages =
      std::min({kDepth, (kRoom - 2 * kShape.across * kRecordBytes) / kXBytes, 8});
  static constexpr int kFitting =
      (kRoom - kXStages * kXBytes) / kRecordBytes / kShape.across * kShape.across;
  static constexpr int kWeightStages = std::min(kFitting, 24);
  // The thread that copies is at most an item ahead for each stage.
  static constexpr int kClaims = 16;
  static_assert(kXStages >= 2 && kXStages + 2 <= kClaims);
  static_assert(kShape.waves == 1 || kShape.teams == 1);

  struct Rings {
    XStage x[kXStages];
    WeightStage weights[kWeightStages];
    float ratios[kXStages][kShape.slots];
    device::RingGates<kXStages> x_gates;
    device::RingGates<kWeightStages> weight_gates;
  };

  Rings rings[kShape.teams];
  alignas(16) Table table;
  Meeting meeting;
  platform::Gate all_groups;
  uint32_t claims[kClaims];
  std::conditional_t<kShape.split, Splits, Absent> splits;

  ISOBIT_DEVICE static int first_chunk(int team) {
    return kShape.split ? static_cast<int>(blockIdx.x) * kShape.teams + team : team;
  }
  ISOBIT_DEVICE static int chunk_stride() {
    return kShape.split ? static_cast<int>(gridDim.x) * kShape.teams : kShape.teams;
  }

#if ISOBIT_BULK_COPY
  // By the whole block.
  ISOBIT_DEVICE void set_up() {
    const int team = threadIdx.x / 32;
    const int stage = threadIdx.x % 32;
    if (team < kShape.teams) {
      Rings& own = rings[team];
      if (stage < kXStages) device::RingCursor(own.x_gates, stage).set_up(4 * kShape.across);
      if (stage < kWeightStages) device::RingCursor(own.weight_gates, stage).set_up(4);
    }
    if (threadIdx.x == kShape.threads() - 1) platform::set_up(all_groups, 4 * kShape.groups());
    if constexpr (kShape.teams > 1) {
      auto* words = reinterpret_cast<int32_t*>(&meeting);
      for (unsigned i = threadIdx.x; i < sizeof(Meeting) / 4; i += kShape.threads()) words[i] = 0;
    }
    if constexpr (kShape.split) {
      if (threadIdx.x == kShape.threads() - 33) platform::set_up(splits.gate, 1);
      platform::share_gates();
    }
    __syncthreads();
    if constexpr (kShape.split) platform::await_shared_gates();
  }

  // Calls body(item, next) for this block's work. If it claims items, the thread that copies writes
  // `next` before an item's last stage.
  template <class Body>
  ISOBIT_DEVICE void for_each_item(const Product& product, const Body& body) {
    const Schedule plan(kShape, product, product.batches(kShape.rows()), gridDim.x);
    if constexpr (kShape.split) {
      body(plan.item(product, blockIdx.y), claims[0]);
    } else {
      for (uint32_t index = blockIdx.x, turn = 0; index < plan.items(); ++turn) {
        const Item item = plan.item(product, index);
        uint32_t& next = claims[turn % kClaims];
        if (item.tiles > 0) body(item, next);
        index = claims_items(kShape, product) ? next : index + gridDim.x;
      }
    }
  }

  ISOBIT_DEVICE void copy_for_team(const Product& product, int team) {
    Rings& own = rings[team];
    device::RingCursor x(own.x_gates);
    device::RingCursor weights(own.weight_gates);
    const uint32_t bytes = product.weight.record_bytes<set_of(kCoding)>();
    bool in_turn = product.is_grouped() || kShape.waves == 2;
    if (in_turn) platform::take_turn();
    for_each_item(product, [&](const Item& item, uint32_t& next) {
      const uint8_t* records = item.first_record<set_of(kCoding)>(product, 0);
      const int chunks = product.weight.chunks();
      const auto copy_rows = [&](int chunk, int wave) {
        const Batch batch = item.batch_of(kShape, wave);
        const uint32_t slabs = ceil_div(batch.count, kSlabRows);
        platform::Gate& gate = x.begin_filling(slabs * (sizeof(Slab) + 4 * kSlabRows));
        platform::start_bulk_copy(&own.x[x.stage()], product.rounded.slab(chunk, batch.first_slot),
                                  slabs * sizeof(Slab), gate);
        platform::start_bulk_copy(own.ratios[x.stage()],
                                  product.rounded.ratio(chunk, batch.first_slot),
                                  slabs * 4 * kSlabRows, gate);
        x.advance();
      };
      const auto fetch_weights = [&](int chunk, bool to_stage) {
        ISOBIT_NO_UNROLL
        for (int tile = 0; tile < kShape.across; ++tile) {
          const uint32_t index = item.clamped(tile) * chunks + chunk;
          if (to_stage) {
            platform::start_bulk_copy(&own.weights[weights.stage()], records + index * bytes, bytes,
                                      weights.begin_filling(bytes));
            weights.advance();
          } else {
            platform::prefetch_to_l2(records + index * bytes, bytes);
          }
        }
      };
      // While x is being rounded, it fills its stages if it may, and asks for two chunks more.
      int staged = 0;
      if (!in_turn) {
        if (product.weights_ready) staged = kWeightStages / kShape.across * chunk_stride();
        const int end = staged + 2 * chunk_stride();
        ISOBIT_NO_UNROLL
        for (int chunk = first_chunk(team); chunk < end && chunk < chunks;
             chunk += chunk_stride()) {
          fetch_weights(chunk, chunk < staged);
        }
        platform::take_turn();
        in_turn = true;
      }
      for (int chunk = first_chunk(team); chunk < chunks; chunk += chunk_stride()) {
        if (claims_items(kShape, product) && chunk + 1 == chunks) {
          next = gridDim.x + platform::take_from(product.rounded.used[2], 1);
        }
        copy_rows(chunk, 0);
        if (chunk >= staged) fetch_weights(chunk, true);
        if (item.waves(kShape) == 2) copy_rows(chunk, 1);
      }
    });
  }
#endif
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::linear
