// Array access for kernels that are built twice: for aligned arrays, and for any address.
#pragma once

#include <cstdint>

#include "numerics/indexing.h"
#include "platform/memory.h"
#include "platform/target.h"

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

template <class T, bool kAligned>
ISOBIT_DEVICE T read_array(const void* array, int64_t index) {
  if constexpr (kAligned) {
    return static_cast<const T*>(array)[index];
  } else {
    return load_unaligned<T>(array, index);
  }
}

template <class T, bool kAligned>
ISOBIT_DEVICE void write_array(void* array, int64_t index, T value) {
  if constexpr (kAligned) {
    static_cast<T*>(array)[index] = value;
  } else {
    store_unaligned(array, index, value);
  }
}

// An aligned vector, first in line to leave the cache so that other data can stay.
ISOBIT_DEVICE Vector read_vector_once(const void* array, int64_t index) {
  const Vector* address = static_cast<const Vector*>(array) + index;
#if ISOBIT_NVIDIA_CODE
  return __builtin_bit_cast(Vector, __ldcs(reinterpret_cast<const uint4*>(address)));
#elif ISOBIT_AMD_CODE
  using Native = uint32_t __attribute__((ext_vector_type(4)));
  return __builtin_bit_cast(Vector,
                            __builtin_nontemporal_load(reinterpret_cast<const Native*>(address)));
#else
  return *address;
#endif
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
