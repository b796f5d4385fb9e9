// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): random bits as a function of a counter.
#pragma once

#include <cstdint>

#include "platform/qualifiers.h"

namespace isobit::numerics {

// The block's first two words, the first one low. The counter's other three words are zero.
ISOBIT_HOST_DEVICE constexpr uint64_t philox(uint64_t key, uint32_t counter) {
  auto key_0 = static_cast<uint32_t>(key);
  auto key_1 = static_cast<uint32_t>(key >> 32);
  uint32_t word_0 = counter;
  uint32_t word_1 = 0;
  uint32_t word_2 = 0;
  uint32_t word_3 = 0;
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xd2511f53} * word_0;
    const uint64_t second = uint64_t{0xcd9e8d57} * word_2;
    word_0 = static_cast<uint32_t>(second >> 32) ^ word_1 ^ key_0;
    word_1 = static_cast<uint32_t>(second);
    word_2 = static_cast<uint32_t>(first >> 32) ^ word_3 ^ key_1;
    word_3 = static_cast<uint32_t>(first);
    key_0 += 0x9e3779b9;
    key_1 += 0xbb67ae85;
  }
  return uint64_t{word_1} << 32 | word_0;
}

}  // namespace isobit::numerics
