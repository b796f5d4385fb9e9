// Decodes a range of elements on one CPU thread, for any source.
//
// A source has kPacking, table, block_size, scale(block), and byte_of(i), the address of the byte
// that holds element i.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/avx2.h"
#include "formats/lut_tables.h"
#include "numerics/formats.h"
#include "numerics/indexing.h"

namespace isobit::lut::cpu {

enum class Packing {
  kHighNibbleFirst,
  kLowNibbleFirst,
  kNibbleHalves,  // Of 32 elements, the first 16 are low nibbles.
  kBytes,
  kInt8,  // The byte is the entry, and the product is multiplied by kInt8Step.
};

// Elements [begin, end), which share a scale. `out` is where element `begin` goes.
template <class Out, class Source>
void decode_portably(const Source& source, float scale, int64_t begin, int64_t end, void* out) {
  constexpr Packing kPacking = Source::kPacking;
  for (int64_t i = begin; i < end; ++i) {
    const uint8_t byte = *source.byte_of(i);
    float value = 0;
    if constexpr (kPacking == Packing::kInt8) {
      value = (static_cast<float>(static_cast<int8_t>(byte)) * scale) * kInt8Step;
    } else if constexpr (kPacking == Packing::kBytes) {
      value = source.table[byte] * scale;
    } else {
      const bool high = kPacking == Packing::kNibbleHalves
                            ? i % 32 >= 16
                            : (i % 2 == 0) == (kPacking == Packing::kHighNibbleFirst);
      value = source.table[high ? byte >> 4 : byte & 15] * scale;
    }
    store_unaligned(out, i - begin, Out::round(value));
  }
}

#if ISOBIT_HAS_AVX2

// The codes of elements i to i + 15, one in each byte.
template <class Source>
ISOBIT_AVX2 inline __m128i sixteen_nibbles(const Source& source, int64_t i) {
  const auto* address = reinterpret_cast<const __m128i_u*>(source.byte_of(i));
  const __m128i mask = _mm_set1_epi8(15);
  if constexpr (Source::kPacking == Packing::kNibbleHalves) {
    return _mm_and_si128(_mm_srli_epi16(_mm_loadu_si128(address), i % 32 >= 16 ? 4 : 0), mask);
  } else {
    const __m128i low = _mm_loadu_si64(address);
    const __m128i high = _mm_srli_epi16(low, 4);
    return _mm_and_si128(Source::kPacking == Packing::kLowNibbleFirst
                             ? _mm_unpacklo_epi8(low, high)
                             : _mm_unpacklo_epi8(high, low),
                         mask);
  }
}

// A block has only sixteen possible results: they are computed once and then picked by code.
template <class Out, class Source>
ISOBIT_AVX2 inline void decode_nibbles(const Source& source, float scale, int64_t begin,
                                       int64_t end, uint8_t* out) {
  const __m256 lower = _mm256_mul_ps(_mm256_loadu_ps(source.table), _mm256_set1_ps(scale));
  const __m256 upper = _mm256_mul_ps(_mm256_loadu_ps(source.table + 8), _mm256_set1_ps(scale));
  if constexpr (sizeof(typename Out::Bits) == 4) {
    for (int64_t i = begin; i < end; i += 16) {
      __m128i codes = sixteen_nibbles(source, i);
      for (int half = 0; half < 2; ++half, codes = _mm_srli_si128(codes, 8), out += 32) {
        const __m256i index = _mm256_cvtepu8_epi32(codes);
        platform::store_eight<Out>(
            out, _mm256_blendv_ps(_mm256_permutevar8x32_ps(lower, index),
                                  _mm256_permutevar8x32_ps(upper, index),
                                  _mm256_castsi256_ps(_mm256_slli_epi32(index, 28))));
      }
    }
  } else {
    const __m128i by_plane = _mm_setr_epi8(0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15);
    const __m128i first = _mm_shuffle_epi8(platform::round_eight<Out>(lower), by_plane);
    const __m128i second = _mm_shuffle_epi8(platform::round_eight<Out>(upper), by_plane);
    const __m128i low_bytes = _mm_unpacklo_epi64(first, second);
    const __m128i high_bytes = _mm_unpackhi_epi64(first, second);
    for (int64_t i = begin; i < end; i += 16, out += 32) {
      const __m128i codes = sixteen_nibbles(source, i);
      const __m128i low = _mm_shuffle_epi8(low_bytes, codes);
      const __m128i high = _mm_shuffle_epi8(high_bytes, codes);
      _mm_storeu_si128(reinterpret_cast<__m128i_u*>(out), _mm_unpacklo_epi8(low, high));
      _mm_storeu_si128(reinterpret_cast<__m128i_u*>(out + 16), _mm_unpackhi_epi8(low, high));
    }
  }
}

// decode_portably, for a range that starts and ends at multiples of 16.
template <class Out, class Source>
ISOBIT_AVX2 inline void decode_vectors(const Source& source, float scale, int64_t begin,
                                       int64_t end, uint8_t* out) {
  if constexpr (Source::kPacking < Packing::kBytes) {
    decode_nibbles<Out>(source, scale, begin, end, out);
  } else {
    for (int64_t i = begin; i < end; i += 8, out += 8 * sizeof(typename Out::Bits)) {
      const __m128i bytes = _mm_loadu_si64(source.byte_of(i));
      const __m256 entries =
          Source::kPacking == Packing::kInt8
              ? _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(bytes))
              : _mm256_i32gather_ps(source.table, _mm256_cvtepu8_epi32(bytes), 4);
      __m256 values = _mm256_mul_ps(entries, _mm256_set1_ps(scale));
      if constexpr (Source::kPacking == Packing::kInt8) {
        values = _mm256_mul_ps(values, _mm256_set1_ps(kInt8Step));
      }
      platform::store_eight<Out>(out, values);
    }
  }
}

// Takes the source by value, so that the compiler knows that the stores leave it alone.
template <class Out, class Source>
ISOBIT_AVX2 void decode_with_avx2(const Source source, int64_t begin, int64_t end, uint8_t* out) {
  const auto at = [&](int64_t i) { return out + (i - begin) * sizeof(typename Out::Bits); };
  for (int64_t i = begin, block = begin / source.block_size; i < end; ++block) {
    const int64_t stop = std::min(end, (block + 1) * source.block_size);
    const int64_t head = std::min(stop, (i + 15) & -16);
    const int64_t tail = std::max(head, stop & -16);
    const float scale = source.scale(block);
    if (i < head) decode_portably<Out>(source, scale, i, head, at(i));
    decode_vectors<Out>(source, scale, head, tail, at(head));
    if (tail < stop) decode_portably<Out>(source, scale, tail, stop, at(tail));
    i = stop;
  }
}

#endif

// Elements [begin, end). `out` is where element `begin` goes.
template <class Out, class Source>
void decode(const Source& source, int64_t begin, int64_t end, void* out) {
  auto* bytes = static_cast<uint8_t*>(out);
#if ISOBIT_HAS_AVX2
  if (platform::use_avx2()) return decode_with_avx2<Out>(source, begin, end, bytes);
#endif
  for (int64_t i = begin, block = begin / source.block_size; i < end; ++block) {
    const int64_t stop = std::min(end, (block + 1) * source.block_size);
    decode_portably<Out>(source, source.scale(block), i, stop,
                         bytes + (i - begin) * sizeof(typename Out::Bits));
    i = stop;
  }
}

}  // namespace isobit::lut::cpu
