// Where each storage format keeps its codes and scales.
//
// A layout gives the kernel, for element i of the flattened tensor:
//   kCodeBits, entry(code)       the table
//   code(i), scale(i)            one element's code and scale
//   load_codes<N>(i), slot<N>(k) the codes of N elements from a multiple of N, as a little-endian
//                                stream in which element i + k is code number slot<N>(k), or as
//                                something that converts to it
//   value(entry, scale)          the arithmetic, before the final rounding
//   has_runs_of(n)               on the host: whether load_codes<n> may be used, one scale serves
//                                each run, and everything read with kAligned is aligned
#pragma once

#include <cstdint>
#include <type_traits>

#include "base/arguments.h"
#include "device/arrays.h"
#include "formats/lut_tables.h"
#include "numerics/formats.h"
#include "numerics/indexing.h"
#include "platform/memory.h"

namespace isobit::lut {
inline namespace ISOBIT_TARGET {

// In global memory, where each lane can read its own entry in one access.
static __device__ const BuiltinTables kDeviceTables = kBuiltinTables;

template <int kBytes>
using Unsigned =
    std::conditional_t<kBytes == 2, uint16_t, std::conditional_t<kBytes == 4, uint32_t, uint64_t>>;

// bitsandbytes' scales: one for each block, stored as floats or themselves quantized.
struct BlockScales {
  const float* absmax;
  const uint8_t* codes;
  const float* nested_table;
  const float* nested_absmax;
  float nested_offset;
  int block_shift;
  int nested_shift;

  template <bool kAligned>
  [[nodiscard]] ISOBIT_DEVICE float of_element(int64_t i) const {
    const int64_t block = i >> block_shift;
    if (codes == nullptr) return device::read_array<float, kAligned>(absmax, block);
    const float entry = device::read_array<float, kAligned>(nested_table, codes[block]);
    const float scale = device::read_array<float, kAligned>(nested_absmax, block >> nested_shift);
    return entry * scale + nested_offset;  // Two roundings: contraction is off.
  }

  [[nodiscard]] bool aligned() const {
    return is_aligned(absmax, 4) && is_aligned(nested_table, 4) && is_aligned(nested_absmax, 4);
  }
};

enum class FirstNibble { kLow, kHigh };

// Codes one after another.
template <int kBits, FirstNibble kFirst = FirstNibble::kHigh>
struct PackedCodes {
  static constexpr int kCodeBits = kBits;
  static constexpr int kSwap = kBits == 4 && kFirst == FirstNibble::kHigh ? 1 : 0;
  const uint8_t* bytes;

  [[nodiscard]] ISOBIT_DEVICE unsigned code(int64_t i) const {
    return kBits == 8 ? bytes[i] : (bytes[i >> 1] >> (4 * ((i ^ kSwap) & 1))) & 15;
  }

  template <int N>
  [[nodiscard]] ISOBIT_DEVICE auto load_codes(int64_t i) const {
    return platform::load_aligned<Unsigned<N * kBits / 8>>(bytes + (kBits == 8 ? i : i >> 1));
  }

  template <int N>
  ISOBIT_DEVICE static constexpr int slot(int k) {
    return k ^ kSwap;
  }

  [[nodiscard]] bool codes_aligned(int n) const { return is_aligned(bytes, n * kBits / 8); }
};

// NF4, FP4 and the caller's tables.
template <int kBits>
struct Blockwise : PackedCodes<kBits> {
  const float* table;  // Null selects `builtin`.
  BuiltinTable builtin;
  BlockScales scales;

  template <bool kAligned>
  [[nodiscard]] ISOBIT_DEVICE float entry(unsigned code) const {
    if (kBits == 4 && table == nullptr) return kDeviceTables.entries[builtin][code];
    return device::read_array<float, kAligned>(table, code);
  }

  template <bool kAligned>
  [[nodiscard]] ISOBIT_DEVICE float scale(int64_t i) const {
    return scales.of_element<kAligned>(i);
  }

  ISOBIT_DEVICE static float value(float entry, float scale) { return entry * scale; }

  [[nodiscard]] bool has_runs_of(int n) const {
    return this->codes_aligned(n) && is_aligned(table, 4) && scales.aligned();
  }
};

// LLM.int8.
struct Int8Rows : PackedCodes<8> {
  const float* row_scales;
  uint64_t columns;

  template <bool kAligned>
  [[nodiscard]] ISOBIT_DEVICE float entry(unsigned code) const {
    return static_cast<int8_t>(code);
  }

  template <bool kAligned>
  [[nodiscard]] ISOBIT_DEVICE float scale(int64_t i) const {
    return device::read_array<float, kAligned>(row_scales, static_cast<int64_t>(i / columns));
  }

  ISOBIT_DEVICE static float value(float entry, float scale) { return (entry * scale) * kInt8Step; }

  [[nodiscard]] bool has_runs_of(int n) const {
    return codes_aligned(n) && is_aligned(row_scales, 4) && columns % n == 0;
  }
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::lut
