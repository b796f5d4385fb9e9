// The main loop of ring_kernel.h, for one group of 128 threads. Four lanes share a row, and each
// has two chains of its sums.
#pragma once

#include <cstdint>

#include "ops/attention/head_runs.h"
#include "ops/attention/ring_storage.h"

#if ISOBIT_BULK_COPY
namespace isobit::attention {
inline namespace ISOBIT_TARGET {

template <RingShape kShape>
class RingGroup {
 public:
  using Storage = RingStorage<kShape>;

  ISOBIT_DEVICE RingGroup(const Attend& work, const Share& share, int group, bool alone,
                          Storage& storage)
      : work_(work), share_(share), storage_(storage), group_(group), alone_(alone) {}

  ISOBIT_DEVICE void run(Range tiles) {
    round_queries();
    device::RingCursor keys(storage_.key_gates);
    device::RingCursor values(storage_.value_gates);
    Sums totals = {};
    for (int32_t tile = tiles.begin; tile < tiles.end; ++tile) {
      TileHead heads[kRows];
      platform::PanelRows weights = {};
      keys.await_filled();
      weigh(keys.stage(), tile, (tile - tiles.begin) & 1, heads, weights);
      arrive(storage_.key_gates.drained[keys.stage()]);
      keys.advance();

      Sums sums;
      values.await_filled();
      platform::show_to_matrix_unit();
      platform::add_up_lines(sums, weights, storage_.values[values.stage()]);
      arrive(storage_.value_gates.drained[values.stage()]);
      values.advance();

      if (Share::records_tiles()) {
        record(sums, heads, tile);
      } else {
        add(totals, sums, heads);
      }
    }
    if (!Share::records_tiles()) finish(totals);
  }

 private:
  static constexpr int kRows = kShape.lane_rows;
  static constexpr int kPairs = platform::kPanelWidth * kShape.value_panels / kRun;
  using Sums = platform::PanelSums<kPairs * kRun>;

  ISOBIT_DEVICE static bool leads() { return threadIdx.x % 4 == 0; }
  ISOBIT_DEVICE static int place_among(int rows_of_warp, int r) {
    return threadIdx.x / 32 % 4 * rows_of_warp + threadIdx.x % 32 / 4 + 8 * r;
  }
  [[nodiscard]] ISOBIT_DEVICE int row(int r) const {
    return group_ * kShape.group_rows() + place_among(8 * kRows, r);
  }
  [[nodiscard]] ISOBIT_DEVICE bool exists(int r) const { return row(r) < share_.item.rows.size(); }

  // For all the lanes of a run of 32.
  ISOBIT_DEVICE static void arrive(platform::Gate& gate) {
    platform::sync_32_lanes();
    if (threadIdx.x % 32 == 0) platform::arrive(gate);
  }

  ISOBIT_DEVICE void round_queries() {
    constexpr int kRuns = 2 * kShape.key_panels;
    using Bits = HeadBits<4, kRuns>;
    const auto place = [&](int r, int i) -> device::Vector& {
      return storage_.queries[group_][i / 2].at(place_among(16, r), Bits::run_at(i % 2));
    };
    Bits bits[kRows];
    ISOBIT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Query query = share_.item.query(work_, row(r));
      bits[r] = Bits::fetch(work_.q, query.token, query.head, exists(r) ? work_.cache.key_runs : 0);
      queries_[r].seen = share_.seen_by(work_, row(r));
    }
    ISOBIT_UNROLL
    for (int i = 0; kRows == 1 && i < kRuns; ++i) place(1, i) = {};
    ISOBIT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const HeadRuns head(bits[r], work_.q.dtype);
      const Rounding rounding = head.by_length();
      ISOBIT_UNROLL
      for (int i = 0; i < kRuns; ++i) place(r, i) = head.on_grid(i, rounding);
      queries_[r].gain = work_.scoring.gain(rounding.step);
    }
    platform::show_to_matrix_unit();
    arrive(storage_.rounded[group_]);
    platform::await(storage_.rounded[group_], 0);
  }

  ISOBIT_DEVICE void weigh(int stage, int32_t tile, uint32_t parity, TileHead (&heads)[kRows],
                           platform::PanelRows& weights) const {
    platform::PanelSums<kTileKeys> scores;
    platform::show_to_matrix_unit();
    platform::multiply_by_lines(scores, storage_.queries[group_], storage_.keys[stage]);
    // Left to themselves two groups fall into step, and the matrix unit is idle while they weigh.
    if (!alone_) platform::await(storage_.turns[group_], group_ == 0 ? parity ^ 1 : parity);
    float gains[kRows];
    Softmax<kRows, 2>(scores, queries_, tile)
        .weigh(work_.scoring, storage_.steps[stage], heads, gains);
    if (!alone_) arrive(storage_.turns[(group_ + 1) % kShape.groups]);
    ISOBIT_UNROLL
    for (int i = 0; i < kRows * kChainLength; ++i) {
      const float (&pair)[2] = scores[i / kRows][i % kRows];
      const float gain = gains[i % kRows];
      weights[i / kRows][i % kRows] =
          device::round_pair_to<numerics::F16>(pair[0] * gain, pair[1] * gain);
    }
  }

  ISOBIT_DEVICE void add(Sums& totals, const Sums& sums, const TileHead (&heads)[kRows]) {
    Blend blends[kRows];
    ISOBIT_UNROLL
    for (int r = 0; r < kRows; ++r) blends[r] = queries_[r].progress.add(heads[r]);
    const auto each = [&](const auto& body) {
      ISOBIT_UNROLL
      for (int i = 0; i < 2 * kRows * kPairs; ++i) {
        const int r = i / 2 % kRows;
        body(totals[i / 2 / kRows][r][i % 2], sums[i / 2 / kRows][r][i % 2], blends[r]);
      }
    };
    // A top is a whole number, so after the first tiles it seldom rises.
    if (blends[0].keep != 1 || blends[kRows - 1].keep != 1) {
      each([](float& total, float /*sum*/, Blend blend) { total *= blend.keep; });
    }
    each([](float& total, float sum, Blend blend) {
      total = __builtin_fmaf(sum, blend.take, total);
    });
  }

  [[nodiscard]] ISOBIT_DEVICE int first_column() const {
    return share_.first_column + threadIdx.x % 4 * 2;
  }
  ISOBIT_DEVICE static auto pairs_of(const Sums& sums, int r) {
    return [&sums, r](int i) { return device::Floats<2>{{sums[i][r][0], sums[i][r][1]}}; };
  }

  ISOBIT_DEVICE void record(const Sums& sums, const TileHead (&heads)[kRows], int32_t tile) const {
    ISOBIT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      if (!exists(r)) continue;
      share_.record(work_, row(r), tile, heads[r], leads())
          .template keep<kPairs>(first_column(), work_.cache.value_width(), pairs_of(sums, r));
    }
  }

  ISOBIT_DEVICE void finish(const Sums& totals) const {
    ISOBIT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      share_.result(work_, exists(r) ? row(r) : 0, queries_[r].progress, exists(r) && leads())
          .template write_together<kPairs>(
              first_column(), exists(r) ? work_.cache.value_width() : 0, pairs_of(totals, r));
    }
  }

  const Attend& work_;
  const Share& share_;
  Storage& storage_;
  int group_;
  bool alone_;
  QueryState queries_[kRows];
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::attention
#endif
