// One record against one chunk of x on the CPU, with and without AVX2.
//
// A rounded value is 256 upper + lowest, and a weight is 256 high + low. The documented sum is then
// high.upper + (low.upper + high.lowest + 128) / 256, rounded down: three 16-bit dot products.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "cpu/avx2.h"
#include "numerics/formats.h"
#include "ops/matmul/layout.h"

namespace isobit::matmul {

// In the order of a record's nibbles.
template <int kChunk>
struct RoundedChunk {
  std::array<int16_t, kChunk> upper;
  std::array<int8_t, kChunk> lowest;
  float scale;
};

template <int kChunk>
struct DecodedRecord {
  alignas(32) int16_t high[kTileOutputs][kChunk];
  alignas(32) int16_t low[kTileOutputs][kChunk];
};

using TileFloats = std::array<float, kTileOutputs>;
using TileZeros = std::array<int8_t, kTileOutputs>;  // Taken from each high byte.

struct PortableChunks {
  template <int kChunk>
  static void decode(const Header& table, const uint8_t* codes, const TileZeros& zeros,
                     DecodedRecord<kChunk>& decoded) {
    for (int row = 0; row < kTileOutputs; ++row) {
      for (int k = 0; k < kChunk; ++k) {
        const int code = codes[(row * kChunk + k) / 2] >> (k % 2 * 4) & 15;
        decoded.high[row][k] = static_cast<int16_t>(table.high[code] - zeros[row]);
        decoded.low[row][k] = int16_t{table.low[code]};
      }
    }
  }

  template <int kChunk>
  static void accumulate(const DecodedRecord<kChunk>& weights, const TileFloats& scales,
                         const RoundedChunk<kChunk>& x, TileFloats& sums) {
    for (int row = 0; row < kTileOutputs; ++row) {
      int32_t whole = 0;
      int32_t fraction = 128;
      for (int k = 0; k < kChunk; ++k) {
        whole += weights.high[row][k] * x.upper[k];
        fraction += weights.low[row][k] * x.upper[k] + weights.high[row][k] * x.lowest[k];
      }
      sums[row] =
          std::fma(static_cast<float>(whole + (fraction >> 8)) * x.scale, scales[row], sums[row]);
    }
  }
};

#if ISOBIT_HAS_AVX2
struct Avx2Chunks {
  template <int kChunk>
  ISOBIT_AVX2 static void decode(const Header& table, const uint8_t* codes, const TileZeros& zeros,
                                 DecodedRecord<kChunk>& decoded) {
    for (int row = 0; row < kTileOutputs; ++row) {
      for (int k = 0; k < kChunk; k += 16) {
        const __m128i pairs = _mm_loadu_si64(codes + (row * kChunk + k) / 2);
        const __m128i nibbles =
            _mm_and_si128(_mm_unpacklo_epi8(pairs, _mm_srli_epi16(pairs, 4)), _mm_set1_epi8(15));
        const __m128i high =
            _mm_sub_epi8(_mm_shuffle_epi8(bytes(table.high), nibbles), _mm_set1_epi8(zeros[row]));
        store(&decoded.high[row][k], high);
        store(&decoded.low[row][k], _mm_shuffle_epi8(bytes(table.low), nibbles));
      }
    }
  }

  template <int kChunk>
  ISOBIT_AVX2 static void accumulate(const DecodedRecord<kChunk>& weights, const TileFloats& scales,
                                     const RoundedChunk<kChunk>& x, TileFloats& sums) {
    for (int first = 0; first < kTileOutputs; first += 8) {
      __m256i whole[8]{};
      __m256i fraction[8]{};
      for (int k = 0; k < kChunk; k += 16) {
        const __m256i upper = halves(&x.upper[k]);
        const __m256i lowest = _mm256_cvtepi8_epi16(bytes(&x.lowest[k]));
        for (int i = 0; i < 8; ++i) {
          const __m256i high = halves(&weights.high[first + i][k]);
          const __m256i small =
              _mm256_add_epi32(_mm256_madd_epi16(halves(&weights.low[first + i][k]), upper),
                               _mm256_madd_epi16(high, lowest));
          whole[i] = _mm256_add_epi32(whole[i], _mm256_madd_epi16(high, upper));
          fraction[i] = _mm256_add_epi32(fraction[i], small);
        }
      }
      const __m256i carried =
          _mm256_srai_epi32(_mm256_add_epi32(add_across(fraction), _mm256_set1_epi32(128)), 8);
      const __m256 scaled =
          _mm256_mul_ps(_mm256_cvtepi32_ps(_mm256_add_epi32(add_across(whole), carried)),
                        _mm256_set1_ps(x.scale));
      _mm256_storeu_ps(&sums[first], _mm256_fmadd_ps(scaled, _mm256_loadu_ps(&scales[first]),
                                                     _mm256_loadu_ps(&sums[first])));
    }
  }

 private:
  ISOBIT_AVX2 static __m128i bytes(const int8_t* source) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(source));
  }
  ISOBIT_AVX2 static __m256i halves(const int16_t* source) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i_u*>(source));
  }
  ISOBIT_AVX2 static void store(int16_t* target, __m128i narrow) {
    _mm256_store_si256(reinterpret_cast<__m256i*>(target), _mm256_cvtepi8_epi16(narrow));
  }

  // Lane i of the result is the sum of the lanes of v[i].
  ISOBIT_AVX2 static __m256i add_across(const __m256i (&v)[8]) {
    const __m256i a =
        _mm256_hadd_epi32(_mm256_hadd_epi32(v[0], v[1]), _mm256_hadd_epi32(v[2], v[3]));
    const __m256i b =
        _mm256_hadd_epi32(_mm256_hadd_epi32(v[4], v[5]), _mm256_hadd_epi32(v[6], v[7]));
    return _mm256_add_epi32(_mm256_permute2x128_si256(a, b, 0x20),
                            _mm256_permute2x128_si256(a, b, 0x31));
  }
};
#endif

}  // namespace isobit::matmul
