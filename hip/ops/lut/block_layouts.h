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
// Blocks of 17 or 18 bytes are never aligned, so everything is read as bytes.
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
    // One load for both kinds. With two, ptxas waits for a run before it sends for the next.
    const uint8_t first = *block_of(i);
    if (scale_bytes == 1) return numerics::half_of_e8m0(first);
    return device::widen<numerics::F16>(block_of(i)[1] << 8 | first);
  }

  // The second half of the run goes into the nibbles that the first half leaves free.
  template <int N>
  [[nodiscard]] ISOBIT_DEVICE auto load_codes(int64_t i) const {
    using Half = Unsigned<N / 2>;
    const uint8_t* bytes = block_of(i) + scale_bytes + (i & 15);
    const auto shift = static_cast<unsigned>(i & 16) / 4;
    const uint32_t first = (load_unaligned<Half>(bytes, 0) >> shift) & 0x0f0f0f0fU;
    const uint32_t second = (load_unaligned<Half>(bytes, 1) >> shift) & 0x0f0f0f0fU;
    return static_cast<Half>(first | second << 4);
  }

  template <int N>
  ISOBIT_DEVICE static constexpr int slot(int k) {
    return k % (N / 2) * 2 + k / (N / 2);
  }

  [[nodiscard]] static bool has_runs_of(int /*n*/) { return true; }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::lut
