// Where the CPU finds each format's codes and scales.
//
// A source has kPacking, table, block_size, scale(block), and byte_of(i), the address of the byte
// that holds element i.
#pragma once

#include <bit>
#include <cstdint>

#include "isobit/lut.h"
#include "numerics/scale_formats.h"

namespace isobit::lut::cpu {

enum class Packing {
  kHighNibbleFirst,
  kLowNibbleFirst,
  kNibbleHalves,  // Of 32 elements, the first 16 are low nibbles.
  kBytes,
  kInt8,  // The byte is the entry, and the product is multiplied by kInt8Step.
};

template <Packing kHow>
struct Codes {
  static constexpr Packing kPacking = kHow;
  const float* table;
  const void* codes;
  int64_t block_size;

  [[nodiscard]] const uint8_t* byte_of(int64_t i) const {
    return static_cast<const uint8_t*>(codes) + (kPacking >= Packing::kBytes ? i : i >> 1);
  }
};

template <Packing kHow>
struct Bitsandbytes : Codes<kHow> {
  isobit_lut_dequantize_args args;

  [[nodiscard]] float scale(int64_t block) const {
    if (args.absmax_codes == nullptr) return load_unaligned<float>(args.absmax, block);
    const int shift = std::countr_zero(static_cast<uint64_t>(args.nested_block_size));
    const float product = load_unaligned<float>(args.nested_table, args.absmax_codes[block]) *
                          load_unaligned<float>(args.nested_absmax, block >> shift);
    return product + args.nested_offset;
  }
};

struct Mxfp4 : Codes<Packing::kLowNibbleFirst> {
  const uint8_t* scales;

  [[nodiscard]] float scale(int64_t block) const { return numerics::half_of_e8m0(scales[block]); }
};

struct Nvfp4 : Codes<Packing::kLowNibbleFirst> {
  const uint8_t* scales;
  const float* scale_of_byte;  // With the tensor's scale applied.

  [[nodiscard]] float scale(int64_t block) const { return scale_of_byte[scales[block]]; }
};

struct Ggml {
  static constexpr Packing kPacking = Packing::kNibbleHalves;
  const float* table;
  const void* codes;
  int64_t block_size;
  int64_t block_bytes;

  [[nodiscard]] const uint8_t* start_of(int64_t block) const {
    return static_cast<const uint8_t*>(codes) + block * block_bytes;
  }
  [[nodiscard]] const uint8_t* byte_of(int64_t i) const {
    return start_of((i >> 5) + 1) - 16 + (i & 15);
  }
  [[nodiscard]] float scale(int64_t block) const {
    return block_bytes == 17 ? numerics::half_of_e8m0(*start_of(block))
                             : numerics::F16::widen(load_unaligned<uint16_t>(start_of(block), 0));
  }
};

}  // namespace isobit::lut::cpu
