// Three branchless ways to turn a stream of codes into table entries. Every thread of the block
// constructs one, and every thread makes the same calls.
#pragma once

#include <cstdint>

#include "numerics/formats.h"
#include "ops/lut/variants.h"
#include "platform/bytes.h"
#include "platform/lanes.h"
#include "runtime/launch.h"

namespace isobit::lut {
inline namespace ISOBIT_TARGET {

template <Lookup kLookup, class Layout, int kThreads>
class Table;

// Sixteen entries lie in sixteen banks, so 4-bit look-ups never conflict.
template <class Layout, int kThreads>
class Table<Lookup::kShared, Layout, kThreads> {
  static constexpr int kEntries = 1 << Layout::kCodeBits;

 public:
  struct Shared {
    float entries[kEntries];
  };

  ISOBIT_DEVICE Table(const Layout& layout, Shared& shared) : entries_(shared.entries) {
    ISOBIT_UNROLL
    for (unsigned first = 0; first < kEntries; first += kThreads) {
      const unsigned code = first + threadIdx.x;
      if (code < kEntries) shared.entries[code] = layout.template entry<true>(code);
    }
    __syncthreads();
  }

  template <class Codes, int N>
  ISOBIT_DEVICE void look_up(Codes codes, float (&found)[N]) const {
    ISOBIT_UNROLL
    for (int k = 0; k < N; ++k) {
      found[k] = entries_[(codes >> (k * Layout::kCodeBits)) & (kEntries - 1)];
    }
  }

 private:
  const float* entries_;
};

template <class Layout, int kThreads>
class Table<Lookup::kShuffle, Layout, kThreads> {
 public:
  using Shared = platform::NoShared;

  ISOBIT_DEVICE Table(const Layout& layout, Shared& /*shared*/)
      : entry_(layout.template entry<true>(threadIdx.x % 16)) {}

  template <int N>
  ISOBIT_DEVICE void look_up(uint32_t codes, float (&found)[N]) const {
    ISOBIT_UNROLL
    for (int k = 0; k < N; ++k) found[k] = platform::shuffle<16>(entry_, codes >> (4 * k));
  }

 private:
  float entry_;
};

// A permute picks four bytes out of eight, so the table is kept as four planes of bytes and four
// codes are looked up at a time.
template <class Layout, int kThreads>
class Table<Lookup::kPermute, Layout, kThreads> {
 public:
  using Shared = platform::NoShared;

  ISOBIT_DEVICE Table(const Layout& layout, Shared& /*shared*/) {
    ISOBIT_UNROLL
    for (int code = 0; code < 16; ++code) {
      planes_[code / 4][code % 4] = numerics::bits_of(layout.template entry<true>(code));
    }
    ISOBIT_UNROLL
    for (auto& quarter : planes_) transpose_bytes(quarter);
  }

  template <int N>
  ISOBIT_DEVICE void look_up(uint32_t codes, float (&found)[N]) const {
    ISOBIT_UNROLL
    for (int k = 0; k < N; k += 4) {
      const uint32_t within_half = (codes >> (4 * k)) & 0x7777;
      const uint32_t which_half = ((codes >> (4 * k + 1)) & 0x4444) | 0x3210;
      uint32_t words[4];
      ISOBIT_UNROLL
      for (int byte = 0; byte < 4; ++byte) {
        words[byte] = platform::permute_bytes(
            platform::permute_bytes(planes_[0][byte], planes_[1][byte], within_half),
            platform::permute_bytes(planes_[2][byte], planes_[3][byte], within_half), which_half);
      }
      transpose_bytes(words);
      ISOBIT_UNROLL
      for (int j = 0; j < 4; ++j) found[k + j] = numerics::float_of(words[j]);
    }
  }

 private:
  ISOBIT_DEVICE static void transpose_bytes(uint32_t (&words)[4]) {
    const uint32_t low01 = platform::permute_bytes(words[0], words[1], 0x5140);
    const uint32_t low23 = platform::permute_bytes(words[2], words[3], 0x5140);
    const uint32_t high01 = platform::permute_bytes(words[0], words[1], 0x7362);
    const uint32_t high23 = platform::permute_bytes(words[2], words[3], 0x7362);
    words[0] = platform::permute_bytes(low01, low23, 0x5410);
    words[1] = platform::permute_bytes(low01, low23, 0x7632);
    words[2] = platform::permute_bytes(high01, high23, 0x5410);
    words[3] = platform::permute_bytes(high01, high23, 0x7632);
  }

  uint32_t planes_[4][4];  // [q][b] is byte b of entries 4q to 4q + 3.
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::lut
