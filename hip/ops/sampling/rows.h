// How kernels see rows of logits. A group of 32 lanes takes a slice at a time.
#pragma once

#include <cstdint>

#include "device/arrays.h"
#include "device/vectors.h"
#include "ops/sampling/masses.h"
#include "platform/lanes.h"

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
  bool in_runs;  // In a whole, aligned slice lanes take turns by kRun tokens, and else by one.

  [[nodiscard]] ISOBIT_DEVICE int token(int i) const {
    return first + (in_runs ? (i / kRun * kLanes + lane()) * kRun + i % kRun : i * kLanes + lane());
  }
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
    Share share{};
    share.first = slice * kSliceTokens;
    share.in_runs = is_aligned(kRun) && vocabulary - share.first >= kSliceTokens;
    if (!is_aligned(1)) {
      load_bytes(share);
    } else if (dtype == ISOBIT_F32) {
      load_as<numerics::F32>(share);
    } else if (dtype == ISOBIT_F16) {
      load_as<numerics::F16>(share);
    } else {
      load_as<numerics::BF16>(share);
    }
    return share;
  }

 private:
  template <class Format>
  ISOBIT_DEVICE static device::Floats<kRun> load_run(const typename Format::Bits* from) {
    if constexpr (sizeof *from == 4) {
      return device::floats_of(platform::load_aligned<device::Vector>(from));
    } else {
      return device::unpack<Format>(platform::load_words<kRun / 2>(from));
    }
  }

  template <class Format>
  ISOBIT_DEVICE void load_as(Share& share) const {
    using Bits = typename Format::Bits;
    const Bits* start = reinterpret_cast<const Bits*>(logits) + share.first;
    if (share.in_runs) {
      ISOBIT_UNROLL
      for (int i = 0; i < kPerLane; i += kRun) {
        const device::Floats<kRun> run = load_run<Format>(start + lane() * kRun + i * kLanes);
        ISOBIT_UNROLL
        for (int k = 0; k < kRun; ++k) share.logits[i + k] = run.at[k];
      }
      return;
    }
    // Widening waits for a load, so it comes after them all.
    constexpr Bits kMasked = Format::round(-kInfinity);
    const int left = vocabulary - share.first - lane();
    Bits bits[kPerLane];
    ISOBIT_UNROLL
    for (int i = 0; i < kPerLane; ++i) {
      bits[i] = i * kLanes < left ? (start + lane())[i * kLanes] : kMasked;
    }
    ISOBIT_UNROLL
    for (int i = 0; i < kPerLane; ++i) share.logits[i] = device::widen<Format>(bits[i]);
  }

  // Unrolled, this rare case would double the kernels' registers. Each logit enters at the end,
  // because an index that is not a constant would put the array in memory.
  ISOBIT_DEVICE void load_bytes(Share& share) const {
    ISOBIT_NO_UNROLL
    for (int i = 0; i < kPerLane; ++i) {
      ISOBIT_UNROLL
      for (int k = 1; k < kPerLane; ++k) share.logits[k - 1] = share.logits[k];
      const int token = share.token(i);
      share.logits[kPerLane - 1] =
          token < vocabulary ? device::read_float(logits, dtype, token, false) : -kInfinity;
    }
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
  constexpr int kGroups = kThreads / kLanes;
  const auto first = static_cast<int>(blockIdx.x * kGroups + platform::group_index<kLanes>());
  const auto step = static_cast<int>(gridDim.x * kGroups);
  for (int slice = first; slice < row.slice_count(); slice += step) body(slice);
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::sampling
