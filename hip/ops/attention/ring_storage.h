// The shared memory of the kernel in ring_kernel.h, and the group of threads that fills it.
#pragma once

#include <cstdint>

#include "device/ring.h"
#include "ops/attention/share.h"
#include "ops/attention/softmax.h"
#include "platform/panel_unit.h"

namespace isobit::attention {
inline namespace ISOBIT_TARGET {

// A lane of a group has `lane_rows` of the matrix unit's two rows.
struct RingShape {
  int groups;
  int lane_rows;
  int key_panels;
  int value_panels;
  bool paired = false;  // Two blocks share a multiprocessor, with one stage each.

  [[nodiscard]] ISOBIT_HOST_DEVICE constexpr int group_rows() const { return 32 * lane_rows; }
};

template <RingShape kShape>
struct RingStorage {
  static constexpr int kKeyPanels = kShape.key_panels;
  static constexpr int kKeyStages = kShape.paired     ? 1
                                    : kKeyPanels == 4 ? 2
                                    : kKeyPanels == 2 ? 3
                                                      : 4;
  static constexpr int kValueStages = kKeyPanels == 1 ? 4 : kKeyStages + 1 - kShape.groups;
  using Panel = platform::Panel<kTileKeys>;

  platform::Panel<64> queries[kShape.groups][kKeyPanels];
  Panel keys[kKeyStages][kKeyPanels];
  Panel values[kValueStages][kShape.value_panels];
  TileSteps<2> steps[kKeyStages];
  device::RingGates<kKeyStages> key_gates;
  device::RingGates<kValueStages> value_gates;
  platform::Gate rounded[kShape.groups];
  platform::Gate turns[kShape.groups];
  Share share;  // For groups that have no registers for it.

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
    if (warp == 2 && stage < kShape.groups) platform::set_up(rounded[stage], 4);
    if (warp == 3 && stage < kShape.groups) platform::set_up(turns[stage], 4);
    __syncthreads();
  }

  // A thread finds one key of each tile, starting with `place`, and 8 lanes copy each line of a
  // panel. What no row sees is not read, and becomes zeros.
  ISOBIT_DEVICE void fill(const Attend& work, const Share& own, Place place) {
    const Cache& cache = work.cache;
    const unsigned key = threadIdx.x % kTileKeys;
    const int32_t first_value = own.first_column / kRun;
    device::RingCursor key_ring(key_gates);
    device::RingCursor value_ring(value_gates);
    for (int32_t tile = own.tiles.begin; tile < own.tiles.end; ++tile) {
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
      place = own.own_place(work, tile + 1);
    }
    platform::StagedCopies().wait();
  }

 private:
  template <int kPanels>
  ISOBIT_DEVICE static void copy_lines(Panel (&panels)[kPanels], const uint8_t* base, int32_t runs,
                                       uint32_t own_run, platform::Gate& gate) {
    const unsigned lane = threadIdx.x % 32;
    const int vector = lane % 8;
    const uint8_t* column = base + ptrdiff_t{kRunBytes} * vector;
    // A line's place in a panel depends on its number modulo 8, so two addresses serve all.
    const unsigned own_line = threadIdx.x % kTileKeys - lane + lane / 8;
    device::Vector* const targets[] = {&panels[0].at(own_line, vector),
                                       &panels[0].at(own_line + 4, vector)};
    ISOBIT_UNROLL
    for (int i = 0; i < 8; ++i) {
      const uint32_t run = platform::shuffle<32>(own_run, 4 * i + lane / 8);
      const uint8_t* line = column + uint64_t{run} * kRunBytes;
      ISOBIT_UNROLL
      for (int panel = 0; panel < kPanels; ++panel) {
        platform::start_copy_or_clear<kRunBytes>(
            targets[i % 2] + ptrdiff_t{8} * (kTileKeys * panel + i / 2 * 8),
            line + ptrdiff_t{8} * kRunBytes * panel,
            run != Place::kNone && 8 * panel + vector < runs, gate);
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
