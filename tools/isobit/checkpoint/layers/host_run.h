#pragma once

#include <cstdint>

namespace isobit::tools {

// No vector has more lanes.
inline constexpr int64_t kMostLanes = 16;

// Some columns of one row of a ScaledLayer, with one byte for each code.
struct ScaledRun {
  int64_t first;  // A multiple of kMostLanes.
  int64_t count;
  const uint8_t* codes;  // These two start at the first column.
  uint8_t* out;
  int32_t flip;  // 0x80 turns a signed byte into one with an offset of 128.
  // By group. Without `zeros`, all are `zero`.
  const float* scales;
  const float* zeros;
  float zero;
  // It may be null where no vector spans two groups.
  const int32_t* group_of_column;
  int64_t group_size;
};

}  // namespace isobit::tools
