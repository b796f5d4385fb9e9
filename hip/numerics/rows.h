// Rows of floats whose dtype is known only at run time, for kernels and CPU code alike.
#pragma once

#include <cstdint>

#include "numerics/formats.h"

namespace isobit::numerics {

// Aligned to its elements. Inputs and outputs are held alike.
struct Rows {
  void* start;     // Null for an optional tensor that was not given.
  int64_t stride;  // In elements.
  isobit_dtype dtype;

  static Rows of(const void* start, isobit_dtype dtype, int64_t stride = 0) {
    return {const_cast<void*>(start), stride, dtype};
  }

  [[nodiscard]] ISOBIT_HOST_DEVICE bool is_present() const { return start != nullptr; }
  [[nodiscard]] ISOBIT_HOST_DEVICE int size() const { return dtype == ISOBIT_F32 ? 4 : 2; }
  [[nodiscard]] ISOBIT_HOST_DEVICE char* at(int64_t index) const {
    return static_cast<char*>(start) + index * size();
  }
  [[nodiscard]] bool is_absent_or(isobit_dtype type) const {
    return !is_present() || dtype == type;
  }
  // Whether every row starts on 16 bytes.
  [[nodiscard]] bool is_aligned() const {
    return !is_present() || (reinterpret_cast<uintptr_t>(start) | stride * size()) % 16 == 0;
  }
};

// From an aligned array of i32 or i64.
ISOBIT_HOST_DEVICE int64_t read_index(const void* array, isobit_dtype dtype, int64_t place) {
  return dtype == ISOBIT_I64 ? static_cast<const int64_t*>(array)[place]
                             : static_cast<const int32_t*>(array)[place];
}

}  // namespace isobit::numerics
