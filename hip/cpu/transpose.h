// Transposes on the CPU, from a buffer that fits in the first-level cache.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "numerics/indexing.h"

namespace isobit {

// The buffer holds a square whose rows have this many bytes. Its own rows are longer, so that a
// column does not crowd into a few sets of the cache.
inline constexpr int64_t kSquareBytes = 256;
inline constexpr int64_t kBufferRowBytes = kSquareBytes + 64;
inline constexpr int64_t kBufferBytes = kSquareBytes / 2 * kBufferRowBytes;

// Transposes a square of 16-byte rows. Interleaving the two halves of the rows rotates the bits of
// each element's position by one, so doing it once for each bit of a row number swaps the axes.
template <class Bits>
void transpose_square(const char* from, int64_t from_stride, char* to, int64_t to_stride) {
  constexpr int kSide = 16 / sizeof(Bits);
  using Row [[gnu::vector_size(16)]] = Bits;
  Row rows[kSide];
#pragma GCC unroll 8
  for (int i = 0; i < kSide; ++i) rows[i] = load_unaligned<Row>(from + i * from_stride, 0);
#pragma GCC unroll 3
  for (int pass = 1; pass < kSide; pass *= 2) {
    Row mixed[kSide];
#pragma GCC unroll 4
    for (int i = 0; i < kSide / 2; ++i) {
      const Row a = rows[i];
      const Row b = rows[i + kSide / 2];
      if constexpr (kSide == 8) {
        mixed[2 * i] = __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
        mixed[2 * i + 1] = __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
      } else {
        mixed[2 * i] = __builtin_shufflevector(a, b, 0, 4, 1, 5);
        mixed[2 * i + 1] = __builtin_shufflevector(a, b, 2, 6, 3, 7);
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kSide; ++i) rows[i] = mixed[i];
  }
#pragma GCC unroll 8
  for (int i = 0; i < kSide; ++i) store_unaligned(to + i * to_stride, 0, rows[i]);
}

// Writes the transpose of the buffer's first rows and columns. It reads whole 8 x 8 squares, so the
// rest of those must be initialised.
//
// Whole lines are gathered and then copied: the output's stride is often a power of two, and stores
// to several of its lines at once would evict one another.
template <class Bits>
void transpose(const char* buffer, int64_t rows, int64_t columns, char* to, int64_t to_stride) {
  constexpr int64_t kSize = sizeof(Bits);
  constexpr int64_t kSide = 16 / kSize;
  alignas(64) char lines[kSide * kSquareBytes];
  for (int64_t j = 0; j < columns; j += kSide) {
    for (int64_t i = 0; i < rows; i += kSide) {
      transpose_square<Bits>(buffer + i * kBufferRowBytes + j * kSize, kBufferRowBytes,
                             lines + i * kSize, kSquareBytes);
    }
    for (int64_t line = 0; line < std::min(kSide, columns - j); ++line) {
      char* const target = to + (j + line) * to_stride;
      if (rows * kSize == kSquareBytes) {  // A constant size is copied in line.
        std::memcpy(target, lines + line * kSquareBytes, kSquareBytes);
      } else {
        std::memcpy(target, lines + line * kSquareBytes, rows * kSize);
      }
    }
  }
}

}  // namespace isobit
