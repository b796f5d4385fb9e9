// Checked arguments, in the form that the kernels and the CPU code take.
#pragma once

#include <cstdint>

#include "isobit/attention.h"
#include "numerics/divider.h"
#include "ops/attention/steps.h"

namespace isobit::attention {

// Neighbouring elements that move together: 16 bytes of a cache.
inline constexpr int kRun = 8;
inline constexpr int kRunBytes = 16;
inline constexpr int32_t kMostKeys = 1 << 30;

// [tokens, heads, width], in whole aligned runs.
template <class Byte>
struct Heads {
  Byte* data;
  int64_t token_bytes;
  int64_t head_bytes;
  isobit_dtype dtype;

  [[nodiscard]] ISOBIT_HOST_DEVICE Byte* at(int64_t token, int32_t head) const {
    return data + token * token_bytes + head * head_bytes;
  }
};

// Where one head of one token lies in a cache.
struct Place {
  static constexpr uint32_t kNone = ~0U;

  uint32_t run = kNone;  // The key's first. The value follows the key.
  float* steps = nullptr;
};

struct Cache {
  uint8_t* data;
  float* steps;
  uint32_t page_runs;
  uint32_t head_runs;
  int64_t page_steps;
  int64_t head_steps;
  uint32_t pages;
  Divider page_size;
  Divider heads;
  int32_t key_runs;
  int32_t value_runs;

  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t width() const { return key_runs * kRun; }
  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t value_width() const { return value_runs * kRun; }
  [[nodiscard]] ISOBIT_HOST_DEVICE uint8_t* run(uint32_t index) const {
    return data + uint64_t{index} * kRunBytes;
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE Place place(uint32_t page, uint32_t slot, int32_t head) const {
    if (page >= pages) return {};
    return {page * page_runs + head * head_runs + slot * (key_runs + value_runs),
            steps + page * page_steps + head * head_steps + size_t{2} * slot};
  }
};

struct Norm {
  const void* weight;  // Null for none.
  isobit_dtype dtype;
  float eps;
  float offset;
};

struct Rope {
  const float* inv_freq;
  const int32_t* positions;
  int32_t pairs;  // 0 for none.
  bool interleaved;
  float gain;

  // These are for an element below 2 * pairs.
  [[nodiscard]] ISOBIT_HOST_DEVICE bool is_first(int element) const {
    return interleaved ? element % 2 == 0 : element < pairs;
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE int pair_of(int element) const {
    return interleaved ? element / 2 : element < pairs ? element : element - pairs;
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE int partner_of(int element) const {
    return interleaved ? element ^ 1 : element < pairs ? element + pairs : element - pairs;
  }
};

struct Append {
  Cache cache;
  int32_t tokens;
  int32_t query_heads;
  Heads<const uint8_t> k;
  Heads<const uint8_t> v;
  const int64_t* slots;  // Null if each token's is its own number.
  Heads<const uint8_t> q;
  Heads<uint8_t> q_out;
  Norm k_norm;
  Norm q_norm;
  Rope rope;

  [[nodiscard]] ISOBIT_HOST_DEVICE Place place(int32_t token, int32_t head) const {
    const int64_t slot = slots == nullptr ? token : slots[token];
    if (slot < 0 || slot >= int64_t{cache.pages} * cache.page_size.value()) return {};
    const auto small = static_cast<int32_t>(slot);
    return cache.place(cache.page_size.quotient(small), cache.page_size.remainder(small), head);
  }
};

// Where the sequences' keys are listed. Plain keys lie in a cache of one page.
struct Listing {
  const int32_t* pages;    // Null for plain keys.
  const int32_t* offsets;  // Into `pages`, or the plain keys. Null for a table.
  const int32_t* lengths;  // Of the last page, if there are both pages and offsets.
  const int32_t* first_positions;
  int64_t table_stride;
  int32_t entries;  // A table's columns, the listed pages or the plain keys.
};

// The tiles' results, where several blocks share a query's keys. Each is a TileHead and its sums.
struct Records {
  float* data;
  int32_t per_query;
  int32_t floats;

  [[nodiscard]] ISOBIT_HOST_DEVICE float* at(int64_t query, int32_t index) const {
    return data + (query * per_query + index) * floats;
  }
};
inline constexpr int kHeadFloats = sizeof(TileHead) / sizeof(float);

struct Attend {
  Cache cache;
  Listing listing;
  Heads<const uint8_t> q;
  Heads<uint8_t> out;
  const int32_t* q_offsets;
  const float* sinks;
  int32_t sequences;
  int32_t tokens;
  Divider group;   // The query heads for each key head.
  int32_t window;  // kMostKeys for none.
  bool causal;
  Scoring scoring;
  int32_t most_tiles;  // That one sequence can have.
  Records records;
  Divider pieces;        // The blocks that share a query's keys.
  Divider later_pieces;  // One fewer.

  [[nodiscard]] ISOBIT_HOST_DEVICE int32_t heads() const {
    return group.value() * cache.heads.value();
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE bool is_split() const { return pieces.value() > 1; }
};

}  // namespace isobit::attention
