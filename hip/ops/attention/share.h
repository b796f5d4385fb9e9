// What one block of a kernel does, and where its results go. The grid's x counts items and their
// slices of the value columns, and its y the pieces of the keys.
#pragma once

#include <cstdint>

#include "ops/attention/destination.h"
#include "ops/attention/schedule.h"

namespace isobit::attention {
inline namespace ISOBIT_TARGET {

class Share {
 public:
  ISOBIT_DEVICE Share(const Attend& work, int block_rows)
      : item(Item::at(work, block_rows, blockIdx.x >> (slices_of(work) - 1))),
        first_column((blockIdx.x & (slices_of(work) - 1)) * kSliceColumns) {
    const Split split(work, item.sequence);
    tiles = split.tiles_of(work, blockIdx.y).within(item.keys.tiles());
    first_with_record_ = split.first_with_record();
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

  // Each thread of an aligned run of kTileKeys finds one key of a tile.
  [[nodiscard]] ISOBIT_DEVICE Place own_place(const Attend& work, int32_t tile) const {
    const int32_t key = tile * kTileKeys + static_cast<int32_t>(threadIdx.x % kTileKeys);
    return tile < tiles.end && item.keys.has(key) ? item.sequence.place(work, key, item.key_head)
                                                  : Place{};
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
    if (work.is_split()) return record(work, row, first_with_record_, progress.as_tile(), leader);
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
