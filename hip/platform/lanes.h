// Exchanges between the lanes of a wave.
//
// A lane group is named by its width: an aligned run of Width threads. Widths up to 32 work on
// every GPU. Every thread of an aligned run of 32 must make the same calls, unless it has returned.
#pragma once

#include <cstdint>

#include "platform/target.h"

namespace isobit::platform {
inline namespace ISOBIT_TARGET {

// 64 on CDNA, 32 elsewhere. It may decide who does a step, never the order of a sum.
ISOBIT_DEVICE int wave_size() {
#if ISOBIT_SIMULATED
  return sim::wave_size();
#elif ISOBIT_AMD_CODE && (defined(__GFX8__) || defined(__GFX9__))
  return 64;
#else
  return 32;
#endif
}

// The value that lane `source` % Width of this thread's group passed.
template <int Width, class T>
ISOBIT_DEVICE T shuffle(T value, unsigned source) {
  static_assert(sizeof(T) == 4 && Width <= 64 && (Width & (Width - 1)) == 0);
#if ISOBIT_NVIDIA_CODE
  return __shfl_sync(~0U, value, static_cast<int>(source), Width);
#elif ISOBIT_AMD_CODE || ISOBIT_SIMULATED
  const unsigned lane = (threadIdx.x % wave_size() & ~(Width - 1U)) | (source & (Width - 1U));
  const auto word = __builtin_bit_cast(int, value);
#if ISOBIT_SIMULATED
  return __builtin_bit_cast(T, sim::read_lane(word, lane));
#else
  return __builtin_bit_cast(T, __builtin_amdgcn_ds_bpermute(static_cast<int>(4 * lane), word));
#endif
#else
  static_cast<void>(source);
  return value;
#endif
}

// The value of the lane whose position differs from this one's by `mask`.
template <int Width, class T>
ISOBIT_DEVICE T shuffle_xor(T value, unsigned mask) {
#if ISOBIT_NVIDIA_CODE
  return __shfl_xor_sync(~0U, value, static_cast<int>(mask), Width);
#else
  return shuffle<Width>(value, threadIdx.x ^ mask);
#endif
}

// Which group of Width threads this is, in a form that the compiler knows its lanes to share.
template <int Width>
ISOBIT_DEVICE unsigned group_index() {
  static_assert(Width >= 32);
#if ISOBIT_AMD_CODE
  // A wave of 64 holds two groups of 32.
  const unsigned index = threadIdx.x / Width;
  return Width < wave_size() ? index : __builtin_amdgcn_readfirstlane(index);
#else
  return shuffle<32>(threadIdx.x / Width, 0);
#endif
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::platform
