// Where a sequence's queries and keys are, from the lists in the device's memory. Whatever those
// hold, nothing outside the call's tensors is touched.
#pragma once

#include <cstdint>

#include "numerics/indexing.h"
#include "ops/attention/problems.h"

namespace isobit::attention {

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

// A kernel may look at the lists before its turn, so no nearby cache may keep what it saw.
ISOBIT_HOST_DEVICE int32_t entry_of(const int32_t* list, int64_t index) {
  return static_cast<const volatile int32_t*>(list)[index];
}

// The tokens after the last sequence count as one more, which has no keys.
ISOBIT_HOST_DEVICE int32_t first_token_of(const Attend& work, int32_t sequence) {
  if (sequence == 0) return 0;
  return sequence > work.sequences
             ? work.tokens
             : Range{0, work.tokens}.clamp(entry_of(work.q_offsets, sequence));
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

// What the lists say of a sequence. No load here waits for another.
struct Entries {
  int32_t index;
  int32_t first_token;
  int32_t end_token;
  int32_t offset;
  int32_t next_offset;
  int32_t length;
  int32_t first_position;

  ISOBIT_HOST_DEVICE static Entries of(const Attend& work, int32_t index) {
    const auto read = [&](const int32_t* list, int32_t step, int32_t otherwise = 0) {
      return list != nullptr && index < work.sequences ? entry_of(list, index + step) : otherwise;
    };
    const Listing& listing = work.listing;
    return {index,
            entry_of(work.q_offsets, index),
            read(work.q_offsets, 1, work.tokens),
            read(listing.offsets, 0),
            read(listing.offsets, 1),
            read(listing.lengths, 0),
            read(listing.first_positions, 0)};
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE bool still_hold(const Attend& work) const {
    const Entries now = of(work, index);
    return ((now.first_token ^ first_token) | (now.end_token ^ end_token) | (now.offset ^ offset) |
            (now.next_offset ^ next_offset) | (now.length ^ length) |
            (now.first_position ^ first_position)) == 0;
  }
};

struct Sequence {
  Range tokens;
  Range keys;           // Their positions.
  bool faulty = false;  // Its keys are not where they can be, so it has none and gives NaNs.
  int64_t first_entry = 0;

  ISOBIT_HOST_DEVICE Sequence(const Attend& work, const Entries& entries) {
    tokens.begin = entries.index == 0 ? 0 : Range{0, work.tokens}.clamp(entries.first_token);
    tokens.end = Range{tokens.begin, work.tokens}.clamp(entries.end_token);
    if (entries.index < work.sequences)
      find_keys(work.listing, work.cache.page_size.value(), entries);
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
    return cache.place(entry_of(work.listing.pages, first_entry + cache.page_size.quotient(key)),
                       cache.page_size.remainder(key), head);
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE Ending ending(const Attend& work, int32_t token, int32_t head,
                                                 const Progress& progress) const {
    if (faulty) return {1, kNaN};
    if (seen(work, token, token).size() == 0) return {1, 0};
    return Ending::of(progress, work.sinks == nullptr ? nullptr : work.sinks + head);
  }

 private:
  ISOBIT_HOST_DEVICE void find_keys(const Listing& listing, int64_t page_size,
                                    const Entries& given) {
    int64_t first = 0;
    int64_t count = given.length;
    if (listing.offsets == nullptr) {
      first_entry = given.index * listing.table_stride;
      faulty = count > listing.entries * page_size;
    } else {
      first_entry = given.offset;
      int64_t entries = given.next_offset - first_entry;
      if (listing.pages != nullptr) {
        faulty = entries != 0 && (count < 0 || count > page_size);
        count = entries == 0 ? 0 : (entries - 1) * page_size + count;
      } else {
        count = entries = listing.lengths == nullptr ? entries : count;
        first = given.first_position;
      }
      faulty = faulty || first_entry < 0 || first_entry + entries > listing.entries;
    }
    faulty = faulty || first < 0 || count < 0 || first + count > kMostKeys;
    if (!faulty) keys = {static_cast<int32_t>(first), static_cast<int32_t>(first + count)};
  }
};

}  // namespace isobit::attention
