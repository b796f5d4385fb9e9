// Wide accesses to global memory, with cache hints. A hint never changes a value.
#pragma once

#include <cstdint>

#include "platform/target.h"

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

// Sixteen bytes, the widest access that a thread can make.
struct alignas(16) Vector {
  uint32_t word[4];
};

// Kernels use neither __ldg nor __restrict__: both let the compiler move a load above
// await_earlier_work, where an earlier kernel may still be writing it.
template <class T>
ISOBIT_DEVICE T load_aligned(const void* address) {
  return *static_cast<const T*>(address);
}

enum class Reuse {
  kLikely,
  kNone,  // First in line to leave the cache.
};

template <Reuse kReuse>
ISOBIT_DEVICE Vector load_vector(const void* address) {
#if ISOBIT_NVIDIA_CODE
  if constexpr (kReuse == Reuse::kNone) {
    const uint4 words = __ldcs(static_cast<const uint4*>(address));
    return {{words.x, words.y, words.z, words.w}};
  } else
#elif ISOBIT_AMD_CODE
  if constexpr (kReuse == Reuse::kNone) {
    using Native = uint32_t __attribute__((ext_vector_type(4)));
    return __builtin_bit_cast(Vector,
                              __builtin_nontemporal_load(static_cast<const Native*>(address)));
  } else
#endif
    return load_aligned<Vector>(address);
}

// A power of two of words, aligned to their size or to a vector's.
template <int kCount>
struct alignas(kCount < 4 ? 4 * kCount : 16) Words {
  uint32_t word[kCount];
};

template <int kCount, Reuse kReuse = Reuse::kLikely>
ISOBIT_DEVICE Words<kCount> load_words(const void* address) {
#if ISOBIT_NVIDIA_CODE
  if constexpr (kReuse == Reuse::kNone && kCount == 1) {
    return {{__ldcs(static_cast<const uint32_t*>(address))}};
  } else if constexpr (kReuse == Reuse::kNone && kCount == 2) {
    const uint2 words = __ldcs(static_cast<const uint2*>(address));
    return {{words.x, words.y}};
  } else
#endif
    return load_aligned<Words<kCount>>(address);
}

template <Reuse kReuse = Reuse::kLikely>
ISOBIT_DEVICE void store_vector(void* address, const Vector& vector) {
  if constexpr (kReuse == Reuse::kNone) {
#if ISOBIT_NVIDIA_CODE
    __stcs(static_cast<uint4*>(address), __builtin_bit_cast(uint4, vector));
    return;
#elif ISOBIT_AMD_CODE
    using Native = uint32_t __attribute__((ext_vector_type(4)));
    __builtin_nontemporal_store(__builtin_bit_cast(Native, vector), static_cast<Native*>(address));
    return;
#endif
  }
  *static_cast<Vector*>(address) = vector;
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
