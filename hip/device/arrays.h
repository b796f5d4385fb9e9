// Array access for kernels that are built twice: for aligned arrays, and for any address.
#pragma once

#include <cstdint>

#include "numerics/indexing.h"
#include "platform/target.h"

namespace isobit::device {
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

}  // namespace ISOBIT_TARGET
}  // namespace isobit::device
