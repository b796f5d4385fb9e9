// Which queries and keys a block takes, from the offsets and lengths in the device's memory.
//
// The query heads of one key head go together: row r of a sequence is token r / group and head
// r % group. No bit depends on how rows or tiles are shared out.
#pragma once

#include <cstdint>

#include "numerics/indexing.h"
#include "ops/attention/problems.h"

namespace isobit::attention {

// The value columns that a block of a kernel takes.
inline constexpr int kSliceColumns = 128;

struct Range {
  int32_t begin = 0;
  int32_t end = 0;

  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t size() const { return end - begin; }
  [[nodiscard]] ISOBIT_HOST_DEVICE bool has(int32_t i) const { return i >= begin && i < end; }
  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t clamp(int32_t i) const {
    return i < begin ? begin : i < end ? i : end;
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE Range within(Range other) const {
    return {other.clamp(begin), other.clamp(end)};
  }
  // Of keys.
  [[nodiscard]] ISOBIT_HOST_DEVICE Range tiles() const {
    return size() == 0 ? Range{} : Range{begin / kTileKeys, ceil_div(end, kTileKeys)};
  }
};

// The tokens after the last sequence count as one more, which has no keys.
ISOBIT_HOST_DEVICE int32_t first_token_of(const Attend& work, int32_t sequence) {
  if (sequence == 0) return 0;
  return sequence > work.sequences ? work.tokens
                                   : Range{0, work.tokens}.clamp(work.q_offsets[sequence]);
}

// The last sequence whose start(sequence) is at most `index`.
template <class Start>
ISOBIT_HOST_DEVICE int32_t find_sequence(const Attend& work, int32_t index, const Start& start) {
  int32_t low = 0;
  for (int32_t high = work.sequences; low < high;) {
    const int32_t middle = high - (high - low) / 2;
    if (start(middle) <= index) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

struct Sequence {
  Range tokens;
  Range keys;           // Their positions.
  bool faulty = false;  // Its keys are not where they can be, so it has none and gives NaNs.
  int64_t first_entry = 0;

  ISOBIT_HOST_DEVICE Sequence(const Attend& work, int32_t index) {
    tokens.begin = first_token_of(work, index);
    tokens.end = Range{tokens.begin, work.tokens}.clamp(first_token_of(work, index + 1));
    if (index < work.sequences) find_keys(work.listing, work.cache.page_size, index);
  }

  // What the queries from one token to another see between them.
  [[nodiscard]] ISOBIT_HOST_DEVICE Range seen(const Attend& work, int32_t first,
                                              int32_t last) const {
    if (!work.causal) return keys;
    const int32_t shift = keys.end - tokens.end + 1;
    return Range{first + shift - work.window, last + shift}.within(keys);
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE Place place(const Attend& work, int32_t key,
                                               int32_t head) const {
    const Cache& cache = work.cache;
    if (work.listing.pages == nullptr) {
      return cache.place(0, static_cast<uint32_t>(first_entry) + (key - keys.begin), head);
    }
    const uint32_t position = key;
    return cache.place(work.listing.pages[first_entry + position / cache.page_size],
                       position % cache.page_size, head);
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE Ending ending(const Attend& work, int32_t token, int32_t head,
                                                 const Progress& progress) const {
    if (faulty) return {1, kNaN};
    if (seen(work, token, token).size() == 0) return {1, 0};
    return Ending::of(progress, work.sinks == nullptr ? nullptr : work.sinks + head);
  }

 private:
  ISOBIT_HOST_DEVICE void find_keys(const Listing& listing, int64_t page_size, int32_t index) {
    int64_t first = 0;
    int64_t count = listing.lengths == nullptr ? 0 : listing.lengths[index];
    if (listing.offsets == nullptr) {
      first_entry = index * listing.table_stride;
      faulty = count > listing.entries * page_size;
    } else {
      first_entry = listing.offsets[index];
      int64_t entries = listing.offsets[index + 1] - first_entry;
      if (listing.pages != nullptr) {
        faulty = entries != 0 && (count < 0 || count > page_size);
        count = entries == 0 ? 0 : (entries - 1) * page_size + count;
      } else {
        count = entries = listing.lengths == nullptr ? entries : count;
        first = listing.first_positions == nullptr ? 0 : listing.first_positions[index];
      }
      faulty = faulty || first_entry < 0 || first_entry + entries > listing.entries;
    }
    faulty = faulty || first < 0 || count < 0 || first + count > kMostKeys;
    if (!faulty) keys = {static_cast<int32_t>(first), static_cast<int32_t>(first + count)};
  }
};

// How the pieces share a sequence's tiles. The first adds up its own, and leaves record 0. The
// others leave a record for each tile.
class Split {
 public:
  ISOBIT_HOST_DEVICE Split(const Attend& work, const Sequence& sequence)
      : all_(sequence.seen(work, sequence.tokens.begin, sequence.tokens.end - 1).tiles()),
        first_recorded_(all_.end),
        others_(work.pieces - 1) {
    if (others_ == 0) return;
    const int32_t even = all_.size() - ceil_div(all_.size(), work.pieces);
    first_recorded_ -= even < work.records.per_query ? even : work.records.per_query - 1;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE Range recorded() const { return {first_recorded_, all_.end}; }
  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t first_with_record() const { return first_recorded_ - 1; }

  [[nodiscard]] ISOBIT_HOST_DEVICE Range tiles_of(int32_t piece) const {
    if (piece == 0) return {all_.begin, first_recorded_};
    const int32_t each = ceil_div(recorded().size(), others_);
    const int32_t begin = first_recorded_ + (piece - 1) * each;
    return Range{begin, begin + each}.within(all_);
  }

 private:
  Range all_;
  int32_t first_recorded_;
  int32_t others_;
};

struct Query {
  int32_t token;
  int32_t head;
};

// Up to `block_rows` rows of one sequence and key head. Later rows see more keys, so they go first.
struct Item {
  Sequence sequence;
  int32_t key_head;
  Range rows;
  Range keys;  // That any of the rows sees.

  // Each sequence may start a block anew, so some items have no rows.
  ISOBIT_HOST_DEVICE static int64_t count(const Attend& work, int block_rows) {
    return int64_t{blocks(work, block_rows)} * work.cache.heads;
  }

  ISOBIT_HOST_DEVICE static Item at(const Attend& work, int block_rows, uint32_t index) {
    const auto start = [&](int32_t sequence) {
      return first_token_of(work, sequence) * work.group / block_rows + sequence;
    };
    const uint32_t heads = work.cache.heads;
    const int32_t block = blocks(work, block_rows) - 1 - static_cast<int32_t>(index / heads);
    const int32_t found = find_sequence(work, block, start);
    Item item{{work, found}, static_cast<int32_t>(index % heads)};
    const int32_t rows = item.sequence.tokens.size() * work.group;
    const int32_t first = Range{0, ceil_div(rows, block_rows)}.clamp(block - start(found));
    item.rows = Range{first * block_rows, (first + 1) * block_rows}.within({0, rows});
    if (item.rows.size() == 0) return item;
    item.keys = item.sequence.seen(work, item.query(work, 0).token,
                                   item.query(work, item.rows.size() - 1).token);
    return item;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE Query query(const Attend& work, int32_t row) const {
    const uint32_t index = rows.begin + row;
    const uint32_t group = work.group;
    return {static_cast<int32_t>(sequence.tokens.begin + index / group),
            static_cast<int32_t>(key_head * group + index % group)};
  }

 private:
  ISOBIT_HOST_DEVICE static int32_t blocks(const Attend& work, int block_rows) {
    return work.tokens * work.group / block_rows + work.sequences + 1;
  }
};

ISOBIT_HOST_DEVICE int32_t slices_of(const Attend& work) {
  return ceil_div(work.cache.value_width(), kSliceColumns);
}

}  // namespace isobit::attention
