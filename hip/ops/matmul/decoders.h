// From a record's codes and scales to what the matrix units take, for each Coding.
#pragma once

#include <cstdint>

#include "device/convert.h"
#include "ops/matmul/layout.h"
#include "platform/memory.h"
#include "platform/nibbles.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

struct EightWeights {
  platform::Words<2> high;
  platform::Words<2> low;
};

template <Coding TheCoding, int Chunk>
class Decoder {
 public:
  static constexpr Coding kCoding = TheCoding;
  static constexpr int kChunk = Chunk;
  static constexpr int kRecordBytes = record_bytes(kCoding, kChunk);
  static constexpr int kSlabBytes = slab_bytes(kChunk);
  static constexpr bool kHasLowByte = kCoding == Coding::kWideTable;

  ISOBIT_DEVICE Decoder(const Weight& weight, const uint8_t* matrix)
      : high_(platform::load_aligned<platform::Vector>(matrix + offsetof(Header, high))),
        low_(platform::load_aligned<platform::Vector>(matrix + offsetof(Header, low))),
        f16_scales_(weight.has_f16_scales()) {}

  ISOBIT_DEVICE static uint32_t load_scale(const uint8_t* address) {
    if constexpr (scale_bytes(kCoding) == 2) return platform::load_aligned<uint16_t>(address);
    return platform::load_aligned<uint32_t>(address);
  }

  [[nodiscard]] ISOBIT_DEVICE float scale(uint32_t stored) const {
    if constexpr (kCoding == Coding::kNarrowTable) {
      const auto bits = static_cast<uint16_t>(stored);
      return f16_scales_ ? device::widen<numerics::F16>(bits) : numerics::BF16::widen(bits);
    }
    return numerics::float_of(kCoding == Coding::kZeroPoint ? stored & ~15U : stored);
  }

  [[nodiscard]] ISOBIT_DEVICE EightWeights decode(uint32_t codes, uint32_t stored) const {
    EightWeights weights{};
    if constexpr (kCoding == Coding::kZeroPoint) {
      // 8 (code - zero) in each byte, biased by 128 meanwhile so that no byte borrows from the
      // next.
      constexpr uint32_t kBias = 0x80808080;
      const uint32_t offset = kBias - (stored & 15) * 0x08080808;
      weights.high = {{((codes << 3 & 0x78787878) + offset) ^ kBias,
                       ((codes >> 1 & 0x78787878) + offset) ^ kBias}};
    } else {
      weights.high = platform::look_up_nibbles(high_, codes);
    }
    if constexpr (kHasLowByte) weights.low = platform::look_up_nibbles(low_, codes);
    return weights;
  }

 private:
  platform::Vector high_;
  platform::Vector low_;
  bool f16_scales_;
};

template <class T>
struct Tag {
  using Type = T;
};

// Calls body(Tag<Decoder<...>>).
template <class Body>
void with_decoder(const Weight& weight, const Body& body) {
  using enum Coding;
  if (weight.coding == kNarrowTable) return body(Tag<Decoder<kNarrowTable, 32>>{});
  if (weight.coding == kZeroPoint && weight.chunk == 32)
    return body(Tag<Decoder<kZeroPoint, 32>>{});
  if (weight.coding == kWideTable && weight.chunk == 32)
    return body(Tag<Decoder<kWideTable, 32>>{});
  if (weight.coding == kZeroPoint) return body(Tag<Decoder<kZeroPoint, 64>>{});
  body(Tag<Decoder<kWideTable, 64>>{});
}

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
