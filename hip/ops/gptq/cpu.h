// The two CPU decoders of gptq_dequantize. They share the rounding with the kernels, nothing else.
#pragma once

#include <cstdint>

#include "formats/gptq_weight.h"

namespace isobit::gptq {

// Part of a weight, and where it goes in the [K, N] layout.
struct Patch {
  int64_t first_row;
  int64_t row_count;
  int64_t first_column;
  int64_t column_count;
  isobit_dtype dtype;
  char* out;
  int64_t row_bytes;  // From one row of `out` to the next.
  // While row i is decoded, as many bytes at soon + i * soon_row_bytes may be prefetched. It is an
  // integer because it can pass the end of the output.
  uintptr_t soon;
  int64_t soon_row_bytes;
};

// The groups of consecutive rows, without a division for each.
class GroupsOfRows {
 public:
  GroupsOfRows(const Weight& weight, int64_t first_row) : weight_(weight), row_(first_row) {}

  // -1 if the row's g_idx names no group.
  int64_t next() {
    if (weight_.g_idx != nullptr) {
      const auto group = load_unaligned<int32_t>(weight_.g_idx, row_++);
      return group >= 0 && group < weight_.groups ? group : -1;
    }
    if (row_ >= group_end_) {
      group_ = row_ / weight_.group_size;
      group_end_ = (group_ + 1) * weight_.group_size;
    }
    ++row_;
    return group_;
  }

 private:
  const Weight& weight_;
  int64_t row_;
  int64_t group_ = 0;
  int64_t group_end_ = 0;
};

template <class Out>
void fill_with_nans(void* out, int64_t count) {
  for (int64_t j = 0; j < count; ++j) store_unaligned(out, j, Out::kNaN);
}

void decode_portably(const Weight& weight, const Patch& patch);

// The patch's first column and its column count must be multiples of kAvx2Columns.
inline constexpr int64_t kAvx2Columns = 8;
void decode_with_avx2(const Weight& weight, const Patch& patch);

}  // namespace isobit::gptq
