// One call of an operator that makes each element of y from one of x and perhaps one of `other`.
#pragma once

#include <array>
#include <cstdint>

#include "isobit/tensor.h"
#include "numerics/rows.h"

namespace isobit::tensor {

enum class Step : int32_t {
  kAdd = ISOBIT_ARITHMETIC_ADD,
  kSubtract = ISOBIT_ARITHMETIC_SUBTRACT,
  kMultiply = ISOBIT_ARITHMETIC_MULTIPLY,
  kDivide = ISOBIT_ARITHMETIC_DIVIDE,
  kClamp,
  kCopy,
  kGather,   // `other` has ids, which choose the rows of x.
  kScatter,  // Or those of y.
};

// A number of elements in each tensor.
struct Offsets {
  int64_t x;
  int64_t other;
  int64_t y;

  ISOBIT_HOST_DEVICE void advance(const Offsets& strides, int64_t steps) {
    x += strides.x * steps;
    other += strides.other * steps;
    y += strides.y * steps;
  }
  bool operator==(const Offsets&) const = default;
};

struct Dimension {
  int32_t size;
  Offsets strides;
};

// Each of a call's four may be split in two.
inline constexpr int kMostRank = 8;

struct Map {
  Step step;
  // The stride of a table is that of its ids, and the others are not used. i32 is held as f32.
  numerics::Rows x;
  numerics::Rows other;
  numerics::Rows y;
  int64_t table_rows;
  float low;
  float high;

  int32_t count;  // Of elements.
  int32_t rank;
  Dimension dimensions[kMostRank];  // The innermost first.

  [[nodiscard]] ISOBIT_HOST_DEVICE bool is_arithmetic() const { return step <= Step::kDivide; }
  [[nodiscard]] ISOBIT_HOST_DEVICE bool has_ids() const { return step >= Step::kGather; }
  [[nodiscard]] ISOBIT_HOST_DEVICE bool copies_bits() const {
    return step >= Step::kCopy && x.dtype == y.dtype;
  }
  // -1 if it is out of range.
  [[nodiscard]] ISOBIT_HOST_DEVICE int64_t id_at(int64_t offset) const {
    const int64_t id = numerics::read_index(other.start, other.dtype, offset);
    return id >= 0 && id < table_rows ? id : -1;
  }
};

// A dimension as a call gives it. `other` starts again after `period` elements.
struct Axis {
  int64_t size;
  int64_t period;
  Offsets strides;
};

// Gives the map as few dimensions as will do, along none of which `other` starts again. No size is
// 0, and the innermost axis comes first.
void set_dimensions(Map& map, std::array<Axis, 4> axes);

}  // namespace isobit::tensor
