// Elements of arrays at any address. GPUs read an unaligned value byte by byte, which is worth a
// branch, or a second build of the kernel, to avoid.
#pragma once

#include <cstdint>

#include "device/convert.h"
#include "numerics/indexing.h"

namespace isobit::device {
inline namespace ISOBIT_TARGET {

template <class T>
ISOBIT_DEVICE bool is_aligned_for(const void* array) {
  return reinterpret_cast<uintptr_t>(array) % sizeof(T) == 0;
}

template <class T, bool kAligned>
ISOBIT_DEVICE T read_array(const void* array, int64_t index) {
  if constexpr (kAligned) {
    return static_cast<const T*>(array)[index];
  } else {
    return load_unaligned<T>(array, index);
  }
}

template <class T>
ISOBIT_DEVICE T read_array(const void* array, int64_t index, bool aligned) {
  return aligned ? read_array<T, true>(array, index) : read_array<T, false>(array, index);
}

template <class T>
ISOBIT_DEVICE T read_array(const void* array, int64_t index) {
  return read_array<T>(array, index, is_aligned_for<T>(array));
}

// Of any float dtype that has been checked.
ISOBIT_DEVICE float read_float(const void* array, isobit_dtype dtype, int64_t index, bool aligned) {
  return dtype == ISOBIT_F32 ? read_array<float>(array, index, aligned)
                             : widen_half(read_array<uint16_t>(array, index, aligned), dtype);
}

template <class T, bool kAligned>
ISOBIT_DEVICE void write_array(void* array, int64_t index, T value) {
  if constexpr (kAligned) {
    static_cast<T*>(array)[index] = value;
  } else {
    store_unaligned(array, index, value);
  }
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::device
