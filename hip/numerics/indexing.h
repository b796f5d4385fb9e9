// Index arithmetic and unaligned access, for kernels and CPU code alike.
#pragma once

#include <cstdint>

#include "platform/qualifiers.h"

namespace isobit {

template <class T, class U>
ISOBIT_HOST_DEVICE constexpr auto ceil_div(T a, U b) {
  return (a + b - 1) / b;
}

// Element `index` of an array of T that may start at any address.
template <class T>
ISOBIT_HOST_DEVICE T load_unaligned(const void* array, int64_t index) {
  T value;
  __builtin_memcpy(&value, static_cast<const unsigned char*>(array) + index * int64_t{sizeof(T)},
                   sizeof(T));
  return value;
}

template <class T>
ISOBIT_HOST_DEVICE void store_unaligned(void* array, int64_t index, T value) {
  __builtin_memcpy(static_cast<unsigned char*>(array) + index * int64_t{sizeof(T)}, &value,
                   sizeof(T));
}

}  // namespace isobit
