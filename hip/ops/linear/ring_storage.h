// The shared memory of the kernel in ring_kernel.h, and the thread that fills it for a team.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "device/ring.h"
#include "ops/linear/decoders.h"
#include "ops/linear/schedule.h"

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
  using Meeting =
      std::conditional_t<(kShape.teams > 1),
                         int32_t[kShape.waves][kShape.slots / 2][128 * kShape.across], Absent>;

  // As many stages as fit, with x's rounded up.
  static constexpr int kRoom =
      (kRingSharedBytes - sizeof(Table) - sizeof(Meeting)) / kShape.teams - 640;
  static constexpr int kXBytes = sizeof(XStage) + 4 * kShape.slots;
  static constexpr int kRecordBytes = sizeof(WeightStage);
  static constexpr int kDepth =
      ceil_div(kRoom, kXBytes + kShape.width() * kRecordBytes / (kShape.deep ? 2 : 1));
  static constexpr int kXStages =
      std::min({kDepth, (kRoom - 2 * kShape.across * kRecordBytes) / kXBytes, 8});
  static constexpr int kFitting =
      (kRoom - kXStages * kXBytes) / kRecordBytes / kShape.across * kShape.across;
  static constexpr int kWeightStages = std::min(kFitting, 24);
  static_assert(kXStages >= 2);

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
    __syncthreads();
  }

  ISOBIT_DEVICE void copy_for_team(const Product& product, int team) {
    Rings& own = rings[team];
    device::RingCursor x(own.x_gates);
    device::RingCursor weights(own.weight_gates);
    const uint32_t bytes = product.weight.record_bytes();
    for_each_item<kShape>(product, [&](const Item& item) {
      const uint8_t* records = item.first_record(product, 0);
      const int waves = item.waves(kShape);
      const int tiles = kShape.deep ? kShape.across : kShape.across * waves;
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
      for (int chunk = team; chunk < product.weight.chunks(); chunk += kShape.teams) {
        copy_rows(chunk, 0);
        ISOBIT_NO_UNROLL
        for (int tile = 0; tile < tiles; ++tile, weights.advance()) {
          const uint32_t record = item.clamped(tile) * product.weight.chunks() + chunk;
          platform::start_bulk_copy(&own.weights[weights.stage()], records + record * bytes, bytes,
                                    weights.begin_filling(bytes));
        }
        if (kShape.deep && waves == 2) copy_rows(chunk, 1);
      }
    });
  }
#endif
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::linear
