// The layouts of MXFP4, NVFP4 and ggml's blocks. layouts.h says what a layout provides.
#pragma once

#include <cstdint>

#include "device/convert.h"
#include "numerics/scale_formats.h"
#include "ops/lut/layouts.h"

namespace isobit::lut {
inline namespace ISOBIT_TARGET {

// One of our 16-entry tables, times the scale.
struct ScaledBuiltin {
  BuiltinTable builtin;

  template <bool kAligned>
  [[nodiscard]] ISOBIT_DEVICE float entry(unsigned code) const {
    return kDeviceTables.entries[builtin][code];
  }

  ISOBIT_DEVICE static float value(float entry, float scale) { return entry * scale; }
};

struct Mxfp4 : PackedCodes<4, FirstNibble::kLow>, ScaledBuiltin {
  const uint8_t* scales;

  template <bool kAligned>
  [[nodiscard]] ISOBIT_DEVICE float scale(int64_t i) const {
    return numerics::half_of_e8m0(scales[i >> 5]);
  }

  [[nodiscard]] bool has_runs_of(int n) const { return codes_aligned(n); }
};

struct Nvfp4 : PackedCodes<4, FirstNibble::kLow>, ScaledBuiltin {
  const uint8_t* scales;
  const float* tensor_scale;
  bool divide;

  template <bool kAligned>
  [[nodiscard]] ISOBIT_DEVICE float scale(int64_t i) const {
    const float block = numerics::widen_e4m3(scales[i >> 4]);
    const float tensor = device::read_array<float, kAligned>(tensor_scale, 0);
    return divide ? block / tensor : block * tensor;
  }

  [[nodiscard]] bool has_runs_of(int n) const {
    return codes_aligned(n) && is_aligned(tensor_scale, 4);
  }
};

// A scale, then 16 bytes: their low nibbles are elements 0 to 15 and their high ones 16 to 31.
// Blocks of 17 or 18 bytes can lie at any address.
struct GgmlBlocks : ScaledBuiltin {
  static constexpr int kCodeBits = 4;
  const uint8_t* blocks;
  int scale_bytes;

  [[nodiscard]] ISOBIT_DEVICE const uint8_t* block_of(int64_t i) const {
    return blocks + (i >> 5) * (scale_bytes + 16);
  }

  [[nodiscard]] ISOBIT_DEVICE unsigned code(int64_t i) const {
    return (block_of(i)[scale_bytes + (i & 15)] >> ((i & 16) / 4)) & 15;
  }

  template <bool kAligned>
  [[nodiscard]] ISOBIT_DEVICE float scale(int64_t i) const {
    // Both kinds are computed. Past a branch, ptxas sends for a run only once the last has come.
    const auto bits = load_unaligned<uint16_t>(block_of(i), 0);
    const float power = numerics::half_of_e8m0(static_cast<uint8_t>(bits));
    const float half = device::widen<numerics::F16>(bits);
    return scale_bytes == 1 ? power : half;
  }

  // A run's bytes as they were loaded. Were they joined at once, ptxas would wait for one run
  // before it sent for the next.
  template <int N>
  struct Bytes {
    uint32_t pairs[N / 2];
    uint32_t last;  // The byte that the pairs miss if they begin early, or zero.
    unsigned early_bits;
    unsigned nibble_shift;

    // The second half of the run goes into the nibbles that the first half leaves free.
    ISOBIT_DEVICE explicit operator Unsigned<N / 2>() const {
      uint64_t joined = 0;
      ISOBIT_UNROLL
      for (int k = 0; k < N / 2; ++k) joined |= uint64_t{pairs[k]} << (16 * k);
      joined = joined >> early_bits | uint64_t{last} << (8 * N - 8);
      const uint64_t codes = joined >> nibble_shift & 0x0f0f0f0f0f0f0f0fU;
      return static_cast<Unsigned<N / 2>>(codes | codes >> (4 * N - 4));
    }
  };

  // In aligned pairs. From an odd address they begin a byte early, which is still in the block.
  template <int N>
  [[nodiscard]] ISOBIT_DEVICE Bytes<N> load_codes(int64_t i) const {
    const uint8_t* first = block_of(i) + scale_bytes + (i & 15);
    const auto odd = static_cast<unsigned>(reinterpret_cast<uintptr_t>(first) & 1);
    const uint8_t* even = first - odd;
    Bytes<N> bytes{{}, odd != 0 ? even[N] : 0U, 8 * odd, static_cast<unsigned>(i & 16) / 4};
    ISOBIT_UNROLL
    for (int k = 0; k < N / 2; ++k) {
      bytes.pairs[k] = device::read_array<uint16_t, true>(even, k);
    }
    return bytes;
  }

  template <int N>
  ISOBIT_DEVICE static constexpr int slot(int k) {
    return k % (N / 2) * 2 + k / (N / 2);
  }

  [[nodiscard]] static bool has_runs_of(int /*n*/) { return true; }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::lut
