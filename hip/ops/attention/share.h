// What one block of a kernel does, and where its results go. The grid's x counts items and their
// slices of the value columns, and its y the pieces of the keys.
#pragma once

#include <cstdint>

#include "device/vectors.h"
#include "ops/attention/schedule.h"
#include "platform/prefetch.h"
#include "platform/staging.h"

namespace isobit::attention {
inline namespace ISOBIT_TARGET {

// Where a row's sums go: to the output, or unchanged to a record.
struct Destination {
  void* row;
  isobit_dtype dtype;
  Ending ending;

  // pair_at(i) gives two neighbouring columns, a run after the pair before. `first` is even.
  template <int kPairs, class PairAt>
  ISOBIT_DEVICE void write(int first, int end, const PairAt& pair_at) const {
    using namespace numerics;
    const auto write_as = [&](auto* pairs, const auto& round) {
      ISOBIT_UNROLL
      for (int i = 0; i < kPairs; ++i) {
        const device::Floats<2> sums = pair_at(i);
        const auto rounded = round(ending.output(sums.at[0]), ending.output(sums.at[1]));
        if (kRun * i < end - first) pairs[kRun / 2 * i] = rounded;
      }
    };
    if (dtype == ISOBIT_F32) {
      write_as(static_cast<platform::HalfVector*>(row) + first / 2, [](float low, float high) {
        return platform::HalfVector{{F32::round(low), F32::round(high)}};
      });
    } else {
      write_as(static_cast<uint32_t*>(row) + first / 2, [&](float low, float high) {
        return dtype == ISOBIT_F16 ? device::round_pair_to<F16>(low, high)
                                   : device::round_pair_to<BF16>(low, high);
      });
    }
  }

  ISOBIT_DEVICE void write_pair(int first, int end, float low, float high) const {
    write<1>(first, end, [&](int /*i*/) { return device::Floats<2>{{low, high}}; });
  }
};

class Share {
 public:
  ISOBIT_DEVICE Share(const Attend& work, int block_rows)
      : item(Item::at(work, block_rows, blockIdx.x / slices_of(work))),
        first_column(blockIdx.x % slices_of(work) * kSliceColumns) {
    const Split split(work, item.sequence);
    tiles = split.tiles_of(blockIdx.y).within(item.keys.tiles());
    first_with_record_ = split.first_with_record();
  }

  // The chain of loads before the first key is long, so its links are asked for together.
  ISOBIT_DEVICE static void warm_up(const Attend& work) {
    const int32_t index = threadIdx.x * 32;
    if (index >= work.sequences) return;
    platform::prefetch(work.q_offsets + index);
    if (work.listing.lengths != nullptr) platform::prefetch(work.listing.lengths + index);
    if (work.listing.offsets != nullptr) platform::prefetch(work.listing.offsets + index);
  }

  [[nodiscard]] ISOBIT_DEVICE bool is_idle() const {
    return item.rows.size() == 0 || (records_tiles() && tiles.size() == 0);
  }
  // Otherwise it adds its tiles up.
  [[nodiscard]] ISOBIT_DEVICE static bool records_tiles() { return blockIdx.y > 0; }

  // Spare rows see every key, and so need no mask.
  [[nodiscard]] ISOBIT_DEVICE Range seen_by(const Attend& work, int row) const {
    if (row >= item.rows.size()) return {0, INT32_MAX};
    const int32_t token = item.query(work, row).token;
    return item.sequence.seen(work, token, token);
  }

  [[nodiscard]] ISOBIT_DEVICE Place place_of(const Attend& work, int32_t key) const {
    return item.keys.has(key) ? item.sequence.place(work, key, item.key_head) : Place{};
  }

  // For a row's sums from one tile. Exactly one thread that has the row must be its `leader`.
  [[nodiscard]] ISOBIT_DEVICE Destination record(const Attend& work, int row, int32_t tile,
                                                 const TileHead& head, bool leader) const {
    const Query query = item.query(work, row);
    float* record = work.records.at(int64_t{query.token} * work.heads() + query.head,
                                    tile - first_with_record_);
    if (leader && first_column == 0) *reinterpret_cast<TileHead*>(record) = head;
    return {record + kHeadFloats, ISOBIT_F32, {1, 1}};
  }

  // Likewise for its totals.
  [[nodiscard]] ISOBIT_DEVICE Destination result(const Attend& work, int row,
                                                 const Progress& progress, bool leader) const {
    if (work.pieces > 1) return record(work, row, first_with_record_, progress.as_tile(), leader);
    const Query query = item.query(work, row);
    return {work.out.at(query.token, query.head), work.out.dtype,
            item.sequence.ending(work, query.token, query.head, progress)};
  }

  Item item;
  int32_t first_column;
  Range tiles;

 private:
  int32_t first_with_record_;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::attention
