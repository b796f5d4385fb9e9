// Whether tensors share a byte. Strided ones may interleave without doing so.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

namespace isobit {

// Runs of `bytes` bytes, none of which overlap, repeated along two dimensions. It is not empty.
struct Region {
  struct Dimension {
    int64_t count = 1;
    int64_t stride = 0;  // In bytes.
  };

  uint64_t start;
  int64_t bytes;
  std::array<Dimension, 2> dimensions;

  [[nodiscard]] uint64_t end() const {
    uint64_t past = start + bytes;
    for (const Dimension& each : dimensions) past += (each.count - 1) * each.stride;
    return past;
  }
};

inline Region region_at(const void* start, int64_t bytes, int64_t rows = 1, int64_t stride = 0) {
  return {reinterpret_cast<uintptr_t>(start), bytes, {{{rows, stride}, {}}}};
}

// The time is constant unless they interleave with different strides; then it grows with the rows.
bool overlap(Region a, Region b);

// The places of two regions that overlap, the lower first. Each has one dimension at most.
std::optional<std::pair<int64_t, int64_t>> find_overlap(std::span<const Region> regions);

}  // namespace isobit
