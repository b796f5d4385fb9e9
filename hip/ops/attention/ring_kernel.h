// Attention on an asynchronous matrix unit, for prompts and decode steps alike.
//
// Two groups of 128 threads have 64 rows each, and go through the same tiles, which a third group
// copies for them. While one group weighs a tile, the other has the matrix unit.
#pragma once

#include <cstdint>

#include "ops/attention/head_runs.h"
#include "ops/attention/ring_storage.h"

namespace isobit::attention {
inline namespace ISOBIT_TARGET {

#if ISOBIT_BULK_COPY
template <int kKeyPanels, int kValuePanels>
class RingGroup {
 public:
  using Storage = RingStorage<kKeyPanels, kValuePanels>;

  ISOBIT_DEVICE RingGroup(const Attend& work, const Share& share, int group, Storage& storage)
      : work_(work), share_(share), storage_(storage), group_(group) {}

  ISOBIT_DEVICE void run() {
    round_queries();
    device::RingCursor keys(storage_.key_gates);
    device::RingCursor values(storage_.value_gates);
    Sums totals = {};
    for (int32_t tile = share_.tiles.begin; tile < share_.tiles.end; ++tile) {
      TileHead heads[2];
      platform::PanelRows weights;
      keys.await_filled();
      weigh(keys.stage(), tile, heads, weights);
      arrive(storage_.key_gates.drained[keys.stage()]);
      keys.advance();

      Sums sums;
      values.await_filled();
      platform::show_to_matrix_unit();
      platform::add_up_lines(sums, weights, storage_.values[values.stage()]);
      arrive(storage_.value_gates.drained[values.stage()]);
      values.advance();

      if (Share::records_tiles()) {
        write(sums, [&](int r) { return share_.record(work_, row(r), tile, heads[r], leads()); });
      } else {
        add(totals, sums, heads);
      }
    }
    if (Share::records_tiles()) return;
    write(totals,
          [&](int r) { return share_.result(work_, row(r), queries_[r].progress, leads()); });
  }

 private:
  static constexpr int kColumns = platform::kPanelWidth * kValuePanels;
  using Sums = platform::PanelSums<kColumns>;

  ISOBIT_DEVICE static bool leads() { return threadIdx.x % 4 == 0; }
  ISOBIT_DEVICE static int row_in_group(int r) {
    return threadIdx.x / 32 % 4 * 16 + threadIdx.x % 32 / 4 + 8 * r;
  }
  [[nodiscard]] ISOBIT_DEVICE int row(int r) const { return group_ * kGroupRows + row_in_group(r); }

  // For all the lanes of a run of 32.
  ISOBIT_DEVICE static void arrive(platform::Gate& gate) {
    platform::sync_32_lanes();
    if (threadIdx.x % 32 == 0) platform::arrive(gate);
  }

  ISOBIT_DEVICE void round_queries() {
    using Bits = HeadBits<4, 2 * kKeyPanels>;
    Bits bits[2];
    ISOBIT_UNROLL
    for (int r = 0; r < 2; ++r) {
      const Query query = share_.item.query(work_, row(r));
      const int32_t runs = row(r) < share_.item.rows.size() ? work_.cache.key_runs : 0;
      bits[r] = Bits::fetch(work_.q, query.token, query.head, runs);
    }
    ISOBIT_UNROLL
    for (int r = 0; r < 2; ++r) {
      const HeadRuns head(bits[r], work_.q.dtype);
      const Rounding rounding = head.by_length();
      ISOBIT_UNROLL
      for (int i = 0; i < 2 * kKeyPanels; ++i) {
        storage_.queries[group_][i / 2].at(row_in_group(r), Bits::run_at(i % 2)) =
            head.on_grid(i, rounding);
      }
      queries_[r] = {work_.scoring.gain(rounding.step), share_.seen_by(work_, row(r))};
    }
    platform::show_to_matrix_unit();
    arrive(storage_.rounded[group_]);
    platform::await(storage_.rounded[group_], 0);
  }

  ISOBIT_DEVICE void weigh(int stage, int32_t tile, TileHead (&heads)[2],
                           platform::PanelRows& weights) const {
    platform::PanelSums<kTileKeys> scores;
    platform::show_to_matrix_unit();
    platform::multiply_by_lines(scores, storage_.queries[group_], storage_.keys[stage]);
    float gains[2];
    Softmax<2, 2>(scores, queries_, tile).weigh(work_.scoring, storage_.steps[stage], heads, gains);
    ISOBIT_UNROLL
    for (int i = 0; i < 2 * kChainLength; ++i) {
      const float (&pair)[2] = scores[i / 2][i % 2];
      weights[i / 2][i % 2] =
          device::round_pair_to<numerics::F16>(pair[0] * gains[i % 2], pair[1] * gains[i % 2]);
    }
  }

  ISOBIT_DEVICE void add(Sums& totals, const Sums& sums, const TileHead (&heads)[2]) {
    const Blend blends[] = {queries_[0].progress.add(heads[0]), queries_[1].progress.add(heads[1])};
    // A top is a whole number, so after the first tiles it seldom rises.
    if (blends[0].keep != 1 || blends[1].keep != 1) {
      ISOBIT_UNROLL
      for (int i = 0; i < kColumns / 2; ++i)
        totals[i / 4][i / 2 % 2][i % 2] *= blends[i / 2 % 2].keep;
    }
    ISOBIT_UNROLL
    for (int i = 0; i < kColumns / 2; ++i) {
      float& total = totals[i / 4][i / 2 % 2][i % 2];
      total = __builtin_fmaf(sums[i / 4][i / 2 % 2][i % 2], blends[i / 2 % 2].take, total);
    }
  }

  template <class DestinationOf>
  ISOBIT_DEVICE void write(const Sums& sums, const DestinationOf& destination_of) const {
    ISOBIT_UNROLL
    for (int r = 0; r < 2; ++r) {
      if (row(r) >= share_.item.rows.size()) continue;
      const Destination destination = destination_of(r);
      destination.write<kColumns / kRun>(
          share_.first_column + threadIdx.x % 4 * 2, work_.cache.value_width(),
          [&](int i) { return device::Floats<2>{{sums[i][r][0], sums[i][r][1]}}; });
    }
  }

  const Attend& work_;
  const Share& share_;
  Storage& storage_;
  int group_;
  QueryState queries_[2];
};
#endif

template <int kKeyPanels, int kValuePanels>
struct RingKernel {
  static constexpr int kRows = kRingGroups * kGroupRows;
  static constexpr int kThreads = 128 * (kRingGroups + 1);
  static constexpr int kMinBlocks = 1;
  static constexpr bool kHasPanels = true;
  using Params = Attend;
  using Shared = RingStorage<kKeyPanels, kValuePanels>;

  ISOBIT_DEVICE static void warm_up(const Attend& work) { Share::warm_up(work); }

  ISOBIT_DEVICE static void run([[maybe_unused]] const Attend& work,
                                [[maybe_unused]] Shared& shared) {
#if ISOBIT_BULK_COPY
    const Share share(work, kRows);
    if (share.is_idle()) return;
    const int groups = ceil_div(share.item.rows.size(), kGroupRows);
    shared.set_up(groups);
    const int group = platform::group_index<128>();
    if (group == kRingGroups) {
      platform::shrink_registers<56>();
      shared.fill(work, share);
    } else {
      platform::grow_registers<224>();
      if (group < groups) RingGroup<kKeyPanels, kValuePanels>(work, share, group, shared).run();
    }
#endif
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::attention
