// How kernels see rows of logits. A group of 32 lanes takes a slice at a time.
#pragma once

#include <cstdint>

#include "device/arrays.h"
#include "ops/sampling/masses.h"
#include "platform/memory.h"

namespace isobit::sampling {
inline namespace ISOBIT_TARGET {

inline constexpr int kLanes = 32;
inline constexpr int kPerLane = kSliceTokens / kLanes;
inline constexpr int kRun = 4;

ISOBIT_DEVICE int lane() { return static_cast<int>(threadIdx.x % kLanes); }

// A lane's part of a slice. Past the end of the row it holds -infinity.
struct Share {
  float logits[kPerLane];
  int first;     // The slice's first token.
  bool in_runs;  // Lanes take turns by kRun tokens, and otherwise by one.

  ISOBIT_DEVICE static int offset(int i, bool runs) {
    return runs ? (i / kRun * kLanes + lane()) * kRun + i % kRun : i * kLanes + lane();
  }
  [[nodiscard]] ISOBIT_DEVICE int token(int i) const { return first + offset(i, in_runs); }
};

struct Row {
  const char* logits;
  Slice* slices;
  int vocabulary;
  isobit_dtype dtype;

  [[nodiscard]] ISOBIT_HOST_DEVICE int slice_count() const {
    return ceil_div(vocabulary, kSliceTokens);
  }
  [[nodiscard]] ISOBIT_HOST_DEVICE int width() const { return dtype == ISOBIT_F32 ? 4 : 2; }
  [[nodiscard]] ISOBIT_DEVICE bool is_aligned(int elements) const {
    return (reinterpret_cast<uintptr_t>(logits) & (elements * width() - 1)) == 0;
  }

  [[nodiscard]] ISOBIT_DEVICE float logit(int token) const {
    return device::read_float(logits, dtype, token, is_aligned(1));
  }

  [[nodiscard]] ISOBIT_DEVICE Share load(int slice) const {
    Share share;
    share.first = slice * kSliceTokens;
    const int left = vocabulary - share.first;
    share.in_runs = is_aligned(kRun) && (left >= kSliceTokens || left % kRun == 0);
    if (dtype == ISOBIT_F32) {
      load_as<uint32_t>(share, left);
    } else {
      load_as<uint16_t>(share, left);
    }
    if (left < kSliceTokens) {
      ISOBIT_UNROLL
      for (int i = 0; i < kPerLane; ++i) {
        if (share.token(i) >= vocabulary) share.logits[i] = -kInfinity;
      }
    }
    return share;
  }

 private:
  // No load is conditional, so that all are under way before the first is needed.
  template <class Bits>
  ISOBIT_DEVICE void load_as(Share& share, int left) const {
    const char* start = logits + share.first * int64_t{sizeof(Bits)};
    Bits bits[kPerLane];
    if (share.in_runs) {
      struct alignas(kRun * sizeof(Bits)) Run {
        Bits at[kRun];
      };
      ISOBIT_UNROLL
      for (int i = 0; i < kPerLane; i += kRun) {
        const int at = Share::offset(i, true);
        const auto run = __builtin_bit_cast(Run, platform::load_words<sizeof(Run) / 4>(
                                                     start + (at < left ? at : 0) * sizeof(Bits)));
        ISOBIT_UNROLL
        for (int k = 0; k < kRun; ++k) bits[i + k] = run.at[k];
      }
    } else if (is_aligned(1)) {
      load_each<Bits, true>(start, left, bits);
    } else {
      load_each<Bits, false>(start, left, bits);
    }
    if constexpr (sizeof(Bits) == 4) {
      widen<numerics::F32>(bits, share);
    } else if (dtype == ISOBIT_F16) {
      widen<numerics::F16>(bits, share);
    } else {
      widen<numerics::BF16>(bits, share);
    }
  }

  template <class Bits, bool kAligned>
  ISOBIT_DEVICE static void load_each(const char* start, int left, Bits (&bits)[kPerLane]) {
    ISOBIT_UNROLL
    for (int i = 0; i < kPerLane; ++i) {
      const int at = Share::offset(i, false);
      bits[i] = device::read_array<Bits, kAligned>(start, at < left ? at : 0);
    }
  }

  template <class Format>
  ISOBIT_DEVICE static void widen(const typename Format::Bits (&bits)[kPerLane], Share& share) {
    ISOBIT_UNROLL
    for (int i = 0; i < kPerLane; ++i) share.logits[i] = device::widen<Format>(bits[i]);
  }
};

// The rows of one round of launches. Block y has row `first` + y.
struct Rows {
  Row start;  // Row `first`.
  int64_t stride;
  int64_t first;

  [[nodiscard]] ISOBIT_DEVICE int64_t index() const { return first + blockIdx.y; }
  [[nodiscard]] ISOBIT_DEVICE Row own() const {
    return {start.logits + blockIdx.y * stride * start.width(),
            start.slices + int64_t{blockIdx.y} * start.slice_count(), start.vocabulary,
            start.dtype};
  }
};

// Calls body(slice) on this lane group's slices, where all the blocks in x share a row.
template <int kThreads, class Body>
ISOBIT_DEVICE void for_own_slices(const Row& row, const Body& body) {
  const auto first = static_cast<int>((blockIdx.x * kThreads + threadIdx.x) / kLanes);
  const auto step = static_cast<int>(gridDim.x * (kThreads / kLanes));
  for (int slice = first; slice < row.slice_count(); slice += step) body(slice);
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::sampling
