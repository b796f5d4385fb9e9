// A batch of tokens as kernels read it. Its arrays are on the device and so were never checked:
// no value in them may lead outside a buffer.
#pragma once

#include <cstdint>

#include "base/arguments.h"
#include "device/arrays.h"
#include "isobit/ngram.h"

namespace isobit::ngram {
inline namespace ISOBIT_TARGET {

struct Sequence {
  int64_t index;  // Negative for padding.
  int64_t first;  // Its first token.
};

inline bool is_aligned_batch(const isobit_token_batch& batch) {
  const size_t width = batch.token_type == ISOBIT_U16 ? 2 : batch.token_type == ISOBIT_I32 ? 4 : 8;
  return is_aligned(batch.tokens, width) && is_aligned(batch.offsets, 4) &&
         is_aligned(batch.history, 4) && is_aligned(batch.slots, 4);
}

template <bool kAligned>
struct Batch : isobit_token_batch {
  uint8_t* faults;

  template <class T>
  ISOBIT_DEVICE static T read(const void* array, int64_t index) {
    return device::read_array<T, kAligned>(array, index);
  }

  // Every writer stores the same byte, so they need no atomics.
  ISOBIT_DEVICE void report(int fault) const {
    if (faults != nullptr) faults[fault] = 1;
  }

  ISOBIT_DEVICE int64_t token(int64_t t) const {
    if (token_type == ISOBIT_I32) return read<int32_t>(tokens, t);
    return token_type == ISOBIT_U16 ? read<uint16_t>(tokens, t) : read<int64_t>(tokens, t);
  }

  ISOBIT_DEVICE int64_t boundary(int64_t b) const {
    return offsets == nullptr ? b * count : read<int32_t>(offsets, b);
  }

  // Whatever the offsets hold, the result's first token is from 0 to t.
  ISOBIT_DEVICE Sequence sequence_of(int64_t t) const {
    if (offsets == nullptr) return {0, 0};
    uint32_t low = 0;
    auto high = static_cast<uint32_t>(sequences + 1);
    int32_t first = 0;
    while (low < high) {
      const uint32_t middle = (low + high) / 2;
      const auto offset = read<int32_t>(offsets, middle);
      if (offset > t) {
        high = middle;
      } else {
        low = middle + 1;
        first = offset;
      }
    }
    return {low > sequences ? -1 : int64_t{low} - 1, first < 0 ? 0 : first};
  }

  // Where the sequence's slot starts within `history`, or -1 if it has none.
  ISOBIT_DEVICE int64_t slot_start(int64_t b) const {
    if (history == nullptr) return -1;
    const int64_t slot = slots == nullptr ? b : read<int32_t>(slots, b);
    return slot >= 0 && slot < history_slots ? slot * history_length : -1;
  }

  ISOBIT_DEVICE bool is_fresh(int64_t b) const { return fresh != nullptr && fresh[b] != 0; }

  // Position t may be before the sequence's first token. False if there is no token there.
  ISOBIT_DEVICE bool find_token(Sequence sequence, int64_t t, int64_t& found) const {
    if (t >= sequence.first) {
      found = token(t);
      return true;
    }
    const int64_t start = slot_start(sequence.index);
    if (start < 0 || is_fresh(sequence.index)) return false;
    found = read<int32_t>(history, start + history_length - (sequence.first - t));
    return found != -1;
  }

  // Reports the sequence's faults, and says whether its tokens lie within the batch.
  ISOBIT_DEVICE bool check_sequence(int64_t b) const {
    if (history != nullptr && slots != nullptr && read<int32_t>(slots, b) >= history_slots) {
      report(ISOBIT_NGRAM_FAULT_SLOT);
    }
    const int64_t begin = boundary(b);
    const int64_t end = boundary(b + 1);
    const bool sound = begin >= 0 && begin <= end && end <= count;
    if (!sound) report(ISOBIT_NGRAM_FAULT_OFFSETS);
    return sound;
  }

  // The whole grid calls this. A token's own search would miss faults in other sequences.
  ISOBIT_DEVICE void check_sequences() const {
    if (faults == nullptr) return;
    const int64_t stride = int64_t{gridDim.x} * blockDim.x;
    for (int64_t b = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; b < sequences; b += stride) {
      check_sequence(b);
    }
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::ngram
