// Argument checks that operators share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "base/error.h"
#include "isobit/core.h"

namespace isobit {

// Larger than any memory, and small enough that byte offsets cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 56;

// Copies a caller's struct, which may come from an older or a newer header. `oldest_size` is the
// size that it had when first released.
void copy_struct(const void* given, const char* name, size_t oldest_size, void* copy, size_t size);

// For a struct that has no description.
template <class Args>
Args read_struct(const Args* given, const char* name = "args", size_t oldest_size = sizeof(Args)) {
  Args args;
  copy_struct(given, name, oldest_size, &args, sizeof args);
  return args;
}

inline void require_within(int64_t value, int64_t low, int64_t high, const char* name) {
  require(value >= low && value <= high, name, " is ", value, "; it must be from ", low, " to ",
          high);
}

inline void require_pointer(const void* pointer, const char* name) {
  require(pointer != nullptr, name, " is null");
}

inline void require_size(int64_t value, const char* name) {
  require(value >= 0 && value <= kMaxElements, name, " is ", value, "; it must be from 0 to 2^56");
}

// The product of two sizes, which must be a size too.
inline int64_t require_product(int64_t a, int64_t b, const char* name) {
  int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product) && product <= kMaxElements, name, " (", a, " x ",
          b, ") is over 2^56");
  return product;
}

inline void require_float_type(isobit_dtype dtype, const char* name) {
  require(dtype == ISOBIT_F32 || dtype == ISOBIT_F16 || dtype == ISOBIT_BF16, name, " is ", dtype,
          "; it must be ISOBIT_F32, ISOBIT_F16 or ISOBIT_BF16");
}

inline bool is_aligned(const void* pointer, size_t bytes) {
  return reinterpret_cast<uintptr_t>(pointer) % bytes == 0;
}

}  // namespace isobit
