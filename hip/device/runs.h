// Runs of eight neighbouring floats, of a dtype that is known only at run time.
//
// Fetching is apart from widening, so that a kernel can have all of its loads on their way before
// it branches on a dtype. `count` is the number of elements that the row has from the run's start
// on, and may be 0 or less. With kWhole, a run is aligned to 16 bytes, and whole or else empty.
#pragma once

#include <cstdint>

#include "device/vectors.h"
#include "numerics/rows.h"

namespace isobit::device {
inline namespace ISOBIT_TARGET {

inline constexpr int kRun = 8;
using Run = Floats<kRun>;

// As memory holds a run.
struct RunBits {
  Vector low;
  Vector high;  // Of f32 alone.
};

template <bool kWhole>
ISOBIT_DEVICE bool moves_as_vectors(const void* address, int32_t count) {
  return kWhole || (count >= kRun && reinterpret_cast<uintptr_t>(address) % sizeof(Vector) == 0);
}

// Zeros follow the row's end.
template <bool kWhole>
ISOBIT_DEVICE RunBits fetch_run(const numerics::Rows& rows, int64_t index, int32_t count) {
  RunBits bits{};
  if (count <= 0) return bits;
  const char* address = rows.at(index);
  if (moves_as_vectors<kWhole>(address, count)) {
    bits.low = platform::load_aligned<Vector>(address);
    if (rows.dtype == ISOBIT_F32) bits.high = platform::load_aligned<Vector>(address + 16);
  } else if (rows.dtype == ISOBIT_F32) {
    ISOBIT_UNROLL
    for (int k = 0; k < 4; ++k) {
      if (k < count) bits.low.word[k] = platform::load_aligned<uint32_t>(address + 4 * k);
      if (k + 4 < count) bits.high.word[k] = platform::load_aligned<uint32_t>(address + 4 * k + 16);
    }
  } else {
    ISOBIT_UNROLL
    for (int k = 0; k < kRun; ++k) {
      const uint32_t half = k < count ? platform::load_aligned<uint16_t>(address + 2 * k) : 0;
      bits.low.word[k / 2] |= half << (k % 2 * 16);
    }
  }
  return bits;
}

template <bool kWhole>
ISOBIT_DEVICE void store_run(const numerics::Rows& rows, int64_t index, int32_t count,
                             const RunBits& bits) {
  if (count <= 0) return;
  char* address = rows.at(index);
  if (moves_as_vectors<kWhole>(address, count)) {
    platform::store_vector(address, bits.low);
    if (rows.dtype == ISOBIT_F32) platform::store_vector(address + 16, bits.high);
  } else if (rows.dtype == ISOBIT_F32) {
    ISOBIT_UNROLL
    for (int k = 0; k < 4; ++k) {
      if (k < count) reinterpret_cast<uint32_t*>(address)[k] = bits.low.word[k];
      if (k + 4 < count) reinterpret_cast<uint32_t*>(address)[k + 4] = bits.high.word[k];
    }
  } else {
    ISOBIT_UNROLL
    for (int k = 0; k < kRun; ++k) {
      if (k < count) reinterpret_cast<uint16_t*>(address)[k] = bits.low.word[k / 2] >> (k % 2 * 16);
    }
  }
}

ISOBIT_DEVICE Run widen_run(const RunBits& bits, isobit_dtype dtype) {
  if (dtype == ISOBIT_BF16) return unpack<numerics::BF16>(bits.low);
  if (dtype == ISOBIT_F16) return unpack<numerics::F16>(bits.low);
  Run run;
  ISOBIT_UNROLL
  for (int k = 0; k < 4; ++k) {
    run.at[k] = numerics::float_of(bits.low.word[k]);
    run.at[k + 4] = numerics::float_of(bits.high.word[k]);
  }
  return run;
}

ISOBIT_DEVICE RunBits round_run(const Run& run, isobit_dtype dtype) {
  if (dtype == ISOBIT_BF16) return {pack<numerics::BF16, Vector>(run), {}};
  if (dtype == ISOBIT_F16) return {pack<numerics::F16, Vector>(run), {}};
  const auto canonical = [](float x) {
    return __builtin_isnan(x) ? numerics::F32::kNaN : numerics::bits_of(x);
  };
  RunBits bits;
  ISOBIT_UNROLL
  for (int k = 0; k < 4; ++k) {
    bits.low.word[k] = canonical(run.at[k]);
    bits.high.word[k] = canonical(run.at[k + 4]);
  }
  return bits;
}

// As it would be read back, but for a NaN's payload.
ISOBIT_DEVICE Run as_stored(const Run& run, isobit_dtype dtype) {
  return dtype == ISOBIT_F32 ? run : widen_run(round_run(run, dtype), dtype);
}

// With zeros from the row's end on.
template <bool kWhole>
ISOBIT_DEVICE Run within_row(Run run, int32_t count) {
  if (!kWhole && count >= kRun) return run;
  ISOBIT_UNROLL
  for (int k = 0; k < kRun; ++k) run.at[k] = (kWhole ? 0 : k) < count ? run.at[k] : 0;
  return run;
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::device
