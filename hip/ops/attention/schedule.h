// Which queries and keys a block takes.
//
// The query heads of one key head go together: row r of a sequence is token r / group and head
// r % group. No bit depends on how rows or tiles are shared out.
#pragma once

#include <cstdint>

#include "ops/attention/sequence.h"

namespace isobit::attention {

// The value columns that a block of a kernel takes.
inline constexpr int kSliceColumns = 128;

// How the pieces share a sequence's tiles. The first adds up its own, and leaves record 0. The
// others leave a record for each tile.
class Split {
 public:
  ISOBIT_HOST_DEVICE Split(const Attend& work, const Sequence& sequence)
      : all_(sequence.seen(work, sequence.tokens.begin, sequence.tokens.end - 1).tiles()),
        first_recorded_(all_.end) {
    if (!work.is_split()) return;
    const int32_t even = all_.size() - work.pieces.ceiling(all_.size());
    first_recorded_ -= even < work.records.per_query ? even : work.records.per_query - 1;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE Range recorded() const { return {first_recorded_, all_.end}; }
  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t first_with_record() const { return first_recorded_ - 1; }

  [[nodiscard]] ISOBIT_HOST_DEVICE Range tiles_of(const Attend& work, int32_t piece) const {
    if (piece == 0) return {all_.begin, first_recorded_};
    const int32_t each = work.later_pieces.ceiling(recorded().size());
    const int32_t begin = first_recorded_ + (piece - 1) * each;
    return Range{begin, begin + each}.within(all_);
  }

 private:
  Range all_;
  int32_t first_recorded_;
};

struct Query {
  int32_t token;
  int32_t head;
};

// Up to `block_rows` rows of one sequence and key head. Later rows see more keys, so they go first.
struct Item {
  Entries entries;
  Sequence sequence;
  int32_t key_head;
  Range rows;
  Range keys;      // That any of the rows sees.
  bool is_placed;  // False only if the offsets fall, or changed while they were read.

  // Each sequence starts a block anew, so some items may have no rows.
  ISOBIT_HOST_DEVICE static int64_t count(const Attend& work, int block_rows) {
    return int64_t{blocks(work, block_rows)} * work.cache.heads.value();
  }

  ISOBIT_HOST_DEVICE static Item at(const Attend& work, int block_rows, int32_t index) {
    const int32_t block = blocks(work, block_rows) - 1 - work.cache.heads.quotient(index);
    const int32_t found = find_sequence(work, block, [&](int32_t sequence) {
      return first_block(work, block_rows, sequence, first_token_of(work, sequence));
    });
    const Entries entries = Entries::of(work, found);
    Item item{entries, {work, entries}, work.cache.heads.remainder(index)};
    const Range tokens = item.sequence.tokens;
    const int32_t rows = tokens.size() * work.group.value();
    const Range own{first_block(work, block_rows, found, tokens.begin),
                    first_block(work, block_rows, found + 1, tokens.end)};
    item.is_placed = own.has(block);
    const int32_t first = Range{0, ceil_div(rows, block_rows)}.clamp(block - own.begin);
    item.rows = Range{first * block_rows, (first + 1) * block_rows}.within({0, rows});
    if (item.rows.size() == 0) return item;
    item.keys = item.sequence.seen(work, item.query(work, 0).token,
                                   item.query(work, item.rows.size() - 1).token);
    return item;
  }

  // For one that was found before the kernel's turn.
  [[nodiscard]] ISOBIT_HOST_DEVICE bool still_holds(const Attend& work) const {
    return entries.still_hold(work) && is_placed;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE Query query(const Attend& work, int32_t row) const {
    return {sequence.tokens.begin + work.group.quotient(rows.begin + row),
            key_head * work.group.value() + work.group.remainder(rows.begin + row)};
  }

 private:
  // Each earlier sequence is allowed the most rows that its last block can lack. That leaves no
  // block empty in a decode step, if the group divides `block_rows`, which is a power of two.
  ISOBIT_HOST_DEVICE static int32_t first_block(const Attend& work, int block_rows,
                                                int32_t sequence, int32_t first_token) {
    const int32_t group = work.group.value();
    const int32_t slack = (group & -group) < block_rows ? block_rows - (group & -group) : 0;
    return static_cast<int32_t>(static_cast<uint32_t>(first_token * group + sequence * slack) /
                                block_rows);
  }

  ISOBIT_HOST_DEVICE static int32_t blocks(const Attend& work, int block_rows) {
    return first_block(work, block_rows, work.sequences + 1, work.tokens);
  }
};

ISOBIT_HOST_DEVICE int32_t slices_of(const Attend& work) {
  static_assert(kMostWidth <= 2 * kSliceColumns);
  return work.cache.value_width() > kSliceColumns ? 2 : 1;
}

}  // namespace isobit::attention
