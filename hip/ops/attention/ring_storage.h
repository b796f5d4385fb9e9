// The shared memory of the kernel in ring_kernel.h, and the group of threads that fills it.
#pragma once

#include <cstdint>

#include "device/ring.h"
#include "ops/attention/share.h"
#include "ops/attention/softmax.h"
#include "platform/panel_unit.h"

namespace isobit::attention {
inline namespace ISOBIT_TARGET {

inline constexpr int kGroupRows = 64;
inline constexpr int kRingGroups = 2;

template <int kKeyPanels, int kValuePanels>
struct RingStorage {
  static constexpr int kKeyStages = kKeyPanels == 4 ? 2 : kKeyPanels == 2 ? 3 : 4;
  static constexpr int kValueStages = kKeyPanels == 4 ? 1 : kKeyPanels == 2 ? 2 : 4;
  using Panel = platform::Panel<kTileKeys>;

  platform::Panel<kGroupRows> queries[kRingGroups][kKeyPanels];
  Panel keys[kKeyStages][kKeyPanels];
  Panel values[kValueStages][kValuePanels];
  TileSteps<2> steps[kKeyStages];
  device::RingGates<kKeyStages> key_gates;
  device::RingGates<kValueStages> value_gates;
  platform::Gate rounded[kRingGroups];

#if ISOBIT_BULK_COPY
  // By the whole block. `groups` of them have rows.
  ISOBIT_DEVICE void set_up(int groups) {
    const int stage = threadIdx.x % 32;
    const int warp = threadIdx.x / 32;
    if (warp == 0 && stage < kKeyStages) {
      device::RingCursor(key_gates, stage).set_up(4 * groups, kTileKeys);
    }
    if (warp == 1 && stage < kValueStages) {
      device::RingCursor(value_gates, stage).set_up(4 * groups, kTileKeys);
    }
    if (warp == 2 && stage < kRingGroups) platform::set_up(rounded[stage], 4);
    __syncthreads();
  }

  // A thread finds one key of each tile, and 8 lanes copy each line of a panel. What no row sees
  // is not read, and becomes zeros.
  ISOBIT_DEVICE void fill(const Attend& work, const Share& share) {
    const Cache& cache = work.cache;
    const unsigned key = threadIdx.x % kTileKeys;
    const auto place_in = [&](int32_t tile) {
      const int32_t position = tile * kTileKeys + static_cast<int32_t>(key);
      return tile < share.tiles.end ? share.place_of(work, position) : Place{};
    };
    const int32_t first_value = share.first_column / kRun;
    device::RingCursor key_ring(key_gates);
    device::RingCursor value_ring(value_gates);
    Place next = place_in(share.tiles.begin);
    for (int32_t tile = share.tiles.begin; tile < share.tiles.end; ++tile) {
      const Place place = next;
      next = place_in(tile + 1);
      platform::Gate& keys_in = key_ring.await_drained();
      copy_lines(keys[key_ring.stage()], cache.data, cache.key_runs, place.run, keys_in);
      copy_steps(steps[key_ring.stage()], key, place.steps, keys_in);
      platform::arrive_with_copies(keys_in);
      key_ring.advance();

      platform::Gate& values_in = value_ring.await_drained();
      copy_lines(values[value_ring.stage()], cache.run(cache.key_runs + first_value),
                 cache.value_runs - first_value, place.run, values_in);
      platform::arrive_with_copies(values_in);
      value_ring.advance();
    }
    platform::StagedCopies().wait();
  }

 private:
  template <int kPanels>
  ISOBIT_DEVICE static void copy_lines(Panel (&panels)[kPanels], const uint8_t* base, int32_t runs,
                                       uint32_t own_run, platform::Gate& gate) {
    const unsigned lane = threadIdx.x % 32;
    const int vector = lane % 8;
    ISOBIT_UNROLL
    for (unsigned first = 0; first < 32; first += 4) {
      const uint32_t run = platform::shuffle<32>(own_run, first + lane / 8);
      const bool exists = run != Place::kNone;
      const uint8_t* line = base + (uint64_t{exists ? run : 0} + vector) * kRunBytes;
      ISOBIT_UNROLL
      for (int panel = 0; panel < kPanels; ++panel) {
        platform::start_copy_or_clear<kRunBytes>(
            &panels[panel].at(threadIdx.x % kTileKeys - lane + first + lane / 8, vector),
            line + ptrdiff_t{8} * kRunBytes * panel, exists && 8 * panel + vector < runs, gate);
      }
    }
  }

  ISOBIT_DEVICE static void copy_steps(TileSteps<2>& to, unsigned key, const float* from,
                                       platform::Gate& gate) {
    float& of_key = TileSteps<2>::at(to.keys, key);
    float& of_value = TileSteps<2>::at(to.values, key);
    if (from == nullptr) {
      of_key = kNaN;
      of_value = 0;
    } else {
      platform::start_copy_or_clear<4>(&of_key, from, true, gate);
      platform::start_copy_or_clear<4>(&of_value, from + 1, true, gate);
    }
  }
#endif
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::attention
