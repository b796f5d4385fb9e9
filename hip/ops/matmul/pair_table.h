// Decodes a wide table's codes two at a time from shared memory. It takes a third of the arithmetic
// of looking them up in registers, which otherwise limits a product with few rows.
#pragma once

#include <cstdint>

#include "ops/matmul/decoders.h"
#include "platform/bytes.h"
#include "platform/matrix.h"

namespace isobit::matmul {
inline namespace ISOBIT_TARGET {

// For each byte of codes: both low bytes, then both high bytes. Every bank has its own copy.
struct PairTable {
  static constexpr int kBanks = 32;
  static constexpr int kVectors = kBanks / 4;

  platform::Vector entries[256][kVectors];

  // By the whole block, before a barrier.
  template <int kThreads>
  ISOBIT_DEVICE void fill(const uint8_t* matrix) {
    const auto both = [&](uint32_t code) -> uint32_t {
      return matrix[offsetof(Header, low) + code] | matrix[offsetof(Header, high) + code] << 16;
    };
    ISOBIT_UNROLL
    for (int first = 0; first < 256; first += kThreads / kVectors) {
      const uint32_t byte = first + threadIdx.x / kVectors;
      const uint32_t entry = both(byte % 16) | both(byte / 16 % 16) << 8;
      if (byte < 256) entries[byte][threadIdx.x % kVectors] = {{entry, entry, entry, entry}};
    }
  }
};

template <class Decoder>
class PairDecoder : public Decoder {
 public:
  ISOBIT_DEVICE PairDecoder(const Decoder& plain, const PairTable& table)
      : Decoder(plain), table_(reinterpret_cast<const uint8_t*>(&table)) {}

  [[nodiscard]] ISOBIT_DEVICE EightWeights decode(uint32_t codes, uint32_t /*stored*/) const {
    // A dot product picks a byte, scales it and adds the bank in one instruction.
    const auto entry = [&](int byte) {
      return platform::load_aligned<uint32_t>(
          table_ +
          platform::dot_unsigned_bytes(codes, uint32_t{sizeof PairTable::entries[0]} << (8 * byte),
                                       threadIdx.x % PairTable::kBanks * 4));
    };
    EightWeights weights;
    ISOBIT_UNROLL
    for (int half = 0; half < 2; ++half) {
      const uint32_t first = entry(2 * half);
      const uint32_t second = entry(2 * half + 1);
      weights.low.word[half] = platform::permute_bytes(first, second, 0x5410);
      weights.high.word[half] = platform::permute_bytes(first, second, 0x7632);
    }
    return weights;
  }

 private:
  const uint8_t* table_;
};

}  // namespace ISOBIT_TARGET
}  // namespace isobit::matmul
